//! A linear classifier, with Ong et al.'s two losses against linguistic artifacts.

use erc_kernels::{PlannedLayer, Staging, ops};
use serde::{Deserialize, Serialize};
use tch::{Reduction, Tensor};

use crate::batch::{LabelledBatch, Labels};
use crate::layers::Linear;
use crate::settings::{CheckResult, check_dropout, check_positive, check_width};
use crate::weights::Builder;

/// One dense layer from the contextual vector to the labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LinearConfig {
    /// The width of a dense layer with a ReLU before it.
    pub hidden: Option<usize>,
    /// Dropout before each layer.
    pub dropout: f64,
    /// Pulls each utterance towards its copy without artifacts.
    pub contrastive: Option<Contrastive>,
    /// Learns how intense an emotion is, and discounts weak ones when predicting.
    pub intensity: Option<Intensity>,
}

impl Default for LinearConfig {
    fn default() -> Self {
        Self {
            hidden: None,
            dropout: 0.1,
            contrastive: None,
            intensity: None,
        }
    }
}

/// InfoNCE between the projected vectors of a turn and of its copy, against the other copies.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Contrastive {
    /// Its weight in the loss.
    pub weight: f64,
    /// What cosines are divided by.
    pub temperature: f64,
    /// The width of the projection.
    pub width: usize,
}

impl Default for Contrastive {
    fn default() -> Self {
        Self {
            weight: 0.5,
            temperature: 0.1,
            width: 128,
        }
    }
}

/// A linear regression on each turn's intensity, by mean squared error.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Intensity {
    /// Its weight in the loss.
    pub weight: f64,
}

impl Default for Intensity {
    fn default() -> Self {
        Self { weight: 1.0 }
    }
}

impl LinearConfig {
    /// Whether training compares conversations with their stripped copies.
    pub fn needs_stripped_copies(&self) -> bool {
        self.contrastive.is_some() || self.intensity.is_some()
    }

    pub(super) fn check(&self) -> CheckResult {
        if let Some(config) = self.contrastive {
            check_positive("head.contrastive.weight", config.weight)?;
            check_positive("head.contrastive.temperature", config.temperature)?;
            check_width("head.contrastive.width", config.width)?;
        }
        if let Some(Intensity { weight }) = self.intensity {
            check_positive("head.intensity.weight", weight)?;
        }
        check_width("head.hidden", self.hidden.unwrap_or(1))?;
        check_dropout("head.dropout", self.dropout)
    }
}

pub(crate) struct LinearHead {
    hidden: Option<Linear>,
    classifier: Linear,
    dropout: f64,
    contrastive: Option<(Contrastive, Linear)>,
    intensity: Option<(Intensity, Linear)>,
    is_emotion: Vec<bool>,
}

impl LinearHead {
    pub(super) fn new(
        config: &LinearConfig,
        builder: &mut Builder,
        inputs: usize,
        labels: Labels<'_>,
    ) -> Self {
        let mut dense = |name, sizes| Linear::new(builder, name, sizes);
        let hidden = config
            .hidden
            .map(|width| dense("head.hidden", [inputs, width]));
        let classifier = dense(
            "head.classifier",
            [config.hidden.unwrap_or(inputs), labels.count],
        );
        let mut layer = |name, outputs| dense(name, [inputs, outputs]);
        Self {
            hidden,
            classifier,
            dropout: config.dropout,
            contrastive: config
                .contrastive
                .map(|config| (config, layer("head.projection", config.width))),
            intensity: config
                .intensity
                .map(|config| (config, layer("head.intensity", 1))),
            is_emotion: (0..labels.count)
                .map(|label| !labels.background.contains(&label))
                .collect(),
        }
    }

