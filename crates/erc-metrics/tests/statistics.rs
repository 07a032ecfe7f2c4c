//! Intervals and tests against SciPy's, and their error rates on simulated experiments.
//! `fixtures/make_statistics.py` writes the expected values.

use erc_metrics::statistics::{Interval, Jackknife, RunSample, apply_holm_correction};
use erc_metrics::{ConfusionMatrix, Metric, Scores};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

const LABEL_COUNT: usize = 3;
const BACKGROUND: &[usize] = &[0];

type Conversation = Vec<(usize, usize, u64)>;
type TestSet = Vec<(f64, Vec<usize>)>;

fn score_run(conversations: &[Conversation]) -> (Scores, Jackknife) {
    let mut confusion = ConfusionMatrix::new(LABEL_COUNT);
    for &(gold, predicted, count) in conversations.iter().flatten() {
        confusion.add_many(gold, predicted, count);
    }
    let jackknife = Jackknife::new(conversations, LABEL_COUNT, BACKGROUND).unwrap();
    (Scores::new(&confusion, BACKGROUND), jackknife)
}

fn build_sample(conversations: &[Conversation]) -> RunSample {
    RunSample::new(&[score_run(conversations)]).unwrap()
}

fn load_fixture() -> Value {
    serde_json::from_str(include_str!("fixtures/statistics.json")).unwrap()
}

/// A case's metric, and the samples of its model and its baseline.
fn parse_case(case: &Value) -> (Metric, RunSample, RunSample) {
    let conversation = |(gold, predicted): (&str, &str)| {
        let label = |digit: u8| usize::from(digit - b'0');
        let turns = gold.bytes().zip(predicted.bytes());
        turns.map(|(a, b)| (label(a), label(b), 1)).collect()
    };
    let seed = |predicted: &Value| {
        let gold = case["gold"].as_str().unwrap().split(' ');
        let pairs = gold.zip(predicted.as_str().unwrap().split(' '));
        score_run(&pairs.map(conversation).collect::<Vec<_>>())
    };
    let sample = |key: &str| {
        let runs: Vec<_> = case[key].as_array().unwrap().iter().map(seed).collect();
        RunSample::new(&runs).unwrap()
    };
    let metric = serde_json::from_value(case["metric"].clone()).unwrap();
    (metric, sample("runs"), sample("baseline"))
}

#[test]
fn intervals_and_p_values_equal_scipy() {
    for case in load_fixture()["exact"].as_array().unwrap() {
        let (metric, model, baseline) = parse_case(case);
        let mean = model.estimate_mean(metric).compute_interval();
        let difference = model.estimate_difference(&baseline, metric).unwrap();
        for (actual, expected) in [
            (mean.low, &case["interval"][0]),
            (mean.high, &case["interval"][1]),
            (difference.compute_interval().low, &case["difference"][0]),
            (difference.compute_interval().high, &case["difference"][1]),
            (difference.compute_p_value(), &case["p_value"]),
        ] {
            let error = (actual - expected.as_f64().unwrap()).abs();
            let name = &case["name"];
            assert!(error < 1e-9, "{name}, {metric}: {actual} != {expected}");
        }
    }
}

#[test]
fn the_jackknife_agrees_with_a_bootstrap_by_scipy() {
    let case = &load_fixture()["bootstrap"];
    let (metric, model, baseline) = parse_case(case);
    let difference = model.estimate_difference(&baseline, metric).unwrap();
    let ratio = difference.standard_error / case["standard_error"].as_f64().unwrap();
    assert!((ratio - 1.0).abs() < 0.06, "{ratio}");
}

#[test]
fn holm_steps_down_and_keeps_the_order() {
    let adjusted = apply_holm_correction(&[0.25, 0.03125, 0.75, 0.0625, 0.0625, 0.625]);
    assert_eq!(adjusted, [0.75, 0.1875, 1.0, 0.3125, 0.3125, 1.0]);
    assert!(apply_holm_correction(&[]).is_empty());
}

/// Generates random test sets, and predictions with a given true `accuracy`.
struct Simulation {
    rng: ChaCha8Rng,
    seed_count: usize,
    /// The largest accuracy offset that a seed causes.
    seed_effect: f64,
}

impl Simulation {
    fn new(seed_count: usize, seed_effect: f64) -> Self {
        Self {
            rng: ChaCha8Rng::seed_from_u64(0),
            seed_count,
            seed_effect,
        }
    }

    /// Each conversation's accuracy offset and gold labels.
    fn generate_test_set(&mut self, size: usize) -> TestSet {
        let rng = &mut self.rng;
        let conversation = |_| {
            let turns = 0..rng.random_range(2..8);
            let gold = turns.map(|_| rng.random_range(0..LABEL_COUNT)).collect();
            (rng.random_range(-0.25..0.25), gold)
        };
        (0..size).map(conversation).collect()
    }

