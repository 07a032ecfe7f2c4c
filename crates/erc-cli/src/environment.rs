//! Environment variables that tune libtorch. Its libraries read them at load time, before `main`.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

const VARIABLES: [(&str, &str); 3] = [
    // How long an OpenMP thread spins before it sleeps. At the default of 300,000, threads that wait
    // for each other make a run several times slower as soon as another process needs a core.
    ("GOMP_SPINCOUNT", "3000"),
    // oneDNN and its wrapper keep a kernel and its buffers for each shape of product. A shape recurs
    // within a step and seldom after, so the default of 1,024 only fills half a gigabyte.
    ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64"),
    ("LRU_CACHE_CAPACITY", "64"),
];

/// The variables that the user has not set, with their values.
pub fn list_missing_variables() -> Vec<(&'static str, &'static str)> {
    let is_missing = |(name, _): &(&str, _)| env::var_os(name).is_none();
    VARIABLES.into_iter().filter(is_missing).collect()
}

/// Re-executes the process with the missing variables set, or continues if that fails.
pub fn restart_with_variables() {
    let variables = list_missing_variables();
    if let (false, Ok(program)) = (variables.is_empty(), env::current_exe()) {
        let _ = Command::new(program)
            .args(env::args_os().skip(1))
            .envs(variables)
            .exec();
    }
}
