//! A classifier for few labelled conversations, fitted on frozen vectors.

mod emotion_prior;
mod solve;

use erc_kernels::{compute_dot_product, download};
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use self::emotion_prior::WeightedPrior;
pub use self::emotion_prior::{EmotionHead, EmotionPrior};
use crate::settings::{CheckResult, check_not_negative, check_positive};

/// How many roles a speaker can have: visitor, operator and alert.
const ROLE_COUNT: usize = 3;
/// The size of a role's feature, beside a vector of length 1.
const ROLE_FEATURE: f32 = 0.5;
/// Added to each label's count, so that a small support's balance is trusted less.
const PRIOR_COUNT: f32 = 20.0;
/// The same for a background label, since most turns have no emotion.
const BACKGROUND_PRIOR_COUNT: f32 = 60.0;
/// The weight of an [`EmotionPrior`] with no labelled turn and with very many, and the number of
/// turns at which it is halfway between them.
const EMOTION_PRIOR_WEIGHTS: [f32; 2] = [0.3, 0.1];
const EMOTION_PRIOR_TURN_COUNT: f32 = 50.0;
/// A fit on few examples recalls little beyond them. A label whose examples weigh `total` gains
/// `(RARE_LABEL_SCALE / total)²` in score, and `RARE_LABEL_BLEND / (total − 3)` of its score comes
/// from the emotion prior alone. A smaller total counts as `MIN_LABEL_TOTAL`.
const RARE_LABEL_SCALE: f32 = 7.0;
const RARE_LABEL_BLEND: f32 = 2.0;
const MIN_LABEL_TOTAL: f32 = 7.0;
/// The size of a style feature, beside a vector of length 1.
const STYLE_FEATURE: f32 = 0.35;
/// A courteous thanks must not outrank the complaint beside it.
const POSITIVE_SENTENCE_FACTOR: f32 = 0.5;
/// Each dimension's variance is drawn towards the typical one by this many rows.
const VARIANCE_ROWS: f64 = 8.0;
/// The farthest turn that counts as a neighbour, and the weight that each step away keeps.
const MAX_DISTANCE: usize = 10;
const DECAY: f32 = 0.6;

/// Logistic regression in which every label weighs the same.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogisticConfig {
    /// The L2 penalty on the mean loss, times the square root of the number of examples.
    pub penalty: f64,
    /// How far frequent labels are favoured: 0 not at all, 1 by their frequency in the support.
    pub prior: f32,
    /// The weight of the same speaker's nearby turns. Other speakers' have half of it.
    pub neighbours: f32,
    /// How many labelled turns a label's built-in examples are worth together. At 0, no built-in
    /// knowledge of emotions is used.
    pub examples: f32,
}

impl Default for LogisticConfig {
    fn default() -> Self {
        Self {
            penalty: 0.1,
            prior: 0.25,
            neighbours: 0.8,
            examples: 20.0,
        }
    }
}

impl LogisticConfig {
    pub(crate) fn check(&self) -> CheckResult {
        check_positive("head.penalty", self.penalty)?;
        check_not_negative("head.prior", self.prior.into())?;
        check_not_negative("head.neighbours", self.neighbours.into())?;
        check_not_negative("head.examples", self.examples.into())
    }
}

/// A turn's speaker.
#[derive(Clone, Copy, Debug, Default)]
pub struct Speaker {
    /// The same for one speaker's turns within a conversation.
    pub id: usize,
    /// The speaker's role in every conversation, below 3.
    pub role: Option<usize>,
}

/// A vector to learn from.
#[derive(Clone, Copy, Debug)]
pub struct Example<'a> {
    /// The turn's vector.
    pub vector: &'a [f32],
    /// As in [`Speaker`].
    pub role: Option<usize>,
    /// Its label.
    pub label: usize,
    /// How many turns it counts as.
    pub weight: f32,
    /// Whether it shows how frequent its label is, which a built-in or a suggested one does not.
    pub is_representative: bool,
}

