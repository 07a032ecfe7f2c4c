//! The supervised loop and the methods against artifacts.

use erc_metrics::Metric;
use erc_runs::Trainer;
use serde_json::json;

use crate::fixture::{Fixture, count_gold_labels};

fn count_turns(fixture: &Fixture, split: &str) -> u64 {
    let chats = fixture.read_file("chats.csv");
    chats.lines().filter(|line| line.ends_with(split)).count() as u64
}

#[test]
fn every_head_learns_the_toy_task_and_sees_each_turn_once_an_epoch() {
    let mut curves = Vec::new();
    for (head, crf) in [
        (json!({ "kind": "linear" }), false),
        (json!({ "kind": "linear" }), true),
        (json!({ "kind": "linear", "contrastive": {} }), false),
        (json!({ "kind": "linear", "intensity": {} }), false),
        (
            json!({ "kind": "linear", "contrastive": {}, "intensity": {} }),
            true,
        ),
    ] {
        let mut fixture = Fixture::create_supervised();
        fixture.settings["model"]["head"] = head.clone();
        fixture.settings["model"]["crf"] = json!(crf);
        let outcome = fixture.train(1).unwrap();
        assert_eq!(outcome, fixture.train(1).unwrap());
        let score = outcome.tests[0].scores[Metric::MacroF1];
        assert!(score > 0.9, "{head}: {outcome:?}");
        let tested_count: u64 = count_gold_labels(&outcome).iter().sum();
        assert_eq!(tested_count, count_turns(&fixture, "test"));
        let expected = outcome.training.curve.len() as u64 * count_turns(&fixture, "train");
        assert_eq!(outcome.training.utterance_count, expected);
        assert!(!curves.contains(&outcome.training.curve));
        curves.push(outcome.training.curve);
    }
}

#[test]
fn a_stripped_corpus_is_the_corpus_without_its_artifacts() {
    let mut fixture = Fixture::create_supervised();
    fixture.settings["data"]["train"] = json!("chats.csv:stripped");
    fixture.replace_in_file("words.vec", "livid", "wow");
    let stripped = fixture.train(1).unwrap();
    fixture.settings["artifacts"] = json!({ "kinds": ["filler"] });
    assert_ne!(fixture.train(1).unwrap(), stripped);
    fixture.replace_in_file("chats.csv", "Wow! ", "");
    assert_eq!(fixture.train(1).unwrap(), stripped);
}

#[test]
fn validation_corpora_are_concatenated_and_test_corpora_are_separate() {
    let mut fixture = Fixture::create_supervised();
    fixture.settings["data"]["dev"] = json!(["chats.csv", "chats.csv:stripped"]);
    fixture.settings["data"]["test"] = json!(["chats.csv", "chats.csv:train:raw"]);
    let outcome = fixture.train(1).unwrap();
    let [train, dev, test] = ["train", "dev", "test"].map(|split| count_turns(&fixture, split));
    assert_eq!(outcome.dev.confusion.total_count(), 2 * dev);
    let totals = (outcome.tests.iter()).map(|test| test.confusion.total_count());
    assert_eq!(Vec::from_iter(totals), [test, train]);
}

#[test]
fn test_labels_do_not_affect_training() {
    let fixture = Fixture::create_supervised();
    let original = fixture.train(1).unwrap();
    fixture.replace_in_file("chats.csv", "joy,test", "anger,test");
    let altered = fixture.train(1).unwrap();
    assert_eq!(original.training, altered.training);
    assert_eq!(original.dev, altered.dev);
}

#[test]
fn a_subsample_has_about_the_requested_size() {
    let mut fixture = Fixture::create_supervised();
    fixture.settings["data"]["subsample"] = json!(30);
    fixture.settings["train"]["max_epochs"] = json!(1);
    let training = fixture.train(1).unwrap().training;
    assert!(training.utterance_count.abs_diff(30) <= 2);
    fixture.settings["data"]["subsample"] = json!(3000);
    fixture.assert_fails("cannot draw `data.subsample`");
}

#[test]
fn a_runs_identity_follows_what_its_stripped_copies_lose() {
    let mut fixture = Fixture::create_supervised();
    let compute_identity = |fixture: &Fixture| {
        let (runner, config) = (fixture.create_runner(), fixture.parse_config().unwrap());
        let hashes = runner.hash_inputs(&config).unwrap();
        (runner.describe_config(&config).identity, hashes)
    };
    let baseline = compute_identity(&fixture);
    fixture.settings["artifacts"] = json!({ "kinds": ["filler"] });
    assert_eq!(compute_identity(&fixture), baseline);

    fixture.settings["model"]["head"]["contrastive"] = json!({});
    let fillers = compute_identity(&fixture);
    fixture.settings["artifacts"] = json!({});
    let english = compute_identity(&fixture);
    fixture.settings["artifacts"] = json!({ "language": "fr" });
    assert!(fillers != english && english != compute_identity(&fixture));
}

