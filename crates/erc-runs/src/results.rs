//! An experiment's stored records, grouped for tables.

use anyhow::{Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;

use crate::index::Index;
use crate::record::Record;
use crate::store::Store;
use crate::tables::{Published, TableSettings};
use crate::trainer::Trainer;
use crate::variant::Variant;

/// The stored results of an experiment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Results {
    /// The variants that have a finished or planned run, in file order, once per grid cell.
    pub variants: Vec<VariantResults>,
    /// The [labels](Variant::format_label) of the other variants.
    pub not_run: Vec<String>,
    /// The layout of the tables.
    pub tables: TableSettings,
}

/// The stored results of one variant, or of one grid cell of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct VariantResults {
    /// The variant's name, which its grid cells share.
    pub name: String,
    /// The cell's dotted keys and formatted values. Every cell has the same keys in the same order.
    pub grid: Vec<(String, String)>,
    /// Every setting, defaults included, with paths reduced to file names.
    pub config: serde_json::Value,
    /// The test sets as written in the file, in the order of [`Outcome::tests`](crate::Outcome::tests).
    /// Empty if only validation is scored.
    pub test_sets: Vec<String>,
    /// Published scores to show beside the variant's own.
    pub published: Published,
    /// The finished runs, in the order of the seeds.
    pub runs: Vec<SeedResult>,
    /// The seeds that have no finished run.
    pub missing_seeds: Vec<u64>,
    /// The missing seeds whose last attempt failed, each with its [summary](crate::FailureRecord).
    pub failures: Vec<(u64, String)>,
}

/// A finished run of a variant.
#[derive(Clone, Debug, PartialEq)]
pub struct SeedResult {
    /// The stored record.
    pub record: Record,
    /// Whether its scoring version differs from the trainer's, or a user's file has changed since.
    pub is_stale: bool,
}

impl Results {
    /// Loads the runs that `index` lists for `variants`, and reads no input. A seed that is not
    /// listed gets the latest run with the same settings hash.
    pub fn load(
        store: &Store,
        index: &Index,
        variants: &[Variant],
        tables: &TableSettings,
        scoring_version: u32,
    ) -> Result<Self> {
        let is_indexed = |variant: &Variant| {
            (variant.seeds.iter()).all(|&seed| index.find_run_id(variant, seed).is_some())
        };
        let fallback = if variants.iter().all(is_indexed) {
            Index::default()
        } else {
            store.index_all_records()?
        };
        let load_variant = |variant: &Variant| {
            let find_run_id = |&seed| {
                (index.find_run_id(variant, seed)).or_else(|| fallback.find_run_id(variant, seed))
            };
            let run_ids: Vec<_> = variant.seeds.iter().map(find_run_id).collect();
            let has_run = run_ids.iter().any(Option::is_some);
            has_run.then(|| VariantResults::load(store, variant, &run_ids, scoring_version))
        };
        let loaded: Vec<_> = variants.par_iter().map(load_variant).collect();
        let mut results = Self {
            tables: tables.clone(),
            ..Self::default()
        };
        for (variant, loaded) in variants.iter().zip(loaded) {
            match loaded {
                Some(loaded) => results.variants.push(loaded?),
                None => results.not_run.push(variant.format_label()),
            }
        }
        Ok(results)
    }

    /// Marks as stale the runs whose inputs differ from the user's current files. A file that can
    /// no longer be loaded counts as changed, and an absent one does not.
    pub fn mark_changed_inputs<T: Trainer>(&mut self, variants: &[Variant], trainer: &T) {
        // `self.variants` is a subsequence of `variants`.
        let mut variants = variants.iter();
        for results in &mut self.variants {
            let Some(variant) = variants
                .find(|variant| variant.name == results.name && variant.grid == results.grid)
            else {
                return;
            };
            let marked = variant.parse_config().and_then(|config| {
                let corpora = trainer.hash_user_corpora(&config)?;
                for run in &mut results.runs {
                    let files = trainer.hash_seed_files(&config, run.record.seed)?;
                    let is_recorded = |(role, hash)| run.record.inputs.get(role) == Some(hash);
                    let is_current = corpora.iter().chain(&files).all(is_recorded);
                    run.is_stale |= !is_current;
                }
                Ok(())
            });
            if let Err(error) = marked {
                tracing::warn!("variant {}: {error:#}", variant.format_label());
                results.runs.iter_mut().for_each(|run| run.is_stale = true);
            }
        }
    }

    /// Every finished run, variant by variant.
    pub fn runs(&self) -> impl Iterator<Item = &SeedResult> {
        self.variants.iter().flat_map(|variant| &variant.runs)
    }

    /// Returns the distinct notes of all runs.
    pub fn collect_notes(&self) -> Vec<&str> {
        let notes = self.runs().flat_map(|run| &run.record.outcome.notes);
        notes.map(String::as_str).unique().collect()
    }
}

impl VariantResults {
    /// `run_ids` has one item per seed of `variant`.
    fn load(
        store: &Store,
        variant: &Variant,
        run_ids: &[Option<&str>],
        scoring_version: u32,
    ) -> Result<Self> {
        let mut results = Self {
            name: variant.name.clone(),
            grid: variant.grid.clone(),
            config: variant.description.config.clone(),
            test_sets: variant.description.test_sets.clone(),
            published: variant.published.clone(),
            ..Self::default()
        };
        let records: Vec<_> = (run_ids.par_iter())
            .map(|id| id.map_or(Ok(None), |id| store.load_record(id)))
            .collect();
        for ((&seed, id), record) in variant.seeds.iter().zip(run_ids).zip(records) {
            let Some(record) = record? else {
                results.missing_seeds.push(seed);
                if let Some(failure) = id.and_then(|id| store.load_failure(id)) {
                    results.failures.push((seed, failure.summary));
                }
                continue;
            };
            let test_count = results.test_sets.len();
            ensure!(
                record.seed == seed && record.outcome.tests.len() == test_count,
                "{} should have seed {seed} and {test_count} test results for {}; sweep again to \
                 rewrite index.json, and if the record is still rejected, delete it first",
                store.get_record_path(&record.id).display(),
                variant.format_label()
            );
            let is_stale = record.scoring_version != Some(scoring_version);
            results.runs.push(SeedResult { record, is_stale });
        }
        Ok(results)
    }
}
