//! `[grid]`: lists of values that are crossed with each other and with the variants. The keys of
//! `[grid.random]` advance together, through the cells that are drawn for them.

use std::collections::HashSet;

use anyhow::Result;
use erc_runs::{PRIVATE_TABLE_KEY, Pivot};
use itertools::Itertools;

use super::limits::{MAX_CELLS, MAX_GRID_KEYS, estimate_size};
use super::random::{Distribution, Sampler};
use super::spelling::suggest_name;
use super::tree::{KIND, Node, Origin, Value};

const ZIP: &str = "zip";
const EXCLUDE: &str = "exclude";
const RANDOM: &str = "random";

/// The grid of a file and of those that it extends.
#[derive(Default)]
pub(super) struct Grid {
    axes: Vec<Axis>,
    zip: Option<Node>,
    exclude: Option<Node>,
    sampler: Sampler,
}

struct Axis {
    key: String,
    origin: Origin,
    values: Vec<Node>,
    /// The indices into `values`, in the order of the cells.
    sequence: Vec<usize>,
    /// Present for a key of `[grid.random]`.
    distribution: Option<Distribution>,
}

impl Axis {
    fn from_list(key: &str, list: &Node) -> Result<Self> {
        ensure_public(key, list)?;
        let values = list.as_array().filter(|values| !values.is_empty());
        let values = values.ok_or_else(|| {
            list.create_error(format!(
                "`grid.{key}` must be a list of the values to try, such as [1, 2]"
            ))
        })?;
        Ok(Self {
            key: key.to_owned(),
            origin: list.origin.clone(),
            values: values.to_vec(),
            sequence: (0..values.len()).collect(),
            distribution: None,
        })
    }

    /// The axis has no cell until [`Grid::draw_random_cells`].
    fn from_distribution(path: &str, node: &Node) -> Result<Self> {
        ensure_public(path, node)?;
        let (key, distribution) = Distribution::parse(path, node)?;
        let mut axis = Self::from_list(key, node)?;
        axis.sequence.clear();
        if !matches!(distribution, Distribution::Choice(_)) {
            axis.values.clear();
        }
        axis.distribution = Some(distribution);
        Ok(axis)
    }
}

/// Fails if `list` or one of its values would set the private table at `key`.
fn ensure_public(key: &str, list: &Node) -> Result<()> {
    let mut values = list.as_array().into_iter().flatten().chain([list]);
    if values.any(|value| {
        value
            .nest_under(key)
            .get_dotted(PRIVATE_TABLE_KEY)
            .is_some()
    }) {
        return Err(list.create_error(format!(
            "the grid cannot set `{PRIVATE_TABLE_KEY}`, since tables and logs show its values, \
             which may name speakers; give each mapping a [[variant]]"
        )));
    }
    Ok(())
}

/// One value for each key of the grid.
pub(super) struct Cell {
    /// The dotted keys and their formatted values.
    pub values: Vec<(String, String)>,
    /// The same values as settings, one layer per key.
    pub layers: Vec<Node>,
}

/// An entry of `exclude`: keys, each with the formatted values that match.
type ExcludeRule = Vec<(String, Vec<String>)>;

impl Grid {
    /// Overrides this grid with a file's `[grid]`, key by key.
    pub fn extend(&mut self, mut table: Node) -> Result<()> {
        if table.as_table().is_none() {
            return Err(table.create_error("`grid` must be a table: write [grid]"));
        }
        self.zip = table.remove(ZIP).or(self.zip.take());
        self.exclude = table.remove(EXCLUDE).or(self.exclude.take());
        let mut random = table.remove(RANDOM);
        if let Some(random) = &mut random {
            self.sampler.extend(random)?;
        }
        let lists = table
            .collect_leaves(&[])
            .into_iter()
            .map(|leaf| (leaf, false));
        let distributions = random.iter().flat_map(|random| random.collect_leaves(&[]));
        let leaves = lists.chain(distributions.map(|leaf| (leaf, true)));
        let mut keys = HashSet::new();
        for ((path, node), is_random) in leaves.sorted_by_key(|((_, node), _)| node.origin.line()) {
            let axis = match is_random {
                true => Axis::from_distribution(&path, node)?,
                false => Axis::from_list(&path, node)?,
            };
            if !keys.insert(axis.key.clone()) {
                let message = format!("the grid has `{}` twice; remove one", axis.key);
                return Err(node.create_error(message));
            }
            match self.axes.iter_mut().find(|old| old.key == axis.key) {
                Some(old) => *old = axis,
                None => self.axes.push(axis),
            }
            if self.axes.len() > MAX_GRID_KEYS {
                return Err(node.create_error(format!(
                    "the grid has more than {MAX_GRID_KEYS} keys; remove those that do not vary"
                )));
            }
        }
        let has_distribution = self.axes.iter().any(|axis| axis.distribution.is_some());
        match random {
            Some(random) if random.as_table().is_none() || !has_distribution => Err(random
                .create_error(
                    "`grid.random` must be a table with a distribution to draw from, such as \
                 train.learning_rate = { log_uniform = [1e-5, 1e-3] }",
                )),
            _ => Ok(()),
        }
    }