    fn predict_labels(&mut self, test_set: &TestSet, accuracy: f64) -> Vec<Conversation> {
        let rng = &mut self.rng;
        let seed_offset = self.seed_effect * (rng.random::<f64>() - rng.random::<f64>());
        let conversation = |(offset, gold): &(f64, Vec<usize>)| {
            let turn = |&gold| {
                let wrong = rng.random::<f64>() > accuracy + seed_offset + offset;
                (gold, (gold + usize::from(wrong)) % LABEL_COUNT, 1)
            };
            gold.iter().map(turn).collect()
        };
        test_set.iter().map(conversation).collect()
    }

    fn simulate_runs(&mut self, test_set: &TestSet, accuracy: f64) -> RunSample {
        let runs =
            (0..self.seed_count).map(|_| score_run(&self.predict_labels(test_set, accuracy)));
        RunSample::new(&runs.collect::<Vec<_>>()).unwrap()
    }
}

/// The fractions of intervals that exclude the true value, and of tests that reject at 5%.
fn measure_error_rates(mut simulation: Simulation, gain: f64) -> (f64, f64) {
    const TRIAL_COUNT: usize = 500;
    let (mut misses, mut rejections) = (0, 0);
    for _ in 0..TRIAL_COUNT {
        let test_set = simulation.generate_test_set(30);
        let baseline = simulation.simulate_runs(&test_set, 0.5);
        let model = simulation.simulate_runs(&test_set, 0.5 + gain);
        let Interval { low, high } = baseline.estimate_mean(Metric::Accuracy).compute_interval();
        misses += usize::from(!(low..=high).contains(&0.5));
        let difference = model.estimate_difference(&baseline, Metric::EmotionMicroF1);
        rejections += usize::from(difference.unwrap().compute_p_value() < 0.05);
    }
    let to_fraction = |count| count as f64 / TRIAL_COUNT as f64;
    (to_fraction(misses), to_fraction(rejections))
}

#[test]
fn error_rates_are_five_percent_without_seed_variance() {
    let (misses, rejections) = measure_error_rates(Simulation::new(1, 0.0), 0.0);
    assert!((0.025..0.075).contains(&misses), "{misses}");
    assert!((0.025..0.075).contains(&rejections), "{rejections}");
}

#[test]
fn seed_variance_does_not_inflate_error_rates() {
    let (misses, rejections) = measure_error_rates(Simulation::new(3, 0.2), 0.0);
    assert!(misses < 0.08 && rejections < 0.06, "{misses}, {rejections}");
}

#[test]
fn true_gain_is_detected() {
    let (_, rejections) = measure_error_rates(Simulation::new(3, 0.02), 0.22);
    assert!(rejections > 0.8, "{rejections}");
}

#[test]
fn repeating_conversations_does_not_change_the_estimate() {
    let mut simulation = Simulation::new(1, 0.0);
    let test_set = simulation.generate_test_set(30);
    let mut conversations = simulation.predict_labels(&test_set, 0.5);
    let once = build_sample(&conversations).estimate_mean(Metric::MacroF1);
    for cell in conversations.iter_mut().flatten() {
        cell.2 *= 64;
    }
    let repeated = build_sample(&conversations).estimate_mean(Metric::MacroF1);
    assert_eq!(repeated, once);
}

#[test]
fn grouped_jackknife_matches_the_binomial_standard_error() {
    let conversation = |index: usize| vec![(0, usize::from(index % 7 < 2), 1)];
    let mut conversations: Vec<_> = (0..3500).map(conversation).collect();
    conversations.shuffle(&mut ChaCha8Rng::seed_from_u64(0));
    let estimate = build_sample(&conversations).estimate_mean(Metric::Accuracy);
    let binomial = (estimate.value * (1.0 - estimate.value) / 3500.0).sqrt();
    assert!((estimate.standard_error / binomial - 1.0).abs() < 0.06);
    assert_eq!(estimate.degrees_of_freedom.round(), 999.0);
}

#[test]
fn insufficient_or_unpaired_input_returns_none() {
    let [two, three] = [2, 3].map(|count| vec![vec![(1, 1, 1)]; count]);
    assert!(Jackknife::new(&[vec![(1, 1, 1)], vec![]], LABEL_COUNT, BACKGROUND).is_none());
    assert_eq!(RunSample::new(&[]), None);
    assert_eq!(RunSample::new(&[score_run(&two), score_run(&three)]), None);
    let (two, three) = (build_sample(&two), build_sample(&three));
    assert_eq!(two.estimate_difference(&three, Metric::Accuracy), None);
}

#[test]
fn constant_scores_give_a_zero_width_interval_and_no_nan() {
    let [correct, wrong] = [1, 2].map(|label| build_sample(&vec![vec![(1, label, 1)]; 2]));
    let Interval { low, high } = correct.estimate_mean(Metric::Accuracy).compute_interval();
    assert_eq!((low, high), (1.0, 1.0));
    for (other, expected) in [(&correct, 1.0), (&wrong, 0.0)] {
        let difference = correct.estimate_difference(other, Metric::Accuracy);
        assert_eq!(difference.unwrap().compute_p_value(), expected);
    }
}
