//! The command `check`, which compares new runs with the stored baseline.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use erc_report::{Baseline, BaselineComparison};
use erc_runs::Store;
use erc_sweep::{Experiment, Overrides, Plan, RerunPolicy};
use erc_train::Runner;
use tracing::{info, warn};

use crate::devices::DeviceList;
use crate::executor::Executor;
use crate::{arguments, console, sweep};

pub fn run_check(arguments: &arguments::Check, runner: &Runner) -> Result<()> {
    let overrides = Overrides {
        pin_precision: true,
        ..Overrides::default()
    };
    let experiment = Experiment::load(&arguments.experiment, &overrides, runner)?;
    let path = arguments.experiment.with_extension("baseline.json");
    // Read first, so that a missing baseline costs no training.
    let expected = (!arguments.bless)
        .then(|| Baseline::read(&path))
        .transpose()?;
    // A GPU draws other dropout masks, so by default the scores must not depend on having one.
    let devices = arguments.placement.devices.as_ref();
    let executor = Executor::local(
        devices.or(Some(&DeviceList::cpu())),
        arguments.placement.jobs,
    )?;

    let directory =
        tempfile::tempdir().context("cannot create a temporary directory for the runs")?;
    let store = Store::new(directory.path());
    let inputs = experiment.hash_inputs(runner)?;
    let plan = Plan::new(&experiment, &inputs, &store, RerunPolicy::Stale)?;
    sweep::ensure_no_failure(&executor.execute(&plan, runner)?, &plan)?;
    let actual = Baseline::from_results(&plan.load_results()?);

    let Some(expected) = expected else {
        return bless_baseline(actual, &path, &experiment);
    };
    let comparison = BaselineComparison::new(&expected, &actual, &experiment.tolerances);
    console::write_stdout(&comparison.to_text())?;
    ensure!(
        comparison.count_differences() == 0,
        "{} figures differ from {}\n{}",
        comparison.count_differences(),
        path.display(),
        comparison.explain_causes().join("\n")
    );
    if !expected.identifies_runs_of(&actual) {
        warn!(
            "the scores match, but {} has another scoring version, run ids or device kind; --bless updates it",
            path.display()
        );
    }
    Ok(())
}

fn bless_baseline(mut actual: Baseline, path: &Path, experiment: &Experiment) -> Result<()> {
    match Baseline::read(path) {
        Ok(previous) => {
            actual = actual
                .bless_over(&previous, &experiment.tolerances)
                .with_context(|| format!("cannot bless {}", path.display()))?;
        }
        Err(error) if path.exists() => {
            warn!(
                "replacing {}, which is unreadable: {}",
                path.display(),
                error.root_cause()
            );
        }
        Err(_) => {}
    }
    actual.write(path)?;
    info!("wrote {}", path.display());
    Ok(())
}
