//! The command `score`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use erc_data::ResourceStore;
use erc_metrics::Metric;
use erc_report::{GoldCorpus, ScoreOptions, ScoreReport};
use erc_train::{CorpusView, Runner};

use crate::arguments::Background;
use crate::chat_options::ColumnMapping;
use crate::console;

#[derive(Args)]
pub struct Score {
    /// Score these tables, which have the column `predicted`, and either `label` or `conversation` and `turn`. A run's predictions-test-1.jsonl is such a table.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Read the gold labels, speakers and messages from this corpus, such as `meld:test`, and join each file to it by conversation and turn.
    #[arg(long, value_name = "CORPUS", conflicts_with = "label")]
    gold: Option<CorpusView>,
    /// Read the gold labels from this column. The default is `label`, or a column with a recognised name such as `émotion`.
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    #[command(flatten)]
    background: Background,
    /// Also score each slice of the turns by this property or column. The option can be repeated.
    #[arg(long, value_name = "shift|position|speaker|length|artifact|COLUMN")]
    by: Vec<String>,
    /// Show this metric in the tables of --by. [default: weighted_f1]
    #[arg(long, requires = "by", conflicts_with = "json", value_parser = create_metric_parser())]
    metric: Option<Metric>,
    /// Find the artifacts of --by artifact with the word lists of this language. [default: en]
    #[arg(long, value_name = "en|fr")]
    language: Option<String>,
    /// List up to N wrong predictions with their messages, from the most frequent confusion down.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    errors: Option<u32>,
    /// Print JSON instead of text. For one file, it is a flat object whose keys are the metrics.
    #[arg(long)]
    json: bool,
    /// Instead of scores, print a run's predictions as CSV beside the ids and messages of this file of yours, which the run read.
    #[arg(long, value_name = "CHATS", conflicts_with_all = ["json", "label", "background", "gold", "by", "language", "errors"])]
    join: Option<PathBuf>,
    #[command(flatten)]
    mapping: ColumnMapping,
}

fn create_metric_parser() -> impl TypedValueParser<Value = Metric> {
    PossibleValuesParser::new(Metric::ALL.map(Metric::name))
        .try_map(|name| serde_json::from_value(name.into()))
}

pub fn run_score(arguments: &Score, resources: &ResourceStore, runner: &Runner) -> Result<()> {
    let load_options = arguments.mapping.to_load_options()?;
    if let Some(chats_file) = &arguments.join {
        let [file] = &arguments.files[..] else {
            bail!("--join takes one file of predictions");
        };
        let csv = erc_report::join_predictions(file, chats_file, &load_options, resources)?;
        return console::write_stdout(&csv);
    }
    let gold = match &arguments.gold {
        Some(view) => Some(GoldCorpus {
            name: view.to_string(),
            corpus: runner.load_test_corpus(view, &load_options)?,
            path: view.spec.path(),
        }),
        None => None,
    };
    let options = ScoreOptions {
        gold,
        load_options,
        label_column: arguments.label.as_deref(),
        background: arguments.background.parse_labels(),
        slice_keys: &arguments.by,
        language: arguments.language.as_deref(),
        error_count: arguments.errors.map(|count| count as usize),
    };
    let report = ScoreReport::new(&arguments.files, &options, resources)?;
    console::write_stdout(&if arguments.json {
        format!("{:#}\n", report.to_json())
    } else {
        report.to_text(arguments.metric.unwrap_or(Metric::WeightedF1))
    })
}
