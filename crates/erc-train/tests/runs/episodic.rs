//! The episodic loop.

use erc_metrics::{ConfusionMatrix, Metric};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::fixture::{Fixture, count_gold_labels};

#[test]
fn every_encoder_learns_the_toy_task_on_the_same_episodes() {
    let mut fixture = Fixture::create_episodic();
    fixture.settings["train"] = json!({ "max_epochs": 20, "learning_rate": 0.004 });
    let mut gold_counts_by_run = Vec::new();
    for (seed, (utterance, crf)) in (1..).zip([
        (json!({ "kind": "cnn", "filters": 8 }), true),
        (json!({ "kind": "average" }), false),
        (json!({ "kind": "bilstm", "hidden": 8 }), true),
        (
            json!({ "kind": "transformer", "width": 16, "feed_forward": 16 }),
            true,
        ),
    ]) {
        fixture.settings["model"]["utterance"] = utterance.clone();
        fixture.settings["model"]["crf"] = json!(crf);
        let outcome = fixture.train(seed).unwrap();
        let score = outcome.tests[0].scores[Metric::EmotionMicroF1];
        assert!(score > 0.9, "{utterance}: {outcome:?}");
        gold_counts_by_run.push(count_gold_labels(&outcome));
    }
    assert!(gold_counts_by_run.iter().all_equal());
}

#[test]
fn the_seed_determines_the_outcome() {
    let fixture = Fixture::create_episodic();
    let [first, again, other] = [1, 1, 2].map(|seed| fixture.train(seed).unwrap());
    assert_eq!(first, again);
    assert_ne!(first.training.curve, other.training.curve);
}

#[test]
fn training_stops_without_progress_and_keeps_its_best_epoch() {
    let mut fixture = Fixture::create_episodic();
    // With one cue for every label, the validation score is noise.
    fixture.replace_in_file("chats.csv", "furious", "glad");
    fixture.replace_in_file("chats.csv", "fine", "glad");
    fixture.settings["train"] = json!({ "max_epochs": 60, "patience": 3, "learning_rate": 0.02 });
    let outcome = fixture.train(1).unwrap();
    let scores = Vec::from_iter(outcome.training.curve.iter().map(|epoch| epoch.dev_score));
    let best = scores[outcome.training.best_epoch - 1];
    assert_eq!(scores.len(), outcome.training.best_epoch + 3);
    assert!(scores.iter().all(|&score| score <= best) && scores[scores.len() - 1] < best);
    assert_eq!(outcome.dev.scores[Metric::EmotionMicroF1], best);
}

#[test]
fn max_steps_ends_an_epoch_early() {
    let mut fixture = Fixture::create_episodic();
    fixture.settings["train"]["max_steps"] = json!(27);
    let training = fixture.train(1).unwrap().training;
    assert_eq!((training.step_count, training.curve.len()), (27, 2));
}

#[test]
fn a_loss_that_is_not_finite_fails_the_run() {
    let mut fixture = Fixture::create_episodic();
    fixture.settings["train"]["learning_rate"] = json!(1e30);
    fixture.assert_fails("training diverged");
}

#[test]
fn padding_adds_neutral_turns_to_the_same_episodes() {
    let mut fixture = Fixture::create_episodic();
    let plain = count_gold_labels(&fixture.train(1).unwrap());
    fixture.settings["data"]["pad_turns"] = json!(6);
    let padded = count_gold_labels(&fixture.train(1).unwrap());
    assert_eq!(plain[..2], padded[..2]);
    // 20 episodes of 3 ways, 2 queries and 6 turns.
    assert_eq!(padded.iter().sum::<u64>(), 20 * 3 * 2 * 6);

    fixture.settings["data"]["pad_turns"] = json!(1);
    let truncated = count_gold_labels(&fixture.train(1).unwrap());
    assert!(truncated.iter().sum::<u64>() <= 20 * 3 * 2);
}

#[test]
fn labels_outside_an_episode_are_never_predicted_or_scored() {
    let mut fixture = Fixture::create_episodic();
    fixture.settings["episodes"]["ways"] = json!(2);
    fixture.settings["episodes"]["test"] = json!(1);
    let outcome = fixture.train(1).unwrap();
    let gold_counts = count_gold_labels(&outcome);
    let excluded = gold_counts.iter().position(|&count| count == 0).unwrap();
    assert!((0..3).all(|gold| outcome.tests[0].confusion.count(gold, excluded) == 0));
}

#[test]
fn labels_are_renamed_merged_or_ignored() {
    let mut fixture = Fixture::create_episodic();
    fixture.settings["data"]["labels"] = json!({ "Anger": "upset", "joy": "upset" });
    assert_eq!(fixture.train(1).unwrap().labels, ["neutral", "upset"]);
    fixture.settings["data"]["labels"] = json!({ "neutral": false });
    let outcome = fixture.train(1).unwrap();
    assert_eq!(outcome.labels, ["anger", "joy"]);
    assert!(outcome.background.is_empty());
    fixture.settings["data"]["labels"] = json!({ "angre": false });
    fixture.assert_fails("`data.labels` names `angre`, but the labels are anger, joy, neutral");
}

#[test]
fn a_test_label_that_the_model_does_not_know_must_be_mapped() {
    let mut fixture = Fixture::create_episodic();
    fixture.replace_in_file("chats.csv", "joy,test", "delight,test");
    fixture.assert_fails("the label `delight` is not one that the model learns");
    fixture.settings["data"]["labels"] = json!({ "delight": "joy" });
    assert!(count_gold_labels(&fixture.train(1).unwrap())[1] > 0);
}

