//! The commands that take an experiment file: `sweep`, `fetch` and `report`.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use erc_io::fetch::NotDownloaded;
use erc_report::{Report, select_best_cells};
use erc_runs::{Results, Store};
use erc_sweep::{
    BestRequest, Experiment, Failure, Overrides, Plan, RecordState, RerunPolicy, choose_search,
    is_search_finished,
};
use erc_train::Runner;
use itertools::Itertools;
use tracing::{info, warn};

use crate::executor::Executor;
use crate::{arguments, console};

const DEFAULT_OUTPUT_DIRECTORY: &str = "results";

pub fn run_sweep(arguments: &arguments::Sweep, runner: &Runner) -> Result<()> {
    let report = &arguments.report;
    let experiment = report.load(&arguments.only, runner)?;
    let Some(request) = report.get_best_request() else {
        let (results, status) = execute_runs(&experiment, arguments, runner)?;
        console::write_stdout(&write_report(&experiment, &results, report)?)?;
        return status;
    };
    let search = report.load_search(&experiment, &request, &arguments.only, runner)?;
    let (results, search_status) = execute_runs(&search, arguments, runner)?;
    write_report(&search, &results, report)?;
    // A diverging cell is common in a search, and must not stop the runs of the best cells.
    let best = match select_best(&experiment, &results, &request) {
        Ok(best) => best,
        Err(error) => return search_status.and(Err(error)),
    };
    let (results, status) = execute_runs(&best, arguments, runner)?;
    console::write_stdout(&write_report(&best, &results, report)?)?;
    status.and(search_status)
}

/// Trains the missing runs. Returns the results, and an error that lists any failed runs.
fn execute_runs(
    experiment: &Experiment,
    arguments: &arguments::Sweep,
    runner: &Runner,
) -> Result<(Results, Result<()>)> {
    let executor = Executor::from_arguments(arguments)?;
    let store = arguments.report.create_store();
    let inputs = experiment.hash_inputs(runner)?;
    let mut plan = Plan::new(experiment, &inputs, &store, arguments.get_rerun_policy())?;
    if arguments.report.writes_tables(experiment) {
        plan.write_index()?;
    }
    info!("{}", describe_workload(&plan));
    let failures = executor.execute(&plan, runner)?;
    let mut results = plan.load_results()?;
    results.mark_changed_inputs(&experiment.variants, runner);
    Ok((results, ensure_no_failure(&failures, &plan)))
}

fn select_best(
    experiment: &Experiment,
    search: &Results,
    request: &BestRequest,
) -> Result<Experiment> {
    let best = select_best_cells(search, request.count);
    let experiment = request.create_experiment(experiment, &best)?;
    info!(
        "selected by mean validation {1}: {0} of the grid cells",
        best.cells.len(),
        best.metric
    );
    Ok(experiment)
}

/// Returns an error that lists the `failures` of `plan`, if there are any.
pub fn ensure_no_failure(failures: &[Failure], plan: &Plan<'_>) -> Result<()> {
    if failures.is_empty() {
        return Ok(());
    }
    let format_line = |failure: &Failure| {
        let (variant, seed, cause) = (&failure.variant, failure.seed, &failure.cause);
        format!("\n  {variant}, seed {seed}: {cause}")
    };
    bail!(
        "{} of {} runs failed; fix the cause and run the sweep again{}",
        failures.len(),
        plan.pending_runs().count(),
        failures.iter().map(format_line).collect::<String>()
    )
}

/// With `--best`, it lists the runs of the best cells once the search has finished.
pub fn list_planned_runs(arguments: &arguments::Sweep, runner: &Runner) -> Result<()> {
    let report = &arguments.report;
    let mut experiment = report.load(&arguments.only, runner)?;
    if let Some(request) = report.get_best_request() {
        let search = report.load_search(&experiment, &request, &arguments.only, runner)?;
        let results = search.load_results(&report.create_store())?;
        experiment = if is_search_finished(&results) {
            select_best(&experiment, &results, &request)?
        } else {
            info!(
                "these are the runs of the search; --best selects its cells when they have finished"
            );
            search
        };
    }
    list_runs(&experiment, arguments, runner)
}

/// `runner` is offline, so a variant whose inputs are not downloaded is listed without its runs.
/// Any other input error would stop the real sweep, and so fails the dry run.
fn list_runs(experiment: &Experiment, arguments: &arguments::Sweep, runner: &Runner) -> Result<()> {
    Executor::from_arguments(arguments)?;

    let (mut inputs, mut undownloaded, mut invalid) = (Vec::new(), Vec::new(), Vec::new());
    for variant in experiment.selected_variants() {
        match variant.hash_inputs(runner) {
            Ok(hashes) => inputs.push((variant, hashes)),
            Err(error) if error.is::<NotDownloaded>() => undownloaded.push((variant, error)),
            Err(error) => invalid.push((variant, error)),
        }
    }
    let store = arguments.report.create_store();
    let plan = Plan::new(experiment, &inputs, &store, arguments.get_rerun_policy())?;

    let build_line = |cells: [&str; 5]| cells.map(String::from).to_vec();
    let mut lines = vec![build_line(["variant", "seed", "run", "stored", "action"])];
    for run in &plan.runs {
        let stored = match run.state {
            RecordState::Missing if run.has_failed() => "failed",
            RecordState::Missing => "no",
            RecordState::Stale => "stale",
            RecordState::Current => "yes",
        };
        let action = if run.is_pending { "train" } else { "skip" };
        let (label, seed) = (run.variant.format_label(), run.seed.to_string());
        lines.push(build_line([&label, &seed, &run.id, stored, action]));
    }
    for (variants, action) in [(&undownloaded, "needs inputs"), (&invalid, "input error")] {
        for (variant, _) in variants {
            let (label, seeds) = (
                variant.format_label(),
                variant.seeds.iter().map(u64::to_string),
            );
            lines.extend(
                seeds.map(|seed| build_line([&label, &seed, "unknown", "unknown", action])),
            );
        }
    }
    if let Some((_, error)) = undownloaded.first() {
        warn!(
            "some inputs are not downloaded, so they are not validated. A dry run is offline, and `erc fetch` downloads them. The first: {error:#}"
        );
    } else if invalid.is_empty() {
        info!("{}", describe_workload(&plan));
    }
    console::write_stdout(&erc_report::align_columns(&lines))?;
    ensure!(
        invalid.is_empty(),
        "{} of {} variants have an input error that would stop the sweep\n  {}",
        invalid.len(),
        experiment.selected_variants().count(),
        invalid
            .iter()
            .map(|(_, error)| format!("{error:#}"))
            .join("\n  ")
    );
    Ok(())
}

