//! The risk that a conversation ended badly. `docs/summaries.md` gives the formula and its
//! validation. The constants are conventions, and none is fitted.

/// A conversation is at risk from this value.
pub(super) const RISK_THRESHOLD: f64 = 0.5;

const UNRESOLVED_WEIGHT: f64 = 0.6;
const PEAK_WEIGHT: f64 = 0.2;
const RECENT_WEIGHT: f64 = 0.2;
/// The share of unresolved negativity that outlasts a neutral turn.
const UNRESOLVED_DECAY: f64 = 0.9;
/// The weight of a turn in the recent mean, relative to the next turn.
const RECENT_DECAY: f64 = 0.5;
/// Relief and gratitude resolve a complaint. Calm and empathy do not.
const MIN_RECOVERY_VALENCE: f32 = 0.5;

/// What the risk needs of one turn's probabilities.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TurnScores {
    /// The expected valence.
    valence: f32,
    /// The expected value of `max(0, -valence)`.
    negativity: f32,
    /// The probability of a clearly positive emotion.
    recovery: f32,
}

impl TurnScores {
    /// `distribution` yields pairs of a valence and its probability.
    pub fn new(distribution: impl Iterator<Item = (f32, f32)> + Clone) -> Self {
        let total: f32 = distribution
            .clone()
            .map(|(_, probability)| probability)
            .sum();
        let mut scores = Self::default();
        for (valence, probability) in distribution {
            // Rounded probabilities may add up to more than 1.
            let probability = probability / total.max(1.0);
            scores.valence += probability * valence;
            scores.negativity += probability * (-valence).max(0.0);
            if valence >= MIN_RECOVERY_VALENCE {
                scores.recovery += probability;
            }
        }
        scores
    }
}

/// The risk of at least one customer turn, in spoken order.
pub(super) fn compute_risk(turns: impl Iterator<Item = TurnScores>) -> f64 {
    let (mut unresolved, mut peak) = (0.0_f64, 0.0_f64);
    let (mut recent_sum, mut recent_weight) = (0.0, 0.0);
    for turn in turns {
        let negativity = f64::from(turn.negativity);
        let remainder = unresolved * UNRESOLVED_DECAY * (1.0 - f64::from(turn.recovery));
        unresolved = negativity.max(remainder);
        peak = negativity.max(peak);
        recent_sum = recent_sum * RECENT_DECAY + (1.0 - f64::from(turn.valence)) / 2.0;
        recent_weight = recent_weight * RECENT_DECAY + 1.0;
    }
    let recent = recent_sum / recent_weight;
    round_fraction(UNRESOLVED_WEIGHT * unresolved + PEAK_WEIGHT * peak + RECENT_WEIGHT * recent)
}

/// Rounds to the 4 decimals that tables show, so that counts at the threshold agree with them.
pub(super) fn round_fraction(value: f64) -> f64 {
    (value.clamp(0.0, 1.0) * 1e4).round() / 1e4
}
