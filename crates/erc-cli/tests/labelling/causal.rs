//! `predict --causal`, and models that are trained with `model.causal`.

use std::fmt::Write;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::common::{Fixture, parse_rows};
use crate::models::train_variant;
use crate::toy_data::create_toy_fixture;

/// Longer than a causal prefix.
const TURN_COUNT: usize = 36;
const MAX_PREFIX_TURNS: usize = 32;

/// A speaker and a text, as two cells.
fn generate_turns(rng: &mut ChaCha8Rng, count: usize) -> Vec<String> {
    let words = ["furieux", "ravi", "bonjour", "train", "retard"];
    let mut generate_turn = |_| {
        let speaker = ["visiteur", "opérateur"][rng.random_range(0..2)];
        let [first, second] = [(); 2].map(|()| words.choose(rng).unwrap());
        format!("{speaker},{first} {second}")
    };
    (0..count).map(&mut generate_turn).collect()
}

type Prediction = (String, [f64; 3]);

fn label_chats(fixture: &Fixture, arguments: &str, chats: &[Vec<String>]) -> Vec<Vec<Prediction>> {
    let mut csv = String::from("conversation,speaker,text\n");
    for (id, turns) in chats.iter().enumerate() {
        (turns.iter()).for_each(|turn| writeln!(csv, "{id},{turn}").unwrap());
    }
    fixture.write("live.csv", csv);
    let rows = parse_rows(
        &fixture
            .run_ok(&format!("predict live.csv {arguments}"))
            .stdout,
    );
    let mut predictions = rows.into_iter().map(|row| {
        let probabilities =
            ["p_Colère", "p_Joie", "p_Neutre"].map(|name| row[name].parse().unwrap());
        (row["predicted"].clone(), probabilities)
    });
    let take_turns = |turns: &Vec<String>| predictions.by_ref().take(turns.len()).collect();
    chats.iter().map(take_turns).collect()
}

/// The output has four decimals, and a batch's shape changes the rounding.
fn are_equal(first: &Prediction, second: &Prediction) -> bool {
    first.0 == second.0 && (first.1.iter().zip(second.1)).all(|(a, b)| (a - b).abs() < 2e-4)
}

/// Returns whether replacing or removing the later turns of a random chat changes an earlier one.
fn depends_on_later_turns(fixture: &Fixture, arguments: &str) -> bool {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let original = generate_turns(&mut rng, TURN_COUNT);
    let (mut chats, kept_counts) = (vec![original.clone()], [1, 2, 5, 9, 20, 34]);
    for kept_count in kept_counts {
        let added_count = rng.random_range(0..4);
        chats.push(
            [
                &original[..kept_count],
                &generate_turns(&mut rng, added_count),
            ]
            .concat(),
        );
    }
    let labelled = label_chats(fixture, arguments, &chats);
    labelled[1..]
        .iter()
        .zip(kept_counts)
        .any(|(turns, kept_count)| {
            (turns[..kept_count].iter().zip(&labelled[0])).any(|(a, b)| !are_equal(a, b))
        })
}

#[test]
fn no_later_turn_changes_a_prediction_of_a_support() {
    let (fixture, arguments) = (
        create_toy_fixture(),
        "--encoder encoder --support chats.csv",
    );
    assert!(depends_on_later_turns(&fixture, arguments));
    assert!(!depends_on_later_turns(
        &fixture,
        &format!("{arguments} --causal")
    ));
}

#[test]
fn every_model_labels_a_turn_as_the_last_of_its_prefix() {
    for (variant, prefix_length) in [
        ("Padded", 4),
        ("Table", MAX_PREFIX_TURNS),
        ("FrozenWindows", MAX_PREFIX_TURNS),
        ("Frozen", MAX_PREFIX_TURNS),
    ] {
        let fixture = train_variant(variant);
        let turns = generate_turns(&mut ChaCha8Rng::seed_from_u64(2), TURN_COUNT);
        let get_prefix = |end: usize| turns[end.saturating_sub(prefix_length)..end].to_vec();
        let prefixes = Vec::from_iter((1..=TURN_COUNT).map(get_prefix));
        let expected = label_chats(&fixture, "--model model", &prefixes);
        let actual = label_chats(&fixture, "--model model --causal", &[turns]).remove(0);
        for (actual, prefix) in actual.iter().zip(&expected) {
            let expected = prefix.last().unwrap();
            assert!(
                are_equal(actual, expected),
                "{variant}: {actual:?} {expected:?}"
            );
        }
        let arguments = "--model model --support chats.csv:dev --causal";
        assert!(!depends_on_later_turns(&fixture, arguments), "{variant}");
    }
}

#[test]
fn a_crf_without_a_context_encoder_is_causal() {
    let fixture = create_toy_fixture();
    let experiment = r#"
        data.train = "chats.csv"
        model = { embeddings = "words.vec", utterance = { kind = "average" }, context = { kind = "none" }, head = { kind = "linear" }, crf = true }
        train = { max_epochs = 3, learning_rate = 0.1 }
    "#;
    fixture.write("study.toml", experiment);
    fixture.run_ok("train study.toml --out model");
    assert!(depends_on_later_turns(&fixture, "--model model"));
    assert!(!depends_on_later_turns(&fixture, "--model model --causal"));
}

#[test]
fn a_causal_model_reads_no_later_turn_without_any_option() {
    for variant in ["Prototypes", "Windows", "FrozenWindows", "KET", "Frozen"] {
        let fixture = train_variant(&format!("{variant} --set model.causal=true"));
        assert!(
            !depends_on_later_turns(&fixture, "--model model"),
            "{variant}"
        );
    }
}

#[test]
fn a_causal_model_is_not_limited_to_prefixes() {
    let fixture = train_variant("FrozenWindows --set model.causal=true --set model.crf=true");
    let chats = [generate_turns(
        &mut ChaCha8Rng::seed_from_u64(3),
        3 * MAX_PREFIX_TURNS,
    )];
    let expected = label_chats(&fixture, "--model model", &chats);
    assert_eq!(
        label_chats(&fixture, "--model model --causal", &chats),
        expected
    );
    assert!(!depends_on_later_turns(
        &fixture,
        "--model model --support chats.csv:dev"
    ));

    let settings = "--set model.causal=true --set model.head.neighbours=0";
    fixture.assert_error(
        &format!("train study.toml --only Frozen --out other {settings}"),
        "has no effect, since this model reads each turn alone",
    );
}
