//! The well-known emotions, and the label names that refer to them.

use std::collections::HashMap;
use std::iter::once;
use std::sync::LazyLock;

use erc_io::fold_name;
use itertools::Itertools;

use crate::labels::{canonicalise_label, list_synonyms};

/// A well-known emotion. The variants are in alphabetical order, as are the rows of the adapter's
/// head, so `emotion as usize` is a row index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Emotion {
    /// Compliments and praise.
    Admiration,
    /// Laughter and jokes.
    Amusement,
    /// Outrage, accusations, insults and hostile sarcasm.
    Anger,
    /// Worry and nervousness.
    Anxiety,
    /// Peaceful, relaxed or soothing.
    Calm,
    /// A threat or a decision to stop being a customer.
    Churn,
    /// Pride, assertiveness and determination.
    Confidence,
    /// Failure to understand.
    Confusion,
    /// Dissatisfaction and unmet expectations.
    Disappointment,
    /// Revulsion and contempt.
    Disgust,
    /// Sympathy, and apologies for the other person's trouble.
    Empathy,
    /// Eagerness and enthusiasm.
    Excitement,
    /// Fright and panic.
    Fear,
    /// Annoyance at a repeated failure or a delay.
    Frustration,
    /// Thanks beyond routine courtesy.
    Gratitude,
    /// Happiness and pleasure.
    Joy,
    /// Affection.
    Love,
    /// No emotion.
    Neutral,
    /// The end of a worry.
    Relief,
    /// Sorrow and grief.
    Sadness,
    /// Pleasure that something works or is settled.
    Satisfaction,
    /// Embarrassment and guilt.
    Shame,
    /// Astonishment and disbelief.
    Surprise,
    /// Impatience and deadlines.
    Urgency,
}

static EMOTIONS_BY_FOLDED_NAME: LazyLock<HashMap<String, Emotion>> = LazyLock::new(|| {
    Emotion::list_names()
        .map(|(name, emotion)| (fold_name(name), emotion))
        .collect()
});

impl Emotion {
    /// Every emotion, in alphabetical order.
    pub const ALL: [Self; 24] = [
        Self::Admiration,
        Self::Amusement,
        Self::Anger,
        Self::Anxiety,
        Self::Calm,
        Self::Churn,
        Self::Confidence,
        Self::Confusion,
        Self::Disappointment,
        Self::Disgust,
        Self::Empathy,
        Self::Excitement,
        Self::Fear,
        Self::Frustration,
        Self::Gratitude,
        Self::Joy,
        Self::Love,
        Self::Neutral,
        Self::Relief,
        Self::Sadness,
        Self::Satisfaction,
        Self::Shame,
        Self::Surprise,
        Self::Urgency,
    ];

