//! What follows from the labels' names and descriptions, before any turn is labelled.

use std::iter::successors;

use anyhow::Result;
use erc_data::{Emotion, list_emotion_examples};
use erc_models::{EmotionHead, EmotionPrior, Example, LabelKind};

use crate::labels::LabelSet;

/// The probability at which a head's emotion for an unlisted name or its description is a match.
const MIN_MATCH_PROBABILITY: f32 = 0.6;
/// How many turns a description is worth. A name is worth one.
const DESCRIPTION_WEIGHT: f32 = 3.0;
/// A head has learnt from every built-in example already, so with one they weigh this much less.
const HEAD_EXAMPLE_FACTOR: f32 = 0.2;
/// How many built-in examples share the weight of one turn. Neutral messages vary more.
const EXAMPLES_PER_TURN: f32 = 1.5;
const NEUTRAL_EXAMPLES_PER_TURN: f32 = 4.0;
/// The valence from which an emotion counts as positive.
const MIN_POSITIVE_VALENCE: f32 = 0.1;

/// An example that is not from the support set.
#[derive(Clone)]
struct WeightedExample {
    vector: Vec<f32>,
    label: usize,
    weight: f32,
    /// False for a name and a description.
    is_builtin: bool,
}

/// The examples and the prior that are added to a support set.
#[derive(Clone)]
pub(super) struct LabelKnowledge {
    pub(super) kinds: Vec<LabelKind>,
    /// The well-known emotion that each label was matched to.
    pub(super) emotions: Vec<Option<Emotion>>,
    pub(super) prior: Option<EmotionPrior>,
    /// How many leading values of each vector are style features.
    pub(super) style_width: usize,
    examples: Vec<WeightedExample>,
}

impl LabelKnowledge {
    /// `label_counts` has each label's support turns. One emotion's texts share `emotion_weight`.
    pub(super) fn collect(
        labels: &LabelSet,
        label_counts: &[usize],
        emotion_weight: f32,
        head: Option<EmotionHead>,
        mut encode_texts: impl FnMut(&[&str]) -> Result<Vec<Vec<f32>>>,
    ) -> Result<Self> {
        let mut encode_examples = |texts: Vec<(&str, usize, f32)>, is_builtin| {
            let vectors = encode_texts(&Vec::from_iter(texts.iter().map(|&(text, ..)| text)))?;
            let examples = vectors
                .into_iter()
                .zip(texts)
                .map(|(vector, (_, label, weight))| WeightedExample {
                    vector,
                    label,
                    weight,
                    is_builtin,
                });
            anyhow::Ok(Vec::from_iter(examples))
        };
        let names = Vec::from_iter(labels.names.iter().map(|name| name.replace('_', " ")));
        let mut texts =
            Vec::from_iter((0..).zip(&names).map(|(label, name)| (&**name, label, 1.0)));
        let descriptions = (0..)
            .zip(&labels.descriptions)
            .filter(|(_, text)| !text.is_empty());
        texts.extend(descriptions.map(|(label, text)| (&**text, label, DESCRIPTION_WEIGHT)));
        let mut examples = encode_examples(texts, false)?;

        let match_label = |label: usize| {
            let is_background = labels.background.contains(&label);
            let listed = Emotion::from_label(&labels.names[label]);
            listed
                .or(is_background.then_some(Emotion::Neutral))
                .or_else(|| {
                    // The description, if there is one, and otherwise the name.
                    let example = examples.iter().rfind(|example| example.label == label)?;
                    predict_emotion(head.as_ref()?, &example.vector)
                })
        };
        let matches = Vec::from_iter((0..names.len()).map(match_label));
        let kinds = (0..).zip(&matches).map(|(label, emotion)| match emotion {
            _ if labels.background.contains(&label) => LabelKind::Background,
            Some(emotion) if emotion.valence() >= MIN_POSITIVE_VALENCE => LabelKind::Positive,
            _ => LabelKind::Other,
        });
        let kinds = kinds.collect();
        let emotions = Vec::from_iter(
            matches
                .iter()
                .map(|emotion| emotion.filter(|_| emotion_weight > 0.0)),
        );

        let weight = emotion_weight * head.as_ref().map_or(1.0, |_| HEAD_EXAMPLE_FACTOR);
        examples.extend(encode_examples(
            list_builtin_texts(&emotions, label_counts, weight),
            true,
        )?);
        Ok(Self {
            kinds,
            prior: head.map(|head| EmotionPrior {
                head,
                label_emotions: group_emotions(&emotions),
            }),
            emotions,
            style_width: 0,
            examples,
        })
    }

    pub(super) fn list_examples(&self) -> impl Iterator<Item = Example<'_>> {
        self.examples.iter().map(|example| Example {
            vector: &example.vector,
            role: None,
            label: example.label,
            weight: example.weight,
            is_representative: false,
        })
    }

    /// A copy in which `labels` keep only their names and descriptions.
    pub(super) fn remove_builtin(&self, labels: &[usize]) -> Self {
        let mut copy = self.clone();
        (copy.examples).retain(|example| !example.is_builtin || !labels.contains(&example.label));
        for &label in labels {
            copy.emotions[label] = None;
            if let Some(prior) = &mut copy.prior {
                prior.label_emotions[label].clear();
            }
        }
        copy
    }
}