pub fn run_fetch(arguments: &arguments::Fetch, runner: &Runner) -> Result<()> {
    let experiment = arguments.source.load(&arguments.only, false, runner)?;
    experiment.hash_inputs(runner)?;
    info!("the inputs of {} are available offline", experiment.name);
    Ok(())
}

pub fn run_report(arguments: &arguments::Report, runner: &Runner) -> Result<()> {
    let mut experiment = arguments.load(&[], runner)?;
    if let Some(request) = arguments.get_best_request() {
        let search = arguments.load_search(&experiment, &request, &[], runner)?;
        let results = search.load_results(&arguments.create_store())?;
        experiment = select_best(&experiment, &results, &request)?;
    }
    let mut results = experiment.load_results(&arguments.create_store())?;
    results.mark_changed_inputs(&experiment.variants, runner);
    ensure!(
        results.runs().next().is_some(),
        "{} holds no finished run of {}; run `erc sweep` on it, or give --out and --dev-only with the values that its sweep used",
        arguments.get_output_directory().display(),
        arguments.source.experiment.display()
    );
    console::write_stdout(&write_report(&experiment, &results, arguments)?)
}

/// Writes the tables, and returns their text for a terminal.
fn write_report(
    experiment: &Experiment,
    results: &Results,
    arguments: &arguments::Report,
) -> Result<String> {
    for note in results.collect_notes() {
        info!("note: {note}");
    }
    let report = Report::new(results);
    if arguments.writes_tables(experiment) {
        let directory = arguments
            .create_store()
            .create_tables_directory(&experiment.name, experiment.is_scratch)?;
        report.write(&directory)?;
        info!("wrote the tables in {}", directory.display());
    } else {
        info!("with --set, tables are written only if --out names a directory");
    }
    Ok(report.to_text())
}

fn describe_workload(plan: &Plan<'_>) -> String {
    let count = |state| plan.runs.iter().filter(|run| run.state == state).count();
    let (stored, stale) = (count(RecordState::Current), count(RecordState::Stale));
    format!(
        "{} of {} runs to train ({stored} stored, {stale} stale)",
        plan.pending_runs().count(),
        plan.runs.len()
    )
}

impl arguments::ExperimentSource {
    pub fn load(&self, only: &[String], dev_only: bool, runner: &Runner) -> Result<Experiment> {
        let overrides = Overrides {
            only: only.to_vec(),
            set: self.set.clone(),
            dev_only,
            ..Overrides::default()
        };
        Experiment::load(&self.experiment, &overrides, runner)
    }
}

impl arguments::Report {
    fn load(&self, only: &[String], runner: &Runner) -> Result<Experiment> {
        self.source.load(only, self.dev_only, runner)
    }

    fn get_best_request(&self) -> Option<BestRequest> {
        let seeds = self.seeds.clone();
        self.best.map(|count| BestRequest { count, seeds })
    }

    /// Returns the experiment whose validation scores select the best cells of `experiment`.
    fn load_search(
        &self,
        experiment: &Experiment,
        request: &BestRequest,
        only: &[String],
        runner: &Runner,
    ) -> Result<Experiment> {
        request.validate(experiment)?;
        match self.source.load(only, true, runner) {
            Ok(dev_only) => choose_search(experiment, dev_only, &self.create_store()),
            // An experiment that is invalid with `--dev-only` has no such search.
            Err(_) => Ok(experiment.clone()),
        }
    }

    fn get_output_directory(&self) -> &Path {
        self.out
            .as_deref()
            .unwrap_or(Path::new(DEFAULT_OUTPUT_DIRECTORY))
    }

    fn create_store(&self) -> Store {
        Store::new(self.get_output_directory())
    }

    /// A trial with `--set` must not overwrite the experiment's own tables.
    fn writes_tables(&self, experiment: &Experiment) -> bool {
        !experiment.is_overridden || self.out.is_some()
    }
}

impl arguments::Sweep {
    fn get_rerun_policy(&self) -> RerunPolicy {
        match (self.force, self.keep_stale) {
            (true, _) => RerunPolicy::Always,
            (_, true) => RerunPolicy::Never,
            _ => RerunPolicy::Stale,
        }
    }
}
