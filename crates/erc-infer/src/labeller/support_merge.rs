//! Merges the files of a support set.

use std::collections::HashMap;

use erc_data::{Conversation, Corpus, Turn};

/// Two excerpts with one id are of one conversation if they overlap by this many turns.
const MIN_OVERLAP_TURNS: usize = 3;
/// Aligning two excerpts takes time quadratic in this.
const MAX_OVERLAP_TURNS: usize = 200;

/// The conversations of several files, in order of first appearance.
#[derive(Default)]
pub(super) struct MergedSupport {
    pub(super) corpus: Corpus,
    /// Whether each conversation is only in files of suggestions, which may hold excerpts.
    pub(super) is_excerpt: Vec<bool>,
}

impl MergedSupport {
    /// Adds a file. A conversation that an earlier file has is merged with it turn by turn.
    pub(super) fn add_file(&mut self, file: Corpus, has_excerpts: bool) {
        for (label, spelling) in file.spellings {
            self.corpus.spellings.entry(label).or_insert(spelling);
        }
        let conversations = &mut self.corpus.conversations;
        let mut by_texts = HashMap::<_, Vec<usize>>::new();
        let mut by_id = HashMap::<_, Vec<usize>>::new();
        for (index, chat) in conversations.iter().enumerate() {
            by_texts.entry(list_texts(chat)).or_default().push(index);
            by_id.entry(chat.id.clone()).or_default().push(index);
        }
        for chat in file.conversations {
            let texts = list_texts(&chat);
            let mut same_id = by_id.get(&chat.id).into_iter().flatten().copied();
            let identical = by_texts.get(&texts).map(|indices| {
                let has_texts = |index: &usize| indices.binary_search(index).is_ok();
                let index = same_id.clone().find(has_texts).unwrap_or(indices[0]);
                (index, list_texts(&conversations[index]))
            });
            // The earlier conversation may have grown by an excerpt of this file.
            let identical = identical.and_then(|(index, earlier)| {
                Some((index, align_turns(&earlier, &texts, [false, true])?))
            });
            let align_excerpt = |index: usize| {
                let is_excerpt = [self.is_excerpt[index], has_excerpts];
                let earlier = list_texts(&conversations[index]);
                Some((index, align_turns(&earlier, &texts, is_excerpt)?))
            };
            match identical.or_else(|| same_id.find_map(align_excerpt)) {
                Some((index, alignment)) => {
                    merge_turns(&mut conversations[index].turns, chat.turns, alignment);
                    self.is_excerpt[index] &= has_excerpts;
                }
                None => {
                    conversations.push(chat);
                    self.is_excerpt.push(has_excerpts);
                }
            }
        }
    }
}

fn list_texts(conversation: &Conversation) -> Vec<String> {
    let fold_text = |turn: &Turn| turn.text.split_whitespace().collect();
    conversation.turns.iter().map(fold_text).collect()
}

/// The index in the merged conversation of each earlier turn, and of each later turn.
type Alignment = [Vec<usize>; 2];

/// Aligns two versions of a conversation, if an excerpt is contained in the other or overlaps it.
fn align_turns(earlier: &[String], later: &[String], is_excerpt: [bool; 2]) -> Option<Alignment> {
    let align_ordered = |first: &[String], second: &[String], is_first_excerpt: bool| {
        let second_indices = find_subsequence(first, second).or_else(|| {
            let max_length = MAX_OVERLAP_TURNS.min(first.len()).min(second.len());
            let mut lengths = (MIN_OVERLAP_TURNS..=max_length).rev();
            let is_overlap = |&length: &usize| first.ends_with(&second[..length]);
            let start = first.len() - lengths.find(is_overlap).filter(|_| is_first_excerpt)?;
            Some(Vec::from_iter(start..start + second.len()))
        })?;
        Some([Vec::from_iter(0..first.len()), second_indices])
    };
    if is_excerpt[1]
        && let Some(alignment) = align_ordered(earlier, later, is_excerpt[0])
    {
        return Some(alignment);
    }
    let mut alignment = is_excerpt[0].then(|| align_ordered(later, earlier, is_excerpt[1]))??;
    alignment.reverse();
    Some(alignment)
}

