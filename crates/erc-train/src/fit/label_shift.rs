//! Estimates the label distribution of unlabelled text, by Saerens, Latinne and Decaestecker's EM.
//!
//! It assumes that p(text | label) is the same in both corpora, and that the model's probabilities
//! are calibrated. So they are first calibrated on validation data, as Alexandari et al. advise.

use tch::{Kind, Tensor};

const CALIBRATION_STEPS: usize = 300;
const EM_STEPS: usize = 100;
/// The validation distribution's weight in each estimate. Text that is merely plainer than the training
/// corpus's would otherwise drive rare labels to zero.
const PRIOR_WEIGHT: f64 = 0.1;

/// A model's predictions for unlabelled turns, adjusted to their label distribution.
pub(super) struct LabelShift {
    /// `[turns, labels]` probabilities.
    pub(super) probabilities: Vec<f32>,
    /// Each label's relative frequency.
    pub(super) frequencies: Vec<f32>,
    /// `(emissions + offsets) / temperature` are the logits of those probabilities.
    pub(super) offsets: Vec<f32>,
    pub(super) temperature: f32,
}

/// `validation` and `unlabelled` are `[turns, labels]` emissions, and `gold` labels the first.
pub(super) fn estimate_label_shift(
    validation: &[f32],
    gold: &[usize],
    unlabelled: &[f32],
    label_count: usize,
) -> anyhow::Result<LabelShift> {
    let shape = [-1, label_count as i64];
    let to_matrix = |x| Tensor::from_slice(x).view(shape).to_kind(Kind::Double);
    let gold = Vec::from_iter(gold.iter().map(|&label| label as i64));
    let gold = Tensor::from_slice(&gold).one_hot(label_count as i64);
    let (inverse_temperature, biases, source) = fit_calibration(&to_matrix(validation), &gold);

    let logits = to_matrix(unlabelled) * inverse_temperature + &biases;
    let mut frequencies = source.copy();
    let compute_posteriors =
        |frequencies: &Tensor| (&logits + (frequencies / &source).log()).softmax(1, Kind::Double);
    for _ in 0..EM_STEPS {
        let means = compute_column_means(&compute_posteriors(&frequencies));
        frequencies = means * (1.0 - PRIOR_WEIGHT) + &source * PRIOR_WEIGHT;
    }
    let to_values = |x: Tensor| Vec::try_from(x.to_kind(Kind::Float).view([-1]));
    Ok(LabelShift {
        probabilities: to_values(compute_posteriors(&frequencies))?,
        offsets: to_values((biases + (&frequencies / &source).log()) / inverse_temperature)?,
        frequencies: to_values(frequencies)?,
        temperature: inverse_temperature.recip() as f32,
    })
}

fn compute_column_means(x: &Tensor) -> Tensor {
    x.mean_dim(0, false, Kind::Double)
}

/// The inverse temperature and the biases that maximise the likelihood of `gold`, and its distribution.
/// The labels are smoothed by one turn each, so that a label without a turn has a finite bias.
fn fit_calibration(emissions: &Tensor, gold: &Tensor) -> (f64, Tensor, Tensor) {
    let (turn_count, label_count) = (gold.size()[0] as f64, gold.size()[1] as f64);
    let gold = (gold.to_kind(Kind::Double) * turn_count + 1.0) / (turn_count + label_count);
    let distribution = compute_column_means(&gold);
    let (mut inverse_temperature, mut biases) = (1.0, distribution.zeros_like());
    let expectation = |x: &Tensor, weights: &Tensor| (x * weights).sum_dim_intlist(1, true, None);
    let mean = |x: Tensor| x.mean(None).double_value(&[]);
    for _ in 0..CALIBRATION_STEPS {
        // A scaling step for the biases, and a damped Newton step for the inverse temperature.
        let predicted = (emissions * inverse_temperature + &biases).softmax(1, None);
        biases += (&distribution / compute_column_means(&predicted).clamp_min(1e-12)).log();
        let predicted = (emissions * inverse_temperature + &biases).softmax(1, None);
        let centred = emissions - expectation(emissions, &predicted);
        let slope = mean(expectation(&centred, &gold));
        let curvature = mean(expectation(&centred.square(), &predicted)) + 1e-9;
        inverse_temperature =
            (inverse_temperature + (slope / curvature).clamp(-0.1, 0.1)).clamp(0.05, 20.0);
    }
    (inverse_temperature, biases, distribution)
}

#[cfg(test)]
mod tests {
    use rand::distr::{Distribution, weighted::WeightedIndex};
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    /// Each turn has one cue, which is its label's with a probability of 0.8. The emissions are the
    /// exact log-likelihoods, doubled and biased.
    fn generate_turns(frequencies: [f64; 3], rng: &mut ChaCha8Rng) -> (Vec<f32>, Vec<usize>) {
        let distribution = WeightedIndex::new(frequencies).unwrap();
        let gold = Vec::from_iter(distribution.sample_iter(rng.clone()).take(6000));
        rng.set_stream(rng.get_stream() + 1);
        let emissions = gold.iter().flat_map(|&label| {
            let cue = (label + [0, 0, 0, 0, 0, 0, 0, 0, 1, 2][rng.random_range(0..10)]) % 3;
            [0, 1, 2].map(|i| 2.0 * if i == cue { 0.8f32 } else { 0.1 }.ln() + i as f32)
        });
        (emissions.collect(), gold)
    }

    #[test]
    fn a_miscalibrated_model_finds_the_true_distribution() {
        let rng = &mut ChaCha8Rng::seed_from_u64(1);
        let (source, target) = ([0.4, 0.3, 0.3], [0.8, 0.05, 0.15]);
        let ((validation, gold), (unlabelled, _)) =
            (generate_turns(source, rng), generate_turns(target, rng));
        let shift = estimate_label_shift(&validation, &gold, &unlabelled, 3).unwrap();
        assert!((shift.temperature - 2.0).abs() < 0.1);
        for ((frequency, source), target) in shift.frequencies.into_iter().zip(source).zip(target) {
            // Regularisation reduces the shift by less than a quarter.
            let fraction = (f64::from(frequency) - source) / (target - source);
            assert!((0.75..1.05).contains(&fraction), "{frequency} for {target}");
        }
        let logits = [0, 1].map(|i| (unlabelled[i] + shift.offsets[i]) / shift.temperature);
        let odds = shift.probabilities[0] / shift.probabilities[1];
        assert!((logits[0] - logits[1] - odds.ln()).abs() < 1e-3);
    }

    #[test]
    fn a_perfect_model_and_a_label_without_a_turn_give_finite_numbers() {
        let emissions = [90.0, 0.0, -90.0, 0.0, 90.0, -90.0];
        let shift = estimate_label_shift(&emissions, &[0, 1], &emissions[..3], 3).unwrap();
        let numbers = [shift.offsets, shift.frequencies, shift.probabilities].concat();
        assert!(numbers.iter().all(|number| number.is_finite()));
    }
}
