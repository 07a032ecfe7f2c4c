//! Removes temporary files when the process is interrupted or terminated.

use std::sync::mpsc;
use std::{fs, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// The process still dies of the signal. A signal that it ignores, as under `nohup`, stays ignored.
pub fn install_cleanup_handler() {
    let ignored_mask = read_ignored_mask().unwrap_or(0);
    let is_handled = move |signal: &i32| ignored_mask & (1 << (signal - 1)) == 0;
    let (ready_sender, ready_receiver) = mpsc::channel::<()>();
    // Registered in the thread, so that the default handlers stay if it cannot start.
    let wait_for_signal = move || {
        let signals = Signals::new([SIGHUP, SIGINT, SIGTERM].into_iter().filter(is_handled));
        drop(ready_sender);
        if let Some(signal) = signals
            .ok()
            .and_then(|mut signals| signals.forever().next())
        {
            erc_io::remove_registered_paths(|| _ = emulate_default_handler(signal));
        }
    };
    thread::Builder::new().spawn(wait_for_signal).ok();
    ready_receiver.recv().ok();
}

fn read_ignored_mask() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mask = status
        .lines()
        .find_map(|line| line.strip_prefix("SigIgn:"))?;
    u64::from_str_radix(mask.trim(), 16).ok()
}
