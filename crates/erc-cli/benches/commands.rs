//! Every command and every model as a whole process, on inputs of several sizes and shapes.
//!
//! It prints Markdown: seconds, and the peak memory in GB of the largest process. An argument
//! selects the rows whose name contains it.

mod common;

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::list_models;
use crate::common::synthetic::Shape;

type EditShape = fn(&mut Shape);

/// Changes to the default shape. The last four keep its word count, so their times are comparable.
const SHAPES: [(&str, EditShape); 7] = [
    ("Small", |shape| shape.messages = 1000),
    ("Usual", |_| {}),
    ("10×", |shape| shape.messages = 100_000),
    ("Long chats", |shape| shape.turns = 200),
    ("Long messages", |shape| {
        (shape.messages, shape.turns, shape.words) = (500, 4, 260)
    }),
    ("40 labels", |shape| shape.labels = 40),
    ("Large vocabulary", |shape| shape.vocabulary = 200_000),
];

const TRAIN_COMMAND: &str = "train ProtoSeq.toml --out model";
const PREDICT_COMMAND: &str =
    "predict chats.csv --support support.csv --encoder encoder -o labelled.csv --force";

/// `predict` labels the whole file.
const COMMANDS: [(&str, &str); 12] = [
    ("init", "init"),
    ("completions", "completions bash"),
    ("inspect", "inspect chats.csv"),
    ("artifacts", "artifacts chats.csv"),
    ("fetch", "fetch ProtoSeq.toml"),
    ("sweep --dry-run", "sweep ProtoSeq.toml --dry-run"),
    ("report", "report ProtoSeq.toml"),
    ("check", "check ProtoSeq.toml --bless"),
    ("train", TRAIN_COMMAND),
    (
        "predict --model",
        "predict chats.csv --model model -o labelled.csv --force",
    ),
    ("predict --support", PREDICT_COMMAND),
    ("score", "score labelled.csv"),
];

/// The commands that read the output of another command, each with that prerequisite.
const PREREQUISITES: [(&str, &str); 3] = [
    ("report", "sweep ProtoSeq.toml"),
    ("predict --model", TRAIN_COMMAND),
    ("score", PREDICT_COMMAND),
];

fn main() -> Result<()> {
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let commands = COMMANDS.map(|(name, arguments)| (format!("`{name}`"), arguments.to_owned()));
    let sweeps = list_models()
        .into_iter()
        .map(|(name, _)| (format!("`sweep` {name}"), format!("sweep {name}.toml")));
    let mut rows = Vec::from_iter(commands.into_iter().chain(sweeps));
    rows.retain(|(name, _)| filter.as_ref().is_none_or(|filter| name.contains(filter)));
    if rows.is_empty() {
        return Ok(());
    }

    let directories: Vec<_> = SHAPES
        .iter()
        .map(|&(_, edit_shape)| write_inputs(edit_shape))
        .collect::<Result<_>>()?;
    println!("| | {} |", SHAPES.map(|(name, _)| name).join(" | "));
    println!("{}|", "|---".repeat(1 + SHAPES.len()));
    for (name, arguments) in rows {
        print!("| {name} |");
        for directory in directories.iter().map(TempDir::path) {
            for stored in ["results", "model", "cache"] {
                fs::remove_dir_all(directory.join(stored)).ok();
            }
            for (_, prerequisite) in PREREQUISITES
                .iter()
                .filter(|(dependent, _)| *dependent == name.trim_matches('`'))
            {
                measure_command(directory, prerequisite)?;
            }
            let (seconds, gigabytes) = measure_command(directory, &arguments)?;
            print!(
                " {seconds:.*} s, {gigabytes:.1} |",
                if seconds < 1.0 { 2 } else { 1 }
            );
            std::io::stdout().flush()?;
        }
        println!();
    }
    Ok(())
}

fn write_inputs(edit_shape: EditShape) -> Result<TempDir> {
    let mut shape = Shape::DEFAULT;
    edit_shape(&mut shape);
    let directory = tempfile::tempdir()?;
    let get_path = |name: &str| directory.path().join(name);
    shape.write_corpus(&get_path("chats.csv"))?;
    let support = Shape {
        messages: (shape.messages / 25).max(5 * shape.turns),
        ..shape
    };
    support.write_corpus(&get_path("support.csv"))?;
    // A small encoder, so that matrix products do not dominate the measured time.
    shape.write_resources(directory.path(), 2, 128)?;
    for (name, model) in list_models() {
        fs::write(
            get_path(&format!("{name}.toml")),
            toml::to_string(&build_experiment(model, shape))?,
        )?;
    }
    Ok(directory)
}

/// One epoch, in which episodes draw about as many turns as their split has.
fn build_experiment(model: Value, shape: Shape) -> Value {
    let mut settings = json!({ "seeds": [1], "data": { "train": "chats.csv" }, "model": model });
    let head = &model["head"]["kind"];
    if head == "logistic" {
        settings["data"]["shots"] = json!(1);
    } else {
        settings["train"] = json!({ "max_epochs": 1 });
    }
    if head == "prototypes" {
        let count =
            |fifths: usize| (shape.messages * fifths / 5).div_ceil(shape.labels * 3 * shape.turns);
        settings["episodes"] = json!({
            "shots": 1, "queries": 2, "overlap": true, "train": count(3), "dev": count(1), "test": count(1),
        });
    }
    settings
}

/// Runs `erc` with `arguments`, and returns its duration in seconds and its peak memory in GB.
fn measure_command(directory: &Path, arguments: &str) -> Result<(f64, f64)> {
    let start = Instant::now();
    // A direct child's peak would include this process's memory, which it inherits at the fork.
    let output = Command::new("time")
        .args(["--format=%M", env!("CARGO_BIN_EXE_erc"), "--offline"])
        .args(arguments.split(' '))
        .current_dir(directory)
        .env("XDG_CACHE_HOME", directory.join("cache"))
        .stdout(Stdio::null())
        .output()
        .context("this benchmark needs GNU time")?;
    let seconds = start.elapsed().as_secs_f64();
    let log = String::from_utf8(output.stderr)?;
    ensure!(output.status.success(), "erc {arguments}: {log}");
    let kibibytes: f64 = log.lines().last().unwrap_or_default().parse()?;
    Ok((seconds, kibibytes * 1024e-9))
}