    /// Draws the values of `[grid.random]`. Call it once, after the last [`extend`](Self::extend).
    pub fn draw_random_cells(&mut self) -> Result<()> {
        let mut axes = Vec::from_iter(
            self.axes
                .iter_mut()
                .filter(|axis| axis.distribution.is_some()),
        );
        let Some(first) = axes.first() else {
            return Ok(());
        };
        let keys: Vec<_> = (axes.iter())
            .filter_map(|axis| Some((axis.key.as_str(), axis.distribution.as_ref()?)))
            .collect();
        let cells = self.sampler.draw_cells(&keys, &first.origin)?;
        for cell in cells {
            for (axis, sample) in axes.iter_mut().zip(cell) {
                let index = sample.insert_into(&mut axis.values, &axis.origin);
                axis.sequence.push(index);
            }
        }
        Ok(())
    }

    /// Returns the number of cells per variant, before `exclude`.
    pub fn count_cells(&self, variant_count: usize) -> Result<usize> {
        let primary_axes = self.find_primary_axes()?;
        Ok(self.list_combinations(&primary_axes, variant_count)?.len())
    }

    pub fn estimate_max_cell_size(&self) -> usize {
        let estimate_axis = |Axis { key, values, .. }: &Axis| {
            let layers = values.iter().map(|value| value.nest_under(key));
            layers.map(|layer| estimate_size(&layer)).max()
        };
        self.axes.iter().filter_map(estimate_axis).sum()
    }

    fn keys(&self) -> Vec<&str> {
        self.axes.iter().map(|axis| axis.key.as_str()).collect()
    }

    /// Returns the cells of each variant; the last key varies fastest. Without a grid there is one.
    /// The `assignments` override each value, and cells that they make equal are deduplicated.
    pub fn expand_cells(&self, variants: &[&str], assignments: &[Node]) -> Result<Vec<Vec<Cell>>> {
        let primary_axes = self.find_primary_axes()?;
        let rules = self.parse_rules(variants)?;
        let combinations = self.list_combinations(&primary_axes, variants.len())?;
        let create_cell = |indices: &[usize]| {
            let mut nodes: Vec<_> = (self.axes.iter().zip(&primary_axes))
                .map(|(axis, &primary)| {
                    let mut value = axis.values[axis.sequence[indices[primary]]].clone();
                    let assigned = assignments.iter().map(|set| set.get_dotted(&axis.key));
                    assigned.flatten().for_each(|node| value.merge(node));
                    (&axis.key, value)
                })
                .collect();
            let format_entry = |(key, node): &(&String, _)| (key.to_string(), format_value(node));
            let values = nodes.iter().map(format_entry).collect();
            // A different kind replaces its table, so it is applied before the keys in that table.
            nodes.sort_by_key(|(key, _)| key.split('.').filter(|part| *part != KIND).count());
            let layers = Vec::from_iter(nodes.iter().map(|(key, node)| node.nest_under(key)));
            Cell { values, layers }
        };
        let filter_cells = |&variant: &&str| {
            let cells: Vec<_> = combinations
                .iter()
                .map(|indices| create_cell(indices))
                .filter(|cell| !rules.iter().any(|rule| matches_rule(rule, variant, cell)))
                .unique_by(|cell| cell.values.clone())
                .collect();
            match &self.exclude {
                Some(exclude) if cells.is_empty() => Err(exclude.create_error(format!(
                    "`grid.exclude` leaves no cell of `{variant}`; narrow it"
                ))),
                _ => Ok(cells),
            }
        };
        variants.iter().map(filter_cells).collect()
    }

    /// Returns, for each axis, the index of the first axis that advances with it, which may be its own.
    fn find_primary_axes(&self) -> Result<Vec<usize>> {
        const USAGE: &str = "`grid.zip` must list grid keys that vary together, such as \
                             [\"episodes.shots\", \"episodes.queries\"], or several such lists";
        let mut primary_axes: Vec<_> = (0..self.axes.len()).collect();
        let mut first_random = None;
        for (index, axis) in self.axes.iter().enumerate() {
            if axis.distribution.is_some() {
                primary_axes[index] = *first_random.get_or_insert(index);
            }
        }
        let Some(zip) = &self.zip else {
            return Ok(primary_axes);
        };
        let items = zip.as_array().ok_or_else(|| zip.create_error(USAGE))?;
        let groups: Option<Vec<_>> = items.iter().map(Node::as_array).collect();
        let mut zipped = HashSet::new();
        for group in groups.unwrap_or_else(|| vec![items]) {
            let mut first = None;
            for name in group {
                let key = name.as_str().ok_or_else(|| name.create_error(USAGE))?;
                let index = self.find_axis(key, &name.origin, &[])?;
                if self.axes[index].distribution.is_some() {
                    let message =
                        format!("`grid.zip` has `{key}`, which is drawn at random; remove it");
                    return Err(name.create_error(message));
                }
                if !zipped.insert(index) {
                    let message = format!("`grid.zip` has `{key}` twice; remove one");
                    return Err(name.create_error(message));
                }
                primary_axes[index] = *first.get_or_insert(index);
                let (axis, primary) = (&self.axes[index], &self.axes[primary_axes[index]]);
                if axis.values.len() != primary.values.len() {
                    return Err(axis.origin.create_error(format!(
                        "`{key}` has {} values and is zipped with `{}`, which has {}; \
                         make the lists equally long",
                        axis.values.len(),
                        primary.key,
                        primary.values.len()
                    )));
                }
            }
        }
        Ok(primary_axes)
    }

