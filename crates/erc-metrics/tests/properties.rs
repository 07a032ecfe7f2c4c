//! Invariants that hold for any predictions.

use erc_metrics::{ConfusionMatrix, Metric, Scores};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const LABEL_COUNT: usize = 6;

/// Lists of (gold, predicted), often short enough to miss classes, and sometimes empty.
fn generate_predictions() -> impl Iterator<Item = Vec<(usize, usize)>> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    (0..500).map(move |_| {
        let label_count = rng.random_range(1..=LABEL_COUNT);
        let indices = 0..rng.random_range(0..40);
        let mut sample_label = || rng.random_range(0..label_count);
        indices.map(|_| (sample_label(), sample_label())).collect()
    })
}

fn build_matrix(
    label_count: usize,
    pairs: impl IntoIterator<Item = (usize, usize)>,
) -> ConfusionMatrix {
    let mut confusion = ConfusionMatrix::new(label_count);
    for (gold, predicted) in pairs {
        confusion.add(gold, predicted);
    }
    confusion
}

#[test]
fn scores_stay_in_range() {
    for pairs in generate_predictions() {
        let scores = Scores::new(&build_matrix(LABEL_COUNT, pairs), &[0]);
        for metric in Metric::ALL {
            let lower_bound = if metric == Metric::Mcc { -1.0 } else { 0.0 };
            assert!((lower_bound..=1.0).contains(&scores[metric]), "{scores:?}");
        }
    }
}

#[test]
fn perfect_predictions_score_one() {
    for pairs in generate_predictions() {
        let gold = pairs.into_iter().map(|(gold, _)| gold).chain([0, 1]);
        let confusion = build_matrix(LABEL_COUNT, gold.map(|label| (label, label)));
        let scores = Scores::new(&confusion, &[0]);
        assert_eq!(Metric::ALL.map(|metric| scores[metric]), [1.0; 7]);
    }
}

#[test]
fn renumbering_labels_or_adding_unused_ones_changes_no_score() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut new_label: Vec<usize> = (0..LABEL_COUNT + 3).collect();
    for pairs in generate_predictions() {
        new_label.shuffle(&mut rng);
        let renumbered = pairs
            .iter()
            .map(|&(gold, predicted)| (new_label[gold], new_label[predicted]));
        let after = Scores::new(&build_matrix(new_label.len(), renumbered), &[new_label[0]]);
        let before = Scores::new(&build_matrix(LABEL_COUNT, pairs), &[0]);
        for metric in Metric::ALL {
            assert!((before[metric] - after[metric]).abs() < 1e-12, "{metric}");
        }
    }
}

#[test]
fn correct_background_predictions_change_no_emotion_score() {
    for pairs in generate_predictions() {
        let mut confusion = build_matrix(LABEL_COUNT, pairs);
        let before = Scores::new(&confusion, &[0]);
        confusion.add(0, 0);
        let after = Scores::new(&confusion, &[0]);
        for metric in [
            Metric::EmotionMicroF1,
            Metric::EmotionMacroF1,
            Metric::EmotionWeightedF1,
        ] {
            assert_eq!(before[metric], after[metric], "{metric}");
        }
    }
}

#[test]
fn merging_equals_counting_together() {
    for pairs in generate_predictions() {
        let (first, second) = pairs.split_at(pairs.len() / 3);
        let mut merged = build_matrix(LABEL_COUNT, first.to_vec());
        merged.merge(&build_matrix(LABEL_COUNT, second.to_vec()));
        assert_eq!(merged.total_count(), pairs.len() as u64);
        assert_eq!(merged, build_matrix(LABEL_COUNT, pairs));
    }
}

#[test]
fn matrices_and_scores_round_trip_through_json() {
    for pairs in generate_predictions() {
        let confusion = build_matrix(LABEL_COUNT, pairs);
        let stored = (Scores::new(&confusion, &[0]), confusion);
        let json = serde_json::to_string(&stored).unwrap();
        assert_eq!(stored, serde_json::from_str(&json).unwrap());
    }
}
