//! Determines which runs an experiment needs, and which of them the store has.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use erc_runs::{
    Index, IndexEntry, InputHashes, RecordHeader, Results, Store, Variant, VariantInputs,
    compute_short_hash,
};
use itertools::Itertools;
use rayon::prelude::*;
use serde_json::json;

use crate::experiment::Experiment;

/// Which finished runs are executed again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RerunPolicy {
    /// None.
    Never,
    /// Those with another scoring version.
    Stale,
    /// All of them, without reusing checkpoints or weights.
    Always,
}

/// The state of a run's record in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordState {
    /// There is no record.
    Missing,
    /// The record has another scoring version, or none.
    Stale,
    /// The record has the trainer's scoring version.
    Current,
}

/// One variant with one seed.
#[derive(Clone, Debug)]
pub struct PlannedRun<'a> {
    /// The variant.
    pub variant: &'a Variant,
    /// The seed.
    pub seed: u64,
    /// The run id, which variants with equal settings share.
    pub id: String,
    /// The state of the record at planning time.
    pub state: RecordState,
    /// Whether the sweep executes this run. Of the runs that share an id, at most one is pending.
    pub is_pending: bool,
    pub(crate) inputs: InputHashes,
    /// The record at planning time. Any other is another sweep's result, as is another failure.
    pub(crate) previous_record: Option<RecordHeader>,
    pub(crate) previous_failure_timestamp: Option<u64>,
}

/// The selected runs of an experiment, matched against a store.
#[derive(Debug)]
pub struct Plan<'a> {
    /// The runs, seed by seed, so that an interrupted sweep has results for every variant.
    pub runs: Vec<PlannedRun<'a>>,
    pub(crate) experiment: &'a Experiment,
    pub(crate) store: &'a Store,
    pub(crate) rerun_policy: RerunPolicy,
    /// Whether the records belong to tables that git does not ignore.
    pub(crate) is_committable: bool,
    index: Index,
}

impl<'a> Plan<'a> {
    /// Plans the variants in `inputs`, each with its [`Variant::hash_inputs`]. Writes nothing.
    pub fn new(
        experiment: &'a Experiment,
        inputs: &[(&'a Variant, VariantInputs)],
        store: &'a Store,
        rerun_policy: RerunPolicy,
    ) -> Result<Self> {
        let requests: Vec<_> = (inputs.iter())
            .flat_map(|input| (input.0.seeds.iter().enumerate()).map(move |seed| (seed, input)))
            .sorted_by_key(|&((seed_index, _), _)| seed_index)
            .collect();
        let mut runs: Vec<_> = (requests.into_par_iter())
            .map(|((_, &seed), (variant, inputs))| {
                let inputs = &inputs.select_seed(seed);
                PlannedRun::new(variant, seed, inputs, experiment.scoring_version, store)
            })
            .collect::<Result<_>>()?;
        let mut pending_ids = HashSet::new();
        for run in &mut runs {
            let is_required = match run.state {
                RecordState::Missing => true,
                RecordState::Stale => rerun_policy != RerunPolicy::Never,
                RecordState::Current => rerun_policy == RerunPolicy::Always,
            };
            run.is_pending = is_required && pending_ids.insert(run.id.clone());
        }
        Ok(Self {
            index: build_index(experiment, store, &runs)?,
            runs,
            experiment,
            store,
            rerun_policy,
            is_committable: false,
        })
    }

    /// The runs to execute, in order.
    pub fn pending_runs(&self) -> impl Iterator<Item = &PlannedRun<'a>> {
        self.runs.iter().filter(|run| run.is_pending)
    }

    /// Makes the experiment's tables use these runs. Call it before executing, so that an
    /// interrupted sweep can be reported. Without it, git ignores new records.
    pub fn write_index(&mut self) -> Result<()> {
        let (name, is_scratch) = (&self.experiment.name, self.experiment.is_scratch);
        let directory = self.store.create_tables_directory(name, is_scratch)?;
        self.index.write(&directory)?;
        self.is_committable = !is_scratch;
        (self.runs.par_iter())
            .filter(|run| self.is_committable && run.state != RecordState::Missing)
            .try_for_each(|run| self.store.make_committable(&run.id))
    }

    /// Loads the current results of the whole experiment, unselected variants included.
    pub fn load_results(&self) -> Result<Results> {
        self.experiment
            .load_indexed_results(self.store, &self.index)
    }
}

impl<'a> PlannedRun<'a> {
    fn new(
        variant: &'a Variant,
        seed: u64,
        inputs: &InputHashes,
        scoring_version: u32,
        store: &Store,
    ) -> Result<Self> {
        let identity = &variant.description.identity;
        let id =
            compute_short_hash(json!({ "seed": seed, "settings": identity, "inputs": inputs }));
        let previous_record = store.load_header(&id)?;
        let state = match &previous_record {
            None => RecordState::Missing,
            Some(header) if header.scoring_version == Some(scoring_version) => RecordState::Current,
            Some(_) => RecordState::Stale,
        };
        Ok(Self {
            previous_record,
            previous_failure_timestamp: store.load_failure(&id).map(|failure| failure.timestamp),
            variant,
            seed,
            id,
            state,
            is_pending: false,
            inputs: inputs.clone(),
        })
    }

    /// Whether the last attempt at the run had failed at planning time.
    pub fn has_failed(&self) -> bool {
        self.previous_failure_timestamp.is_some()
    }
}

/// Indexes `runs`, and keeps the stored index's entries for the other variants.
fn build_index(experiment: &Experiment, store: &Store, runs: &[PlannedRun<'_>]) -> Result<Index> {
    let stored_index = Index::read(&store.get_tables_directory(&experiment.name))?;
    let planned_ids: HashMap<_, _> = (runs.iter())
        .map(|run| ((&run.variant.name, &run.variant.grid, run.seed), &*run.id))
        .collect();
    let mut entries = Vec::new();
    for variant in &experiment.variants {
        for &seed in &variant.seeds {
            let planned_id = planned_ids.get(&(&variant.name, &variant.grid, seed));
            let run_id = (planned_id.copied()).or_else(|| stored_index.find_run_id(variant, seed));
            entries.extend(run_id.map(|run_id| IndexEntry {
                variant: variant.name.clone(),
                seed,
                settings_hash: variant.settings_hash.clone(),
                run_id: run_id.to_owned(),
            }));
        }
    }
    Ok(Index::new(entries))
}
