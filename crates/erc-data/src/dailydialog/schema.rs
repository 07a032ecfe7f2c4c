//! The names, labels and speakers that all of DailyDialog's formats share.

use crate::{Conversation, Split, Turn};

/// The name of the authors' outer archive, and of the directory that it extracts to.
pub(super) const RELEASE: &str = "ijcnlp_dailydialog";

/// The labels in the order of the authors' codes, under the names that MELD has too.
pub(super) const EMOTIONS: [&str; 7] = [
    "neutral", "anger", "disgust", "fear", "joy", "sadness", "surprise",
];

/// The authors' name for a split.
pub(super) fn get_split_name(split: Split) -> &'static str {
    match split {
        Split::Train => "train",
        Split::Dev => "validation",
        Split::Test => "test",
    }
}

/// Builds the conversation on a line of a split's file. Its two speakers alternate.
pub(super) fn build_conversation<'a>(
    split: Split,
    line: usize,
    turns: impl Iterator<Item = (&'a str, &'a str)>,
) -> Conversation {
    let turns = turns
        .zip(["A", "B"].into_iter().cycle())
        .map(|((text, label), speaker)| Turn {
            speaker: speaker.to_owned(),
            role: String::new(),
            text: text.trim().to_owned(),
            label: Some(label.to_owned()),
            line,
            is_suggested: false,
        });
    Conversation {
        id: format!("{split}-{line}"),
        turns: turns.collect(),
        ..Conversation::default()
    }
}
