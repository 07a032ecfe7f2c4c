//! Fits a classifier to an encoded support set, and cross-validates it by conversation.

use std::collections::HashMap;

use erc_data::Emotion;
use erc_metrics::ConfusionMatrix;
use erc_models::{Example, Logistic, LogisticConfig, Prototypes, Segments, Speaker, Transitions};

use super::causal::decode_emissions;
use super::label_knowledge::LabelKnowledge;
use super::output::HeldOutPairs;
use super::sampling_bias::fit_without_sampling_bias;
use super::sentences::select_sentences;
use crate::model_directory::Classifier;

const FOLD_COUNT: usize = 5;
/// Holds the inverse temperature near 1 when there are few turns to fit it on.
const TEMPERATURE_PENALTY: f64 = 4.0;
/// A label loses its built-in knowledge if it has this many turns, and its F1 is this much higher
/// without. A smaller difference is usually noise.
const MIN_JUDGED_TURNS: u64 = 5;
const MIN_F1_GAIN: f64 = 0.1;

/// A conversation with at least one labelled turn.
pub(super) struct EncodedConversation {
    /// `[sentences, width]`
    pub(super) vectors: Vec<f32>,
    /// The rows of each turn.
    pub(super) sentence_counts: Segments,
    pub(super) speakers: Vec<Speaker>,
    pub(super) gold: Vec<Option<usize>>,
    pub(super) is_suggested: Vec<bool>,
    pub(super) duplicate_key: String,
}

impl EncodedConversation {
    fn width(&self) -> usize {
        self.vectors.len() / self.sentence_counts.total()
    }

    /// Each labelled turn, with the rows of all its sentences as its vector.
    fn list_turns(&self) -> impl Iterator<Item = Example<'_>> {
        let turns = self.sentence_counts.split(&self.vectors, self.width());
        turns.enumerate().filter_map(|(index, vector)| {
            Some(Example {
                vector,
                role: self.speakers[index].role,
                label: self.gold[index]?,
                weight: 1.0,
                is_representative: !self.is_suggested[index],
            })
        })
    }

    /// The unlabelled turns beside its suggestions, with the labels that `regression` gives them.
    fn predict_context(&self, regression: &Logistic, is_causal: bool) -> Vec<Example<'_>> {
        if !self.is_suggested.contains(&true) {
            return Vec::new();
        }
        let (counts, speakers) = (&self.sentence_counts, &self.speakers);
        let selected = select_sentences(regression, &self.vectors, counts, speakers);
        let emissions = regression.compute_emissions(&selected, speakers, is_causal);
        let transitions = Transitions::create_uniform(emissions.len() / speakers.len());
        let predicted = decode_emissions(&transitions, &emissions, false).predicted;
        let turns = counts.split(&self.vectors, self.width()).enumerate();
        let context = turns.filter(|&(index, _)| self.gold[index].is_none());
        Vec::from_iter(context.map(|(index, vector)| Example {
            vector,
            role: speakers[index].role,
            label: predicted[index],
            weight: 1.0,
            is_representative: false,
        }))
    }
}

#[derive(Clone)]
pub(super) enum FitMethod {
    Prototypes,
    Logistic(LogisticConfig, LabelKnowledge),
}

pub(super) struct EncodedSupport {
    pub(super) conversations: Vec<EncodedConversation>,
    pub(super) label_count: usize,
    pub(super) transitions: Transitions,
    pub(super) is_causal: bool,
}

/// The classifier of a whole support set.
pub(super) struct FittedClassifier {
    pub(super) classifier: Classifier,
    /// A single conversation cannot be cross-validated.
    pub(super) held_out: Option<HeldOutPairs>,
    /// The emotion whose built-in knowledge each label has kept.
    pub(super) emotions: Vec<Option<Emotion>>,
}

/// The results of each conversation when it was held out.
struct CrossValidation {
    /// `[turns, labels]` each
    emissions: Vec<Vec<f32>>,
    pairs: HeldOutPairs,
    confusion: ConfusionMatrix,
}

