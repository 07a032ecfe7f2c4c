//! Every score against scikit-learn's. `fixtures/make_reference.py` writes the expected values.

use erc_metrics::{Average, ClassScores, ConfusionMatrix, Metric, Scores};
use serde::Deserialize;

#[derive(Deserialize)]
struct Reference {
    mean: Scores,
    std: Scores,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    confusion: ConfusionMatrix,
    background: Vec<usize>,
    scores: Scores,
    classes: Vec<ClassScores>,
    subsets: Vec<Subset>,
}

#[derive(Deserialize)]
struct Subset {
    labels: Vec<usize>,
    micro: f64,
    r#macro: f64,
    weighted: f64,
}

fn load_reference() -> Reference {
    serde_json::from_str(include_str!("fixtures/reference.json")).unwrap()
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, context: &str) {
    let error = (actual - expected).abs();
    assert!(error < 1e-9, "{context}: {actual}, expected {expected}");
}

#[track_caller]
fn assert_scores_close(actual: Scores, expected: Scores, context: &str) {
    for metric in Metric::ALL {
        let context = format!("{context}, {metric}");
        assert_close(actual[metric], expected[metric], &context);
    }
}

#[test]
fn reported_metrics_match() {
    for (index, case) in load_reference().cases.iter().enumerate() {
        let scores = Scores::new(&case.confusion, &case.background);
        assert_scores_close(scores, case.scores, &format!("case {index}"));
    }
}

#[test]
fn class_scores_match() {
    for (index, case) in load_reference().cases.iter().enumerate() {
        for (label, expected) in case.classes.iter().enumerate() {
            let actual = case.confusion.compute_class_scores(label);
            let context = format!("case {index}, label {label}");
            assert_close(actual.precision, expected.precision, &context);
            assert_close(actual.recall, expected.recall, &context);
            assert_close(actual.f1, expected.f1, &context);
            assert_eq!(actual.support, expected.support, "{context}");
        }
    }
}

#[test]
fn averages_over_label_subsets_match() {
    for (index, case) in load_reference().cases.iter().enumerate() {
        for subset in &case.subsets {
            for (average, expected) in [
                (Average::Micro, subset.micro),
                (Average::Macro, subset.r#macro),
                (Average::Weighted, subset.weighted),
            ] {
                let context = format!("case {index}, {average:?} over {:?}", subset.labels);
                let actual = case.confusion.compute_f1(average, &subset.labels);
                assert_close(actual, expected, &context);
            }
        }
    }
}

#[test]
fn mean_and_std_match() {
    let reference = load_reference();
    let samples: Vec<Scores> = reference.cases.iter().map(|case| case.scores).collect();
    assert_scores_close(Scores::compute_mean(&samples), reference.mean, "mean");
    assert_scores_close(Scores::compute_std(&samples).unwrap(), reference.std, "std");
}
