//! The experiment that runs the best cells of a grid with other seeds.

use std::collections::HashSet;
use std::num::NonZeroUsize;

use anyhow::{Result, bail, ensure};
use erc_runs::{BestCells, Results, SearchSummary, Store, Variant, VariantSearch};
use itertools::Itertools;

use super::limits::MAX_RUNS;
use super::load::Experiment;

/// The options `--best` and `--seeds`.
#[derive(Clone, Debug)]
pub struct BestRequest {
    /// The number of cells to select for each variant.
    pub count: NonZeroUsize,
    /// The seeds to run those cells with.
    pub seeds: Vec<u64>,
}

impl BestRequest {
    /// Fails if the request does not suit the experiment `search`. Call it before any training.
    pub fn validate(&self, search: &Experiment) -> Result<()> {
        ensure!(
            search.variants.iter().any(|cell| !cell.grid.is_empty()),
            "--best selects among grid cells, and the experiment has no [grid]; add one, or change \
             the seeds with --set 'seeds=[1, 2, 3]'"
        );
        if let Some(seed) = self.seeds.iter().duplicates().next() {
            bail!("--seeds has {seed} twice; remove one");
        }
        ensure!(
            self.seeds.iter().all(|&seed| i64::try_from(seed).is_ok()),
            "--seeds has a value above {}; use a smaller seed",
            i64::MAX
        );
        Ok(())
    }

    /// Returns the experiment of the `best` cells of `search`, which has its own tables directory.
    pub fn create_experiment(
        &self,
        search: &Experiment,
        best: &BestCells<'_>,
    ) -> Result<Experiment> {
        ensure!(
            !best.cells.is_empty(),
            "no cell of {} has a finished run, so --best has none to select; run `erc sweep` on it",
            search.name
        );
        let run_count = best.cells.len() * self.seeds.len();
        ensure!(
            run_count <= MAX_RUNS,
            "--best and --seeds make {run_count} runs, and the limit is {MAX_RUNS}; lower one of them"
        );
        let keys: HashSet<_> = best
            .cells
            .iter()
            .map(|cell| (&cell.name, &cell.grid))
            .collect();
        let is_best = |cell: &Variant| keys.contains(&(&cell.name, &cell.grid));
        let summarise_variant = |cells: &[Variant]| VariantSearch {
            name: cells[0].name.clone(),
            seed_count: cells[0].seeds.len(),
            cell_count: cells.len(),
            selected_count: cells.iter().filter(|cell| is_best(cell)).count(),
            incomplete_count: cells.len() - best.complete_counts.get(&*cells[0].name).unwrap_or(&0),
        };
        let by_variant = search.variants.chunk_by(|a, b| a.name == b.name);

        let mut experiment = search.clone();
        experiment.name += &format!(".best-{}", self.count);
        experiment.tables.search = Some(SearchSummary {
            metric: best.metric,
            variants: by_variant.map(summarise_variant).collect(),
        });
        experiment.variants.retain(is_best);
        for cell in &mut experiment.variants {
            cell.seeds.clone_from(&self.seeds);
        }
        Ok(experiment)
    }
}

/// Returns `dev_only` if `store` has more of its current runs than of `full`, the same search with
/// test sets. Both give the same validation scores, so a finished search is not repeated.
pub fn choose_search(full: &Experiment, dev_only: Experiment, store: &Store) -> Result<Experiment> {
    let count_runs = |results: Results| results.runs().filter(|run| !run.is_stale).count();
    if count_runs(dev_only.load_results(store)?) > count_runs(full.load_results(store)?) {
        Ok(dev_only)
    } else {
        Ok(full.clone())
    }
}

/// Whether every run of a search has a current record or has failed.
pub fn is_search_finished(results: &Results) -> bool {
    results.not_run.is_empty()
        && results.runs().all(|run| !run.is_stale)
        && (results.variants.iter()).all(|cell| cell.missing_seeds.len() == cell.failures.len())
}
