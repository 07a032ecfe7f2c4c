//! Invariants that hold for any text.

use erc_artifacts::{Artifact, Lexicon};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const WORDS: &[&str] = &[
    "I", "I", "I'm", "the", "was", "wh", "what", "No", "no", "Ann", "uh", "Um", "ummm", "Oh", "oh",
    "my", "God", "wow", "like", "had", "bye", "well", "euh", "nous", "é", "e\u{301}", "İ", "ß",
    "ŉ", "5",
];
const GAPS: &[&str] = &[
    " ", " ", " ", ", ", ", ", "-", "-", "! ", ". ", "? ", "... ", ".", "--", "—", " \"", "\" ",
    " (", ") ", " « ", " » ", "'", "’", " :) ", " 😀 ", "\n", "\u{a0}", "/", "",
];

fn generate_texts() -> impl Iterator<Item = String> {
    let mut rng = ChaCha8Rng::seed_from_u64(7);
    (0..3000).map(move |_| {
        // A few words at a time, so that they repeat.
        let words: Vec<&str> = (0..4).map(|_| *WORDS.choose(&mut rng).unwrap()).collect();
        (0..rng.random_range(1..12))
            .flat_map(|_| [&words, GAPS].map(|pool| *pool.choose(&mut rng).unwrap()))
            .collect()
    })
}

fn enumerate_kind_subsets() -> impl Iterator<Item = Vec<Artifact>> {
    (0..8).map(|bits| {
        Artifact::ALL
            .into_iter()
            .filter(|&kind| bits >> kind as usize & 1 == 1)
            .collect()
    })
}

#[test]
fn spans_are_ordered_disjoint_and_on_char_boundaries() {
    for language in ["en", "fr"] {
        let lexicon = Lexicon::built_in(language).unwrap();
        for text in generate_texts() {
            let mut end = 0;
            for span in lexicon.find_artifacts(&text) {
                assert!(span.range.start >= end, "{text:?}");
                end = span.range.end;
                let slice = text.get(span.range);
                assert!(slice.is_some_and(|slice| !slice.is_empty()), "{text:?}");
            }
        }
    }
}

#[test]
fn stripping_is_idempotent_and_removes_only_artifacts() {
    let lexicon = Lexicon::built_in("en").unwrap();
    let count_symbols = |text: &str| text.matches(['"', '(', ')', '«', '»', '😀', '5']).count();
    for text in generate_texts() {
        let spans = lexicon.find_artifacts(&text);
        for kinds in enumerate_kind_subsets() {
            let once = lexicon.strip_artifacts(&text, &kinds);
            assert_eq!(lexicon.strip_artifacts(&once, &kinds), once, "{text:?}");
            assert!(once.contains(char::is_alphanumeric), "{text:?}");
            assert_eq!(count_symbols(&once), count_symbols(&text), "{text:?}");
            if !spans.iter().any(|span| kinds.contains(&span.kind)) {
                assert_eq!(once, text);
            }
        }
    }
}

/// A quadratic algorithm on any of these inputs would take many minutes.
#[test]
fn long_and_repetitive_messages_are_stripped() {
    let lexicon = Lexicon::built_in("en").unwrap();
    for pattern in [
        "I-", "uh, ", "Oh! ", "oh ", "I, uh, ", "no, ", "wh-", "Ann! ",
    ] {
        let text = pattern.repeat(30_000) + "what now";
        let stripped = lexicon.strip_artifacts(&text, &Artifact::ALL);
        assert!(stripped.len() < 20, "{pattern:?}");
    }
}

#[test]
fn threads_can_share_a_lexicon() {
    let lexicon = Lexicon::built_in("en").unwrap();
    let shared = std::sync::Arc::new(lexicon);
    let thread = std::thread::spawn(move || shared.find_artifacts("Um, yes.").len());
    assert_eq!(thread.join().unwrap(), 1);
}
