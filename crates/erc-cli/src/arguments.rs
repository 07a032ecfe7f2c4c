//! The command line. Doc comments here are the text of `--help`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;
use erc_artifacts::Artifact;
use erc_data::{CorpusSpec, canonicalise_label};

use crate::chat_options::ColumnMapping;
use crate::devices::DeviceList;
use crate::labeller::LabellerArguments;

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (", env!("ERC_COMMIT"), ")");

/// Trains, evaluates and applies models for emotion recognition in conversation.
#[derive(Parser)]
#[command(name = "erc", version = VERSION)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Do not use the network. A corpus or a model that is not downloaded is then an error.
    #[arg(long, global = true)]
    pub offline: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a commented experiment file that you can run and edit.
    Init {
        /// Write the experiment to this path.
        #[arg(default_value = "experiment.toml")]
        file: PathBuf,
        /// Replace the file if it exists.
        #[arg(long)]
        force: bool,
    },
    /// Train the runs of an experiment that are not stored yet, then write its tables.
    Sweep(Sweep),
    /// Download the corpora and the models that an experiment needs.
    Fetch(Fetch),
    /// Write the tables of an experiment from its stored records, without training.
    Report(Report),
    /// Train an experiment from scratch, and compare its scores with its stored baseline.
    Check(Check),
    /// Train one run of an experiment, and save it as a model directory.
    Train(Train),
    /// Label conversations, using a list of labels, a few labelled conversations or a saved model.
    Predict(Box<Predict>),
    /// Label live conversations over HTTP.
    Serve(Box<crate::serve::Serve>),
    /// Pick the messages to label next, and write them inside their conversations.
    Suggest(Box<crate::suggest::Suggest>),
    /// Show the sizes, labels and data problems of a corpus, and the agreement of its annotators.
    Inspect(Inspect),
    /// Summarise labelled chats by conversation or by group, as a table or as an HTML page.
    #[command(alias = "summarize")]
    Summarise(crate::summarise::Summarise),
    /// Write the turns of a corpus, with the ids that outside predictions are joined on.
    Export(crate::export::Export),
    /// Write the validation and test episodes of an experiment as JSON Lines.
    Episodes(crate::export::Episodes),
    /// Score files of predictions, with intervals and paired tests against the first.
    Score(crate::score::Score),
    /// Count the repetitions, interjections and fillers in a corpus.
    Artifacts(Artifacts),
    /// Show the detected libtorch, driver and devices, and test every model family on each device.
    Doctor,
    /// Print a script that completes erc's commands and options in a shell.
    Completions {
        /// Generate the script for this shell.
        shell: Shell,
    },
    /// Execute one run for a sweep.
    #[command(hide = true)]
    Worker,
    /// Execute one task of a Slurm job array.
    #[command(hide = true)]
    SlurmTask,
}

