//! A corrupt record, index or baseline gives tables, or an error that names the file.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};

use erc_report::{Baseline, BaselineComparison, Report};
use serde_json::{Value, json};

use crate::common::assert_contains;
use crate::release::{BASELINE, copy_release_files, load_results};

/// The episodic run with seed 2.
const RECORD: &str = "results/runs/552dad04458e8182/record.json";

fn replace_value(json: &Value, pointer: &str, value: &Value) -> Vec<u8> {
    let mut json = json.clone();
    *json.pointer_mut(pointer).unwrap() = value.clone();
    json.to_string().into_bytes()
}

/// The JSON pointers of a value and of all within it.
fn list_pointers(json: &Value, pointer: String) -> Vec<String> {
    let items = json.as_array().into_iter().flatten().enumerate();
    let entries = json.as_object().into_iter().flatten();
    let children = (items.map(|(index, item)| (index.to_string(), item)))
        .chain(entries.map(|(key, value)| (key.clone(), value)));
    let below = children.flat_map(|(key, child)| list_pointers(child, format!("{pointer}/{key}")));
    below.chain([pointer.clone()]).collect()
}

/// `json` truncated at many offsets, and with each value replaced by pseudorandom invalid ones.
fn list_corruptions(json: &Value) -> Vec<Vec<u8>> {
    let values = r#"[null, 0, -1, 3, 18446744073709551615, 1e308, -1e308, "", "../é\n", "9:1,;", [], [[1]], {}]"#;
    let values: Vec<Value> = serde_json::from_str(values).unwrap();
    let text = json.to_string().into_bytes();
    let mut copies = Vec::from_iter((0..text.len()).step_by(17).map(|end| text[..end].to_vec()));
    for pointer in list_pointers(json, String::new()) {
        for seed in 0..2 {
            let mut hasher = DefaultHasher::new();
            (seed, &pointer).hash(&mut hasher);
            let value = &values[hasher.finish() as usize % values.len()];
            copies.push(replace_value(json, &pointer, value));
        }
    }
    copies
}

#[track_caller]
fn assert_error(error: &anyhow::Error, expected: &str, remedies: &[&str]) {
    let error = format!("{error:#}");
    let has_remedy = remedies.iter().any(|remedy| error.contains(remedy));
    assert!(error.contains(expected) && has_remedy, "{error}");
}

#[test]
fn a_corrupt_record_or_index_gives_a_report_or_an_error() {
    for name in [RECORD, "results/study/index.json"] {
        let fixture = copy_release_files();
        // Two variants keep the reports small.
        let experiment = fixture.read("study.toml");
        fixture.write(
            "study.toml",
            experiment
                .split("[[variant]]\nname = \"logistic")
                .next()
                .unwrap(),
        );
        let directory = fixture.get_path("results/study");
        for copy in list_corruptions(&fixture.read_json(name)) {
            fixture.write(name, copy);
            match load_results(&fixture) {
                Ok(results) => Report::new(&results).write(&directory).unwrap(),
                Err(error) => assert_error(&error, name, &["delete it", "update erc"]),
            }
        }
    }
}

#[test]
fn an_inconsistent_record_is_rejected() {
    let fixture = copy_release_files();
    assert_eq!(load_results(&fixture).unwrap().runs().count(), 7);
    let mut record: Value = fixture.read_json(RECORD);
    let test = &mut record["outcome"]["tests"][0];
    test["topics"] = json!({ "work": test["confusion"] });
    let conversations = "/outcome/tests/0/conversations";
    for (pointer, value, problem) in [
        ("/id", json!("other"), "another run"),
        ("/seed", json!(9), "should have seed 2"),
        ("/outcome/tests", json!([]), "1 test results"),
        ("/outcome/labels/0", json!("neutral"), "twice"),
        ("/outcome/background/0", json!("calm"), "not among"),
        ("/outcome/training/best_epoch", json!(3), "3 of 2"),
        ("/outcome/training/best_epoch", json!(0), "0 of 2"),
        ("/outcome/training/curve/0/loss", json!(1e308), "curve"),
        ("/outcome/dev/scores/accuracy", json!(-0.5), "a score"),
        ("/outcome/dev/episodes/std/mcc", json!(9), "a spread"),
        ("/outcome/dev/confusion", json!([[1]]), "1 rows for 7"),
        ("/outcome/tests/0/topics/work", json!([]), "0 rows for 7"),
        ("/outcome/dev/confusion/0/0", json!(u64::MAX), "turns"),
        (conversations, json!("56:1,;"), "malformed"),
        (conversations, json!("0:1,"), "malformed"),
        (conversations, json!("0:1,;0:1,;"), "add up"),
        (
            conversations,
            json!("0:99999999999999999999,;0:1,;"),
            "add up",
        ),
    ] {
        fixture.write(RECORD, replace_value(&record, pointer, &value));
        let error = format!("{:#}", load_results(&fixture).unwrap_err());
        for expected in ["record.json", "delete it", problem] {
            assert_contains(&error, expected);
        }
    }
}

#[test]
fn a_corrupt_baseline_is_read_or_gives_an_error() {
    let fixture = copy_release_files();
    let path = fixture.get_path(BASELINE);
    let valid = Baseline::from_results(&load_results(&fixture).unwrap());
    for copy in list_corruptions(&json!(valid)) {
        fixture.write(BASELINE, copy);
        match Baseline::read(&path) {
            Ok(read) => drop(BaselineComparison::new(&read, &valid, &[].into()).to_text()),
            Err(error) => assert_error(&error, BASELINE, &["--bless"]),
        }
    }
    let read_error = || Baseline::read(&path).unwrap_err();
    fixture.write(
        BASELINE,
        replace_value(&json!(valid), "/entries/0/scores/mcc", &json!(2)),
    );
    assert_error(&read_error(), "out of range", &["--bless"]);
    // A sparse file takes no disk space.
    fs::File::create(&path).unwrap().set_len(1 << 33).unwrap();
    assert_error(&read_error(), "larger than", &["--bless"]);
}