/// The indices at which `whole` has the texts of `part` in order, consecutive ones if possible.
fn find_subsequence(whole: &[String], part: &[String]) -> Option<Vec<usize>> {
    if let Some(start) = whole.windows(part.len()).position(|run| run == part) {
        return Some(Vec::from_iter(start..start + part.len()));
    }
    let mut indices = 0..whole.len();
    let find_next = |text: &String| indices.find(|&index| whole[index] == *text);
    let is_long = part.len() >= MIN_OVERLAP_TURNS;
    Option::from_iter(part.iter().map(find_next)).filter(|_| is_long)
}

/// A later label replaces an earlier one, and a later blank does not.
fn merge_turns(turns: &mut Vec<Turn>, later: Vec<Turn>, [earlier_indices, indices]: Alignment) {
    let earlier = earlier_indices.into_iter().zip(std::mem::take(turns));
    let mut merged = std::collections::BTreeMap::from_iter(earlier);
    for (index, turn) in indices.into_iter().zip(later) {
        let kept = merged.entry(index).or_insert_with(|| turn.clone());
        if turn.label.is_some() {
            (kept.label, kept.is_suggested) = (turn.label, turn.is_suggested);
        } else if kept.label.is_none() {
            kept.is_suggested |= turn.is_suggested;
        }
    }
    turns.extend(merged.into_values());
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each conversation is `ID:TURNS`. A turn is a letter, and a digit after it is its label.
    fn merge_files(files: &[(&str, bool)]) -> String {
        let parse_conversation = |source: &str| {
            let (id, characters) = source.split_once(':').unwrap();
            let mut turns: Vec<Turn> = Vec::new();
            for character in characters.chars() {
                match turns.last_mut().filter(|_| character.is_ascii_digit()) {
                    Some(turn) => turn.label = Some(character.into()),
                    None => turns.push(Turn {
                        text: character.into(),
                        ..Turn::default()
                    }),
                }
            }
            Conversation {
                id: id.into(),
                turns,
                ..Conversation::default()
            }
        };
        let mut merged = MergedSupport::default();
        for &(file, has_excerpts) in files {
            let corpus = Corpus {
                conversations: file.split(' ').map(parse_conversation).collect(),
                ..Corpus::default()
            };
            merged.add_file(corpus, has_excerpts);
        }
        let format_turn = |turn: &Turn| turn.text.clone() + turn.label.as_deref().unwrap_or("");
        let conversations = merged.corpus.conversations.iter();
        let texts = conversations.map(|chat| String::from_iter(chat.turns.iter().map(format_turn)));
        Vec::from_iter(texts).join(" ")
    }

    #[test]
    fn recurring_conversations_are_merged_and_colliding_ids_are_not() {
        for (earlier, later, expected) in [
            (("x:a1b1c", false), ("y:ab2c2", false), "a1b2c2"),
            (("x:a1b", false), ("x:a2c", false), "a1b a2c"),
            (("x:a1b", false), ("x:a2bc", false), "a1b a2bc"),
            (("x:a1 y:a1", false), ("y:a2", false), "a1 a2"),
            (("x:a1bcdef", false), ("x:cd2", true), "a1bcd2ef"),
            (("x:a1bcdef", false), ("x:abe2f", true), "a1bcde2f"),
            (("x:a1bcdef", false), ("y:cd2", true), "a1bcdef cd2"),
            (("x:cd1", true), ("x:a2bcdef", false), "a2bcd1ef"),
            (("x:a1bcd", true), ("x:bcde2", true), "a1bcde2"),
            (("x:bcde1", true), ("x:a2bcd", true), "a2bcde1"),
            (("x:a1bc", true), ("x:cde2", true), "a1bc cde2"),
        ] {
            assert_eq!(merge_files(&[earlier, later]), expected);
        }
    }
}
