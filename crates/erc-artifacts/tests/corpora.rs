//! The real corpora against the paper's Table 3.

use erc_artifacts::{Artifact, ArtifactCounts, Lexicon};
use erc_data::{ResourceStore, Split, Typography};

/// Repetitions exceed the 20% tolerance of the other counts; `docs/artifacts.md` explains why.
const TOLERANCES: [f64; 4] = [0.3, 0.2, 0.2, 0.2];

/// `published` has the utterance count for each kind, then for any kind.
fn check_corpus(spec: &str, published: [usize; 4]) {
    let store = ResourceStore::from_env().offline(true);
    let result = store.load(&spec.parse().unwrap(), Split::Train, Typography::Normalised);
    let corpus = result.unwrap();
    let texts = corpus.turns().map(|turn| turn.text.as_str());
    let lexicon = Lexicon::built_in("en").unwrap();

    let counts = ArtifactCounts::new(&lexicon, texts.clone());
    let by_kind = Artifact::ALL.map(|kind| counts.kind_count(kind));
    let measured = by_kind.into_iter().chain([counts.any_kind_count]);
    for ((measured, published), tolerance) in measured.zip(published).zip(TOLERANCES) {
        let error = measured.abs_diff(published) as f64 / published as f64;
        assert!(error <= tolerance, "{measured}, expected {published}");
    }

    for text in texts.filter(|text| !lexicon.find_artifacts(text).is_empty()) {
        for kinds in Artifact::ALL.chunks(1).chain([&Artifact::ALL[..]]) {
            let once = lexicon.strip_artifacts(text, kinds);
            assert!(once.contains(char::is_alphanumeric));
            assert_eq!(lexicon.strip_artifacts(&once, kinds), once);
        }
    }
}

#[test]
#[ignore = "needs MELD under ERC_DATA"]
fn real_meld_is_near_the_published_counts() {
    check_corpus("meld", [498, 417, 589, 1_391]);
}

#[test]
#[ignore = "needs DailyDialog under ERC_DATA"]
fn real_dailydialog_is_near_the_published_counts() {
    check_corpus("dailydialog", [90, 486, 385, 956]);
}