/// What is known of a label beside its examples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LabelKind {
    /// No emotion.
    Background,
    /// A well-known emotion of positive valence.
    Positive,
    /// Any other.
    Other,
}

/// A fitted regression.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Logistic {
    /// `[width]` each
    centre: Vec<f32>,
    scale: Vec<f32>,
    /// `[labels, width + ROLE_COUNT + 1]`, with the biases last.
    weights: Vec<f32>,
    /// `[labels]`
    priors: Vec<f32>,
    neighbours: f32,
    /// `[labels]`, or empty in the regressions that were saved before sentences were scored.
    #[serde(default)]
    label_kinds: Vec<LabelKind>,
    /// How many leading values of a vector are style features, which are only centred.
    #[serde(default)]
    style_width: usize,
    #[serde(default)]
    emotion_prior: Option<WeightedPrior>,
    /// Multiplies every score. It changes probabilities, and never the best label.
    #[serde(rename = "sharpness")]
    pub inverse_temperature: f32,
}

impl Logistic {
    /// Fits `examples`, among which every label of `label_kinds` must be. The first `style_width`
    /// values of each vector are style features of about unit size.
    pub fn fit(
        config: &LogisticConfig,
        examples: &[Example<'_>],
        label_kinds: &[LabelKind],
        emotion_prior: Option<&EmotionPrior>,
        style_width: usize,
    ) -> Self {
        let labels = label_kinds.len();
        let mut counts = Vec::from_iter(label_kinds.iter().map(|kind| match kind {
            LabelKind::Background => BACKGROUND_PRIOR_COUNT,
            _ => PRIOR_COUNT,
        }));
        let mut totals = vec![0.0; labels];
        for example in examples {
            counts[example.label] += f32::from(example.is_representative);
            totals[example.label] += example.weight;
        }
        let sample_weight =
            |example: &Example| example.weight / totals[example.label] / labels as f32;
        let sample_weights: Vec<f32> = examples.iter().map(sample_weight).collect();
        let gold: Vec<usize> = examples.iter().map(|example| example.label).collect();
        let total: f32 = totals.iter().sum();
        let penalty = config.penalty / f64::from(total).sqrt();
        let [initial, asymptote] = EMOTION_PRIOR_WEIGHTS;
        let prior_weight =
            asymptote + (initial - asymptote) / (1.0 + total / EMOTION_PRIOR_TURN_COUNT);

        let (centre, mut scale) = compute_standardisation(examples);
        scale[..style_width].fill(STYLE_FEATURE);
        let compute_prior = |(count, total): (&f32, &f32)| {
            config.prior * count.ln() + (RARE_LABEL_SCALE / total.max(MIN_LABEL_TOTAL)).powi(2)
        };
        let mut fitted = Self {
            centre,
            scale,
            weights: Vec::new(),
            priors: counts.iter().zip(&totals).map(compute_prior).collect(),
            style_width,
            neighbours: config.neighbours,
            label_kinds: label_kinds.to_vec(),
            emotion_prior: emotion_prior.map(|prior| WeightedPrior {
                prior: prior.clone(),
                weights: vec![prior_weight; labels],
                reference_label: None,
            }),
            inverse_temperature: 1.0,
        };
        let stack_rows = |compute_row: &dyn Fn(&Example) -> Vec<f32>| {
            let rows = Vec::from_iter(examples.iter().map(compute_row));
            Tensor::from_slice(&rows.concat()).view([rows.len() as i64, -1])
        };
        let x = stack_rows(&|example| fitted.compute_features(example.vector, example.role));
        let offsets = stack_rows(&|example| fitted.compute_offsets(example.vector));
        fitted.weights = download(&solve::solve(&x, &offsets, &gold, &sample_weights, penalty));
        fitted.blend_rare_labels(&totals);
        fitted
    }

    /// Moves each label's margin over the main background label towards what the prior alone gives.
    fn blend_rare_labels(&mut self, totals: &[f32]) {
        let backgrounds =
            (0..totals.len()).filter(|&label| self.label_kinds[label] == LabelKind::Background);
        let reference = backgrounds.max_by(|&a, &b| totals[a].total_cmp(&totals[b]));
        let (Some(weighted), Some(reference)) = (&mut self.emotion_prior, reference) else {
            return;
        };
        weighted.reference_label = Some(reference);
        let row_length = self.weights.len() / totals.len();
        let reference_row = self.weights[reference * row_length..][..row_length].to_vec();
        for (label, row) in self.weights.chunks_mut(row_length).enumerate() {
            if self.label_kinds[label] != LabelKind::Background
                && !weighted.prior.label_emotions[label].is_empty()
            {
                let share = RARE_LABEL_BLEND / (totals[label].max(MIN_LABEL_TOTAL) - 3.0);
                let blend = |value: &mut f32, target: f32| *value += share * (target - *value);
                (row.iter_mut().zip(&reference_row))
                    .for_each(|(value, &target)| blend(value, target));
                blend(&mut weighted.weights[label], EMOTION_PRIOR_WEIGHTS[0]);
            }
        }
    }

    /// Whether it scores `labels` from vectors of `width`, which a stored one may not.
    pub fn has_shape(&self, labels: usize, width: usize) -> bool {
        [
            self.centre.len(),
            self.scale.len(),
            self.priors.len(),
            self.weights.len(),
        ] == [width, width, labels, labels * (width + ROLE_COUNT + 1)]
            && [0, labels].contains(&self.label_kinds.len())
            && (self.emotion_prior.iter()).all(|prior| prior.has_shape(labels, width))
            && self.style_width <= width
    }

    /// Subtracts `amount` from every background label's score.
    pub fn lower_background_scores(&mut self, amount: f32) {
        for (prior, &kind) in self.priors.iter_mut().zip(&self.label_kinds) {
            *prior -= amount * f32::from(kind == LabelKind::Background);
        }
    }

    /// Whether it can choose among a message's sentences.
    pub fn reads_sentences(&self) -> bool {
        !self.label_kinds.is_empty()
    }

    /// `[labels]`: the part of the scores that is not fitted.
    fn compute_offsets(&self, vector: &[f32]) -> Vec<f32> {
        match &self.emotion_prior {
            Some(prior) => prior.compute_offsets(vector),
            None => vec![0.0; self.priors.len()],
        }
    }

    /// `[labels]`: the scores of one vector, without its neighbours and the labels' frequencies.
    fn compute_scores(&self, vector: &[f32], role: Option<usize>) -> Vec<f32> {
        let features = self.compute_features(vector, role);
        let rows = self.weights.chunks(features.len() + 1);
        let score_label = |(weights, offset): (&[f32], f32)| {
            let (weights, bias) = weights.split_at(features.len());
            compute_dot_product(&features, weights) + bias[0] + offset
        };
        rows.zip(self.compute_offsets(vector))
            .map(score_label)
            .collect()
    }

    /// The row of the `[sentences, width]` values that stands for their message: the one in which an
    /// emotion most exceeds the background. If `gold` is an emotion, only that one counts.
    pub fn select_sentence<'a>(
        &self,
        sentences: &'a [f32],
        role: Option<usize>,
        gold: Option<usize>,
    ) -> &'a [f32] {
        let (width, kinds) = (self.centre.len(), &self.label_kinds);
        if sentences.len() == width {
            return sentences;
        }
        let gold = gold.filter(|&label| kinds[label] != LabelKind::Background);
        let compute_margin = |vector: &[f32]| {
            let mut scores = self.compute_scores(vector, role);
            (scores.iter_mut().zip(&self.priors)).for_each(|(score, prior)| *score += prior);
            let (background, emotions): (Vec<_>, Vec<_>) =
                (0..kinds.len()).partition(|&label| kinds[label] == LabelKind::Background);
            let mean = scores.iter().sum::<f32>() / scores.len() as f32;
            let background = background.iter().map(|&label| scores[label]);
            let baseline = background.reduce(f32::max).unwrap_or(mean);
            let emotions = gold.map_or(emotions, |label| vec![label]);
            let margins = emotions
                .iter()
                .map(|&label| match scores[label] - baseline {
                    margin if margin > 0.0 && kinds[label] == LabelKind::Positive => {
                        margin * POSITIVE_SENTENCE_FACTOR
                    }
                    margin => margin,
                });
            margins.fold(f32::MIN, f32::max)
        };
        let ranked = sentences
            .chunks(width)
            .map(|row| (compute_margin(row), row));
        let best = ranked.max_by(|a, b| a.0.total_cmp(&b.0));
        best.expect("a message has a sentence").1
    }

    /// The style features, the rest of the vector standardised and of length 1, then the role.
    fn compute_features(&self, vector: &[f32], role: Option<usize>) -> Vec<f32> {
        let standardised = vector.iter().zip(&self.centre).zip(&self.scale);
        let mut features: Vec<f32> = standardised
            .map(|((x, centre), scale)| (x - centre) * scale)
            .collect();
        let encoded = &mut features[self.style_width..];
        let norm = compute_dot_product(encoded, encoded).sqrt().max(1e-12);
        encoded.iter_mut().for_each(|x| *x /= norm);
        features.extend((0..ROLE_COUNT).map(|index| f32::from(role == Some(index)) * ROLE_FEATURE));
        features
    }

    /// One conversation's scores: `[turns, width]` → `[turns, labels]`. If `is_causal`, only earlier
    /// turns are neighbours, so a turn scores as the last of its conversation would.
    pub fn compute_emissions(
        &self,
        vectors: &[f32],
        speakers: &[Speaker],
        is_causal: bool,
    ) -> Vec<f32> {
        let (width, labels) = (self.centre.len(), self.priors.len());
        let mut own = Vec::with_capacity(speakers.len() * labels);
        for (vector, speaker) in vectors.chunks(width).zip(speakers) {
            own.extend(self.compute_scores(vector, speaker.role));
        }

        // Emotions persist, so a turn gets a weighted mean of the scores around it.
        let mut emissions = Vec::with_capacity(own.len());
        for (turn, speaker) in speakers.iter().enumerate() {
            let (mut context, mut total) = (vec![0.0; labels], 1.0);
            let last = turn + if is_causal { 0 } else { MAX_DISTANCE };
            let near = turn.saturating_sub(MAX_DISTANCE)..speakers.len().min(last + 1);
            for other in near.filter(|&other| other != turn) {
                let distance_weight = DECAY.powi(turn.abs_diff(other) as i32 - 1);
                let speaker_weight = if speakers[other].id == speaker.id {
                    1.0
                } else {
                    0.5
                };
                total += distance_weight;
                for (sum, score) in context.iter_mut().zip(&own[other * labels..]) {
                    *sum += distance_weight * speaker_weight * score;
                }
            }
            let parts = own[turn * labels..].iter().zip(context).zip(&self.priors);
            emissions.extend(parts.map(|((own, context), prior)| {
                self.inverse_temperature * (own + self.neighbours * context / total + prior)
            }));
        }
        emissions
    }
}

/// Each dimension's mean, and the inverse of its standard deviation.
fn compute_standardisation(examples: &[Example<'_>]) -> (Vec<f32>, Vec<f32>) {
    let vectors: Vec<&[f32]> = examples.iter().map(|example| example.vector).collect();
    let x = Tensor::from_slice(&vectors.concat()).view([vectors.len() as i64, -1]);
    let variance = x.var_dim(0, false, false);
    let shrunk = &variance + variance.median() * (VARIANCE_ROWS / vectors.len() as f64);
    (
        download(&x.mean_dim(0, false, Kind::Float)),
        download(&shrunk.clamp_min(1e-12).rsqrt()),
    )
}
