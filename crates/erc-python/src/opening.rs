//! Opens the labeller that the arguments describe, on its worker thread.

use std::collections::HashSet;
use std::sync::Mutex;

use anyhow::Result;
use erc_data::{Columns, ResourceStore};
use erc_infer::{Labeller, SupportFiles, SupportSet, TableLabeller, TableOptions};
use erc_report::CrossValidationReport;

use crate::settings::Settings;
use crate::worker::Cancellation;

/// Returns the fitted labeller, and its cross-validation report if it has one.
pub fn open_labeller(
    settings: &Settings,
    cancellation: &Cancellation,
) -> Result<(TableLabeller, Option<String>)> {
    // Errors in the arguments and the support are reported before an encoder is downloaded.
    settings.check()?;
    let (options, support_options) = (
        settings.to_labeller_options()?,
        settings.to_support_options()?,
    );
    let (model, specs) = (options.read_model_info()?, settings.list_support_specs()?);
    let load_options = settings.apply_to(model.load_options().clone())?;
    let table_options = TableOptions {
        load_options: load_options.share_between(&Vec::from_iter(&specs))?,
        columns: Columns::parse(&settings.columns)?,
        ignore_roles: settings.ignore_roles,
    };
    let files = SupportFiles {
        specs: &specs,
        assignments: &settings.columns,
        input_columns: None,
    };
    let store = create_store(settings.offline);
    let corpora = files.load(&store, &table_options.load_options)?;
    let support = (settings.has_own_labels())
        .then(|| SupportSet::from_corpora(corpora, &support_options, &model))
        .transpose()?;
    let trained_count =
        (support.as_ref()).map_or(0, |support| model.count_trained_conversations(support));

    cancellation.check()?;
    if settings.configures_threads {
        erc_infer::configure_thread_pools(erc_infer::count_cores());
    }
    let labeller = Labeller::open(&options, &store)?;
    cancellation.check()?;
    let (labeller, fit) = TableLabeller::new(labeller, model, support, table_options)?;
    let report = fit.and_then(|fit| {
        let report = CrossValidationReport {
            labels: labeller.labeller().labels(),
            background: labeller.labeller().background(),
            emotions: &fit.emotions,
            held_out: fit.held_out.as_ref()?,
            trained_count,
        };
        Some(report.to_text())
    });
    Ok((labeller, report))
}

/// A download may take minutes, so its start is a warning, which Python prints by default.
fn create_store(offline: bool) -> ResourceStore {
    let started = Mutex::new(HashSet::new());
    let store = ResourceStore::from_env().offline(offline);
    store.on_progress(move |progress| {
        let file = progress.file_name;
        if (started.lock()).is_ok_and(|mut started| started.insert(file.to_owned())) {
            let size =
                (progress.total_bytes).map(|bytes| format!(" ({:.1} MB)", bytes as f64 / 1e6));
            tracing::warn!("downloading {file}{}", size.unwrap_or_default());
        }
    })
}
