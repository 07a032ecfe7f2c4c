//! Removes words from a text, and repairs the surrounding punctuation and capitalisation.

use std::ops::Range;

use crate::Artifact;
use crate::entries::{EntryIndex, ListKind};
use crate::punctuation::{ends_sentence, is_comma, is_ellipsis, is_separator, is_space};
use crate::rules::Match;
use crate::words::{MAX_PHRASE_WORDS, Word};

/// How far back the start of a clause is sought, which keeps the repair linear in time.
const MAX_CLAUSE_WORDS: usize = 32;

/// The text without the words of `matches`, or `None` if none of them can be removed.
pub(crate) fn remove_matches(
    entries: &EntryIndex,
    text: &str,
    words: &[Word],
    matches: &[Match],
) -> Option<String> {
    let mut output = Output::default();
    let mut copied_end = 0;
    let are_adjacent = |(_, a): &Match, (_, b): &Match| {
        a.end == b.start && words[b.start].before.chars().all(is_separator)
    };
    for run in matches.chunk_by(are_adjacent) {
        let (start, end) = (run[0].1.start, run[run.len() - 1].1.end);
        let (first, last) = (&words[start], &words[end - 1]);
        let (left, right) = (get_separator_before(first), get_separator_after(last));
        let rest = &last.after[right.len()..];
        output.push_text(&text[copied_end..first.range.start - left.len()]);
        copied_end = first.range.start - left.len();

        let removal = Removal {
            left,
            right: get_trailing_separator(words, run),
            at_start: first.is_first || output.ends_with_opener(left),
            at_end: (last.is_last && rest.is_empty()) || output.is_closed_by(right, rest),
            previous: words[..start].last(),
            interrupts_phrase: interrupts_phrase(entries, words, start..end),
            splits_repetition: repeats_across(&words[..start], &words[end..]),
        };
        // A quotation that would become empty is kept, like a whole text.
        if removal.at_start && removal.at_end {
            continue;
        }
        let separator = removal.choose_separator(entries);
        output.text += separator;
        copied_end = last.range.end + right.len();

        let has_leading_capital = |word: &Word| {
            word.is_capitalised() && (word.range == first.range || ends_sentence(word.before))
        };
        let had_capital =
            !separator.contains(',') && words[start..end].iter().any(has_leading_capital);
        let next = words.get(end).filter(|_| !removal.at_end);
        // "iPhone" and addresses keep their spelling.
        output.capitalise_next = (output.capitalise_next || had_capital)
            && next.is_some_and(|next| !next.is_code && !next.text.contains(char::is_uppercase));
    }
    output.push_text(&text[copied_end..]);
    (output.text != text).then_some(output.text)
}

/// The separator to the right of a run of artifacts. A repetition's separator is removed with its
/// first copy, but a sentence end inside the run is kept: "Fine, um. I-I will".
fn get_trailing_separator<'a>(words: &[Word<'a>], run: &[Match]) -> &'a str {
    let others = run.iter().filter(|(kind, _)| *kind != Artifact::Repetition);
    let mut separators = others.map(|(_, range)| get_separator_after(&words[range.end - 1]));
    let sentence_end = separators.clone().find(|text| ends_sentence(text));
    sentence_end.or(separators.next_back()).unwrap_or_default()
}

/// Whether commas around the `removed` words only set them off, and mark no boundary of their own.
fn interrupts_phrase(entries: &EntryIndex, words: &[Word], removed: Range<usize>) -> bool {
    use ListKind::{ClauseStart, Filler, Governor, Opener, Subordinator, Unfinished};
    let is_in = |lists: &[ListKind], word| lists.iter().any(|&list| entries.contains(list, word));
    let (before, after) = (&words[..removed.start], &words[removed.end..]);
    let (Some(previous), Some(next)) = (before.last(), after.first()) else {
        return false;
    };
    if is_in(&[Unfinished], previous) {
        return true;
    }
    let next_starts_clause = is_in(&[ClauseStart, Subordinator, Opener], next);
    let is_boundary = |word: &Word| is_comma(word.before) || ends_sentence(word.before);
    let mut recent = before.iter().rev().take(MAX_CLAUSE_WORDS);
    let clause_length = recent
        .position(is_boundary)
        .map_or(before.len().min(MAX_CLAUSE_WORDS), |index| index + 1);
    let clause = &before[before.len() - clause_length..];
    if next_starts_clause
        || clause
            .iter()
            .take(2)
            .any(|word| is_in(&[Subordinator], word))
    {
        return false;
    }
    // An aside such as "I mean" usually separates two phrases, and a hesitation does not.
    let is_hesitation = words[removed].iter().all(|word| is_in(&[Filler], word));
    // A single word beside the commas is a name, an opener or an item of a list.
    let joins_phrases = clause.len() > 1 && !is_comma(next.after) && !is_in(&[Opener], previous);
    is_in(&[Governor], previous) || is_hesitation && joins_phrases
}

