//! `data.held_out`: labels that only the test episodes' support sets teach.

use std::fmt::Write;
use std::fs;

use erc_models::Snapshot;
use erc_runs::{ModelDirectoryWriter, Outcome, Trainer};
use serde_json::json;
use tch::{Device, Kind, Tensor};

use crate::fixture::{Fixture, count_gold_labels};

/// Each label with the word that identifies it. The held-out ones sort between the others.
const CUES: [(&str, &str); 5] = [
    ("anger", "furious"),
    ("disgust", "parcel"),
    ("fear", "today"),
    ("joy", "glad"),
    ("neutral", "fine"),
];

/// In train and dev, `relabel` gives the label of each turn of disgust or fear from its conversation.
fn create_fixture(relabel: fn(usize, &'static str) -> &'static str) -> Fixture {
    let mut chats = String::from("conversation,speaker,text,label,split\n");
    for (id, split) in (0..90).zip(["train", "dev", "test"].into_iter().cycle()) {
        for turn in 0..3 {
            let (mut label, cue) = CUES[(id / 3 + turn * (id / 15)) % 5];
            if split != "test" && matches!(label, "disgust" | "fear") {
                label = relabel(id, label);
            }
            writeln!(chats, "c{id},A,the {cue} {id},{label},{split}").unwrap();
        }
    }
    let mut fixture = Fixture::create_episodic();
    fixture.write_file("chats.csv", chats);
    fixture.settings["data"]["held_out"] = json!(["Fear", "disgust"]);
    fixture.settings["model"]["context"] = json!({ "kind": "none" });
    fixture.settings["episodes"]["ways"] = json!(5);
    fixture.settings["train"] = json!({ "max_epochs": 2, "learning_rate": 0.004 });
    fixture
}

fn train_and_read_weights(fixture: &Fixture) -> (Outcome, Vec<u8>) {
    let outcome = fixture.train(1).unwrap();
    (
        outcome,
        fs::read(fixture.get_path("weights.safetensors")).unwrap(),
    )
}

#[test]
fn held_out_labels_in_train_and_dev_change_no_weight_and_no_score() {
    let relabellings: [fn(usize, &'static str) -> &'static str; 3] = [
        |_, label| if label == "fear" { "disgust" } else { "fear" },
        |id, _| ["fear", "disgust", "", "fear"][id % 4],
        |_, _| "",
    ];
    for shots in [None, Some(4)] {
        let train = |relabel| {
            let mut fixture = create_fixture(relabel);
            fixture.settings["data"]["shots"] = json!(shots);
            train_and_read_weights(&fixture)
        };
        let (expected, expected_weights) = train(|_, label| label);
        for relabel in relabellings {
            let (outcome, weights) = train(relabel);
            assert!(weights == expected_weights, "shots = {shots:?}");
            assert_eq!(outcome, expected);
        }
    }
}

#[test]
fn the_model_equals_one_that_ignores_the_labels_and_is_tested_on_all_of_them() {
    let mut fixture = create_fixture(|_, label| label);
    let (outcome, weights) = train_and_read_weights(&fixture);
    assert_eq!(outcome.labels, CUES.map(|(label, _)| label));
    for label in [1, 2] {
        assert_eq!(outcome.dev.confusion.compute_class_scores(label).support, 0);
        let class = outcome.tests[0].confusion.compute_class_scores(label);
        assert!(class.f1 > 0.9, "{class:?}");
    }
    assert!(!outcome.notes.concat().contains("fear"), "{outcome:?}");

    fixture.settings["data"]["held_out"] = json!([]);
    let (seen, seen_weights) = train_and_read_weights(&fixture);
    assert_eq!(count_gold_labels(&seen), count_gold_labels(&outcome));
    assert!(seen_weights != weights);

    fixture.settings["data"]["labels"] = json!({ "fear": false, "disgust": false });
    fixture.settings["episodes"]["ways"] = json!(3);
    assert!(train_and_read_weights(&fixture).1 == weights);
}

#[test]
fn a_constant_added_to_every_transition_changes_no_prediction() {
    // Such a constant cancels in a CRF. It would not if a held-out label had fixed or initial scores.
    let mut fixture = create_fixture(|_, label| label);
    let expected = fixture.train(1).unwrap();
    let source = fixture.get_path("source");
    fs::create_dir(&source).unwrap();
    let mut card: serde_json::Value =
        serde_json::from_str(&fixture.read_file("model.json")).unwrap();
    for key in ["content_crc32", "weights_crc32"] {
        card.as_object_mut().unwrap().remove(key);
    }
    fs::write(source.join("model.json"), card.to_string()).unwrap();
    let mut weights = Snapshot::read(&fixture.get_path("weights.safetensors")).unwrap();
    let (_, transitions) = (weights.0.iter_mut())
        .find(|(name, _)| name == "crf.moves")
        .unwrap();
    *transitions += Tensor::full([4, 4], 50.0, (Kind::Float, Device::Cpu));
    weights.write(&source.join("weights.safetensors")).unwrap();
    fixture.reusable_run = Some(erc_runs::ReusableRun {
        id: "shifted".into(),
        directory: source,
        training: expected.training.clone(),
    });
    let outcome = fixture.train(1).unwrap();
    assert!(
        outcome.notes.concat().contains("run shifted"),
        "{outcome:?}"
    );
    assert_eq!(outcome.tests[0].confusion, expected.tests[0].confusion);
}

#[test]
fn an_encoder_that_was_fine_tuned_on_a_held_out_label_is_rejected() {
    let mut fixture = create_fixture(|_, label| label);
    fixture.train(1).unwrap();
    let mut card: serde_json::Value =
        serde_json::from_str(&fixture.read_file("model.json")).unwrap();
    card.as_object_mut().unwrap().remove("content_crc32");
    card["model"]["utterance"] = json!({ "kind": "pretrained" });
    fs::create_dir(fixture.get_path("tuned")).unwrap();
    fixture.write_file("tuned/model.json", card.to_string());
    fixture.settings["model"]["embeddings"] = json!("tuned");
    fixture.settings["data"]["held_out"] = json!(["fear", "joy"]);
    fixture.assert_fails("was fine-tuned on joy, which `data.held_out` names");
}

#[test]
fn the_order_and_spelling_of_the_names_change_no_identity() {
    let mut fixture = create_fixture(|_, label| label);
    let identities = [
        json!(["fear", "disgust"]),
        json!(["DISGUST", "fear", "Fear"]),
        json!([]),
    ]
    .map(|names| {
        fixture.settings["data"]["held_out"] = names;
        let config = fixture.parse_config().unwrap();
        fixture.create_runner().describe_config(&config).identity
    });
    assert_eq!(identities[0], identities[1]);
    assert!(identities[2]["data"].is_null(), "{}", identities[2]);
}

#[test]
fn settings_that_cannot_teach_or_hide_a_label_are_errors() {
    for (table, key, value, expected) in [
        (
            "data",
            "held_out",
            json!(["feer"]),
            "names `feer`, but the labels are anger,",
        ),
        ("data", "held_out", json!(["neutral"]), "a background label"),
        ("data", "held_out", json!([""]), "marks an unlabelled turn"),
        (
            "data",
            "held_out",
            json!(["anger", "disgust", "fear", "joy"]),
            "to train on: neutral.",
        ),
        (
            "data",
            "labels",
            json!({ "fear": "anger" }),
            "names `fear`, but the labels are",
        ),
    ] {
        let mut fixture = create_fixture(|_, label| label);
        fixture.settings[table][key] = value;
        fixture.assert_fails(expected);
    }

    let mut fixture = create_fixture(|_, label| label);
    let chats = fixture
        .read_file("chats.csv")
        .replace(",fear,test", ",joy,test");
    fixture.write_file("chats.csv", chats + "rare,A,today,fear,test\n");
    fixture.assert_fails("no test episode has a query turn of the held-out label `fear`");

    let writer = ModelDirectoryWriter::create(&fixture.get_path("model"), false).unwrap();
    let (config, context) = (
        fixture.parse_config().unwrap(),
        writer.create_context(1, None, 1),
    );
    let result = (fixture.create_runner()).train_standalone_model(&config, &context, &mut |_| {});
    assert!(result.unwrap_err().to_string().contains("only `erc sweep`"));

    fixture.settings["model"]["utterance"] = json!({ "kind": "frozen" });
    fixture.settings["model"]["embeddings"] = json!("erc:emotions");
    fixture.assert_fails("cannot hide them");

    let mut fixture = Fixture::create_supervised();
    fixture.settings["data"]["held_out"] = json!(["joy"]);
    fixture.assert_fails("data.held_out: needs `model.head");
}
