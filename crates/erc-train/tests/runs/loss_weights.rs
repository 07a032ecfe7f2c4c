//! `train.class_weights` and `train.label_smoothing`.

use erc_runs::Trainer;
use serde_json::{Value, json};

use crate::fixture::Fixture;

fn compute_first_loss(fixture: &mut Fixture, mut train: Value) -> f64 {
    train["max_epochs"] = json!(1);
    fixture.settings["train"] = train;
    fixture.train(1).unwrap().training.curve[0].loss
}

#[test]
fn balanced_weights_are_inverse_corpus_frequencies_times_the_background_weight() {
    let mut fixture = Fixture::create_supervised();
    fixture.write_file(
        "chats.csv",
        fixture
            .read_file("chats.csv")
            .replacen(",joy,", ",neutral,", 40),
    );
    let chats = fixture.read_file("chats.csv");
    let counts = ["anger", "joy", "neutral"]
        .map(|label| chats.matches(&format!(",{label},train")).count() as f64);
    // scikit-learn's `n_samples / (n_classes * np.bincount(y))`.
    let [anger, joy, neutral] = counts.map(|count| counts.iter().sum::<f64>() / (3.0 * count));
    let [balanced, named, uniform, smoothed] = [
        json!({ "class_weights": "balanced", "background_weight": 0.5 }),
        json!({ "class_weights": { "Anger": anger, "joy": joy, "neutral": neutral / 2.0 } }),
        json!({ "background_weight": 0.5 }),
        json!({ "background_weight": 0.5, "label_smoothing": 0.3 }),
    ]
    .map(|train| compute_first_loss(&mut fixture, train));
    assert!((balanced - named).abs() < 1e-5, "{balanced} and {named}");
    assert!(
        (balanced - uniform).abs() > 1e-3,
        "{balanced} and {uniform}"
    );
    assert_ne!(smoothed, uniform);
}

#[test]
fn balanced_weights_give_each_label_an_equal_share_of_an_episode() {
    let mut fixture = Fixture::create_episodic();
    // Every turn gets the zero vector, so each has the loss ln 3 before weighting.
    fixture.write_file("words.vec", "1 2\nthe 0 0\n");
    fixture.settings["model"] = json!({
        "embeddings": "words.vec",
        "utterance": { "kind": "average" },
        "context": { "kind": "none" },
        "head": { "kind": "prototypes", "width": 4, "dropout": 0 },
        "crf": false,
    });
    let train = json!({ "class_weights": "balanced", "background_weight": 0 });
    let loss = compute_first_loss(&mut fixture, train);
    assert!((loss - 3_f64.ln() * 2.0 / 3.0).abs() < 1e-4, "{loss}");
}

#[test]
fn invalid_loss_settings_are_rejected_before_training() {
    let mut fixture = Fixture::create_supervised();
    for (has_crf, train, expected) in [
        (
            true,
            json!({ "class_weights": "balanced" }),
            "train.class_weights: has no meaning with a CRF",
        ),
        (
            true,
            json!({ "label_smoothing": 0.1 }),
            "train.label_smoothing: has no meaning with a CRF",
        ),
        (
            false,
            json!({ "label_smoothing": 1 }),
            "at least 0 and below 1",
        ),
        (
            false,
            json!({ "class_weights": "balance" }),
            "expected \"balanced\"",
        ),
        (
            false,
            json!({ "class_weights": { "joy": -1 } }),
            "train.class_weights.joy",
        ),
        (
            false,
            json!({ "class_weights": { "jyo": 2 } }),
            "labels are anger, joy, neutral",
        ),
        (
            false,
            json!({ "class_weights": { "joy": 2, "Joy": 3 } }),
            "two spellings of `joy`",
        ),
        (
            false,
            json!({ "class_weights": { "joy": 0, "anger": 0 }, "background_weight": 0 }),
            "every label the weight 0",
        ),
    ] {
        fixture.settings["model"]["crf"] = json!(has_crf);
        fixture.settings["train"] = train;
        let config = fixture.parse_config();
        let hashes = config.and_then(|config| fixture.create_runner().hash_inputs(&config));
        let error = format!("{:#}", hashes.unwrap_err());
        assert!(error.contains(expected), "{error}");
    }
}
