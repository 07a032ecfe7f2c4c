//! `erc export` and `erc episodes`.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::common::{Fixture, parse_column, parse_rows};
use crate::outside_fixture::create_fixture;

#[test]
fn a_corpus_is_exported_with_its_suffixes() {
    let fixture = Fixture::with_file(
        "chats.csv",
        "conversation,speaker,text,label,split
a,Ann,Seen before.,joy,train
b,Ann,seen before,joy,test
c,Ann,\"Um, it’s late.\",Anger,test
c,Bob,=),,test
",
    );
    for (suffix, first_text) in [
        ("", "\"Um, it's late.\""),
        (":raw", "\"Um, it’s late.\""),
        (":stripped", "It's late."),
    ] {
        assert_eq!(
            fixture
                .run_ok(&format!("export chats.csv:unseen{suffix}"))
                .stdout,
            format!(
                "conversation,turn,speaker,text,label\nc,1,Ann,{first_text},anger\nc,2,Bob,'=),\n"
            )
        );
    }
    fixture.run_ok("export chats.csv -o test.jsonl");
    let last: Value = fixture
        .read("test.jsonl")
        .lines()
        .last()
        .unwrap()
        .parse()
        .unwrap();
    assert_eq!(
        last,
        json!({ "conversation": "c", "turn": 2, "speaker": "Bob", "text": "=)", "label": null })
    );
    fixture.assert_error("export chats.csv -o test.jsonl", "--force");
    fixture.assert_error("export chats.csv -o chats.csv --force", "is an input");
    fixture.assert_error("export chats.csv --split dev", "only to an experiment file");
}

#[test]
fn an_experiment_exports_the_splits_of_its_runs() {
    let fixture = create_fixture();
    fixture.write(
        "study.toml",
        "[data]
train = 'chats.csv'
dev = ['chats.csv:dev', 'chats.csv:dev:stripped']
labels = { fear = 'anger', joy = false }
shots = 1
",
    );
    let export = |options: &str| {
        fixture
            .run_ok(&format!("export study.toml {options}"))
            .stdout
    };
    let labels = HashSet::<String>::from_iter(parse_column(&export(""), "label"));
    assert_eq!(labels, ["", "anger", "neutral"].map(String::from).into());

    let [first, second] = [1, 2].map(|seed| export(&format!("--split train --seed {seed}")));
    assert_ne!(first, second);
    assert_eq!(
        HashSet::<String>::from_iter(parse_column(&first, "conversation")).len(),
        2
    );

    let dev = parse_rows(&export("--split dev"));
    assert_eq!(
        (
            &*dev[0]["conversation"],
            &*dev[dev.len() / 2]["conversation"]
        ),
        ("0", "0#2")
    );
    fixture.assert_error(
        "export study.toml --split test-2",
        "splits are train, dev, test-1",
    );
    fixture.assert_error(
        "episodes study.toml --set model.head.kind=linear",
        "it has no episodes",
    );
    fixture.assert_error("episodes study.toml -o episodes.csv", ".jsonl");
}
