//! A long message is encoded as its sentences, of which the classifier selects one.

use erc_data::{Conversation, Turn, extract_body, extract_sentences};
use erc_models::{Logistic, Segments, Speaker};

/// A message up to this size, about 30 English words, is encoded whole.
const MAX_WHOLE_BYTES: usize = 160;
/// The sentences of a message beyond this many are joined to the last.
const MAX_SENTENCES: usize = 64;

/// The conversation with a turn for each text to encode, and the number of those in each of its turns.
pub(super) fn split_messages(conversation: &Conversation) -> (Conversation, Segments) {
    let (mut split, mut counts) = (Conversation::default(), Segments::default());
    for turn in &conversation.turns {
        let texts = split_message(&turn.text);
        counts.push(texts.len());
        split.turns.extend(texts.into_iter().map(|text| Turn {
            speaker: turn.speaker.clone(),
            text,
            ..Turn::default()
        }));
    }
    (split, counts)
}

fn split_message(text: &str) -> Vec<String> {
    let body = extract_body(text);
    if body.len() <= MAX_WHOLE_BYTES {
        return vec![body.into_owned()];
    }
    let mut sentences = extract_sentences(text);
    if sentences.len() > MAX_SENTENCES {
        let rest = sentences.split_off(MAX_SENTENCES - 1);
        sentences.push(rest.join(" "));
    }
    sentences
}

/// `[sentences, width]` → `[turns, width]`, where `counts` has the sentences of each turn.
pub(super) fn select_sentences(
    regression: &Logistic,
    vectors: &[f32],
    counts: &Segments,
    speakers: &[Speaker],
) -> Vec<f32> {
    let turns = counts.split(vectors, vectors.len() / counts.total());
    let select_row =
        |(rows, speaker): (_, &Speaker)| regression.select_sentence(rows, speaker.role, None);
    Vec::from_iter(turns.zip(speakers).map(select_row)).concat()
}

#[test]
fn only_long_messages_are_split_and_no_word_of_the_body_is_lost() {
    let short = "It broke. I am furious!";
    assert_eq!(
        split_message(&format!("{short} Regards, Jane Smith")),
        [short]
    );
    assert_eq!(split_message(""), [""]);
    for (copy_count, expected_count) in [(10, 20), (100, MAX_SENTENCES)] {
        let text = vec![short; copy_count].join(" ");
        let sentences = split_message(&text);
        assert_eq!(
            (sentences.len(), sentences.join(" ")),
            (expected_count, text)
        );
    }
}
