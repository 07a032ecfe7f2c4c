//! Estimates the remaining time of a sweep.

use std::collections::HashMap;
use std::time::Duration;

/// What is known about the duration of one run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timing {
    Waiting,
    /// `expected` is the duration if validation stops improving; `None` before the first epoch.
    Running {
        elapsed: Duration,
        expected: Option<Duration>,
    },
    Finished(Duration),
    /// The run failed, or another process finished it.
    Untimed,
}

impl Timing {
    fn get_duration(self) -> Option<Duration> {
        match self {
            Self::Running { expected, .. } => expected,
            Self::Finished(duration) => Some(duration),
            Self::Waiting | Self::Untimed => None,
        }
    }
}

/// The time that `slot_count` workers need for `runs`, each given with its variant's name. If more
/// runs are active, as on a cluster, their number replaces `slot_count`.
///
/// Variants differ greatly in cost, so a run is estimated from its own variant where possible.
pub fn estimate_remaining_time(runs: &[(&str, Timing)], slot_count: usize) -> Option<Duration> {
    let mut totals = HashMap::<_, (Duration, u32)>::new();
    for (variant, duration) in runs
        .iter()
        .filter_map(|&(name, timing)| Some((name, timing.get_duration()?)))
    {
        for group in [Some(variant), None] {
            let (sum, count) = totals.entry(group).or_default();
            (*sum, *count) = (*sum + duration, *count + 1);
        }
    }
    let get_mean_duration = |group| totals.get(&group).map(|&(sum, count)| sum / count);
    let is_running = |(_, timing): &&(_, Timing)| matches!(timing, Timing::Running { .. });
    let slot_count = slot_count.max(runs.iter().filter(is_running).count());
    let mut remaining_times = Vec::new();
    for &(variant, timing) in runs {
        let elapsed = match timing {
            Timing::Waiting => Duration::ZERO,
            Timing::Running { elapsed, .. } => elapsed,
            Timing::Finished(_) | Timing::Untimed => continue,
        };
        let duration = timing
            .get_duration()
            .or_else(|| get_mean_duration(Some(variant)))
            .or_else(|| get_mean_duration(None))?;
        remaining_times.push(duration.saturating_sub(elapsed));
    }
    let time_per_slot = remaining_times.iter().sum::<Duration>() / slot_count as u32;
    Some(time_per_slot.max(*remaining_times.iter().max()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_estimated_from_its_variant_or_else_from_all_runs() {
        let seconds = Duration::from_secs;
        let running = Timing::Running {
            elapsed: seconds(20),
            expected: Some(seconds(90)),
        };
        let runs = [
            ("fast", Timing::Finished(seconds(10))),
            ("slow", running),
            ("new", Timing::Waiting),
            ("fast", Timing::Waiting),
            ("slow", Timing::Untimed),
        ];
        assert_eq!(
            estimate_remaining_time(&runs, 1),
            Some(seconds(70 + 50 + 10))
        );
        assert_eq!(estimate_remaining_time(&runs, 8), Some(seconds(70)));
        assert_eq!(estimate_remaining_time(&runs[2..], 1), None);
    }
}
