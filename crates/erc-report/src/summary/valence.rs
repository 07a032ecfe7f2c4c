//! How pleasant each label of a file is, from -1 to 1.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use erc_data::{Emotion, LabelVocabulary, canonicalise_label, is_background};

use crate::format::format_list;

/// The valences of frustration and of satisfaction, apart from the sign.
const DECLARED_VALENCE: f32 = 0.8;

/// A team's own labels. A declaration overrides the valence of a well-known emotion.
#[derive(Clone, Debug, Default)]
pub struct ValenceOptions {
    /// The labels that raise the risk.
    pub negative: Vec<String>,
    /// The labels that show a recovery.
    pub positive: Vec<String>,
    /// The labels that do neither.
    pub background: Vec<String>,
}

/// The valence of each label of a growing vocabulary.
pub(super) struct Valences {
    /// The option that declares each canonical label, and its valence.
    declared: BTreeMap<String, (&'static str, f32)>,
    /// `None` for a label that is neither declared nor well known.
    values: Vec<Option<f32>>,
}

impl Valences {
    pub fn new(options: &ValenceOptions) -> Result<Self> {
        let mut declared = BTreeMap::new();
        for (flag, labels, valence) in [
            ("--negative", &options.negative, -DECLARED_VALENCE),
            ("--positive", &options.positive, DECLARED_VALENCE),
            ("--background", &options.background, 0.0),
        ] {
            for label in labels {
                let label = canonicalise_label(label)
                    .with_context(|| format!("`{flag} {label}` names no label"))?;
                let (first_flag, _) = *declared.entry(label.clone()).or_insert((flag, valence));
                ensure!(
                    first_flag == flag,
                    "both {first_flag} and {flag} name `{label}`; keep one"
                );
            }
        }
        Ok(Self {
            declared,
            values: Vec::new(),
        })
    }

    /// Looks up the labels that `vocabulary` has gained.
    pub fn update(&mut self, vocabulary: &LabelVocabulary) {
        for label in &vocabulary.labels[self.values.len()..] {
            let valence = (self.declared.get(label).map(|&(_, valence)| valence))
                .or_else(|| Emotion::from_label(label).map(Emotion::valence))
                .or_else(|| is_background(label).then_some(0.0));
            self.values.push(valence);
        }
    }

    /// An unknown label gives 0, which [`check_known`](Self::check_known) keeps out of any result.
    pub fn get(&self, label: usize) -> f32 {
        self.values[label].unwrap_or_default()
    }

    /// Fails if a label for which `is_used` holds has no valence.
    pub fn check_known(&self, vocabulary: &LabelVocabulary, is_used: &[bool]) -> Result<()> {
        let unknown = (0..self.values.len())
            .filter(|&label| is_used[label] && self.values[label].is_none())
            .map(|label| format!("`{}`", vocabulary.spellings[label]));
        let unknown = format_list(unknown);
        ensure!(
            unknown.is_empty(),
            "the risk depends on labels that are not well-known emotions: {unknown}. Declare each \
             with `--negative LABEL`, `--positive LABEL` or `--background LABEL`, or rename it as \
             in `--map LABEL=anger`"
        );
        Ok(())
    }

    /// A note for each declared label that the file lacks.
    pub fn describe_unused(&self, vocabulary: &LabelVocabulary) -> Vec<String> {
        let declared = self.declared.iter();
        declared
            .filter(|(label, _)| !vocabulary.labels.contains(label))
            .map(|(label, (flag, _))| format!("{flag} names `{label}`, which no turn has"))
            .collect()
    }
}