/// Generates the completion script for `shell`, without the hidden commands.
pub fn generate_completions(shell: Shell) -> String {
    let all = Arguments::command();
    let shown = all
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    let mut command = clap::Command::new("erc")
        .version(VERSION)
        .args(all.get_arguments())
        .subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "erc", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

#[derive(Args)]
pub struct ExperimentSource {
    /// Read the experiment from this TOML file.
    pub experiment: PathBuf,
    /// Override a setting in every variant, for example train.max_epochs=3. The option can be repeated.
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

#[derive(Args)]
pub struct Fetch {
    #[command(flatten)]
    pub source: ExperimentSource,
    /// Download only the inputs of this variant. The option can be repeated.
    #[arg(long, value_name = "VARIANT")]
    pub only: Vec<String>,
}

#[derive(Args)]
pub struct Report {
    #[command(flatten)]
    pub source: ExperimentSource,
    /// Keep the runs and the tables in this directory. With --set, tables are written only if this option is given. [default: results]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Score only the validation data, and read no test set. The tables are written to EXPERIMENT.dev-only.
    #[arg(long)]
    pub dev_only: bool,
    /// Select the N grid cells of each variant that have the best validation scores, and use them with --seeds. The tables are written to EXPERIMENT.best-N.
    #[arg(long, value_name = "N", requires = "seeds")]
    pub best: Option<NonZeroUsize>,
    /// Use these seeds for the cells that --best selects. The search uses the seeds of the file.
    #[arg(long, value_name = "1,2,3", value_delimiter = ',', requires = "best")]
    pub seeds: Vec<u64>,
}

#[derive(Args)]
pub struct Sweep {
    #[command(flatten)]
    pub report: Report,
    /// Train only this variant. The other variants keep their rows in the tables. The option can be repeated.
    #[arg(long, value_name = "VARIANT")]
    pub only: Vec<String>,
    #[command(flatten)]
    pub placement: Placement,
    /// Choose where the runs are executed.
    #[arg(long, value_enum, default_value = "local")]
    pub executor: ExecutorKind,
    /// List the stored runs and the runs to train, without downloading or writing anything. An input error fails the command.
    #[arg(long)]
    pub dry_run: bool,
    /// Keep the stored runs that have another scoring version, instead of training them again.
    #[arg(long, conflicts_with = "force")]
    pub keep_stale: bool,
    /// Train every run from scratch, even if it has finished.
    #[arg(long, conflicts_with = "best")]
    pub force: bool,
}

#[derive(Args)]
pub struct Placement {
    /// Use the CPU, or the GPUs with these indices within CUDA_VISIBLE_DEVICES. By default a sweep uses every GPU, unless there is none or every run is very short, and `check` uses the CPU.
    #[arg(long, value_name = "cpu|0,1")]
    pub devices: Option<DeviceList>,
    /// Execute this many runs at a time on each device. All runs share the CPU cores equally. The default is 1 on the CPU, and on a GPU as many as its memory and the cores allow.
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
}

#[derive(Args)]
pub struct Check {
    /// Read the experiment from this TOML file. Its baseline is EXPERIMENT.baseline.json, in the same directory.
    pub experiment: PathBuf,
    #[command(flatten)]
    pub placement: Placement,
    /// Store the new scores as the baseline. This fails if the scores changed although the settings, the inputs and the scoring version did not.
    #[arg(long)]
    pub bless: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ExecutorKind {
    /// Execute the runs on this machine.
    Local,
    /// Submit the runs as Slurm jobs with the settings under `[slurm]`, and wait for them.
    Slurm,
}

#[derive(Args)]
pub struct Train {
    #[command(flatten)]
    pub source: ExperimentSource,
    /// Save the model in this directory.
    #[arg(long, value_name = "MODEL")]
    pub out: PathBuf,
    /// Replace the model in that directory if there is one, once the training has succeeded.
    #[arg(long)]
    pub force: bool,
    /// Train this variant. The default is the first variant.
    #[arg(long, value_name = "VARIANT")]
    pub only: Option<String>,
    /// Use this random seed. The default is the first seed of the variant.
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Use the CPU, or the GPU with this index. The default is the first GPU, unless there is none or the work is very short.
    #[arg(long, value_name = "cpu|0")]
    pub devices: Option<DeviceList>,
}

#[derive(Args)]
pub struct Predict {
    /// Label the conversations of this CSV, TSV, xlsx, JSON Lines or Parquet file, or of a named corpus such as `sample-fr:test`.
    #[arg(required_unless_present = "save")]
    pub input: Option<CorpusSpec>,
    /// Write the output to this file, in the format of its extension. By default, CSV is printed to standard output.
    #[arg(long, short, value_name = "FILE", requires = "input")]
    pub output: Option<PathBuf>,
    /// Save the classifier in this directory, for use with --model. It names its encoder, and holds no message.
    #[arg(long, value_name = "MODEL")]
    pub save: Option<PathBuf>,
    /// Replace the output file and the saved model if they exist. An input is never replaced.
    #[arg(long)]
    pub force: bool,
    /// Write only these input columns and the predictions, for example to share labels without the text.
    #[arg(long, value_name = "A,B,C", value_delimiter = ',', requires = "input")]
    pub keep: Vec<String>,
    #[command(flatten)]
    pub labeller: LabellerArguments,
}

#[derive(Args)]
pub struct Inspect {
    /// Inspect this corpus, given as a path or as a name such as `meld` or `meld:dev`. Without a split suffix, all splits are read.
    pub corpus: CorpusSpec,
    #[command(flatten)]
    pub mapping: ColumnMapping,
    #[command(flatten)]
    pub background: Background,
    /// Count the conversations and utterances that have a copy in this other corpus. The option can be repeated.
    #[arg(long, value_name = "CORPUS")]
    pub against: Vec<CorpusSpec>,
    /// Compute Cohen's κ between two columns. The option can be repeated.
    #[arg(long, num_args = 2, value_names = ["COLUMN", "COLUMN"])]
    pub agreement: Vec<String>,
    /// Assume this many support conversations per label in an episode when reporting rare labels.
    #[arg(long, value_name = "N", default_value_t = 5)]
    pub shots: usize,
    /// Assume this many query conversations per label in an episode when reporting rare labels.
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub queries: usize,
    /// Write SVG plots of the label counts and the correlations to this directory.
    #[arg(long, value_name = "DIR")]
    pub plots: Option<PathBuf>,
    /// Replace the plots if they exist.
    #[arg(long, requires = "plots")]
    pub force: bool,
    /// Print JSON instead of text.
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Background {
    /// Treat this label as background, in addition to the usual names such as neutral. The option can be repeated.
    #[arg(long, value_name = "LABEL")]
    background: Vec<String>,
}

impl Background {
    /// The canonical labels of `--background`, or `None` if the option was not given.
    pub fn parse_labels(&self) -> Option<Vec<String>> {
        let labels = self
            .background
            .iter()
            .filter_map(|label| canonicalise_label(label));
        (!self.background.is_empty()).then(|| labels.collect())
    }
}

#[derive(Args)]
pub struct Artifacts {
    /// Read this corpus, given as a path or as a name such as `meld` or `meld:dev`. Without a split suffix, the train split is read.
    pub corpus: CorpusSpec,
    #[command(flatten)]
    pub mapping: ColumnMapping,
    /// Use the built-in word lists of this language.
    #[arg(long, value_name = "en|fr", default_value = "en")]
    pub language: String,
    /// Add the word lists in this file. The option can be repeated.
    #[arg(long, value_name = "FILE")]
    pub words: Vec<PathBuf>,
    /// Print a CSV row for each utterance, with a flag for each kind of artifact and the text without artifacts.
    #[arg(long)]
    pub rows: bool,
    /// Remove only this kind of artifact: repetition, interjection or filler. The option can be repeated. By default, all kinds are removed.
    #[arg(long, value_name = "KIND", requires = "rows")]
    pub strip: Vec<Artifact>,
}
