//! Exclamations delimited by punctuation: "Oh God, ..." and "Oh!", but not the mild "Oh, I see".

use super::scanner::Scanner;
use crate::Artifact;
use crate::entries::ListKind;
use crate::punctuation::{ends_sentence, is_comma, is_exclamation, is_phrase_gap};
use crate::words::Word;

pub(super) fn mark_interjections(scanner: &mut Scanner) {
    let exclamatory = flag_exclamatory_words(scanner.words);
    let mut index = 0;
    while index < scanner.words.len() {
        let chain_end = if scanner.starts_clause(index) {
            mark_chain(scanner, index, exclamatory[index])
        } else {
            index
        };
        index = chain_end.max(index + 1);
    }
}

/// For each word, whether its sentence ends in an exclamation mark.
fn flag_exclamatory_words(words: &[Word]) -> Vec<bool> {
    let sentences = words.chunk_by(|word, _| !ends_sentence(word.after));
    sentences
        .flat_map(|words| {
            std::iter::repeat_n(words[words.len() - 1].after.contains('!'), words.len())
        })
        .collect()
}

/// Marks consecutive entries, as in "Oh, wow!", and returns the index after the last.
fn mark_chain(scanner: &mut Scanner, start: usize, is_exclamatory: bool) -> usize {
    let mut end = start;
    let mut marked_end = None;
    let (mut has_interjection, mut has_cry) = (false, false);
    let continues_phrase = |word: &Word| is_phrase_gap(word.before);
    while end == start || scanner.words.get(end).is_some_and(continues_phrase) {
        let [interjection, cry, exclamation] =
            [ListKind::Interjection, ListKind::Cry, ListKind::Exclamation]
                .map(|list| scanner.match_entry(list, end));
        let Some(entry_end) = interjection.max(cry).max(exclamation) else {
            break;
        };
        has_interjection |= interjection.is_some();
        has_cry |= cry.is_some();
        end = entry_end;
        let after = scanner.words[end - 1].after;
        let is_strong = has_interjection || (has_cry && (is_exclamatory || !is_comma(after)));
        if is_exclamation(after) || (is_strong && scanner.ends_clause(end)) {
            marked_end = Some(end);
        }
    }
    if let Some(marked_end) = marked_end {
        scanner.mark_range(Artifact::Interjection, start..marked_end);
    }
    end
}
