//! The corpus that the built-in adapter is trained on: comments of GoEmotions (Demszky et al. 2020),
//! and model-written messages in several languages. Each text is a conversation of one turn.

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;

use crate::goemotions::{self, Comment};
use crate::{Conversation, Corpus, Emotion, ResourceStore, Split};

/// Each line is a label, a tab and a text.
const MESSAGES: [(&str, &str); 9] = [
    (
        "contrasts",
        include_str!("../samples/emotions/contrasts.tsv"),
    ),
    (
        "polite-en",
        include_str!("../samples/emotions/polite-en.tsv"),
    ),
    (
        "everyday-en",
        include_str!("../samples/emotions/everyday-en.tsv"),
    ),
    (
        "informal-en",
        include_str!("../samples/emotions/informal-en.tsv"),
    ),
    (
        "informal-other",
        include_str!("../samples/emotions/informal-other.tsv"),
    ),
    (
        "support-en",
        include_str!("../samples/emotions/support-en.tsv"),
    ),
    (
        "support-fr-es",
        include_str!("../samples/emotions/support-fr-es.tsv"),
    ),
    (
        "support-other",
        include_str!("../samples/emotions/support-other.tsv"),
    ),
    (
        "support-pt",
        include_str!("../samples/emotions/support-pt.tsv"),
    ),
];
/// One message in this many goes to the dev split, and the rest to train.
const DEV_INTERVAL: usize = 40;

/// Our label for each of GoEmotions' 28, in its order. Approval, curiosity, desire, disapproval,
/// optimism and realization have none.
const COMMENT_LABELS: [&str; goemotions::LABELS.len()] = [
    "admiration",
    "amusement",
    "anger",
    "frustration",
    "",
    "empathy",
    "confusion",
    "",
    "",
    "disappointment",
    "",
    "disgust",
    "shame",
    "excitement",
    "fear",
    "gratitude",
    "sadness",
    "joy",
    "love",
    "anxiety",
    "",
    "confidence",
    "",
    "relief",
    "shame",
    "sadness",
    "surprise",
    "neutral",
];
/// How many times more neutral comments are kept than comments of an emotion.
const NEUTRAL_FACTOR: usize = 3;

/// The most comments of each emotion that a split keeps.
fn get_max_count(split: Split) -> usize {
    match split {
        Split::Train => 280,
        Split::Dev => 15,
        Split::Test => 30,
    }
}

/// Loads a split, and downloads its GoEmotions file if that is missing.
pub(crate) fn load_named(store: &ResourceStore, split: Split) -> Result<Corpus> {
    let all_comments = goemotions::read_comments(store, split)?;
    let comments = select_comments(&all_comments, get_max_count(split));
    let messages = list_messages("").enumerate().filter(|(index, _)| {
        split
            == if index % DEV_INTERVAL == 0 {
                Split::Dev
            } else {
                Split::Train
            }
    });
    let examples = comments.into_iter().chain(messages.map(|(_, pair)| pair));
    let conversations = examples.enumerate().map(|(index, (label, text))| {
        Conversation::from_message(format!("{split}-{index}"), text, label)
    });
    Ok(Corpus {
        conversations: conversations.collect(),
        ..Corpus::default()
    })
}

/// Up to `count` model-written English messages of `emotion`, evenly spaced among those that exist.
pub fn list_emotion_examples(emotion: Emotion, count: usize) -> Vec<&'static str> {
    let messages = list_messages("-en").filter(|&(label, _)| label == emotion.name());
    let texts = Vec::from_iter(messages.map(|(_, text)| text));
    let count = count.min(texts.len());
    Vec::from_iter((0..count).map(|index| texts[index * texts.len() / count]))
}

/// The label and the text of each distinct model-written message in the files with `name_suffix`.
fn list_messages(name_suffix: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let files = MESSAGES
        .into_iter()
        .filter(move |(name, _)| name.ends_with(name_suffix));
    let lines = files.flat_map(|(_, text)| text.lines());
    let pairs = lines.map(|line| line.split_once('\t').expect("each line has a label"));
    pairs.unique_by(|&(_, text)| text)
}

/// The label and the text of the first comments that have exactly one of our labels.
fn select_comments(all_comments: &[Comment], max_count: usize) -> Vec<(&str, &str)> {
    let (mut comments, mut counts) = (Vec::new(), HashMap::<_, usize>::new());
    for Comment {
        text,
        label_indices,
    } in all_comments
    {
        let mut labels = label_indices.iter().map(|&index| COMMENT_LABELS[index]);
        if let Ok(label) = labels.all_equal_value()
            && !label.is_empty()
        {
            let count = counts.entry(label).or_default();
            *count += 1;
            if *count
                <= max_count
                    * if label == "neutral" {
                        NEUTRAL_FACTOR
                    } else {
                        1
                    }
            {
                comments.push((label, text.as_str()));
            }
        }
    }
    comments
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_fails;

    #[test]
    fn keeps_the_first_comments_that_have_one_label() {
        let file = "a\t2\tx\nb\t2\tx\nc\t3,17\tx\nd\t16,25\tx\ne\t4\tx\nf\t27\tx\ng\t27\tx\n";
        let expected = [
            ("anger", "a"),
            ("sadness", "d"),
            ("neutral", "f"),
            ("neutral", "g"),
        ];
        let comments = goemotions::parse_comments(file).unwrap();
        assert_eq!(select_comments(&comments, 1), expected);
        assert_fails(goemotions::parse_comments("a\t2\tx\nb\t28\tx"), "line 2");
    }

    #[test]
    fn the_labels_are_the_well_known_emotions_and_each_has_examples() {
        let labels = list_messages("").map(|(label, _)| label).unique().sorted();
        assert!(labels.eq(Emotion::ALL.map(Emotion::name)));
        for emotion in Emotion::ALL {
            assert_eq!(
                list_emotion_examples(emotion, 30)
                    .into_iter()
                    .unique()
                    .count(),
                30
            );
        }
    }
}
