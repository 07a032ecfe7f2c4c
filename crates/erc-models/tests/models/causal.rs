//! With `causal`, no later turn changes an earlier label or probability, in any family.

use erc_models::diagnostics::{Family, list_families};
use erc_models::{ContextConfig, Mode, Model, Precision, UtteranceConfig, download};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::episode::list_both_paths;

const TURN_COUNT: usize = 9;
const SEED_COUNT: u64 = 4;
/// A batch's shape changes the rounding.
const TOLERANCE: f32 = 2e-5;

#[derive(Clone)]
struct Turn {
    tokens: Vec<u32>,
    speaker: usize,
}

/// What is changed of every later turn.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Change {
    Text,
    Speaker,
    Existence,
}

const CHANGES: [Change; 3] = [Change::Text, Change::Speaker, Change::Existence];

fn draw_tokens(rng: &mut ChaCha8Rng) -> Vec<u32> {
    Vec::from_iter((0..rng.random_range(1..=12)).map(|_| rng.random_range(0..200)))
}

/// Each turn's label, and its output followed by its probabilities.
fn label_turns(family: &Family, model: &Model, turns: &[Turn]) -> Vec<(usize, Vec<f32>)> {
    let mut batch = family.create_empty_batch();
    let speakers = Vec::from_iter(turns.iter().map(|turn| turn.speaker));
    batch.push_with_speakers(turns.iter().map(|turn| &turn.tokens), &speakers);
    let (output, transitions) = (
        model.encode(&batch, Mode::Evaluate).output,
        model.get_transitions(),
    );
    // A prototype head's emissions are a function of each row alone, as these are.
    let label_count = transitions.label_count();
    let emissions = download(&(output.narrow(1, 0, label_count as i64) * 5.0));
    let labels = transitions.decode(&emissions, &Vec::from_iter(0..label_count));
    let marginals = transitions.compute_marginals(&emissions);
    let rows = (0..).zip(marginals.chunks(label_count));
    let rows = rows.map(|(turn, row)| [&download(&output.get(turn)), row].concat());
    labels.into_iter().zip(rows).collect()
}

/// The changes of later turns that alter the result of an earlier turn, in any seeded conversation.
fn list_leaking_changes(family: &Family, model: &Model) -> Vec<Change> {
    let is_leaking = |change, seed| {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let original = Vec::from_iter((0..TURN_COUNT).map(|_| Turn {
            tokens: draw_tokens(rng),
            speaker: rng.random_range(0..3),
        }));
        let (kept_count, mut changed) = (rng.random_range(1..TURN_COUNT), original.clone());
        for turn in &mut changed[kept_count..] {
            match change {
                Change::Text => turn.tokens = draw_tokens(rng),
                Change::Speaker => turn.speaker += rng.random_range(1..3),
                Change::Existence => {}
            }
        }
        if change == Change::Existence {
            changed.truncate(kept_count);
        }
        let [before, after] = [original, changed].map(|turns| label_turns(family, model, &turns));
        before[..kept_count]
            .iter()
            .zip(&after)
            .any(|(before, after)| {
                let mut pairs = before.1.iter().zip(&after.1);
                before.0 != after.0 || !pairs.all(|(a, b)| (a - b).abs() <= TOLERANCE)
            })
    };
    let is_ever_leaking = |&change: &Change| (0..SEED_COUNT).any(|seed| is_leaking(change, seed));
    CHANGES.into_iter().filter(is_ever_leaking).collect()
}

#[test]
fn no_later_turn_changes_an_earlier_label_or_probability() {
    for mut family in list_families() {
        family.architecture.causal = true;
        for compute in list_both_paths(Precision::Fp32) {
            let model = family.create_model(compute).unwrap();
            assert_eq!(list_leaking_changes(&family, &model), [], "{}", family.name);
        }
    }
}

#[test]
fn without_causal_the_same_check_finds_every_reader_of_later_turns() {
    for mut family in list_families() {
        family.architecture.causal = false;
        let parts = &family.architecture;
        let has_window = matches!(&parts.utterance, UtteranceConfig::Pretrained(config) if config.window.is_some());
        let expected: &[Change] = match parts.context {
            ContextConfig::DialogueRnn(_) | ContextConfig::Cosmic(_) => &CHANGES,
            // Its speakers' LSTM reads forwards, but the CRF carries its output backwards.
            ContextConfig::Cesta(_) if parts.crf => &CHANGES,
            ContextConfig::None {} if !has_window && !parts.crf => &[],
            _ => &[Change::Text, Change::Existence],
        };
        let model = family
            .create_model(list_both_paths(Precision::Fp32)[0])
            .unwrap();
        assert_eq!(
            list_leaking_changes(&family, &model),
            expected,
            "{}",
            family.name
        );
    }
}
