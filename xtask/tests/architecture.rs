//! Checks the workspace's crate boundaries, from its manifests and source files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Each crate, and the packages that it must not depend on, directly or through other crates.
const FORBIDDEN_DEPENDENCIES: [(&str, &[&str]); 8] = [
    ("erc-infer", &["erc-train", "erc-sweep", "erc-runs"]),
    ("erc-serve", &["erc-train", "erc-sweep", "erc-runs"]),
    ("erc-train", &["erc-sweep"]),
    ("erc-report", &["erc-sweep", "tch", "torch-sys"]),
    ("erc-io", &["tch", "torch-sys"]),
    ("erc-data", &["tch", "torch-sys"]),
    ("erc-runs", &["tch", "torch-sys"]),
    ("erc-sweep", &["tch", "torch-sys"]),
];
const CPP_EXTENSIONS: [&str; 5] = ["cc", "cpp", "cxx", "cu", "hpp"];

fn list_directory(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(directory).unwrap();
    entries.map(|entry| entry.unwrap().path())
}

/// Each crate's directory, by package name.
fn list_crates() -> BTreeMap<String, PathBuf> {
    let get_name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
    let paths = list_directory("../crates".as_ref());
    paths.map(|path| (get_name(&path), path)).collect()
}

/// The transitive dependencies of the crate `name`, excluding dev-dependencies.
fn collect_dependencies(name: &str) -> BTreeSet<String> {
    let Some(directory) = list_crates().remove(name) else {
        return BTreeSet::new();
    };
    let text = fs::read_to_string(directory.join("Cargo.toml")).unwrap();
    let manifest: toml::Table = text.parse().unwrap();
    let tables = ["dependencies", "build-dependencies"].map(|key| manifest.get(key)?.as_table());
    let direct = tables.into_iter().flatten().flat_map(toml::Table::keys);
    let expand = |name: &String| collect_dependencies(name).into_iter().chain([name.clone()]);
    direct.flat_map(expand).collect()
}

fn contains_cpp(path: &Path) -> bool {
    if path.is_dir() {
        return list_directory(path).any(|child| contains_cpp(&child));
    }
    let extension = path.extension().unwrap_or_default();
    CPP_EXTENSIONS.iter().any(|name| extension == *name)
}

#[test]
fn no_crate_has_a_forbidden_dependency() {
    for (name, forbidden) in FORBIDDEN_DEPENDENCIES {
        let dependencies = collect_dependencies(name);
        assert!(!dependencies.is_empty(), "{name} has no dependencies");
        for &other in forbidden {
            assert!(!dependencies.contains(other), "{name} depends on {other}");
        }
    }
}

#[test]
fn only_erc_kernels_contains_cpp() {
    let mut crates = list_crates();
    crates.retain(|_, directory| contains_cpp(directory));
    assert_eq!(Vec::from_iter(crates.keys()), ["erc-kernels"]);
}