    /// The canonical English label.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Admiration => "admiration",
            Self::Amusement => "amusement",
            Self::Anger => "anger",
            Self::Anxiety => "anxiety",
            Self::Calm => "calm",
            Self::Churn => "churn",
            Self::Confidence => "confidence",
            Self::Confusion => "confusion",
            Self::Disappointment => "disappointment",
            Self::Disgust => "disgust",
            Self::Empathy => "empathy",
            Self::Excitement => "excitement",
            Self::Fear => "fear",
            Self::Frustration => "frustration",
            Self::Gratitude => "gratitude",
            Self::Joy => "joy",
            Self::Love => "love",
            Self::Neutral => "neutral",
            Self::Relief => "relief",
            Self::Sadness => "sadness",
            Self::Satisfaction => "satisfaction",
            Self::Shame => "shame",
            Self::Surprise => "surprise",
            Self::Urgency => "urgency",
        }
    }

    /// The emotion that `label` names, whatever its language, case, accents and word separators.
    pub fn from_label(label: &str) -> Option<Self> {
        let folded = fold_name(&canonicalise_label(label)?);
        EMOTIONS_BY_FOLDED_NAME.get(&folded).copied()
    }

    /// Every listed name once, in its usual spelling, with its emotion.
    pub fn list_names() -> impl Iterator<Item = (&'static str, Self)> {
        Self::ALL.into_iter().flat_map(|emotion| {
            let listed = include_str!("emotion_names.txt")
                .lines()
                .filter_map(move |line| line.strip_prefix(emotion.name())?.strip_prefix(": "))
                .flat_map(|names| names.split(", "));
            once(emotion.name())
                .chain(listed)
                .flat_map(|name| once(name).chain(list_synonyms(name)))
                .unique()
                .map(move |name| (name, emotion))
        })
    }

    /// The broader emotion that replaces this one in a label set that lacks it.
    /// `None` for the roots: neutral, joy, anger, sadness, fear and surprise.
    pub const fn fallback(self) -> Option<Self> {
        use Emotion::*;
        match self {
            Neutral | Joy | Anger | Sadness | Fear | Surprise => None,
            Excitement | Amusement | Love | Admiration | Satisfaction => Some(Joy),
            Gratitude | Relief => Some(Satisfaction),
            Calm | Confidence | Empathy | Confusion | Urgency => Some(Neutral),
            Anxiety => Some(Fear),
            Disappointment | Shame => Some(Sadness),
            Frustration | Disgust | Churn => Some(Anger),
        }
    }

    /// How pleasant the emotion is, from -1 to 1. The values are conventions, not measurements.
    pub const fn valence(self) -> f32 {
        use Emotion::*;
        match self {
            Anger | Churn => -1.0,
            Disgust => -0.9,
            Frustration => -0.8,
            Disappointment | Fear | Sadness => -0.7,
            Anxiety => -0.5,
            Shame | Urgency => -0.4,
            Confusion => -0.3,
            Neutral | Surprise => 0.0,
            Empathy => 0.1,
            Calm => 0.3,
            Confidence => 0.4,
            Amusement | Relief => 0.6,
            Admiration | Gratitude | Satisfaction => 0.8,
            Excitement => 0.9,
            Joy | Love => 1.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::iter::successors;

    use super::Emotion::*;
    use super::*;
    use crate::is_background;

    #[test]
    fn variants_are_in_alphabetical_order() {
        assert!(Emotion::ALL.map(Emotion::name).is_sorted());
        for (index, emotion) in Emotion::ALL.into_iter().enumerate() {
            assert_eq!(emotion as usize, index);
            assert_eq!(emotion.name(), format!("{emotion:?}").to_lowercase());
        }
    }

    #[test]
    fn any_spelling_of_a_name_is_recognised() {
        for (labels, expected) in [
            (" COLERE.|Mad|negative|ang|愤怒", Some(Anger)),
            ("worry|Inquiétude|ansiedade", Some(Anxiety)),
            ("scared|Angst", Some(Fear)),
            ("Churn-Risk|churn_threat|cancellation threat", Some(Churn)),
            ("impatience|Ungeduld", Some(Urgency)),
            ("peaceful", Some(Calm)),
            ("powerful|pride", Some(Confidence)),
            ("dissatisfaction|decu", Some(Disappointment)),
            ("apology|sympathy|compassion", Some(Empathy)),
            ("positive|happiness|joyful", Some(Joy)),
            ("none|pas d’émotion|NEU", Some(Neutral)),
            ("|NA|1|billing|not angry", None),
        ] {
            for label in labels.split('|') {
                assert_eq!(Emotion::from_label(label), expected, "{label}");
            }
        }
    }

    #[test]
    fn no_name_belongs_to_two_emotions() {
        for (name, emotion) in Emotion::list_names() {
            assert_eq!(Emotion::from_label(name), Some(emotion), "{name}");
            assert!(!is_background(name) || emotion == Neutral, "{name}");
        }
    }

    #[test]
    fn every_line_of_the_name_file_starts_with_an_emotion() {
        let lines = include_str!("emotion_names.txt").lines();
        for line in lines.filter(|line| !line.starts_with('#')) {
            let (key, _) = line.split_once(": ").expect(line);
            assert!(Emotion::ALL.map(Emotion::name).contains(&key), "{line}");
        }
    }

    #[test]
    fn fallbacks_reach_a_root_and_keep_the_sign_of_the_valence() {
        for emotion in Emotion::ALL {
            let ancestors = successors(Some(emotion), |child| child.fallback());
            let root = ancestors.take(3).last().unwrap();
            assert!([Neutral, Joy, Anger, Sadness, Fear, Surprise].contains(&root));
            assert!(emotion.valence().abs() <= 1.0, "{emotion:?}");
            assert!(emotion.valence() * root.valence() >= 0.0, "{emotion:?}");
        }
        assert_eq!(Neutral.valence(), 0.0);
    }
}
