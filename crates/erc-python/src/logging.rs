//! Passes the notes and warnings of the libraries to the Python logger `erc`.

use std::fmt;

use pyo3::prelude::*;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

pub struct LogRecord {
    level: Level,
    message: String,
}

impl LogRecord {
    pub fn emit(self, python: Python<'_>) -> PyResult<()> {
        let method = match self.level {
            Level::ERROR => "error",
            Level::WARN => "warning",
            _ => "info",
        };
        let logging = python.import("logging")?;
        let logger = logging.call_method1("getLogger", ("erc",))?;
        logger.call_method1(method, (self.message,)).map(drop)
    }
}

/// Runs `call`, and passes what it logs on this thread to `on_record`.
pub fn capture_logs<T>(
    on_record: impl Fn(LogRecord) + Send + Sync + 'static,
    call: impl FnOnce() -> T,
) -> T {
    let layer = RecordLayer(on_record).with_filter(Targets::new().with_target("erc", Level::INFO));
    tracing::subscriber::with_default(tracing_subscriber::registry().with(layer), call)
}

struct RecordLayer<F>(F);

impl<S: Subscriber, F: Fn(LogRecord) + 'static> Layer<S> for RecordLayer<F> {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            if field.name() == "message" {
                self.0(LogRecord {
                    level: *event.metadata().level(),
                    message: format!("{value:?}"),
                });
            }
        });
    }
}
