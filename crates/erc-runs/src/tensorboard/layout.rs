//! The directory of a run's event files. TensorBoard shows its path as the run's name.

use std::path::PathBuf;

use itertools::Itertools;

use crate::variant::Variant;

/// The directory of all event files in a store or a model directory.
pub(crate) const TENSORBOARD_DIRECTORY: &str = "tensorboard";
/// File systems limit a name to 255 bytes.
const MAX_NAME_BYTES: usize = 200;
const RUN_ID_PREFIX_LENGTH: usize = 8;

/// Returns `tensorboard/EXPERIMENT/VARIANT/CELL/seed-N-ID`, without the cell if there is no grid.
/// The prefix of `run_id` separates runs that have the same names but different settings.
pub fn build_event_path(
    experiment_name: &str,
    variant: &Variant,
    seed: u64,
    run_id: Option<&str>,
) -> PathBuf {
    let mut settings = (variant.grid.iter()).map(|(key, value)| format!("{key}={value}"));
    let suffix = run_id.map_or_else(String::new, |id| format!("-{id:.RUN_ID_PREFIX_LENGTH$}"));
    let (cell, run) = (settings.join(","), format!("seed-{seed}{suffix}"));
    [
        TENSORBOARD_DIRECTORY,
        experiment_name,
        &variant.name,
        &cell,
        &run,
    ]
    .into_iter()
    .filter(|name| !name.is_empty())
    .map(sanitise_name)
    .collect()
}

/// Converts `name` to a single path component that is not hidden.
fn sanitise_name(name: &str) -> String {
    let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
    let name = name.replace(|c: char| c.is_control() || "/\\".contains(c), "_");
    match name.strip_prefix('.') {
        Some(rest) => format!("_{rest}"),
        None => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_single_components_of_limited_length() {
        let variant = Variant {
            name: "..".into(),
            grid: vec![("data.train".into(), format!("/a\n{}", "字".repeat(99)))],
            ..Variant::default()
        };
        let cell = format!("data.train=_a_{}", "字".repeat(62));
        assert_eq!(
            build_event_path("study", &variant, 2, Some("0123456789abcdef")),
            PathBuf::from(format!("tensorboard/study/_./{cell}/seed-2-01234567"))
        );
    }
}