#[test]
fn an_unsplit_file_cannot_be_both_trained_and_scored_on() {
    let mut fixture = Fixture::create_supervised();
    let chats = fixture.read_file("chats.csv");
    fixture.write_file("whole.csv", chats.replace(",split", ",batch"));
    for (dev, test) in [("whole.csv", "chats.csv"), ("chats.csv", "whole.csv")] {
        fixture.settings["data"] = json!({ "train": "whole.csv", "dev": dev, "test": test });
        fixture.assert_fails("holds the very conversations that are trained on");
    }
}

#[test]
fn a_tuned_prior_corrects_an_overweighted_background() {
    let mut fixture = Fixture::create_supervised();
    fixture.settings["train"] =
        json!({ "max_epochs": 2, "learning_rate": 0.01, "background_weight": 6 });
    let compute_scores = |fixture: &Fixture| {
        let outcome = fixture.train(1).unwrap();
        [&outcome.dev, &outcome.tests[0]].map(|scored| scored.scores[Metric::EmotionMicroF1])
    };
    let plain = compute_scores(&fixture);
    fixture.settings["train"]["tune_prior"] = json!(true);
    let tuned = compute_scores(&fixture);
    let is_better = tuned[0] > plain[0] && tuned[1] > plain[1];
    assert!(is_better, "{plain:?}, {tuned:?}");
}

#[test]
fn ket_represents_a_word_without_a_vector_through_its_concept() {
    let mut fixture = Fixture::create_supervised();
    fixture.replace_in_file("chats.csv", "furious", "irate");
    fixture.replace_in_file("chats.csv", "glad", "merry");
    fixture.settings["model"]["utterance"] = json!({ "kind": "ket", "width": 16, "dropout": 0 });
    fixture.settings["model"]["knowledge"] = json!({ "graph": "edges.tsv" });
    let compute_accuracy = |edges| {
        fixture.write_file("edges.tsv", edges);
        fixture.train(1).unwrap().tests[0].scores[Metric::Accuracy]
    };
    assert!(compute_accuracy("IsA\tparcel\tthing\n") < 0.8);
    assert!(compute_accuracy("Synonym\tirate\tfurious\nSynonym\tglad\tmerry\n") > 0.95);
}

#[test]
fn unlabelled_text_shifts_the_scores_and_its_labels_are_ignored() {
    let mut fixture = Fixture::create_supervised();
    // Without its cue a turn is ambiguous, so the label distribution should decide.
    let ambiguous = "conversation,text,label\nv,the parcel came,joy\n";
    fixture.write_file("ambiguous.csv", ambiguous);
    fixture.settings["data"]["test"] = json!("ambiguous.csv");
    fixture.settings["data"]["unlabelled"] = json!("unlabelled.csv");
    fixture.settings["train"]["select_by"] = json!("accuracy");
    fixture.assert_fails("needs `train.tune_prior = true`");
    fixture.settings["train"]["tune_prior"] = json!(true);
    fixture.settings["train"]["max_epochs"] = json!(2);
    let train_with_unlabelled = |header: &str, line: &str| {
        let lines = String::from_iter((0..50).map(|id| format!("p{id},{line}\n")));
        fixture.write_file("unlabelled.csv", format!("{header}\n{lines}"));
        fixture.train(1).unwrap()
    };
    let glad = train_with_unlabelled("conversation,text", "the glad parcel");
    assert_eq!(glad.tests[0].scores[Metric::Accuracy], 1.0);
    assert!(glad.notes.concat().contains("joy 9"), "{:?}", glad.notes);
    let furious = train_with_unlabelled("conversation,text", "the furious parcel");
    assert_eq!(furious.tests[0].scores[Metric::Accuracy], 0.0);
    let labelled = train_with_unlabelled("conversation,text,label", "the glad parcel,anger");
    assert_eq!(labelled, glad);
}

