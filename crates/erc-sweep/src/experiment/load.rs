//! Loads and validates an experiment.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use erc_metrics::Metric;
use erc_runs::{
    Index, InvalidSetting, Results, Store, TableSettings, Trainer, Variant, VariantInputs,
};
use serde::de::DeserializeOwned;

use super::document::{Document, VariantLayers, merge_optional, read_seeds};
use super::outside::inherit_protocol;
use super::overrides::{Overrides, parse_assignment};
use super::presentation::{KnownNames, build_latex_label, validate_presentation};
use super::resolve::{locate_error, resolve_variants};
use super::sections::{validate_tables, validate_tolerances};
use super::slurm::SlurmSettings;
use super::spelling::suggest_name;
use super::tree::Node;
use super::typed::deserialize_config;

/// The name suffix of an experiment without test sets, so that its tables overwrite no others.
const DEV_ONLY_SUFFIX: &str = ".dev-only";

/// A validated experiment.
#[derive(Clone, Debug)]
pub struct Experiment {
    /// The file's stem, and `.dev-only` under [`Overrides::dev_only`]. It names the tables directory.
    pub name: String,
    /// The file's stem alone, which names the directory of the TensorBoard event files.
    pub file_stem: String,
    /// Whether git ignores its tables and runs.
    pub is_scratch: bool,
    /// The variants, in file order, once per grid cell.
    pub variants: Vec<Variant>,
    /// Whether `--set` changes the runs or the tables, so that the results differ from the file's.
    pub is_overridden: bool,
    /// The resources that each run requests from a Slurm cluster.
    pub slurm: SlurmSettings,
    /// The layout of its tables.
    pub tables: TableSettings,
    /// The largest change in each metric that a regression check accepts.
    pub tolerances: BTreeMap<Metric, f64>,
    /// The scoring version of the trainer that validated it.
    pub scoring_version: u32,
}

impl Experiment {
    /// Reads and validates the file at `path` and those that it extends. Reads no input.
    pub fn load<T: Trainer>(path: &Path, overrides: &Overrides, trainer: &T) -> Result<Self> {
        let mut document = Document::read(path)?;
        let mut name = path.file_stem().unwrap_or_default().display().to_string();
        ensure!(
            !Store::RESERVED_NAMES.contains(&name.as_str()),
            "{}: the tables cannot go in a directory named `{name}`; rename the file",
            path.display()
        );
        let has_variants = !document.variants.is_empty();
        if !has_variants {
            document.variants.push(VariantLayers {
                name: name.clone(),
                ..Default::default()
            });
        }

        inherit_protocol(&mut document)?;

        let (mut assignments, mut is_overridden) = (Vec::new(), false);
        for argument in &overrides.set {
            let mut layer = parse_assignment(argument)?;
            if let Some(slurm) = layer.remove("slurm") {
                merge_optional(&mut document.slurm, &slurm);
                continue;
            }
            is_overridden = true;
            if let Some(tables) = layer.remove("tables") {
                merge_optional(&mut document.tables, &tables);
                continue;
            }
            if let Some(seeds) = layer.remove("seeds") {
                document.seeds = Some(read_seeds(&seeds)?);
                for variant in &mut document.variants {
                    variant.seeds = None;
                }
            }
            assignments.push(layer);
        }

        let variant_names = document.variant_names();
        let mut selected_names = overrides.only.iter();
        if let Some(unknown) = selected_names.find(|name| !variant_names.contains(&name.as_str())) {
            let (path, suggestion) = (path.display(), suggest_name(unknown, &variant_names));
            bail!("--only: {path} has no variant `{unknown}`; {suggestion}");
        }

        document.check_limits(&assignments)?;
        let (variants, test_sets) =
            resolve_variants(&document, overrides, &assignments, has_variants, trainer)?;
        let known_names = KnownNames {
            variants: &variant_names,
            test_sets: &test_sets,
            systems: document.list_published_systems(),
            cells: &variants,
            has_assignments: !assignments.is_empty(),
        };
        let mut tables = read_section("tables", &document.tables, |tables: &TableSettings| {
            validate_tables(tables, &variant_names, &variants)?;
            validate_presentation(tables, &known_names)
        })?;
        let file_stem = name.clone();
        if overrides.dev_only {
            name += DEV_ONLY_SUFFIX;
        }
        (tables.latex_label).get_or_insert_with(|| build_latex_label(&name));
        Ok(Self {
            name,
            file_stem,
            is_scratch: document.is_scratch,
            variants,
            is_overridden,
            slurm: read_section("slurm", &document.slurm, SlurmSettings::validate)?,
            tables,
            tolerances: read_section("tolerances", &document.tolerances, validate_tolerances)?,
            scoring_version: trainer.scoring_version(),
        })
    }

    /// Fetches and hashes the inputs of the variants that are selected.
    pub fn hash_inputs<T: Trainer>(&self, trainer: &T) -> Result<Vec<(&Variant, VariantInputs)>> {
        self.selected_variants()
            .map(|variant| Ok((variant, variant.hash_inputs(trainer)?)))
            .collect()
    }

    /// The variants that are selected.
    pub fn selected_variants(&self) -> impl Iterator<Item = &Variant> {
        self.variants.iter().filter(|variant| variant.is_selected)
    }

    /// Loads the experiment's results from `store`. Reads no input.
    pub fn load_results(&self, store: &Store) -> Result<Results> {
        let index = Index::read(&store.get_tables_directory(&self.name))?;
        self.load_indexed_results(store, &index)
    }

    pub(crate) fn load_indexed_results(&self, store: &Store, index: &Index) -> Result<Results> {
        let version = self.scoring_version;
        Results::load(store, index, &self.variants, &self.tables, version)
    }
}

/// Deserialises and validates a section that is not part of a run's configuration.
fn read_section<T: DeserializeOwned + Default>(
    name: &str,
    table: &Option<Node>,
    validate: impl Fn(&T) -> Result<(), InvalidSetting>,
) -> Result<T> {
    let Some(table) = table else {
        return Ok(T::default());
    };
    // Nested under its name, so that errors have the full dotted key.
    let root = table.nest_under(name);
    let mut sections: BTreeMap<String, T> =
        deserialize_config(&root).map_err(|invalid| invalid.error)?;
    let section = sections.remove(name).unwrap_or_default();
    validate(&section).map_err(|invalid| locate_error(&root, &invalid))?;
    Ok(section)
}