    /// Returns the Cartesian product of the value indices of the primary axes.
    fn list_combinations(
        &self,
        primary_axes: &[usize],
        variant_count: usize,
    ) -> Result<Vec<Vec<usize>>> {
        let mut combinations = vec![Vec::new()];
        for (index, axis) in self.axes.iter().enumerate() {
            let is_primary = primary_axes[index] == index;
            let value_count = if is_primary { axis.sequence.len() } else { 1 };
            if combinations.len() * value_count * variant_count > MAX_CELLS {
                return Err(axis.origin.create_error(format!(
                    "with `{}`, the grid and the variants make more than {MAX_CELLS} cells; \
                     shorten or zip the lists, or split the file",
                    axis.key
                )));
            }
            combinations = combinations
                .iter()
                .flat_map(|prefix| (0..value_count).map(|index| [&prefix[..], &[index]].concat()))
                .collect();
        }
        Ok(combinations)
    }

    fn parse_rules(&self, variants: &[&str]) -> Result<Vec<ExcludeRule>> {
        const USAGE: &str = "`grid.exclude` must be a list of tables, such as \
                             [{ variant = \"A\", model.crf = false }]";
        let Some(exclude) = &self.exclude else {
            return Ok(Vec::new());
        };
        let entries = exclude
            .as_array()
            .ok_or_else(|| exclude.create_error(USAGE));
        let keys = self.keys();
        let parse_rule = |entry: &Node| {
            let conditions = entry.collect_leaves(&keys);
            if conditions.is_empty() {
                return Err(entry.create_error(USAGE));
            }
            conditions
                .into_iter()
                .map(|(key, value)| Ok((key.clone(), self.resolve_values(&key, value, variants)?)))
                .collect()
        };
        entries?.iter().map(parse_rule).collect()
    }

    /// Returns the values of `key` that a rule names, singly or as a list.
    fn resolve_values(
        &self,
        key: &str,
        condition: &Node,
        variants: &[&str],
    ) -> Result<Vec<String>> {
        let known: Vec<_> = if key == Pivot::VARIANT {
            variants.iter().map(ToString::to_string).collect()
        } else {
            let axis = &self.axes[self.find_axis(key, &condition.origin, &[Pivot::VARIANT])?];
            axis.values.iter().map(format_value).collect()
        };
        let values = match condition.as_array() {
            Some(items) if !known.contains(&format_value(condition)) => {
                items.iter().map(format_value).collect()
            }
            _ => vec![format_value(condition)],
        };
        match values.iter().find(|value| !known.contains(value)) {
            None => Ok(values),
            Some(unknown) => {
                let suggestion = suggest_name(unknown, &known);
                let message = format!("`{key}` is never `{unknown}` in this grid; {suggestion}");
                Err(condition.create_error(message))
            }
        }
    }

    fn find_axis(&self, key: &str, origin: &Origin, also_valid: &[&str]) -> Result<usize> {
        let keys = self.keys();
        keys.iter().position(|known| *known == key).ok_or_else(|| {
            let suggestion = suggest_name(key, &[&keys, also_valid].concat());
            origin.create_error(format!("`{key}` is not a key of the grid; {suggestion}"))
        })
    }
}

fn matches_rule(rule: &ExcludeRule, variant: &str, cell: &Cell) -> bool {
    rule.iter().all(|(key, values)| {
        let entry = cell.values.iter().find(|(name, _)| name == key);
        let actual = entry.map_or(variant, |(_, value)| value);
        values.iter().any(|value| value == actual)
    })
}

/// Formats a value as TOML, but a string without quotes, and a table with only a kind as that kind.
fn format_value(node: &Node) -> String {
    match &node.value {
        Value::Scalar(toml::Value::String(text)) => text.clone(),
        Value::Table(table) if table.len() == 1 && table.contains_key(KIND) => {
            format_value(&table[KIND])
        }
        _ => node.to_toml().to_string(),
    }
}
