//! Shows the progress through a known number of items.

use std::time::Instant;

use indicatif::{HumanDuration, ProgressBar};

use crate::console::{self, LINE_INTERVAL};

pub struct Counter {
    bar: ProgressBar,
    unit: &'static str,
    last_line_time: Instant,
}

impl Counter {
    pub fn new(total: usize, unit: &'static str) -> Self {
        let bar = console::add_bar(&format!(
            "[{{bar:24}}] {{human_pos}} of {{human_len}} {unit}, {{eta}} left"
        ));
        bar.set_length(total as u64);
        Self {
            bar,
            unit,
            last_line_time: Instant::now(),
        }
    }

    pub fn add(&mut self, count: usize) {
        self.bar.inc(count as u64);
        if !console::has_bars() && self.last_line_time.elapsed() >= LINE_INTERVAL {
            let (done, total) = (self.bar.position(), self.bar.length().unwrap_or_default());
            let remaining = self
                .bar
                .elapsed()
                .mul_f64(total.saturating_sub(done) as f64 / done.max(1) as f64);
            console::write_stderr(format!(
                "{done} of {total} {}, about {} left",
                self.unit,
                HumanDuration(remaining)
            ));
            self.last_line_time = Instant::now();
        }
    }
}
