//! Results go to standard output; progress bars and logs share standard error.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use erc_io::progress;
use erc_io::terminal::{escape_controls, open_stdout};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{self, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::heartbeat::Heartbeat;

/// The minimum time between progress lines, when no bars are drawn.
pub const LINE_INTERVAL: Duration = Duration::from_secs(30);

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static HEARTBEAT: LazyLock<Mutex<Heartbeat>> =
    LazyLock::new(|| Mutex::new(Heartbeat::new(Instant::now())));
static IS_HEARTBEAT_STOPPED: AtomicBool = AtomicBool::new(false);

/// Writes a result. A closed pipe, as after `head`, is not an error.
pub fn write_stdout(text: &str) -> Result<()> {
    let mut stdout = open_stdout();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes a line to standard error, above any bars. Control characters are escaped even in a log,
/// which is later printed on a terminal.
pub fn write_stderr(line: impl Display) {
    lock_heartbeat().record_line(Instant::now());
    write_escaped_line(&line.to_string());
}

fn write_escaped_line(line: &str) {
    BARS.suspend(|| writeln!(io::stderr(), "{}", escape_controls(line)).ok());
}

fn lock_heartbeat() -> MutexGuard<'static, Heartbeat> {
    HEARTBEAT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a thread that logs the latest progress at least once a minute.
pub fn start_heartbeat() {
    let log_progress = || {
        while !IS_HEARTBEAT_STOPPED.load(Ordering::Relaxed) {
            let line = lock_heartbeat().poll_line(Instant::now());
            line.inspect(|line| write_escaped_line(line));
            thread::sleep(Duration::from_secs(1));
        }
    };
    // A command that cannot start a thread still works.
    thread::Builder::new().spawn(log_progress).ok();
}

/// Ends the heartbeat of a command that has no more progress to report.
pub fn stop_heartbeat() {
    IS_HEARTBEAT_STOPPED.store(true, Ordering::Relaxed);
}

/// Whether progress bars are drawn. Otherwise progress is logged every [`LINE_INTERVAL`].
pub fn has_bars() -> bool {
    !BARS.is_hidden()
}

/// Adds a progress bar below the others. It disappears when it is dropped.
pub fn add_bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    BARS.add(ProgressBar::no_length().with_style(style.progress_chars("=> ")))
}

/// Installs the global subscriber, which prints the logs of this workspace's crates.
pub fn install_logger() {
    let filter = Targets::new()
        .with_target("erc", Level::INFO)
        .with_target(progress::TARGET, Level::DEBUG);
    tracing_subscriber::registry()
        .with(LineLayer.with_filter(filter))
        .init();
}

struct LineLayer;

impl<S: Subscriber> Layer<S> for LineLayer {
    fn on_event(&self, event: &Event<'_>, _: layer::Context<'_, S>) {
        let mut line = String::from(match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "",
        });
        event.record(
            &mut |field: &Field, value: &dyn fmt::Debug| match field.name() {
                "message" => line += &format!("{value:?}"),
                name => line += &format!(" {name}={value:?}"),
            },
        );
        match event.metadata().target() {
            progress::TARGET => lock_heartbeat().status = Some(line),
            _ => write_stderr(line),
        }
    }
}
