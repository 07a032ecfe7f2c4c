//! The lines that corpora share, in `erc inspect` and in a sweep's tables.

use serde_json::{Value, json};

use crate::common::{Fixture, assert_contains};
use crate::experiment::{EXPERIMENT, SWEEP, create_project};

/// Writes `more.csv`, whose first conversation is the sample's first test conversation in capitals.
/// Returns that conversation's turn count.
fn write_second_corpus(fixture: &Fixture) -> usize {
    let store = erc_data::ResourceStore::new("unused").offline(true);
    let spec = "sample-en".parse().unwrap();
    let test = store.load(&spec, erc_data::Split::Test, Default::default());
    let turns = test.unwrap().conversations.remove(0).turns;
    let mut rows = String::from("conversation,text,label\n");
    for turn in &turns {
        rows += &format!(
            "1,{},angry\n",
            turn.text.to_uppercase().replace([',', '"'], "")
        );
    }
    fixture.write("more.csv", rows + "2,Hi.,neutral\n");
    turns.len()
}

#[test]
fn inspect_counts_the_copies_in_another_corpus() {
    let fixture = Fixture::new();
    let turn_count = write_second_corpus(&fixture);
    let command = "inspect more.csv --against sample-en:test";
    fixture.assert_stdout(command, "all in sample-en:test (test)  1");
    let output = fixture.run_ok(&format!("{command} --json"));
    let inspection: Value = serde_json::from_str(&output.stdout).unwrap();
    let expected = json!([{
        "split": "all",
        "corpus": "sample-en:test",
        "corpus_split": "test",
        "conversations": 1,
        "utterances": turn_count,
    }]);
    assert_eq!(inspection["overlaps"], expected);
}

#[test]
fn a_table_says_which_rows_had_other_training_data() {
    let experiment = EXPERIMENT.replace("[1, 2]", "[1]");
    let fixture = create_project(&(experiment + "data.train = ['sample-en', 'more.csv']"));
    let turn_count = write_second_corpus(&fixture);
    let table = fixture.run_ok(SWEEP).stdout;
    for note in [
        "sample-en (train) and more.csv (train).",
        "in more.csv (train), read angry as anger.",
        &format!("1 of 2 conversations of more.csv (train), with {turn_count} turns, share lines"),
    ] {
        assert_contains(&table, &format!("Training data of NoCRF: {note}"));
    }
}
