//! The structure of an experiment file and of the files that it extends, before deserialisation.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};

use super::grid::Grid;
use super::limits::{
    MAX_CELL_BYTES, MAX_CELLS, MAX_FILES, MAX_RUNS, MAX_TEXT_BYTES, MAX_TOTAL_BYTES,
    estimate_total_size,
};
use super::published::{PublishedEntry, read_entries};
use super::tree::{Node, Origin, Value};

/// The seeds of a file that names none.
const DEFAULT_SEEDS: &[u64] = &[1];
/// The keys that structure an experiment, as opposed to a trainer's settings.
pub(super) const FILE_KEYS: [&str; 10] = [
    "extends",
    "grid",
    "name",
    "published",
    "scratch",
    "seeds",
    "slurm",
    "tables",
    "tolerances",
    "variant",
];

/// A file together with those that it extends. Layers are in order of increasing precedence.
#[derive(Default)]
pub(super) struct Document {
    pub seeds: Option<Vec<u64>>,
    pub is_scratch: bool,
    pub base_layers: Vec<Node>,
    pub variants: Vec<VariantLayers>,
    pub grid: Grid,
    pub slurm: Option<Node>,
    pub tables: Option<Node>,
    pub tolerances: Option<Node>,
}

/// The settings of one named variant, from all files.
#[derive(Default)]
pub(super) struct VariantLayers {
    pub name: String,
    /// The variant's own seeds, which override the file's.
    pub seeds: Option<Vec<u64>>,
    pub layers: Vec<Node>,
    pub published: Vec<PublishedEntry>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let mut document = Self::read_recursively(path, &mut Vec::new(), MAX_TEXT_BYTES)?;
        document.grid.draw_random_cells()?;
        Ok(document)
    }

    pub fn variant_names(&self) -> Vec<&str> {
        self.variants.iter().map(|variant| &*variant.name).collect()
    }

    /// Returns the systems that any published score names.
    pub fn list_published_systems(&self) -> Vec<&str> {
        let entries = self.variants.iter().flat_map(|variant| &variant.published);
        entries.filter_map(PublishedEntry::get_system).collect()
    }

    pub fn get_seeds<'a>(&'a self, variant: &'a VariantLayers) -> &'a [u64] {
        let seeds = variant.seeds.as_deref().or(self.seeds.as_deref());
        seeds.unwrap_or(DEFAULT_SEEDS)
    }

    /// Checks the limits on products of sizes, before any cell is created.
    pub fn check_limits(&self, assignments: &[Node]) -> Result<()> {
        let cell_count = self.grid.count_cells(self.variants.len())?;
        let file = &self.base_layers.last().expect("a file is a layer").origin;
        let seeds = (self.variants.iter()).map(|variant| self.get_seeds(variant).len());
        let run_count = cell_count * seeds.sum::<usize>();
        ensure!(
            run_count <= MAX_RUNS,
            "{file}: the experiment has {run_count} runs, and the limit is {MAX_RUNS}; \
             use fewer seeds, or split the file"
        );

        let shared_size = estimate_total_size(self.base_layers.iter().chain(assignments))
            + self.grid.estimate_max_cell_size();
        let cell_sizes = self.variants.iter().map(|variant| {
            let entries = variant.published.iter();
            let published_size: usize = entries.map(PublishedEntry::estimate_size).sum();
            shared_size + variant.name.len() + estimate_total_size(&variant.layers) + published_size
        });
        ensure!(
            cell_sizes.clone().all(|size| size <= MAX_CELL_BYTES)
                && cell_count * cell_sizes.sum::<usize>() <= MAX_TOTAL_BYTES,
            "{file}: the settings of all cells would not fit in memory; \
             shorten the longest lists and strings, or split the file"
        );
        Ok(())
    }

    /// `visited` has the files that extend this one, and `max_bytes` is the remaining size limit.
    fn read_recursively(path: &Path, visited: &mut Vec<PathBuf>, max_bytes: usize) -> Result<Self> {
        let context = || format!("cannot read the experiment file {}", path.display());
        let text = match erc_io::read_file_limited(path, max_bytes as u64) {
            Err(error) if error.kind() == ErrorKind::FileTooLarge => bail!(
                "{} makes the experiment larger than {MAX_TEXT_BYTES} bytes; use a grid, or split it",
                path.display()
            ),
            text => text.with_context(context)?,
        };
        let text = String::from_utf8(text)
            .with_context(|| format!("{} has invalid bytes; save it as UTF-8", path.display()))?;
        let canonical = path.canonicalize().with_context(context)?;
        ensure!(
            !visited.contains(&canonical),
            "{} extends itself; remove one `extends` from the cycle",
            path.display()
        );
        ensure!(
            visited.len() < MAX_FILES,
            "`extends` chains more than {MAX_FILES} files; merge some"
        );
        visited.push(canonical);

        let file: Rc<Path> = path.into();
        let line_ends: Vec<_> = text.match_indices('\n').map(|(end, _)| end).collect();
        let mut root = Node::parse(&text, &|offset| {
            let line = 1 + line_ends.partition_point(|&end| end < offset);
            Origin::File {
                path: file.clone(),
                line,
            }
        })?;

        let mut document = match root.remove("extends") {
            None => Self::default(),
            Some(node) => {
                let name = node
                    .as_str()
                    .ok_or_else(|| node.create_error("`extends` must be a path in quotes"))?;
                let parent = erc_io::resolve_path(path.parent().unwrap_or(path), name);
                Self::read_recursively(&parent, visited, max_bytes - text.len())
                    .with_context(|| node.origin.to_string())?
            }
        };
        if let Some(node) = root.remove("seeds") {
            document.seeds = Some(read_seeds(&node)?);
        }
        document.is_scratch = match root.remove("scratch") {
            None => false,
            Some(node) => node
                .as_scalar()
                .and_then(toml::Value::as_bool)
                .ok_or_else(|| node.create_error("`scratch` must be true or false"))?,
        };
        if let Some(node) = root.remove("variant") {
            document.add_variants(node)?;
        }
        if let Some(node) = root.remove("grid") {
            document.grid.extend(node)?;
        }
        for (key, inherited) in [
            ("slurm", &mut document.slurm),
            ("tables", &mut document.tables),
            ("tolerances", &mut document.tolerances),
        ] {
            if let Some(node) = root.remove(key) {
                merge_optional(inherited, &node);
            }
        }
        document.base_layers.push(root);
        Ok(document)
    }

    fn add_variants(&mut self, list: Node) -> Result<()> {
        let Value::Array(tables) = list.value else {
            let message = "start each variant with [[variant]], in double brackets";
            return Err(list.origin.create_error(message));
        };
        if tables.len() > MAX_CELLS {
            let message = format!("there are more than {MAX_CELLS} variants; split the file");
            return Err(list.origin.create_error(message));
        }
        let mut names = HashSet::new();
        for mut table in tables {
            let (name, origin) = take_name(&mut table)?;
            if !names.insert(name.clone()) {
                bail!("{origin}: a second variant is named `{name}`; rename one");
            }
            let inherited = (self.variants.iter()).position(|variant| variant.name == name);
            let index = inherited.unwrap_or_else(|| {
                self.variants.push(VariantLayers {
                    name,
                    ..Default::default()
                });
                self.variants.len() - 1
            });
            let variant = &mut self.variants[index];
            if let Some(published) = table.remove("published") {
                variant.published.extend(read_entries(published)?);
            }
            if let Some(seeds) = table.remove("seeds") {
                variant.seeds = Some(read_seeds(&seeds)?);
            }
            variant.layers.push(table);
        }
        Ok(())
    }
}