impl EncodedSupport {
    fn fit_classifier(
        &self,
        method: &FitMethod,
        is_included: impl Fn(usize) -> bool,
    ) -> Classifier {
        let indices = (0..self.conversations.len()).filter(|&index| is_included(index));
        let included = Vec::from_iter(indices.map(|index| &self.conversations[index]));
        let turns = Vec::from_iter(included.iter().flat_map(|chat| chat.list_turns()));
        let width = self
            .conversations
            .first()
            .map_or(1, EncodedConversation::width);
        if let FitMethod::Logistic(config, knowledge) = method {
            let fit_turns = |turns: &[Example]| fit_regression(config, knowledge, turns, width);
            let regression =
                fit_without_sampling_bias(&turns, &knowledge.kinds, fit_turns, |first| {
                    let chats = included.iter();
                    Vec::from_iter(
                        chats.flat_map(|chat| chat.predict_context(first, self.is_causal)),
                    )
                });
            return Classifier::Logistic(regression);
        }
        let is_present = |&label: &usize| turns.iter().any(|turn| turn.label == label);
        let classes = Vec::from_iter((0..self.label_count).filter(is_present));
        let find_class = |label| classes.partition_point(|&class| class < label);
        let rows = turns
            .iter()
            .map(|turn| (turn.vector, find_class(turn.label)));
        let prototypes = Prototypes::new(rows, classes.len(), width);
        Classifier::Prototypes {
            classes,
            prototypes,
        }
    }

    /// Fits without the built-in knowledge that hurts, and calibrates probabilities on held-out turns.
    pub(super) fn fit_and_cross_validate(&self, mut method: FitMethod) -> FittedClassifier {
        let folds = self.assign_folds();
        let mut validation = folds
            .contains(&1)
            .then(|| self.cross_validate(&method, &folds));
        if let Some(validation) = &mut validation
            && let Some(reduced) = self.remove_harmful_knowledge(&method, validation, &folds)
        {
            *validation = self.cross_validate(&reduced, &folds);
            method = reduced;
        }
        let mut classifier = self.fit_classifier(&method, |_| true);
        if let (Classifier::Logistic(regression), Some(validation)) = (&mut classifier, &validation)
        {
            let rows = (validation.emissions.iter()).flat_map(|rows| rows.chunks(self.label_count));
            let turns = rows.zip(self.conversations.iter().flat_map(|chat| &chat.gold));
            let turns = Vec::from_iter(turns.filter_map(|(scores, &gold)| Some((scores, gold?))));
            regression.inverse_temperature = fit_inverse_temperature(&turns);
        }
        FittedClassifier {
            classifier,
            held_out: validation.map(|validation| validation.pairs),
            emotions: match method {
                FitMethod::Prototypes => vec![None; self.label_count],
                FitMethod::Logistic(_, knowledge) => knowledge.emotions,
            },
        }
    }

    /// `None` if no label scores better than in `validation` when no label has built-in knowledge.
    fn remove_harmful_knowledge(
        &self,
        method: &FitMethod,
        validation: &CrossValidation,
        folds: &[usize],
    ) -> Option<FitMethod> {
        let FitMethod::Logistic(config, knowledge) = method else {
            return None;
        };
        let remove_builtin = |labels: &[usize]| {
            (!labels.is_empty())
                .then(|| FitMethod::Logistic(*config, knowledge.remove_builtin(labels)))
        };
        let mut labels = Vec::from_iter(0..self.label_count);
        labels.retain(|&label| knowledge.emotions[label].is_some());
        let without = self
            .cross_validate(&remove_builtin(&labels)?, folds)
            .confusion;
        labels.retain(|&label| {
            let scores = validation.confusion.compute_class_scores(label);
            let gain = without.compute_class_scores(label).f1 - scores.f1;
            scores.support >= MIN_JUDGED_TURNS && gain > MIN_F1_GAIN
        });
        remove_builtin(&labels)
    }

    fn cross_validate(&self, method: &FitMethod, folds: &[usize]) -> CrossValidation {
        let classifiers: Vec<_> = (0..FOLD_COUNT)
            .take_while(|fold| folds.contains(fold))
            .map(|fold| self.fit_classifier(method, |index| folds[index] != fold))
            .collect();
        let mut validation = CrossValidation {
            emissions: Vec::new(),
            pairs: Vec::new(),
            confusion: ConfusionMatrix::new(self.label_count),
        };
        for (chat, &fold) in self.conversations.iter().zip(folds) {
            let (classifier, speakers) = (&classifiers[fold], &chat.speakers);
            let vectors = match classifier {
                Classifier::Logistic(regression) => {
                    &select_sentences(regression, &chat.vectors, &chat.sentence_counts, speakers)
                }
                _ => &chat.vectors,
            };
            let emissions =
                classifier.compute_emissions(vectors, speakers, self.label_count, self.is_causal);
            let labels = decode_emissions(&self.transitions, &emissions, self.is_causal);
            let pairs = chat.gold.iter().zip(labels.predicted);
            let pairs =
                Vec::from_iter(pairs.filter_map(|(&gold, predicted)| Some((gold?, predicted))));
            (pairs.iter()).for_each(|&(gold, predicted)| validation.confusion.add(gold, predicted));
            validation.pairs.push(pairs);
            validation.emissions.push(emissions);
        }
        validation
    }