fn repeats_across(before: &[Word], after: &[Word]) -> bool {
    (1..=MAX_PHRASE_WORDS.min(before.len()).min(after.len())).any(|length| {
        let last_words = &before[before.len() - length..];
        last_words.iter().zip(after).all(|(a, b)| a.key == b.key)
    })
}

/// The spaces and punctuation that precede a word.
fn get_separator_before<'a>(word: &Word<'a>) -> &'a str {
    &word.before[word.before.trim_end_matches(is_separator).len()..]
}

/// The spaces and punctuation that follow a word, excluding the start of ":)" or "-5".
fn get_separator_after<'a>(word: &Word<'a>) -> &'a str {
    let rest = word.after.trim_start_matches(is_separator);
    let separator = &word.after[..word.after.len() - rest.len()];
    let spaced = separator.trim_end_matches(|c: char| !c.is_whitespace());
    let unspaced = &separator[spaced.len()..];
    let starts_next = unspaced.starts_with([':', ';']) || matches!(unspaced, "-" | ".");
    let ends_text = word.is_last && rest.is_empty();
    if starts_next && !spaced.is_empty() && !ends_text {
        spaced
    } else {
        separator
    }
}

/// The context of a run of removed words.
struct Removal<'a> {
    /// The spaces and punctuation before them.
    left: &'a str,
    /// The spaces and punctuation after them.
    right: &'a str,
    /// Whether they began the text, a quotation or a bracket.
    at_start: bool,
    /// Whether they ended one.
    at_end: bool,
    previous: Option<&'a Word<'a>>,
    /// Whether the words before them are repeated after them: "by uh, by".
    splits_repetition: bool,
    /// Whether the words around them would have no comma between them.
    interrupts_phrase: bool,
}

impl<'a> Removal<'a> {
    /// The separator that replaces `left` and `right`.
    fn choose_separator(&self, entries: &EntryIndex) -> &'a str {
        let (left, right, previous) = (self.left, self.right, self.previous);
        let follows = |list| previous.is_some_and(|word| entries.contains(list, word));
        if self.at_start || ends_sentence(left) {
            if self.at_end { left.trim_end() } else { left }
        } else if self.at_end {
            right.trim_end()
        } else if ends_sentence(right) || (is_comma(left) && is_ellipsis(right)) {
            right
        } else if right.is_empty() {
            left
        } else if self.splits_repetition && is_comma(right) {
            right
        } else if is_comma(left) && (is_comma(right) || is_space(right)) && self.interrupts_phrase {
            " "
        } else if is_space(left) && (!is_comma(right) || follows(ListKind::Opener)) {
            right
        } else {
            left
        }
    }
}

/// The repaired text so far.
#[derive(Default)]
struct Output {
    text: String,
    /// Opening and closing straight quotes are identical, so their parity is tracked.
    in_quotes: bool,
    /// Whether the next word inherits the capitalisation of a removed one.
    capitalise_next: bool,
}

impl Output {
    fn push_text(&mut self, text: &str) {
        self.in_quotes ^= text.matches('"').count() % 2 == 1;
        for c in text.chars() {
            if c.is_alphanumeric() && std::mem::take(&mut self.capitalise_next) {
                self.text.extend(c.to_uppercase());
            } else {
                self.text.push(c);
            }
        }
    }

    fn ends_with_opener(&self, separator: &str) -> bool {
        match self.text.chars().next_back() {
            Some('"') => self.in_quotes,
            Some('\'') => separator.is_empty(),
            Some('“' | '‘' | '«' | '(' | '[') => true,
            _ => false,
        }
    }

    fn is_closed_by(&self, separator: &str, rest: &str) -> bool {
        match rest.chars().next() {
            Some('"') => self.in_quotes,
            Some('\'' | '’') => !separator.ends_with(char::is_whitespace),
            Some('”' | '»' | ')' | ']') => true,
            _ => false,
        }
    }
}
