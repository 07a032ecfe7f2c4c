//! `[grid.random]`: distributions of settings, and the seeded cells that are drawn from them.

use std::collections::HashSet;

use anyhow::Result;
use erc_runs::compute_short_hash;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use serde_json::json;

use super::limits::MAX_CELLS;
use super::spelling::suggest_name;
use super::tree::{Node, Origin, Value};

const CELLS: &str = "cells";
const SEED: &str = "seed";
const DISTRIBUTIONS: [&str; 4] = ["uniform", "log_uniform", "integer", "choice"];
/// Collecting all of n equally likely cells takes about n ln n draws, and ln(`MAX_CELLS`) < 10.
const MAX_DRAWS_PER_CELL: usize = 30;

/// The distribution of one key. A range includes both of its bounds.
pub(super) enum Distribution {
    Uniform(f64, f64),
    LogUniform(f64, f64),
    Integer(i64, i64),
    /// An index into this many values.
    Choice(usize),
}

/// One value of a [`Distribution`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Sample {
    FloatBits(u64),
    Integer(i64),
    Index(usize),
}

/// The keys `cells` and `seed` of a file and of those that it extends.
#[derive(Default)]
pub(super) struct Sampler {
    cell_count: Option<(usize, Origin)>,
    seed: u64,
}

impl Sampler {
    /// Takes `cells` and `seed` out of a file's `[grid.random]`.
    pub fn extend(&mut self, table: &mut Node) -> Result<()> {
        let read_count = |node: &Node| u64::try_from(node.as_scalar()?.as_integer()?).ok();
        if let Some(node) = table.remove(CELLS) {
            let count = read_count(&node).filter(|count| (1..=MAX_CELLS as u64).contains(count));
            let count = count.ok_or_else(|| {
                node.create_error(format!(
                    "`grid.random.cells` must be a whole number from 1 to {MAX_CELLS}"
                ))
            })?;
            self.cell_count = Some((count as usize, node.origin));
        }
        if let Some(node) = table.remove(SEED) {
            self.seed = read_count(&node).ok_or_else(|| {
                node.create_error("`grid.random.seed` must be a whole number, not negative")
            })?;
        }
        Ok(())
    }

    /// Draws distinct cells, each with one sample per key. Every key has a generator of its own, so
    /// more cells or another key leave the earlier samples unchanged.
    pub fn draw_cells(
        &self,
        keys: &[(&str, &Distribution)],
        first_key: &Origin,
    ) -> Result<Vec<Vec<Sample>>> {
        let (cell_count, origin) = self.cell_count.as_ref().ok_or_else(|| {
            first_key.create_error(
                "`grid.random.cells` is missing; add the number of cells to draw, such as cells = 20",
            )
        })?;
        let mut generators: Vec<_> = (keys.iter())
            .map(|&(key, distribution)| (self.create_generator(key), distribution))
            .collect();
        let draw_cell = |_| -> Vec<_> {
            (generators.iter_mut())
                .map(|(generator, distribution)| distribution.to_sample(generator.next_u64()))
                .collect()
        };
        let mut seen = HashSet::new();
        let cells: Vec<_> = (0..cell_count * MAX_DRAWS_PER_CELL)
            .map(draw_cell)
            .filter(|cell| seen.insert(cell.clone()))
            .take(*cell_count)
            .collect();
        if cells.len() < *cell_count {
            return Err(origin.create_error(format!(
                "`grid.random.cells` is {cell_count}, but the distributions give only {} distinct \
                 cells; lower it, or widen a range",
                cells.len()
            )));
        }
        Ok(cells)
    }

    fn create_generator(&self, key: &str) -> ChaCha8Rng {
        let mut bytes = [0; 32];
        let hash = compute_short_hash(json!([self.seed, key]));
        bytes[..hash.len()].copy_from_slice(hash.as_bytes());
        ChaCha8Rng::from_seed(bytes)
    }
}

