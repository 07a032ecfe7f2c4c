//! A regression with an emotion prior against `fixtures/emotion_prior_reference.py`.

use erc_models::{EmotionPrior, Example, LabelKind, Logistic, LogisticConfig, Speaker};
use serde::Deserialize;
use tch::{Kind, Tensor};

use crate::episode::assert_close;

#[derive(Deserialize)]
struct Fixture {
    vectors: Vec<Vec<f32>>,
    gold: Vec<usize>,
    prior: EmotionPrior,
    scores: Vec<[f32; 3]>,
}

fn fit_fixture() -> (Fixture, Logistic) {
    let fixture: Fixture =
        serde_json::from_str(include_str!("../fixtures/emotion_prior.json")).unwrap();
    let rows = fixture.vectors.iter().zip(&fixture.gold);
    let examples = Vec::from_iter(rows.map(|(vector, &label)| Example {
        vector,
        role: None,
        label,
        weight: 1.0,
        is_representative: true,
    }));
    let kinds = [LabelKind::Background, LabelKind::Positive, LabelKind::Other];
    let config = LogisticConfig::default();
    let regression = Logistic::fit(&config, &examples, &kinds, Some(&fixture.prior), 1);
    (fixture, regression)
}

#[test]
fn the_regression_matches_scipy() {
    let (fixture, regression) = fit_fixture();
    let score_alone =
        |row: &Vec<f32>| regression.compute_emissions(row, &[Speaker::default()], false);
    let actual = Vec::from_iter(fixture.vectors.iter().flat_map(score_alone));
    let [actual, expected] = [actual, fixture.scores.concat()]
        .map(|x| Tensor::from_slice(&x).view([-1, 3]).softmax(1, Kind::Float));
    assert_close(&actual, &expected, 3e-3, "probabilities");
}

#[test]
fn a_prior_of_another_shape_is_detected() {
    let json = serde_json::to_value(fit_fixture().1).unwrap();
    let has_shape = |json| Logistic::deserialize(&json).unwrap().has_shape(3, 6);
    assert!(has_shape(json.clone()));
    for (pointer, value) in [
        ("/emotion_prior/prior/label_emotions/0", vec![4]),
        ("/emotion_prior/prior/head/biases", vec![]),
        ("/emotion_prior/prior/head/biases", vec![0, 0]),
        ("/emotion_prior/prior/head/weights", vec![]),
    ] {
        let mut damaged = json.clone();
        *damaged.pointer_mut(pointer).unwrap() = value.into();
        assert!(!has_shape(damaged), "{pointer}");
    }
}

#[test]
fn the_sentence_that_most_exceeds_the_background_is_selected() {
    let (fixture, regression) = fit_fixture();
    for (rows, scores) in fixture.vectors.chunks(5).zip(fixture.scores.chunks(5)) {
        let find_best = |compute_margin: fn(&[f32; 3]) -> f32| {
            let margins = scores.iter().map(compute_margin).zip(rows);
            margins.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1
        };
        let sentences = rows.concat();
        let expected = find_best(|[background, _, other]| other - background);
        assert_eq!(
            regression.select_sentence(&sentences, None, Some(2)),
            expected
        );
        // A positive label's margin counts half.
        let expected = find_best(|[background, positive, other]| {
            let margin = positive - background;
            margin.min(margin / 2.0).max(other - background)
        });
        assert_eq!(regression.select_sentence(&sentences, None, None), expected);
    }
}