    pub(super) fn plan(&self, staging: &mut Staging) -> PlannedLayer<'_> {
        let is_emotion = staging.push_floats(self.is_emotion.iter().map(|&is| f32::from(is)));
        Box::new(move |x, pass| {
            let mut features = ops::dropout(x, self.dropout, pass);
            if let Some(hidden) = &self.hidden {
                let inner = hidden.forward(&features, pass).relu();
                features = ops::dropout(&inner, self.dropout, pass);
            }
            let emissions = self.classifier.forward(&features, pass);
            match &self.intensity {
                // Adding its logarithm multiplies each emotion's probability by the intensity.
                Some((_, regression)) if !pass.is_training() => {
                    let intensity = regression
                        .forward(x, pass)
                        .clamp(f64::from(f32::MIN_POSITIVE), 1.0);
                    emissions + intensity.log() * pass.get_input(is_emotion)
                }
                _ => emissions,
            }
        })
    }

    /// `[row_count, inputs]` → the weighted sum of the configured losses on stripped copies.
    pub(crate) fn plan_auxiliary_loss(
        &self,
        labelled: &LabelledBatch,
        row_count: usize,
        staging: &mut Staging,
    ) -> Option<PlannedLayer<'_>> {
        let contrastive = self.plan_contrastive_loss(labelled.gold.len(), staging);
        match (
            contrastive,
            self.plan_intensity_loss(labelled, row_count, staging),
        ) {
            (Some(first), Some(second)) => {
                Some(Box::new(|x, pass| first(x, pass) + second(x, pass)))
            }
            (first, second) => first.or(second),
        }
    }

    /// The first `turn_count` rows are the originals, and as many after them their copies.
    fn plan_contrastive_loss(
        &self,
        turn_count: usize,
        staging: &mut Staging,
    ) -> Option<PlannedLayer<'_>> {
        let (config, projection) = self.contrastive.as_ref()?;
        let pair_count = staging.round_turn_count(turn_count);
        let [originals, copies] = [0, turn_count]
            .map(|first| staging.push_padded_indices(first..first + turn_count, pair_count));
        // A filler pair has no target, and is no other pair's negative.
        let targets = (0..pair_count).map(|pair| if pair < turn_count { pair } else { pair_count });
        let targets = staging.push_indices(targets);
        let mask = (0..pair_count).map(|pair| if pair < turn_count { 0.0 } else { f32::MIN });
        let mask = staging.push_floats(mask);
        Some(Box::new(move |x, pass| {
            let projected = projection.forward(x, pass);
            let unit = &projected / projected.norm_scalaropt_dim(2, [1], true).clamp_min(1e-12);
            let cosines = pass
                .select_rows(&unit, originals)
                .matmul(&pass.select_rows(&unit, copies).tr());
            let logits = cosines / config.temperature + pass.get_input(mask);
            let (targets, ignored) = (pass.get_input(targets), pair_count as i64);
            logits.cross_entropy_loss::<Tensor>(&targets, None, Reduction::Mean, ignored, 0.0)
                * config.weight
        }))
    }

    /// The targets are 0 for a background label, and for an emotion 1 as it was written and 0.5 without
    /// its interjection.
    fn plan_intensity_loss(
        &self,
        labelled: &LabelledBatch,
        row_count: usize,
        staging: &mut Staging,
    ) -> Option<PlannedLayer<'_>> {
        let (config, regression) = self.intensity.as_ref()?;
        let (gold, mut targets) = (&labelled.gold, vec![None; row_count]);
        for (turn, (class, &is_lost)) in gold.iter().zip(&labelled.lost_interjection).enumerate() {
            let original = class.map(|class| f32::from(self.is_emotion[labelled.classes[class]]));
            targets[turn] = original;
            targets[gold.len() + turn] = original.filter(|_| is_lost).map(|target| target / 2.0);
        }
        let row_weight = config.weight as f32 / targets.iter().flatten().count() as f32;
        let row_weights = staging.push_floats(
            targets
                .iter()
                .map(|target| target.map_or(0.0, |_| row_weight)),
        );
        let targets = staging.push_floats(targets.into_iter().map(Option::unwrap_or_default));
        Some(Box::new(move |x, pass| {
            let errors = regression.forward(x, pass).squeeze_dim(1) - pass.get_input(targets);
            errors.square().dot(&pass.get_input(row_weights))
        }))
    }
}