/// Merges `upper` into a table that may not exist yet.
pub(super) fn merge_optional(table: &mut Option<Node>, upper: &Node) {
    table.get_or_insert_with(|| upper.clone()).merge(upper);
}

fn take_name(variant: &mut Node) -> Result<(String, Origin)> {
    let Some(node) = variant.remove("name") else {
        if let Some((key, node)) = variant.find_misspelt_key("name") {
            bail!("{}: unknown key `{key}`; did you mean `name`?", node.origin);
        }
        let message = "this variant has no name; add name = \"...\"";
        return Err(variant.create_error(message));
    };
    match node.as_str() {
        Some(name) if !name.trim().is_empty() => Ok((name.to_owned(), node.origin)),
        _ => Err(node.create_error("`name` must be a non-empty string in quotes")),
    }
}

pub(super) fn read_seeds(list: &Node) -> Result<Vec<u64>> {
    const USAGE: &str = "`seeds` must be a list of whole numbers, not negative, such as [1, 2, 3]";
    let items = match &list.value {
        Value::Array(items) if !items.is_empty() => items,
        _ => return Err(list.create_error(USAGE)),
    };
    let (mut seeds, mut seen) = (Vec::new(), HashSet::new());
    for item in items {
        let seed = (item.as_scalar()).and_then(|scalar| u64::try_from(scalar.as_integer()?).ok());
        let seed = seed.ok_or_else(|| item.create_error(USAGE))?;
        if !seen.insert(seed) {
            let message = format!("`seeds` has {seed} twice; remove one");
            return Err(item.create_error(message));
        }
        seeds.push(seed);
    }
    Ok(seeds)
}
