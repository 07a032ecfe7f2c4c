//! The options that choose a labeller, which `predict`, `suggest` and `serve` share.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args, ValueEnum};
use erc_data::{Columns, CorpusSpec, Export, LabelMap, LoadOptions, ResourceStore};
use erc_infer::{
    BlankLabels, FitReport, Labeller, LabellerOptions, ModelInfo, Precision, SupportFiles,
    SupportOptions, SupportSet, log_truncation, parse_label_definitions, resolve_columns,
};
use erc_report::CrossValidationReport;
use tracing::{info, warn};

use crate::chat_options::ChatOptions;
use crate::devices::{self, DeviceList};

#[derive(Clone, Copy, ValueEnum)]
enum Blanks {
    /// The message has no emotion.
    Background,
    /// The message was not labelled, and is only context.
    Unlabelled,
}

#[derive(Args)]
#[command(group(ArgGroup::new("label_source").args(["model", "support", "labels"]).required(true).multiple(true)))]
#[command(group(ArgGroup::new("own_labels").args(["support", "labels"]).multiple(true)))]
pub struct LabellerArguments {
    /// Use these labels, which need no examples, for example anger,joy,neutral. NAME=DESCRIPTION describes a label. The option can be repeated, and adds to the labels of --support.
    #[arg(long, value_name = "A,B,C")]
    labels: Vec<String>,
    /// Learn the labels from these labelled conversations. A corpus without a split suffix means its train split. The option can be repeated, and a later file's label replaces an earlier one's.
    #[arg(long, value_name = "LABELLED")]
    support: Vec<CorpusSpec>,
    /// Use this model directory, which `erc train` or `erc predict --save` wrote.
    #[arg(long, value_name = "MODEL")]
    model: Option<PathBuf>,
    /// Label each turn from itself and the turns before it, as in a live chat.
    #[arg(long)]
    causal: bool,
    /// Assign a column to a role, for example text=Message. The roles are conversation, speaker, role, text, label, order and split. The option can be repeated.
    #[arg(long, value_name = "ROLE=NAME")]
    column: Vec<String>,
    #[command(flatten)]
    chat_options: ChatOptions,
    /// Assign a column of the support file to a role. Each of several files takes the assignments whose columns it has. By default, a support file is read with the values of --column.
    #[arg(long, value_name = "ROLE=NAME", requires = "support")]
    support_column: Vec<String>,
    /// Treat this label as background, in addition to the usual names such as neutral. The option can be repeated.
    #[arg(long, value_name = "LABEL", requires = "own_labels")]
    background: Vec<String>,
    /// Treat every label of --support and --labels as an emotion.
    #[arg(long, requires = "own_labels", conflicts_with_all = ["background", "blanks"])]
    no_background: bool,
    /// State what a blank label means in a labelled conversation of the support set.
    #[arg(long, value_name = "MEANING", requires = "support")]
    blanks: Option<Blanks>,
    /// Label every message, and use no speaker's role.
    #[arg(long, conflicts_with = "role")]
    ignore_roles: bool,
    /// Use this encoder, given as hf:REPOSITORY or as a directory. With --model, it gives the location of the model's own embeddings.
    #[arg(long, value_name = "ENCODER")]
    encoder: Option<String>,
    /// Run the encoder in this number format. The default is the model's own format, or else auto, which selects the fastest. int8 needs a frozen encoder and the CPU.
    #[arg(long, value_name = "auto|fp32|bf16|int8", value_parser = parse_precision)]
    precision: Option<Precision>,
    /// Use the CPU, or the GPU with this index. The default is the first GPU, unless there is none or the work is very short.
    #[arg(long, value_name = "cpu|0")]
    devices: Option<DeviceList>,
}

fn parse_precision(name: &str) -> Result<Precision, &'static str> {
    serde_json::from_value(name.into()).map_err(|_| "expected auto, fp32, bf16 or int8")
}

impl LabellerArguments {
    /// Reads and validates the model's settings and the support, before an encoder is downloaded.
    /// `input` is the corpus to label, if the command has one.
    pub fn prepare(
        &self,
        input: Option<&CorpusSpec>,
        resources: &ResourceStore,
    ) -> Result<LabellerPlan> {
        let options = LabellerOptions {
            model_directory: self.model.clone(),
            encoder: self.encoder.clone().map(Into::into),
            precision: self.precision,
            gpu_index: None,
            causal: self.causal,
        };
        let model = options.read_model_info()?;
        let load_options = self.chat_options.apply_to(model.load_options().clone())?;
        let load_options =
            load_options.share_between(&Vec::from_iter(self.support.iter().chain(input)))?;
        let has_support = !self.support.is_empty() || !self.labels.is_empty();
        ensure!(
            has_support || load_options.label_map == LabelMap::default(),
            "--map renames the labels of the support set, so it requires --support"
        );
        let columns = Columns::parse(&self.column)?;
        let support_options = SupportOptions {
            background: self.background.clone(),
            no_background: self.no_background,
            blank_labels: self.blanks.map(|blanks| match blanks {
                Blanks::Background => BlankLabels::Background,
                Blanks::Unlabelled => BlankLabels::Unlabelled,
            }),
            ignore_roles: self.ignore_roles,
            label_map: load_options.label_map.clone(),
            labels: parse_label_definitions(&self.labels)?,
        };
        let files = SupportFiles {
            specs: &self.support,
            assignments: &self.support_column,
            input_columns: columns.as_ref(),
        };
        let corpora = files.load(resources, &load_options)?;
        let support =
            has_support.then(|| SupportSet::from_corpora(corpora, &support_options, &model));
        let mut protected_paths = options.list_paths();
        protected_paths.extend(
            self.support
                .iter()
                .flat_map(|spec| resources.list_files(spec)),
        );
        Ok(LabellerPlan {
            support_columns: Columns::parse(&self.support_column)?
                .filter(|_| self.support.len() == 1),
            support: support.transpose()?,
            devices: self.devices.clone(),
            ignore_roles: self.ignore_roles,
            options,
            model,
            load_options,
            columns,
            protected_paths,
        })
    }
}

