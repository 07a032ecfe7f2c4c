//! Model directories of the released format, intact and corrupted. `fixtures/make_models.sh` wrote them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use erc_infer::{Labeller, TurnLabel};
use serde_json::{Value, json};

const MODELS: [&str; 3] = ["linear", "prototypes", "logistic"];

fn get_fixture_path(name: &str) -> PathBuf {
    Path::new("tests/fixtures").join(name)
}

/// Each conversation has other words, so each call gives the one model another token table.
#[test]
fn released_models_give_the_released_predictions() -> Result<()> {
    for name in MODELS {
        let mut labeller = Labeller::load(get_fixture_path(name))?;
        let csv = fs::read_to_string(get_fixture_path(name).with_extension("csv"))?;
        let rows = Vec::from_iter(
            csv.lines()
                .skip(1)
                .map(|line| Vec::from_iter(line.split(','))),
        );
        for rows in rows.chunk_by(|a, b| a[0] == b[0]) {
            let turns = labeller.label_conversation(rows.iter().map(|row| (row[1], row[2])))?;
            assert_eq!(turns.len(), rows.len());
            for (turn, row) in turns.iter().zip(rows) {
                assert_eq!(turn.label, row[5], "{name}");
                for (actual, expected) in turn.probabilities.iter().zip(&row[6..]) {
                    assert!((actual - expected.parse::<f32>()?).abs() < 1e-4, "{name}");
                }
            }
        }
    }
    Ok(())
}

#[test]
fn text_is_normalised_and_no_turns_give_no_labels() -> Result<()> {
    let mut labeller = Labeller::load(get_fixture_path("linear"))?;
    let expected = labeller.label_conversation([("", "furious")])?;
    assert_eq!(
        labeller.label_conversation([("", "ｆuri\u{ad}ous")])?,
        expected
    );
    assert_eq!(labeller.label_conversation([("", ""); 0])?, []);
    Ok(())
}

/// The JSON pointers of all numbers, nulls and arrays. An array's first element stands for the rest.
fn list_pointers(value: &Value, pointer: String) -> Vec<String> {
    match value {
        Value::Object(table) => (table.iter())
            .flat_map(|(key, value)| list_pointers(value, format!("{pointer}/{key}")))
            .collect(),
        Value::Array(list) => (list.iter().take(1))
            .flat_map(|first| list_pointers(first, format!("{pointer}/0")))
            .chain([pointer.clone()])
            .collect(),
        Value::Number(_) | Value::Null => vec![pointer],
        _ => Vec::new(),
    }
}

/// Labels with a copy of the model `name`, whose `file` has `value` at `pointer`.
fn label_with_edit(name: &str, file: &str, pointer: &str, value: Value) -> Result<Vec<TurnLabel>> {
    let (original, copy) = (get_fixture_path(name), tempfile::tempdir()?);
    for entry in fs::read_dir(original.canonicalize()?)? {
        let entry = entry?;
        let target = copy.path().join(entry.file_name());
        if entry.file_name() == file {
            let mut json: Value = serde_json::from_slice(&fs::read(entry.path())?)?;
            *json.pointer_mut(pointer).unwrap() = value.clone();
            fs::write(target, json.to_string())?;
        } else {
            std::os::unix::fs::symlink(entry.path(), target)?;
        }
    }
    Labeller::load(copy.path())?.label_conversation([("visitor", "I am glad"); 3])
}

#[test]
fn any_invalid_number_gives_labels_or_an_error_with_a_remedy() {
    for name in MODELS {
        for file in ["model.json", "classifier.json"] {
            let Ok(json) = fs::read(get_fixture_path(name).join(file)) else {
                continue;
            };
            let values = json!([0, -1, 1u64 << 40, 1e300, []]);
            for pointer in list_pointers(&serde_json::from_slice(&json).unwrap(), String::new()) {
                for value in values.as_array().unwrap() {
                    if let Err(error) = label_with_edit(name, file, &pointer, value.clone()) {
                        let error = format!("{error:#}");
                        let has_remedy =
                            error.contains("directory again") || error.contains("upgrade erc");
                        assert!(has_remedy, "{pointer} = {value}: {error}");
                    }
                }
            }
        }
    }
}

#[test]
fn each_card_check_names_its_field() {
    for (pointer, value, expected) in [
        ("/labels", json!(["joy"]), "`labels` has 1 values"),
        ("/labels/0", json!("zeal"), "`labels` is not sorted"),
        ("/spellings", json!([]), "`spellings` has 0 values"),
        ("/background/0", json!(3), "`background` has the index 3"),
        ("/offsets", json!([0]), "`offsets` has 1 values, expected 3"),
        ("/offsets/0", json!(1e300), "`offsets` has the value inf"),
        ("/framing/pad_turns", json!(0), "`framing.pad_turns` is 0"),
    ] {
        let error = label_with_edit("linear", "model.json", pointer, value).unwrap_err();
        assert!(format!("{error:#}").contains(expected), "{error:#}");
    }
}
