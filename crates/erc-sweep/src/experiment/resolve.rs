//! Turns the layers of settings into validated variants.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use erc_runs::{InvalidSetting, Trainer, Variant, compute_short_hash, format_label};
use serde_json::json;

use super::document::{Document, VariantLayers};
use super::outside::merge_ignored_cells;
use super::overrides::Overrides;
use super::published::merge_entries;
use super::tree::Node;
use super::typed::{deserialize_config, deserialize_with_default_kinds};

/// A variant, or one grid cell of it, before its settings are deserialised.
struct UnresolvedVariant<'a> {
    source: &'a VariantLayers,
    grid: &'a [(String, String)],
    /// Whether values that higher layers override are validated too.
    validates_overridden: bool,
    seeds: &'a [u64],
    is_selected: bool,
    overrides: &'a Overrides,
}

/// Resolves every cell of every variant. Errors name the variant only if `has_variants`.
/// Also returns the test sets that any layer names.
pub(super) fn resolve_variants<T: Trainer>(
    document: &Document,
    overrides: &Overrides,
    assignments: &[Node],
    has_variants: bool,
    trainer: &T,
) -> Result<(Vec<Variant>, BTreeSet<String>)> {
    let (mut variants, mut test_sets) = (Vec::<Variant>::new(), BTreeSet::new());
    let cells = (document.grid).expand_cells(&document.variant_names(), assignments)?;
    for (source, cells) in document.variants.iter().zip(cells) {
        let cells = merge_ignored_cells(source, cells);
        for (index, cell) in cells.iter().enumerate() {
            let file_layers = document.base_layers.iter().chain(&source.layers);
            let file_layers: Vec<_> = file_layers.chain(&cell.layers).collect();
            let layers: Vec<_> = file_layers.iter().copied().chain(assignments).collect();
            let unresolved = UnresolvedVariant {
                source,
                grid: &cell.values,
                // The layers below the grid are the same for every cell.
                validates_overridden: index == 0,
                seeds: document.get_seeds(source),
                is_selected: overrides.only.is_empty() || overrides.only.contains(&source.name),
                overrides,
            };
            let mut resolve_layers =
                |layers: &[&Node]| unresolved.resolve(trainer, layers, &mut test_sets);
            let result = match resolve_layers(&layers) {
                // `--set` need only be valid for the selected variants, but the file for all.
                Err(_) if !unresolved.is_selected => resolve_layers(&file_layers).map(|_| None),
                result => result.map(Some),
            };
            variants.extend(match result {
                Err(error) if has_variants => {
                    let is_valid_for_others = variants.iter().any(|other| other.is_selected);
                    let hint = if is_valid_for_others && resolve_layers(&file_layers).is_ok() {
                        "; --only limits --set to the variants that it suits"
                    } else {
                        ""
                    };
                    let label = format_label(&source.name, &cell.values);
                    bail!("{error:#} [variant {label}]{hint}")
                }
                result => result?,
            });
        }
    }
    Ok((variants, test_sets))
}

impl UnresolvedVariant<'_> {
    /// `layers` is not empty, and is in order of increasing precedence.
    fn resolve<T: Trainer>(
        &self,
        trainer: &T,
        layers: &[&Node],
        all_test_sets: &mut BTreeSet<String>,
    ) -> Result<Variant> {
        let mut settings = merge_layers(layers);
        let config = deserialize_with_default_kinds::<T::Config>(&mut settings);
        // Lowest layer first, since an error in the base can make a valid variant look invalid.
        let mut test_sets = Vec::new();
        if self.validates_overridden || !self.source.published.is_empty() {
            for layer_count in 1..layers.len() {
                let lower = merge_layers(&layers[..layer_count]);
                test_sets.extend(validate_overridden(trainer, &lower, &settings)?);
            }
        }
        let mut config = config.map_err(|invalid| invalid.error)?;
        (trainer.validate_config(&config)).map_err(|invalid| locate_error(&settings, &invalid))?;
        if self.overrides.dev_only {
            test_sets.extend(trainer.describe_config(&config).test_sets);
            trainer.remove_test_sets(&mut config);
        }
        if self.overrides.pin_precision {
            trainer.pin_precision(&mut config);
        }
        let written_test_sets = trainer.describe_config(&config).test_sets;
        trainer.resolve_paths(&mut config, &|key| {
            settings
                .find_closest(key.split('.'))
                .origin
                .get_base_directory()
        });
        let mut description = trainer.describe_config(&config);
        description.test_sets = written_test_sets;

        // Published scores for a test set that a higher layer replaced are valid, but not shown.
        test_sets.extend(description.test_sets.iter().cloned());
        all_test_sets.extend(test_sets.iter().cloned());
        let hash_settings = |strings: serde_json::Value| {
            let mut hashed = vec![description.identity.clone(), strings];
            // A run without test scores must never match the full run.
            hashed.extend(self.overrides.dev_only.then(|| json!("dev only")));
            compute_short_hash(hashed.into())
        };
        let strings_by_key: BTreeMap<_, _> = (settings.collect_leaves(&[]).into_iter())
            .map(|(key, node)| (key, node.collect_strings()))
            .filter(|(_, strings)| !strings.is_empty())
            .collect();
        Ok(Variant {
            name: self.source.name.clone(),
            grid: self.grid.to_vec(),
            is_selected: self.is_selected,
            seeds: match trainer.depends_on_seed(&config) {
                true => self.seeds.to_vec(),
                false => self.seeds[..1].to_vec(),
            },
            published: merge_entries(&self.source.published, test_sets)?,
            settings_hash: hash_settings(json!(strings_by_key)),
            legacy_settings_hash: hash_settings(json!(settings.collect_strings())),
            config: serde_json::to_value(&config)?,
            description,
        })
    }
}

fn merge_layers(layers: &[&Node]) -> Node {
    let top = layers.last().expect("a file is a layer");
    let mut merged = Node::new_table(top.origin.clone());
    layers.iter().for_each(|layer| merged.merge(layer));
    merged
}

/// Validates the `lower` layers, whose values may never reach a run, and returns their test sets.
/// Required keys that they leave to higher layers are taken from the `complete` settings.
fn validate_overridden<T: Trainer>(
    trainer: &T,
    lower: &Node,
    complete: &Node,
) -> Result<Vec<String>> {
    let config = deserialize_config(lower).or_else(|invalid| match invalid.missing_path {
        Some(_) => deserialize_config(&merge_layers(&[complete, lower])),
        None => Err(invalid),
    });
    let config = match config {
        Ok(config) => config,
        Err(invalid) if invalid.missing_path.is_some() => return Ok(Vec::new()),
        Err(invalid) => return Err(invalid.error),
    };
    if let Err(invalid) = trainer.validate_config(&config) {
        // A value that is not overridden is validated with the complete settings instead.
        let get_value = |settings: &Node| settings.get_dotted(&invalid.key).map(Node::to_toml);
        if get_value(lower).is_some_and(|value| Some(value) != get_value(complete)) {
            return Err(locate_error(lower, &invalid));
        }
    }
    Ok(trainer.describe_config(&config).test_sets)
}

/// Prefixes `invalid` with the file and line, or the `--set` argument, that set its key.
pub(super) fn locate_error(settings: &Node, invalid: &InvalidSetting) -> anyhow::Error {
    let InvalidSetting { key, message } = invalid;
    let node = settings.find_closest(key.split('.'));
    node.create_error(format!("`{key}`: {message}"))
}