/// The emotion that `head` is sure of. A neutral text, such as a topic, matches none.
fn predict_emotion(head: &EmotionHead, vector: &[f32]) -> Option<Emotion> {
    let mut candidates = Emotion::ALL
        .into_iter()
        .zip(head.compute_probabilities(vector));
    let (emotion, _) = candidates.find(|&(_, probability)| probability >= MIN_MATCH_PROBABILITY)?;
    (emotion != Emotion::Neutral).then_some(emotion)
}

/// The text, the label and the weight of each built-in example. A label's add up to `weight`.
fn list_builtin_texts(
    emotions: &[Option<Emotion>],
    label_counts: &[usize],
    weight: f32,
) -> Vec<(&'static str, usize, f32)> {
    let list_texts = |emotion: Emotion| {
        // Shared examples would pull two labels together, so only the more frequent one gets them.
        let labels = (0..emotions.len()).filter(|&label| emotions[label] == Some(emotion));
        let label = labels.max_by_key(|&label| label_counts[label])?;
        let count = match emotion {
            Emotion::Neutral => weight * NEUTRAL_EXAMPLES_PER_TURN,
            _ => weight * EXAMPLES_PER_TURN,
        };
        let texts = list_emotion_examples(emotion, count.ceil() as usize);
        let text_weight = weight / texts.len() as f32;
        Some(
            texts
                .into_iter()
                .map(move |text| (text, label, text_weight)),
        )
    };
    Emotion::ALL
        .into_iter()
        .filter_map(list_texts)
        .flatten()
        .collect()
}

/// For each label, its own emotion and the narrower ones that no other label has.
fn group_emotions(matches: &[Option<Emotion>]) -> Vec<Vec<usize>> {
    let find_owner = |emotion| {
        let mut chain = successors(Some(emotion), |emotion: &Emotion| emotion.fallback());
        chain.find(|&broader| matches.contains(&Some(broader)))
    };
    let owners = Emotion::ALL.map(find_owner);
    let list_owned = |matched: &Option<Emotion>| {
        Vec::from_iter(
            (0..owners.len()).filter(|&index| matched.is_some() && owners[index] == *matched),
        )
    };
    matches.iter().map(list_owned).collect()
}

#[cfg(test)]
mod tests {
    use Emotion::*;

    use super::*;

    /// Only "pelkoa" and the description of `billing` express an emotion.
    fn collect_knowledge(emotion_weight: f32, has_head: bool) -> LabelKnowledge {
        let names = [
            "billing",
            "colère",
            "joie",
            "no_emotion",
            "pelkoa",
            "rien",
            "shipping",
        ];
        let mut labels = LabelSet {
            names: names.map(String::from).to_vec(),
            descriptions: vec![String::new(); names.len()],
            background: vec![3, 5],
            ..LabelSet::default()
        };
        labels.descriptions[0] = "I am leaving".to_owned();
        let to_one_hot =
            |emotion| Vec::from(Emotion::ALL.map(|other| f32::from(other == emotion) * 3.0));
        let head = EmotionHead {
            weights: Emotion::ALL.map(to_one_hot).concat(),
            biases: vec![0.0; Emotion::ALL.len()],
        };
        let encode_texts = |texts: &[&str]| {
            let emotions = texts.iter().map(|&text| match text {
                "pelkoa" => Fear,
                "I am leaving" => Churn,
                _ => Neutral,
            });
            Ok(emotions.map(to_one_hot).collect())
        };
        let (counts, head) = ([1, 1, 1, 2, 1, 9, 1], has_head.then_some(head));
        LabelKnowledge::collect(&labels, &counts, emotion_weight, head, encode_texts).unwrap()
    }

    fn sum_weights(knowledge: &LabelKnowledge) -> [f32; 7] {
        let mut weights = [0.0; 7];
        knowledge
            .list_examples()
            .for_each(|example| weights[example.label] += example.weight);
        weights.map(f32::round)
    }

    #[test]
    fn labels_match_by_name_by_the_head_or_not_at_all() {
        let knowledge = collect_knowledge(20.0, true);
        let expected = [Churn, Anger, Joy, Neutral, Fear, Neutral].map(Some);
        assert_eq!(knowledge.emotions, [&expected[..], &[None]].concat());
        assert_eq!(sum_weights(&knowledge), [8.0, 5.0, 5.0, 1.0, 5.0, 5.0, 1.0]);
        assert_eq!(
            knowledge.kinds[1..4],
            [LabelKind::Other, LabelKind::Positive, LabelKind::Background]
        );

        let groups = &knowledge.prior.as_ref().unwrap().label_emotions;
        assert_eq!(
            groups[1],
            [Anger, Disgust, Frustration].map(|emotion| emotion as usize)
        );
        assert!(groups[2].contains(&(Gratitude as usize)) && groups[6].is_empty());
        assert_eq!(groups[3], groups[5]);

        let reduced = knowledge.remove_builtin(&[0]);
        assert_eq!((reduced.emotions[0], sum_weights(&reduced)[0]), (None, 4.0));
        assert!(reduced.prior.unwrap().label_emotions[0].is_empty());
    }

    #[test]
    fn without_a_head_listed_names_get_more_examples() {
        let weights = sum_weights(&collect_knowledge(20.0, false));
        assert_eq!(weights, [4.0, 21.0, 21.0, 1.0, 1.0, 21.0, 1.0]);
    }

    #[test]
    fn a_weight_of_zero_leaves_names_and_descriptions() {
        let knowledge = collect_knowledge(0.0, true);
        assert_eq!(sum_weights(&knowledge), [4.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]);
        assert!(knowledge.prior.unwrap().label_emotions.concat().is_empty());
    }
}