/// A labeller whose inputs are valid, and whose encoder is not loaded yet.
pub struct LabellerPlan {
    pub options: LabellerOptions,
    /// The model's load options, with those of the command line apart from `columns`.
    pub load_options: LoadOptions,
    pub support: Option<SupportSet>,
    model: ModelInfo,
    columns: Option<Columns>,
    /// The mapping of the only support file.
    support_columns: Option<Columns>,
    devices: Option<DeviceList>,
    ignore_roles: bool,
    protected_paths: Vec<PathBuf>,
}

impl LabellerPlan {
    /// The labels, as the output spells them.
    pub fn labels(&self) -> &[String] {
        (self.support.as_ref()).map_or(&self.model.labels, SupportSet::labels)
    }

    /// The inputs that no output may replace.
    pub fn list_protected_paths(&self) -> Vec<&Path> {
        self.protected_paths.iter().map(PathBuf::as_path).collect()
    }

    /// How `input` is read.
    pub fn resolve_load_options(&self, input: &CorpusSpec) -> LoadOptions {
        resolve_columns(input, &self.load_options, self.columns.clone())
    }

    /// How a saved model reads later inputs: as `input` is read, or else as the support is.
    pub fn resolve_saved_options(&self, input: Option<&CorpusSpec>) -> LoadOptions {
        if let Some(input) = input {
            return self.resolve_load_options(input);
        }
        let explicit = self.columns.as_ref().or(self.support_columns.as_ref());
        LoadOptions {
            columns: explicit.unwrap_or(&self.load_options.columns).clone(),
            ..self.load_options.clone()
        }
    }

    /// Matches the roles of `export` to those of the support, or else of the model.
    pub fn match_roles(&mut self, export: &mut Export) -> Result<()> {
        match &mut self.support {
            Some(support) => support.match_roles(export),
            None if self.ignore_roles => Ok(()),
            None => self.model.match_roles(export, &self.load_options),
        }
    }

    /// Loads the encoder on a device that suits `message_count` messages, and fits the support.
    pub fn open_labeller(
        &self,
        message_count: usize,
        resources: &ResourceStore,
    ) -> Result<Labeller> {
        let mut options = self.options.clone();
        let support_count = self.support.as_ref().map_or(0, SupportSet::count_messages);
        options.gpu_index = devices::select_gpu(self.devices.as_ref(), || {
            options.benefits_from_gpu(message_count.saturating_add(support_count))
        })?;
        let mut labeller = Labeller::open(&options, resources)?;
        if let Some(support) = &self.support {
            let report = labeller.fit_support(support)?;
            log_truncation(report.truncated_turn_count, "the support");
            if support_count > 0 {
                log_cross_validation(
                    &labeller,
                    &report,
                    self.model.count_trained_conversations(support),
                );
            } else {
                log_matches(&labeller, &report);
            }
        } else if self.ignore_roles {
            labeller.ignore_roles();
        }
        Ok(labeller)
    }
}

/// With no examples, a label's score comes from the emotion that it was matched to.
fn log_matches(labeller: &Labeller, fit: &FitReport) {
    for (label, emotion) in labeller.labels().iter().zip(&fit.emotions) {
        match emotion {
            Some(emotion) if emotion == label => {}
            Some(emotion) => info!("note: `{label}` has the built-in knowledge of {emotion}"),
            None => warn!(
                "`{label}` matches no well-known emotion, so it is rarely predicted without \
                 examples: label some with `erc suggest`, and pass them with --support"
            ),
        }
    }
}

fn log_cross_validation(labeller: &Labeller, fit: &FitReport, trained_count: usize) {
    let Some(held_out) = &fit.held_out else {
        return warn!("the support has one conversation, so its labels cannot be cross-validated");
    };
    let report = CrossValidationReport {
        labels: labeller.labels(),
        background: labeller.background(),
        emotions: &fit.emotions,
        held_out,
        trained_count,
    };
    info!("{}", report.to_text());
}
