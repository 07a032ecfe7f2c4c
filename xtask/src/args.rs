//! Command-line parsing.

use std::ffi::OsString;

use anyhow::{Result, bail};

pub const HELP: &str = "\
Provisions libtorch, builds what is missing, and runs a command.

Usage: cargo xtask [--cuda] COMMAND [ARGUMENTS]

Commands:
  sweep, score, ...  Any command of erc; `cargo xtask help COMMAND` describes it
  test [ARGUMENTS]   cargo test; includes the tests on the corpora that ERC_DATA holds
  bench [ARGUMENTS]  cargo bench
  ci                 Everything that continuous integration checks
  dist               Pack a relocatable archive into target/dist
  wheel              Pack the Python module into target/dist; it needs maturin
  setup              Only provision libtorch, and print its directory

Options:
  --cuda             Provision the GPU libraries even if no GPU is detected

Example: cargo xtask sweep experiments/quickstart.toml
";

#[derive(Debug, PartialEq)]
pub struct Args {
    pub task: Task,
    pub cuda: bool,
}

#[derive(Debug, PartialEq)]
pub enum Task {
    Help,
    Setup,
    Ci,
    Dist,
    Wheel,
    Test(Vec<OsString>),
    Bench(Vec<OsString>),
    /// Anything else is the command line of `erc`.
    Erc(Vec<OsString>),
}

impl Args {
    pub fn parse(args: impl IntoIterator<Item = OsString>) -> Result<Self> {
        let mut args: Vec<OsString> = args.into_iter().collect();
        let separator = args.iter().position(|arg| arg == "--");
        let verbatim = args.split_off(separator.unwrap_or(args.len()));
        let cuda = args.iter().any(|arg| arg == "--cuda");
        args.retain(|arg| arg != "--cuda");
        args.extend(verbatim);

        let rest = args.get(1..).unwrap_or_default().to_vec();
        let task = match args.first().map_or(Some("help"), |arg| arg.to_str()) {
            Some("help" | "--help" | "-h") if rest.is_empty() => Task::Help,
            Some("help") if is_xtask_command(&rest[0]) => Task::Help,
            Some(name @ ("setup" | "ci" | "dist" | "wheel")) if !rest.is_empty() => {
                bail!("`{name}` takes no arguments; see `cargo xtask help`")
            }
            Some("setup") => Task::Setup,
            Some("ci") => Task::Ci,
            Some("dist") => Task::Dist,
            Some("wheel") => Task::Wheel,
            Some("test") => Task::Test(rest),
            Some("bench") => Task::Bench(rest),
            _ => Task::Erc(args),
        };
        Ok(Self { task, cuda })
    }
}

fn is_xtask_command(arg: &OsString) -> bool {
    let names = ["setup", "ci", "dist", "wheel", "test", "bench"];
    names.iter().any(|name| arg == name)
}

/// Adds `--include-ignored` to the arguments of `cargo test`.
pub fn include_ignored_tests(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let has_flag = |flag: &str| arguments.iter().any(|argument| argument == flag);
    // The test harness rejects these two flags together, or either one twice.
    if has_flag("--ignored") || has_flag("--include-ignored") {
        return arguments;
    }
    if !has_flag("--") {
        arguments.push("--".into());
    }
    arguments.push("--include-ignored".into());
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split_args(line: &str) -> Vec<OsString> {
        line.split_whitespace().map(OsString::from).collect()
    }

    #[test]
    fn distinguishes_xtask_commands_from_erc_commands() {
        for (line, task, cuda) in [
            ("", Task::Help, false),
            ("--help", Task::Help, false),
            ("help test", Task::Help, false),
            ("help sweep", Task::Erc(split_args("help sweep")), false),
            ("ci", Task::Ci, false),
            ("wheel", Task::Wheel, false),
            ("setup --cuda", Task::Setup, true),
            ("--cuda test crf", Task::Test(split_args("crf")), true),
            (
                "bench -- --cuda",
                Task::Bench(split_args("-- --cuda")),
                false,
            ),
            (
                "sweep --cuda test",
                Task::Erc(split_args("sweep test")),
                true,
            ),
        ] {
            let actual = Args::parse(split_args(line)).unwrap();
            assert_eq!(actual, Args { task, cuda }, "{line}");
        }
    }

    #[test]
    fn rejects_unused_arguments() {
        assert!(Args::parse(split_args("setup --gpu")).is_err());
    }

    #[test]
    fn includes_ignored_tests_once() {
        for (input, expected) in [
            ("", "-- --include-ignored"),
            ("crf -- --nocapture", "crf -- --nocapture --include-ignored"),
            ("-- --ignored", "-- --ignored"),
            ("-- --include-ignored", "-- --include-ignored"),
        ] {
            assert_eq!(
                include_ignored_tests(split_args(input)),
                split_args(expected)
            );
        }
    }
}
