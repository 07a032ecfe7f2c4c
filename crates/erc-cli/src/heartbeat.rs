//! Decides when a command that has printed nothing for a while logs its progress.

use std::time::{Duration, Instant};

/// Longer than the interval of the commands' own progress lines, and shorter than a minute.
const MAX_SILENCE: Duration = Duration::from_secs(40);

pub struct Heartbeat {
    start: Instant,
    last_line_time: Instant,
    /// The latest description of the current step.
    pub status: Option<String>,
}

impl Heartbeat {
    pub fn new(now: Instant) -> Self {
        Self {
            start: now,
            last_line_time: now,
            status: None,
        }
    }

    /// Notes that another line was printed, which supersedes the status.
    pub fn record_line(&mut self, now: Instant) {
        (self.last_line_time, self.status) = (now, None);
    }

    /// Returns the line to print at `now`, if one is due.
    pub fn poll_line(&mut self, now: Instant) -> Option<String> {
        if now.duration_since(self.last_line_time) < MAX_SILENCE {
            return None;
        }
        self.last_line_time = now;
        let seconds = now.duration_since(self.start).as_secs();
        let status = self.status.as_deref().unwrap_or("still running");
        Some(format!(
            "[{} min {} s] {status}",
            seconds / 60,
            seconds % 60
        ))
    }
}

#[test]
fn a_line_is_due_only_after_silence_and_has_the_latest_status() {
    let start = Instant::now();
    let get_time = |seconds| start + Duration::from_secs(seconds);
    let mut heartbeat = Heartbeat::new(start);
    heartbeat.record_line(get_time(30));
    assert_eq!(heartbeat.poll_line(get_time(69)), None);
    let line = heartbeat.poll_line(get_time(70));
    assert_eq!(line.unwrap(), "[1 min 10 s] still running");
    heartbeat.status = Some("epoch 1, step 5 of 9".into());
    assert_eq!(heartbeat.poll_line(get_time(71)), None);
    let line = heartbeat.poll_line(get_time(110));
    assert_eq!(line.unwrap(), "[1 min 50 s] epoch 1, step 5 of 9");
}
