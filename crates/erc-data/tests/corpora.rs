//! The real corpora load with their known counts.
//!
//! `cargo xtask test` tells from `real_dailydialog` or `real_meld` in a name what a test needs.

use erc_data::{Copies, Corpus, ResourceStore, Split, Typography, normalise_text};

fn load(spec: &str, typography: Typography) -> Corpus {
    let store = ResourceStore::from_env().offline(true);
    store
        .load(&spec.parse().unwrap(), Split::Train, typography)
        .unwrap()
}

/// `cargo xtask test` looks only for DailyDialog and MELD before it runs the ignored tests.
fn has_directory(name: &str) -> bool {
    let exists = ResourceStore::from_env()
        .data_directory()
        .join(name)
        .is_dir();
    if !exists {
        eprintln!("skipped: there is no {name} under ERC_DATA");
    }
    exists
}

/// `expected` is the conversation count and the utterance count.
fn load_and_check_size(spec: &str, expected: (usize, usize)) -> Corpus {
    let corpus = load(spec, Typography::Normalised);
    let size = (corpus.conversations.len(), corpus.utterance_count());
    assert_eq!(size, expected, "{spec}");
    corpus
}

#[test]
#[ignore = "needs DailyDialog under ERC_DATA"]
fn real_dailydialog_has_its_published_sizes() {
    for (spec, conversations, utterances) in [
        ("dailydialog", 11_117, 87_159),
        ("dailydialog:dev", 1_000, 8_069),
        ("dailydialog:test", 1_000, 7_740),
    ] {
        let corpus = load_and_check_size(spec, (conversations, utterances));
        assert_eq!(
            corpus.labels(),
            [
                "anger", "disgust", "fear", "joy", "neutral", "sadness", "surprise"
            ]
        );
        for turn in corpus.turns() {
            assert!(!turn.text.is_empty() && !turn.text.contains(" ,"));
            assert_eq!(normalise_text(&turn.text), turn.text);
        }
    }
}

#[test]
#[ignore = "needs DailyDialog under ERC_DATA"]
fn real_dailydialog_reports_its_invalid_line() {
    assert_eq!(
        load("dailydialog", Typography::Raw).notes,
        [
            "dialogues_train.txt, line 7852: 12 utterances but 11 labels, so the conversation is left out"
        ]
    );
}

#[test]
#[ignore = "needs DailyDialog under ERC_DATA"]
fn real_dailydialog_has_151_duplicates() {
    for typography in [Typography::Normalised, Typography::Raw] {
        assert_eq!(
            load("dailydialog:unseen", typography).conversations.len(),
            1_000 - 151
        );
    }
}

#[test]
#[ignore = "needs DailyDialog under ERC_DATA"]
fn real_dailydialog_subsamples_to_an_exact_size() {
    let corpus = load("dailydialog", Typography::Raw);
    for seed in 1..=5 {
        assert_eq!(
            corpus.subsample(9_989, seed).unwrap().utterance_count(),
            9_989
        );
    }
}

#[test]
#[ignore = "needs MELD under ERC_DATA"]
fn real_meld_has_its_published_sizes() {
    for (spec, conversations, utterances) in [
        ("meld", 1_038, 9_989),
        ("meld:dev", 114, 1_109),
        ("meld:test", 280, 2_610),
    ] {
        let corpus = load_and_check_size(spec, (conversations, utterances));
        assert_eq!(corpus.labels(), load("sample-en", Typography::Raw).labels());
    }
}

#[test]
#[ignore = "needs MELD under ERC_DATA"]
fn real_meld_as_first_published_loads_to_the_same_text() {
    // No command downloads this file, so having MELD does not mean having it.
    let older = ResourceStore::from_env()
        .data_directory()
        .join("quirks/meld_2018_dev_sent_emo.csv");
    if !older.is_file() {
        return eprintln!("skipped: there is no {}", older.display());
    }
    let [older, current] =
        [older.to_str().unwrap(), "meld:dev"].map(|spec| load(spec, Typography::Normalised));
    assert_eq!(older.conversations.len(), current.conversations.len());
    for (older, current) in older.conversations.iter().zip(&current.conversations) {
        assert_eq!(older, current);
    }
}

#[test]
#[ignore = "needs EmoryNLP, MAIA and GoEmotions under ERC_DATA"]
fn real_emorynlp_maia_and_goemotions_have_their_published_sizes() {
    for (name, directory, label_count, sizes) in [
        (
            "emorynlp",
            "emorynlp",
            7,
            [(713, 9_934), (99, 1_344), (85, 1_328)],
        ),
        ("maia-pt", "maia", 8, [(123, 6_244), (17, 833), (37, 1_891)]),
        (
            "goemotions",
            "goemotions",
            28,
            [36_308, 4_548, 4_590].map(|count| (count, count)),
        ),
    ] {
        if !has_directory(directory) {
            continue;
        }
        for (split, size) in Split::ALL.into_iter().zip(sizes) {
            load_and_check_size(&format!("{name}:{split}"), size);
        }
        assert_eq!(load(name, Typography::Raw).labels().len(), label_count);
    }
}

/// These runs' inputs would change if a chance match counted as a copy.
#[test]
#[ignore = "needs DailyDialog and MELD under ERC_DATA"]
fn real_meld_has_no_copy_of_real_dailydialog() {
    for (train, evaluated) in [("meld", "dailydialog"), ("dailydialog", "meld")] {
        let train = load(train, Typography::Normalised);
        for split in ["dev", "test"] {
            let evaluated = load(&format!("{evaluated}:{split}"), Typography::Normalised);
            assert_eq!(Copies::find(&train, &evaluated).count_conversations(), 0);
        }
    }
}

#[test]
#[ignore = "needs French M-MELD under ERC_DATA"]
fn real_mmeld_has_its_published_sizes() {
    if !has_directory("mmeld") {
        return;
    }
    for (spec, conversations, utterances) in [
        ("mmeld-fr", 633, 6_537),
        ("mmeld-fr:dev", 97, 964),
        ("mmeld-fr:test", 224, 2_198),
    ] {
        let corpus = load_and_check_size(spec, (conversations, utterances));
        assert_eq!(corpus.labels(), load("sample-en", Typography::Raw).labels());
    }
}