#[test]
fn predictions_add_up_to_the_confusion_matrix_and_hold_no_text() {
    let fixture = Fixture::create_episodic();
    let outcome = fixture.train(1).unwrap();
    let text = fixture.read_file("predictions-test-1.jsonl");
    let lines: Vec<Value> = text.lines().map(str::parse).try_collect().unwrap();
    for (gold, gold_name) in outcome.labels.iter().enumerate() {
        for (predicted, name) in outcome.labels.iter().enumerate() {
            let gold_lines = lines.iter().filter(|line| line["label"] == *gold_name);
            let counts = gold_lines.filter_map(|line| line["predicted"][name].as_u64());
            let count: u64 = counts.sum();
            assert_eq!(count, outcome.tests[0].confusion.count(gold, predicted));
        }
    }
    assert!(!text.contains("parcel"));
}

#[test]
fn the_protoseq_authors_settings_change_training() {
    let mut plain = Fixture::create_episodic();
    plain.settings["model"]["crf"] = json!(false);
    let curve = plain.train(1).unwrap().training.curve;
    for (table, key, value) in [
        ("episodes", "overlap", json!(true)),
        ("data", "keep_last_tokens", json!(2)),
        ("train", "background_weight", json!(0)),
        ("train", "weight_decay", json!(0.5)),
    ] {
        let mut fixture = Fixture::create_episodic();
        fixture.settings = plain.settings.clone();
        fixture.settings[table][key] = value;
        assert_ne!(fixture.train(1).unwrap().training.curve, curve, "{key}");
    }
}

#[test]
fn settings_that_cannot_work_are_rejected_by_key() {
    let assert_rejected = |table: &str, key: &str, value: Value, expected: &str| {
        let mut fixture = Fixture::create_episodic();
        fixture.settings[table][key] = value;
        fixture.assert_fails(expected);
    };
    let expected = "episodes.queries: must be at least 1";
    assert_rejected("episodes", "queries", json!(0), expected);
    let expected = "cannot draw the `[episodes]` from chats.csv:train";
    assert_rejected("episodes", "shots", json!(500), expected);
    assert_rejected("episodes", "ways", json!(4), expected);
    let expected = "train.background_weight: has no meaning with a CRF";
    assert_rejected("train", "background_weight", json!(0), expected);
    let expected = "train.batch_size: a prototype head learns from episodes";
    assert_rejected("train", "batch_size", json!(2), expected);
    let utterance = json!({ "kind": "transformer", "heads": 7 });
    let expected = "model.utterance.heads: must divide";
    assert_rejected("model", "utterance", utterance, expected);
    let utterance = json!({ "kind": "pretrained" });
    let expected = "a pretrained encoder needs a model directory";
    assert_rejected("model", "utterance", utterance, expected);
    let expected = "`data.background` names `calm`";
    assert_rejected("data", "background", json!(["calm"]), expected);
}

#[test]
fn a_resumed_run_gives_the_same_outcome() {
    for fixture in [Fixture::create_episodic(), Fixture::create_supervised()] {
        let mut checkpoints = Vec::new();
        let mut copy_checkpoint =
            |_| checkpoints.push(std::fs::read(fixture.get_path("checkpoint")).unwrap());
        let uninterrupted = fixture.resume_training(1, &mut copy_checkpoint).unwrap();
        let epochs = uninterrupted.training.curve.len();
        let count_epochs_from = |checkpoint: &[u8]| {
            fixture.write_file("checkpoint", checkpoint);
            let mut epoch_count = 0;
            let resumed = fixture.resume_training(1, &mut |_| epoch_count += 1);
            assert_eq!(resumed.unwrap(), uninterrupted);
            epoch_count
        };
        assert_eq!(count_epochs_from(&checkpoints[0]), epochs - 1);
        assert!(count_epochs_from(&checkpoints[epochs - 1]) < epochs);
        assert_eq!(count_epochs_from(&checkpoints[0][..100]), epochs);
        let mut corrupt = checkpoints[0].clone();
        corrupt[checkpoints[0].len() / 2] ^= 1;
        assert_eq!(count_epochs_from(&corrupt), epochs);
    }
}

#[test]
fn conversations_add_up_to_the_confusion_matrix() {
    let mut two_way = Fixture::create_episodic();
    two_way.settings["episodes"]["ways"] = json!(2);
    for fixture in [two_way, Fixture::create_supervised()] {
        let test = fixture.train(1).unwrap().tests.remove(0);
        let conversations = test.conversations.parse_entries(3).unwrap();
        let mut sum = ConfusionMatrix::new(3);
        for entry in conversations.iter().flatten() {
            sum.add_many(entry.gold, entry.predicted, entry.count);
        }
        assert_eq!((conversations.len(), sum), (30, test.confusion));
    }
}

#[test]
fn smaller_training_episodes_do_not_change_the_evaluation() {
    let mut fixture = Fixture::create_episodic();
    fixture.settings["train"]["max_epochs"] = json!(1);
    let baseline = fixture.train(1).unwrap();
    fixture.settings["episodes"]["train_shots"] = json!(1);
    fixture.settings["episodes"]["train_queries"] = json!(1);
    let smaller = fixture.train(1).unwrap();
    let ratio = smaller.training.utterance_count as f64 / baseline.training.utterance_count as f64;
    assert!((0.4..0.6).contains(&ratio), "{ratio}");
    assert_eq!(count_gold_labels(&smaller), count_gold_labels(&baseline));
    assert_eq!(smaller.dev.utterance_count, baseline.dev.utterance_count);
}
