//! Shows the progress of a sweep.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use erc_io::progress::report_progress;
use erc_io::terminal::escape_controls;
use erc_sweep::{Event, Plan, PlannedRun};
use indicatif::{HumanDuration, ProgressBar};

use crate::console::{self, LINE_INTERVAL};
use crate::eta::{Timing, estimate_remaining_time};

pub struct SweepProgress<'a> {
    /// Keyed by run id.
    runs: HashMap<&'a str, RunProgress<'a>>,
    logged_wait_reasons: HashSet<String>,
    slot_count: usize,
    bar: ProgressBar,
    last_line_time: Instant,
}

struct RunProgress<'a> {
    planned: &'a PlannedRun<'a>,
    timing: Timing,
    start: Instant,
    bar: Option<ProgressBar>,
}

impl<'a> SweepProgress<'a> {
    pub fn new(plan: &'a Plan<'a>, slot_count: usize) -> Self {
        let now = Instant::now();
        let create_waiting_run = |planned| RunProgress {
            planned,
            timing: Timing::Waiting,
            start: now,
            bar: None,
        };
        let runs: HashMap<_, _> = plan
            .pending_runs()
            .map(|planned| (planned.id.as_str(), create_waiting_run(planned)))
            .collect();
        let bar = console::add_bar("[{bar:24}] {pos}/{len} runs in {elapsed}{msg}");
        bar.set_length(runs.len() as u64);
        bar.enable_steady_tick(Duration::from_secs(1));
        Self {
            runs,
            logged_wait_reasons: HashSet::new(),
            slot_count,
            bar,
            last_line_time: now,
        }
    }

    pub fn update(&mut self, planned: &PlannedRun<'_>, event: &Event) {
        let Some(run) = self.runs.get_mut(planned.id.as_str()) else {
            return;
        };
        let name = format!("{}, seed {}", planned.variant.format_label(), planned.seed);
        let status = run.update(&name, event);
        let has_ended = matches!(event, Event::Finished | Event::Failed(_));
        self.bar.inc(has_ended.into());

        let remaining = self.format_remaining_time();
        self.bar.set_message(remaining.clone());

        // A cluster may queue thousands of runs at once, so a reason to wait is given once.
        let is_new = has_ended
            || (matches!(event, Event::Waiting(_))
                && self.logged_wait_reasons.insert(status.clone()));
        let (finished_count, run_count) = (self.bar.position(), self.runs.len());
        let line = format!("[{finished_count}/{run_count}{remaining}] {name}: {status}");
        if is_new || (!console::has_bars() && self.last_line_time.elapsed() >= LINE_INTERVAL) {
            console::write_stderr(&line);
            self.last_line_time = Instant::now();
        }
        report_progress(format_args!("{line}"));
    }

    fn format_remaining_time(&self) -> String {
        let timings: Vec<_> = self
            .runs
            .values()
            .map(|run| (run.planned.variant.name.as_str(), run.timing))
            .collect();
        estimate_remaining_time(&timings, self.slot_count)
            .map(|remaining| format!(", about {} left", HumanDuration(remaining)))
            .unwrap_or_default()
    }
}

impl RunProgress<'_> {
    /// Applies `event`, and returns its description.
    fn update(&mut self, name: &str, event: &Event) -> String {
        let elapsed = self.start.elapsed();
        let (timing, status) = match event {
            Event::Waiting(reason) => (Timing::Waiting, format!("waiting: {reason}")),
            Event::Started(location) => {
                self.start = Instant::now();
                self.bar = Some(console::add_bar("[{bar:24}] {wide_msg}"));
                (
                    Timing::Running {
                        elapsed: Duration::ZERO,
                        expected: None,
                    },
                    format!("started ({location})"),
                )
            }
            Event::Epoch(progress) => {
                let erc_runs::Progress {
                    epoch, last_epoch, ..
                } = *progress;
                if let Some(bar) = &self.bar {
                    bar.set_length(last_epoch as u64);
                    bar.set_position(epoch as u64);
                }
                let expected = elapsed.as_secs_f64() * last_epoch as f64 / epoch as f64;
                let timing = Timing::Running {
                    elapsed,
                    expected: Duration::try_from_secs_f64(expected).ok(),
                };
                (timing, progress.to_string())
            }
            // The run never started here, so its duration must not affect the estimate.
            Event::Finished if self.timing == Timing::Waiting => {
                (Timing::Untimed, "finished".into())
            }
            Event::Finished => (
                Timing::Finished(elapsed),
                format!("finished in {:.1} s", elapsed.as_secs_f64()),
            ),
            Event::Failed(cause) => (Timing::Untimed, format!("failed: {cause}")),
        };
        self.timing = timing;
        match (&self.bar, timing) {
            (Some(bar), Timing::Running { .. }) => {
                bar.set_message(escape_controls(&format!("{name}: {status}")))
            }
            _ => self.bar = None,
        }
        status
    }
}