#[test]
fn reused_weights_give_the_same_outcome_as_training() {
    let mut source = Fixture::create_supervised();
    source.settings["train"] =
        json!({ "max_epochs": 2, "background_weight": 6, "tune_prior": true });
    let training = source.train(1).unwrap().training;

    let mut fixture = Fixture::create_supervised();
    fixture.settings["train"] = json!({ "max_epochs": 2, "background_weight": 6 });
    fixture.settings["data"]["test"] = json!("chats.csv:stripped");
    let from_scratch = fixture.train(1).unwrap();
    std::fs::remove_file(fixture.get_path("checkpoint")).unwrap();
    fixture.reusable_run = Some(erc_runs::ReusableRun {
        id: "source".to_owned(),
        directory: source.get_path(""),
        training,
    });
    let mut reused = fixture
        .resume_training(1, &mut |_| panic!("it trained"))
        .unwrap();
    assert!(reused.notes.pop().unwrap().contains("run source"));
    assert_eq!(reused, from_scratch);

    source.replace_in_file("model.json", "fp32", "bf16");
    assert_eq!(fixture.train(1).unwrap(), from_scratch);
    source.replace_in_file("model.json", "bf16", "fp32");
    source.write_file("weights.safetensors", "truncated");
    assert_eq!(fixture.train(1).unwrap(), from_scratch);
}

#[test]
fn augmentation_with_probability_one_equals_training_on_the_changed_corpus() {
    let mut fixture = Fixture::create_supervised();
    fixture.replace_in_file("words.vec", "livid", "wow");
    fixture.settings["data"] =
        json!({ "train": "chats.csv", "dev": "chats.csv", "test": "chats.csv" });
    let train_with = |fixture: &mut Fixture, augment| {
        fixture.settings["train"]["augment"] = augment;
        fixture.train(1).unwrap().training.curve
    };
    let curves = [
        json!({}),
        json!({ "strip": 1 }),
        json!({ "insert": 1 }),
        json!({ "strip": 0.4, "insert": 0.4 }),
    ]
    .map(|augment| train_with(&mut fixture, augment));
    assert!(curves[..3].iter().all(|curve| *curve != curves[3]));

    let chats = fixture.read_file("chats.csv");
    for (expected, from, to) in [(&curves[1], "Wow! ", ""), (&curves[2], ",A,", ",A,Wow! ")] {
        let change_line = |line: &str| {
            let is_trained_on = line.ends_with("train");
            line.replace(from, if is_trained_on { to } else { from }) + "\n"
        };
        let changed = String::from_iter(chats.lines().map(change_line));
        fixture.write_file("chats.csv", changed);
        assert_eq!(train_with(&mut fixture, json!({})), *expected);
    }
    fixture.settings["train"]["augment"] = json!({ "strip": 0.6, "insert": 0.6 });
    fixture.assert_fails("add up to 1 at most");
}

#[test]
fn averaged_weights_are_the_running_mean_of_those_after_each_step() {
    let mut fixture = Fixture::create_supervised();
    let mut train_weights = |steps: usize, average_steps: Option<usize>| {
        fixture.settings["train"] =
            json!({ "max_steps": steps, "average_steps": average_steps, "learning_rate": 0.1 });
        fixture.train(1).unwrap();
        let path = fixture.get_path("weights.safetensors");
        let mut saved = tch::Tensor::read_safetensors(path).unwrap();
        saved.sort_by(|a, b| a.0.cmp(&b.0));
        tch::Tensor::cat(&Vec::from_iter(saved.iter().map(|(_, x)| x.view([-1]))), 0)
    };
    let [first, second, third] = [1, 2, 3].map(|steps| train_weights(steps, None));
    let expected = (first + second) / 4 + third / 2;
    assert!(train_weights(3, Some(2)).allclose(&expected, 0.0, 1e-6, false));
}

#[test]
fn averaging_does_not_change_the_steps_and_can_be_resumed() {
    let mut fixture = Fixture::create_supervised();
    let list_losses = |outcome: &erc_runs::Outcome| {
        Vec::from_iter(outcome.training.curve.iter().map(|epoch| epoch.loss))
    };
    fixture.settings["train"]["max_epochs"] = json!(3);
    let plain = fixture.train(1).unwrap();
    fixture.settings["train"]["average_steps"] = json!(50);
    std::fs::remove_file(fixture.get_path("checkpoint")).unwrap();
    let mut first = None;
    let mut copy_checkpoint =
        |_| _ = first.get_or_insert_with(|| std::fs::read(fixture.get_path("checkpoint")).unwrap());
    let averaged = fixture.resume_training(1, &mut copy_checkpoint).unwrap();
    assert_eq!(list_losses(&averaged), list_losses(&plain));
    assert_ne!(averaged.training, plain.training);
    fixture.write_file("checkpoint", first.unwrap());
    assert_eq!(fixture.resume_training(1, &mut |_| {}).unwrap(), averaged);
}
