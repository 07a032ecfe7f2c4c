//! Corrects a regression for the way in which suggested turns were sampled.
//!
//! A suggestion that turns out to have no emotion resembles an emotion, or it would not have been
//! picked. Alone, such turns would make the background label compete with every emotion.

use erc_models::{Example, LabelKind, Logistic};

/// The context turns together weigh this many times as much as the suggested background turns.
const CONTEXT_WEIGHT_FACTOR: f32 = 4.0;
const MAX_CONTEXT_TURNS: usize = 200;
const MAX_CONTEXT_WEIGHT: f32 = 2.0;
/// What a background label's score loses if very many turns are labelled, all of them suggested.
const MAX_BACKGROUND_PENALTY: f32 = 0.35;
/// The number of suggested turns at which it loses half of that.
const PENALTY_TURN_COUNT: f32 = 20.0;

/// Fits the labelled `turns` with `fit_turns`. If some were suggested, it fits them again with typical
/// background turns, from the unlabelled turns that `predict_context` labels with the first fit.
pub(super) fn fit_without_sampling_bias<'a>(
    turns: &[Example<'a>],
    kinds: &[LabelKind],
    fit_turns: impl Fn(&[Example<'a>]) -> Logistic,
    predict_context: impl FnOnce(&Logistic) -> Vec<Example<'a>>,
) -> Logistic {
    let mut regression = fit_turns(turns);
    let is_background = |turn: &Example| kinds[turn.label] == LabelKind::Background;
    let suggested = turns.iter().filter(|turn| !turn.is_representative);
    let background_count = suggested.clone().filter(|turn| is_background(turn)).count();
    if background_count == 0 {
        return regression;
    }
    let mut context = predict_context(&regression);
    let has_labelled_role = |other: &Example| turns.iter().any(|turn| turn.role == other.role);
    context.retain(|turn| is_background(turn) && has_labelled_role(turn));
    if !context.is_empty() {
        let sample = (context.iter()).step_by(context.len().div_ceil(MAX_CONTEXT_TURNS));
        // In a few short conversations, a predicted label must not weigh like many given ones.
        let total_weight = CONTEXT_WEIGHT_FACTOR * background_count as f32;
        let weight = MAX_CONTEXT_WEIGHT.min(total_weight / sample.len() as f32);
        let sample = sample.map(|&turn| Example { weight, ..turn });
        regression = fit_turns(&Vec::from_iter(turns.iter().copied().chain(sample)));
    }
    let share = suggested.count() as f32 / (turns.len() as f32 + PENALTY_TURN_COUNT);
    regression.lower_background_scores(MAX_BACKGROUND_PENALTY * share);
    regression
}

#[test]
fn background_context_is_added_only_beside_suggestions() {
    let kinds = [LabelKind::Background, LabelKind::Other];
    let create_turn = |vector, label, role, is_representative| Example {
        vector,
        role,
        label,
        weight: 1.0,
        is_representative,
    };
    let context = [(0, None), (1, None), (0, Some(1))];
    let context =
        context.map(|(label, role)| create_turn(&[-1.0_f32, 0.0][..], label, role, false));
    for (is_representative, expected) in [(true, vec![2]), (false, vec![2, 3])] {
        let turns = [
            create_turn(&[0.0, 1.0], 0, None, is_representative),
            create_turn(&[1.0, 0.0], 1, None, is_representative),
        ];
        let fitted_counts = std::cell::RefCell::new(Vec::new());
        let fit_turns = |turns: &[Example]| {
            fitted_counts.borrow_mut().push(turns.len());
            Logistic::fit(&Default::default(), turns, &kinds, None, 0)
        };
        fit_without_sampling_bias(&turns, &kinds, fit_turns, |_| context.to_vec());
        assert_eq!(fitted_counts.into_inner(), expected);
    }
}