impl Distribution {
    /// Parses a leaf of `[grid.random]`, whose dotted `path` is a key followed by the name of a
    /// distribution. Returns that key too.
    pub fn parse<'a>(path: &'a str, node: &Node) -> Result<(&'a str, Self)> {
        let (key, name) = path.rsplit_once('.').unwrap_or(("", path));
        if !DISTRIBUTIONS.contains(&name) || key.is_empty() {
            let suggestion = match key {
                "" => suggest_name(name, &[CELLS, SEED]),
                _ => suggest_name(name, &DISTRIBUTIONS),
            };
            return Err(node.create_error(format!(
                "`grid.random.{path}` names no distribution; write KEY = {{ uniform = [0.1, 0.5] }} \
                 or KEY = {{ choice = [1, 2] }}, or {suggestion}"
            )));
        }
        let items = node.as_array().unwrap_or_default();
        let bounds = <&[Node; 2]>::try_from(items).ok();
        let read_floats = || {
            let [low, high] = bounds?
                .each_ref()
                .map(|node| node.as_number_in(f64::MIN..=f64::MAX));
            (low.zip(high)).filter(|(low, high)| low < high && (high - low).is_finite())
        };
        let read_integers = || {
            let [low, high] = bounds?
                .each_ref()
                .map(|node| node.as_scalar()?.as_integer());
            low.zip(high).filter(|(low, high)| low < high)
        };
        let (distribution, expected) = match name {
            "uniform" => (
                read_floats().map(|(low, high)| Self::Uniform(low, high)),
                "two increasing numbers, such as [0.1, 0.5]",
            ),
            "log_uniform" => (
                (read_floats().filter(|&(low, _)| low > 0.0))
                    .map(|(low, high)| Self::LogUniform(low, high)),
                "two increasing positive numbers, such as [1e-5, 1e-3]",
            ),
            "integer" => (
                read_integers().map(|(low, high)| Self::Integer(low, high)),
                "two increasing whole numbers, such as [50, 300]",
            ),
            _ => (
                (!items.is_empty()).then_some(Self::Choice(items.len())),
                "a list of the values to draw from, such as [1, 2]",
            ),
        };
        let create_error = || node.create_error(format!("`grid.random.{path}` must be {expected}"));
        Ok((key, distribution.ok_or_else(create_error)?))
    }

    /// Maps 64 uniformly random `bits` to a sample.
    fn to_sample(&self, bits: u64) -> Sample {
        let fraction = (bits >> 11) as f64 / (1_u64 << 53) as f64;
        let scale_bits = |count: u128| (u128::from(bits) * count) >> 64;
        let (low, high, value, scale) = match *self {
            Self::Choice(count) => return Sample::Index(scale_bits(count as u128) as usize),
            Self::Integer(low, high) => {
                let offset = scale_bits(u128::from(high.abs_diff(low)) + 1);
                return Sample::Integer(low.wrapping_add_unsigned(offset as u64));
            }
            Self::Uniform(low, high) => (low, high, low + fraction * (high - low), high - low),
            Self::LogUniform(low, high) => {
                let value = (low.ln() + fraction * (high.ln() - low.ln())).exp();
                (low, high, value, value.min(high - low))
            }
        };
        Sample::FloatBits(round_to_scale(value, scale).clamp(low, high).to_bits())
    }
}

/// Rounds `value` at the third significant digit of `scale`. The result is short in a table, and
/// does not depend on the last bits of a platform's `exp`, which would change the run id.
fn round_to_scale(value: f64, scale: f64) -> f64 {
    let exponent = scale.log10().floor() as i32 - 2;
    // Adding zero turns a negative zero into a positive one.
    let mantissa = (value / 10_f64.powi(exponent)).round() + 0.0;
    format!("{mantissa}e{exponent}").parse().unwrap_or(value)
}

impl Sample {
    /// Returns the sample's index in `values`. A number is appended first, located at `origin`.
    pub fn insert_into(self, values: &mut Vec<Node>, origin: &Origin) -> usize {
        let value = Value::Scalar(match self {
            Self::Index(index) => return index,
            Self::FloatBits(bits) => f64::from_bits(bits).into(),
            Self::Integer(number) => number.into(),
        });
        let origin = origin.clone();
        values.push(Node { origin, value });
        values.len() - 1
    }
}