    /// Each conversation's fold: round-robin in the order of their rarest label, except that
    /// duplicates share a fold.
    fn assign_folds(&self) -> Vec<usize> {
        let get_labels = |index: usize| self.conversations[index].gold.iter().flatten();
        let mut order = Vec::from_iter(0..self.conversations.len());
        let mut counts = vec![0; self.label_count];
        for &label in (0..order.len()).flat_map(get_labels) {
            counts[label] += 1;
        }
        order.sort_by_cached_key(|&index| {
            get_labels(index).map(|&label| (counts[label], label)).min()
        });
        let (mut folds, mut folds_by_key) = (vec![0; order.len()], HashMap::new());
        for index in order {
            let next_fold = folds_by_key.len() % FOLD_COUNT;
            let key = &self.conversations[index].duplicate_key;
            folds[index] = *folds_by_key.entry(key).or_insert(next_fold);
        }
        folds
    }
}

/// A turn of several sentences first lends its label to all of them, and then only to the one that
/// the first fit selects.
fn fit_regression(
    config: &LogisticConfig,
    knowledge: &LabelKnowledge,
    turns: &[Example<'_>],
    width: usize,
) -> Logistic {
    let fit_examples = |examples: Vec<Example<'_>>| {
        let examples = Vec::from_iter(examples.into_iter().chain(knowledge.list_examples()));
        Logistic::fit(
            config,
            &examples,
            &knowledge.kinds,
            knowledge.prior.as_ref(),
            knowledge.style_width,
        )
    };
    let sentences = turns.iter().flat_map(|turn| {
        turn.vector
            .chunks(width)
            .enumerate()
            .map(|(index, vector)| Example {
                vector,
                weight: width as f32 / turn.vector.len() as f32,
                is_representative: turn.is_representative && index == 0,
                ..*turn
            })
    });
    let regression = fit_examples(sentences.collect());
    if turns.iter().all(|turn| turn.vector.len() == width) {
        return regression;
    }
    let selected = turns.iter().map(|turn| Example {
        vector: regression.select_sentence(turn.vector, turn.role, Some(turn.label)),
        ..*turn
    });
    fit_examples(selected.collect())
}

/// The factor on the scores, from 1/4 to 8, that maximises the likelihood of the gold labels.
fn fit_inverse_temperature(turns: &[(&[f32], usize)]) -> f32 {
    let compute_loss = |factor: f64| {
        let losses = turns.iter().map(|&(scores, gold)| {
            let margins = scores.iter().map(|score| f64::from(score - scores[gold]));
            f64::ln(margins.map(|margin| (margin * factor).exp()).sum())
        });
        losses.sum::<f64>() + TEMPERATURE_PENALTY * factor.ln().powi(2)
    };
    (-16..=24)
        .map(|step| (f64::from(step) / 8.0).exp2())
        .map(|factor| (compute_loss(factor), factor))
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map_or(1.0, |(_, factor)| factor as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inverse_temperature_matches_probabilities_to_frequencies() {
        // Correct nine times in ten, so the odds should be 9: e^(0.5 × 4.39).
        let scores = &[0.5, 0.0][..];
        let turns = Vec::from_iter((0..5000).map(|turn| (scores, usize::from(turn % 10 == 0))));
        assert!((fit_inverse_temperature(&turns) - 4.39).abs() < 0.2);
        assert!((fit_inverse_temperature(&turns[1..2]) - 1.0).abs() < 0.1);
    }

    #[test]
    fn a_conversation_is_held_out_with_its_duplicates() {
        // Each label has one conversation and its duplicate, so every held-out prediction is wrong.
        let encode_conversation = |label: usize| EncodedConversation {
            vectors: vec![label as f32],
            speakers: vec![Speaker::default()],
            sentence_counts: Segments::from_iter([1]),
            gold: vec![Some(label)],
            is_suggested: vec![false],
            duplicate_key: label.to_string(),
        };
        let support = EncodedSupport {
            conversations: (0..7).chain(0..7).map(encode_conversation).collect(),
            label_count: 7,
            transitions: Transitions::create_uniform(7),
            is_causal: false,
        };
        let fitted = support.fit_and_cross_validate(FitMethod::Prototypes);
        assert!(fitted.classifier.has_shape(7, 1));
        let pairs = fitted.held_out.unwrap().concat();
        assert_eq!(pairs.len(), 14);
        assert!(pairs.iter().all(|(gold, predicted)| gold != predicted));
    }
}
