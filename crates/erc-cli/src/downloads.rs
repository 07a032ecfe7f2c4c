//! Shows the progress of downloads.

use std::collections::HashMap;
use std::sync::Mutex;

use erc_data::ResourceStore;
use erc_io::fetch::DownloadProgress;
use erc_io::progress::report_progress;
use indicatif::{HumanBytes, ProgressBar};

use crate::console;

/// The user's store of corpora and models, with a progress bar for each download.
pub fn create_store(offline: bool) -> ResourceStore {
    let bars = Mutex::new(HashMap::new());
    ResourceStore::from_env()
        .offline(offline)
        .on_progress(move |progress| {
            let Ok(mut bars) = bars.lock() else { return };
            if progress.is_finished {
                bars.remove(progress.file_name);
            } else {
                bars.entry(progress.file_name.to_owned())
                    .or_insert_with(|| start_bar(progress))
                    .set_position(progress.received_bytes);
                let (file, size) = (progress.file_name, HumanBytes(progress.received_bytes));
                report_progress(format_args!("downloading {file}: {size} received"));
            }
        })
}

fn start_bar(progress: DownloadProgress<'_>) -> ProgressBar {
    let file = progress.file_name;
    let Some(total) = progress.total_bytes else {
        console::write_stderr(format!("downloading {file}"));
        return console::add_bar("{spinner} {bytes}, {bytes_per_sec}");
    };
    console::write_stderr(format!("downloading {file} ({})", HumanBytes(total)));
    let bar = console::add_bar("[{bar:24}] {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left");
    bar.set_length(total);
    bar
}
