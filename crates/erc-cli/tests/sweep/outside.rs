//! Variants with `predictions`, which score a file in place of a training.

use std::collections::HashMap;

use erc_metrics::Metric;
use serde_json::{Value, json};

use crate::common::{Fixture, assert_contains, parse_rows};
use crate::experiment::{EXPERIMENT, SUMMARY, SWEEP, create_project, read_records};
use crate::outside_fixture::{FIRST, SECOND, assert_fields_close, create_fixture, load_reference};

/// The default embeddings are not downloaded, so a run that located them would fail.
const TWO_FILES: &str = "seeds = [1, 2]
tables.baseline = 'First'
data.train = 'chats.csv'
[[variant]]
name = 'First'
predictions = 'first.csv'
[[variant]]
name = 'Second'
predictions = 'second.csv'
";

fn create_study(experiment: &str) -> Fixture {
    let fixture = create_fixture();
    fixture.write("study.toml", experiment);
    fixture
}

fn parse_number(row: &HashMap<String, String>, column: &str) -> f64 {
    row[column].parse().unwrap()
}

#[test]
fn scores_intervals_and_tests_match_scikit_learn_and_scipy() {
    let (fixture, reference) = (create_study(TWO_FILES), load_reference());
    let table = fixture.run_ok(SWEEP).stdout;
    assert_contains(
        &table,
        "outside predictions, and not trained here: First; Second.",
    );
    assert_contains(
        &table,
        &format!(
            "wrong: Second ({} of {}).",
            reference["unknown"], reference["turns"]
        ),
    );

    let (summary, mut actual) = (parse_rows(&fixture.read(SUMMARY)).remove(1), json!({}));
    assert_eq!(
        [
            &summary["seeds"],
            &summary["outside"],
            &summary["dev_accuracy"]
        ],
        ["1", "true", ""]
    );
    for row in parse_rows(&fixture.read("results/study/comparisons.csv")) {
        let metric = &row["metric"];
        for column in [metric.clone(), format!("{metric}_ci_high")] {
            actual[&column] = json!(parse_number(&summary, &column));
        }
        for column in ["difference", "p"] {
            actual[format!("{metric}_{column}")] = json!(parse_number(&row, column));
        }
    }
    assert_fields_close(&actual, &reference["second"]);
    assert_contains(
        &fixture.read("results/study/plots/scores-chats_csv.svg"),
        "outside predictions",
    );
    assert_contains(
        &fixture.read("results/study/plots/confusion-chats_csv-second.svg"),
        "(any other)",
    );

    // The run's own file cites conversations by position, and keeps the unknown predictions.
    let run_id = &fixture.read_column("results/study/runs.csv", "run")[1];
    let own_file = format!("results/runs/{run_id}/predictions-test-1.jsonl");
    let output = fixture.run_ok(&format!(
        "score first.csv {own_file} --gold chats.csv --json"
    ));
    assert_fields_close(
        &output.stdout.parse::<Value>().unwrap()["files"][1],
        &reference["second"],
    );
}

#[test]
fn only_a_changed_file_makes_a_new_run() {
    let experiment = "seeds = [1, 2]
data.train = 'chats.csv'
grid.train.learning_rate = [0.1, 0.2]
[[variant]]
name = 'Mine'
predictions = 'mine-{seed}.csv'
";
    let fixture = create_study(experiment);
    fixture.write("mine-1.csv", FIRST);
    fixture.assert_error(SWEEP, "mine-2.csv does not exist");
    fixture.write("mine-2.csv", FIRST);
    fixture.assert_log(SWEEP, "2 of 2 runs to train");

    fixture.write("mine-2.csv", SECOND);
    fixture.assert_stdout("report study.toml", "(stale)");
    fixture.write("study.toml", format!("model.crf = false\n{experiment}"));
    fixture.assert_log(SWEEP, "1 of 2 runs to train");
    assert_eq!(fixture.read_column(SUMMARY, "seeds"), ["2"]);
    assert_ne!(fixture.read_column(SUMMARY, "accuracy_seed_std"), ["0.0"]);
}

#[test]
fn invalid_predictions_and_settings_stop_the_sweep() {
    let (fixture, lines) = (create_study(TWO_FILES), Vec::from_iter(SECOND.lines()));
    for (contents, expected) in [
        (lines[..lines.len() - 1].join("\n"), "(missing turns: 1)"),
        (
            format!("{SECOND}{}\n", lines[1]),
            "repeats the turn of line 2",
        ),
        (format!("{SECOND}secret,1,joy\n"), "(extra rows: 1)"),
        (
            "conversation,turn,predicted\n0,1,3\n".to_owned(),
            "no `predicted` cell is a label",
        ),
        (
            "episode,conversation,turn,predicted\n1,0,1,joy\n".to_owned(),
            "scored on whole splits",
        ),
        (
            "split,conversation,turn,predicted\nsecret,0,1,joy\n".to_owned(),
            "line 2: `split` must be one of dev, test-1",
        ),
    ] {
        fixture.write("second.csv", contents);
        let error = fixture.run_err(SWEEP).stderr;
        assert_contains(&error, expected);
        assert!(!error.contains("secret"), "{error}");
    }
    fixture.assert_error(&format!("{SWEEP} --dev-only"), "no validation rows");
    fixture.assert_error("train study.toml --out model", "has no model to train");
    for (experiment, expected) in [
        (
            format!("{TWO_FILES}train.patience = 3"),
            "line 10: `train.patience`",
        ),
        (
            TWO_FILES.replace("second.csv", "{sed}.csv"),
            "`{sed}` is not a placeholder",
        ),
        (
            format!("predictions = 'first.csv'\n{TWO_FILES}"),
            "under a [[variant]]",
        ),
    ] {
        fixture.write("study.toml", experiment);
        fixture.assert_error(SWEEP, expected);
    }
    assert!(!fixture.get_path("results").exists());
}

#[test]
fn validation_and_several_test_sets_take_a_column_or_a_file_each() {
    let fixture = create_study(
        "[data]
train = 'chats.csv'
test = ['chats.csv:test', 'chats.csv:test:stripped']
[[variant]]
name = 'Column'
predictions = 'all.csv'
[[variant]]
name = 'Files'
predictions = '{split}.csv'
",
    );
    fixture.write("all.csv", FIRST);
    fixture.assert_error(SWEEP, "the same ids denote different conversations");

    let dev = fixture.run_ok("export chats.csv:dev").stdout;
    let dev = parse_rows(&dev)
        .into_iter()
        .map(|row| format!("{},{},{}\n", row["conversation"], row["turn"], row["label"]));
    let dev = format!("conversation,turn,predicted\n{}", String::from_iter(dev));
    let mut all = "split,conversation,turn,predicted\n".to_owned();
    for (split, contents) in [("dev", &*dev), ("test-1", FIRST), ("test-2", SECOND)] {
        fixture.write(&format!("{split}.csv"), contents);
        all.extend(
            contents
                .lines()
                .skip(1)
                .map(|line| format!("{split},{line}\n")),
        );
    }
    fixture.write("all.csv", all);
    fixture.run_ok(SWEEP);
    for record in read_records(&fixture) {
        assert_eq!(record.outcome.dev.scores[Metric::Accuracy], 1.0);
        assert_eq!(record.outcome.tests[0].confusion.count_unknown(), 0);
        assert_fields_close(
            &json!(record.outcome.tests[1].scores),
            &json!({ "macro_f1": load_reference()["second"]["macro_f1"] }),
        );
    }
    fixture.run_ok(&format!("{SWEEP} --dev-only"));
    assert_eq!(
        fixture.read_column("results/study.dev-only/summary.csv", "dev_accuracy"),
        ["1.0", "1.0"]
    );

    // These two test sets have the same conversations, so they share rows.
    fixture.write("all.csv", FIRST);
    let options = "--only Column --dry-run --set data.test=['chats.csv:test','chats.csv:unseen']";
    fixture.assert_log(&format!("{SWEEP} {options}"), "1 of 1 runs");
}

#[test]
fn episodes_are_those_of_the_trained_variants() {
    let outside = "[[variant]]
name = 'PerEpisode'
predictions = 'episodes-{episodes.shots}.csv'
[[variant]]
name = 'PerTurn'
predictions = 'turns.csv'
";
    let fixture = create_project(&format!("{}{outside}", EXPERIMENT.replace("[1, 2]", "[1]")));
    let export = fixture.run_ok("export study.toml").stdout;
    fixture.write("turns.csv", export.replacen("label", "predicted", 1));

    // The system answers with the episode's first label, except in episode 1.
    let (turns, mut accuracies, mut unknown_count) = (parse_rows(&export), Vec::new(), 0);
    let mut predictions = "episode,conversation,turn,predicted\n".to_owned();
    for line in fixture.run_ok("episodes study.toml").stdout.lines().skip(3) {
        let episode: Value = line.parse().unwrap();
        assert_eq!(episode["split"], "test-1");
        let has_item =
            |key: &str, item: &str| episode[key].as_array().unwrap().contains(&json!(item));
        let answer = match episode["episode"].as_u64().unwrap() {
            1 => &turns
                .iter()
                .find(|turn| !has_item("labels", &turn["label"]))
                .unwrap()["label"],
            _ => episode["labels"][0].as_str().unwrap(),
        };
        let (mut scored_count, mut correct_count) = (0, 0);
        for turn in turns
            .iter()
            .filter(|turn| has_item("query", &turn["conversation"]))
        {
            predictions += &format!(
                "{},{},{},{answer}\n",
                episode["episode"], turn["conversation"], turn["turn"]
            );
            if has_item("labels", &turn["label"]) {
                scored_count += 1;
                correct_count += i32::from(turn["label"] == answer);
                unknown_count += i32::from(!has_item("labels", answer));
            }
        }
        accuracies.push(f64::from(correct_count) / f64::from(scored_count));
    }
    fixture.write("episodes-2.csv", &predictions);
    let table = fixture
        .run_ok(&format!(
            "{SWEEP} --only Full --only PerEpisode --only PerTurn"
        ))
        .stdout;
    assert_contains(&table, "labels and support set: PerTurn.");
    assert_contains(&table, &format!("wrong: PerEpisode ({unknown_count} of"));
    assert_eq!(
        fixture.read_column(SUMMARY, "macro_f1_group"),
        ["1", "1", "1"]
    );
    let summary = parse_rows(&fixture.read(SUMMARY));
    let expected = accuracies.iter().sum::<f64>() / 5.0;
    assert!((parse_number(&summary[1], "accuracy") - expected).abs() < 1e-9);
    assert_eq!(parse_number(&summary[2], "accuracy"), 1.0);

    // Equal counts for each turn show that the trained run had the same queries.
    let run_ids = fixture.read_column("results/study/runs.csv", "run");
    let [trained, outside] =
        [0, 1].map(|index| format!("results/runs/{}/predictions-test-1.jsonl", run_ids[index]));
    let output: Value = fixture
        .run_ok(&format!("score {trained} {outside} --json"))
        .stdout
        .parse()
        .unwrap();
    assert_fields_close(
        &output["files"][1],
        &json!({ "accuracy": expected, "episodes": 5 }),
    );
    fixture.assert_error(
        &format!("score {trained} turns.csv"),
        "not scored on the same turns",
    );
}

#[test]
fn the_protocol_is_that_of_the_first_trained_variant() {
    let fixture = create_project(
        "data = { train = 'sample-en', pad_turns = 6 }
[[variant]]
name = 'Mine'
predictions = 'mine.csv'
[[variant]]
name = 'Trained'
model = { embeddings = 'tiny.vec', head = { kind = 'linear' } }
train.max_steps = 1
",
    );
    let export = fixture.run_ok("export sample-en").stdout;
    fixture.write("mine.csv", export.replacen("label", "predicted", 1));
    assert_contains(&fixture.run_ok(SWEEP).stdout, "Precision: fp32.");
    assert_eq!(fixture.read_column(SUMMARY, "accuracy_group"), ["1", "1"]);
    assert_eq!(fixture.read_column(SUMMARY, "accuracy")[0], "1.0");
}

#[test]
fn held_out_labels_are_exported_and_scored_only_in_test_data() {
    let fixture = create_study(
        "data = { train = 'chats.csv', held_out = ['fear'] }
episodes = { shots = 1, queries = 1, dev = 2, test = 2 }
[[variant]]
name = 'Mine'
predictions = 'second.csv'
",
    );
    for (split, has_label) in [("train", false), ("dev", false), ("test", true)] {
        let output = fixture.run_ok(&format!("export study.toml --split {split}"));
        assert_eq!(output.stdout.contains(",fear\n"), has_label, "{split}");
    }
    let table = fixture.run_ok(SWEEP).stdout;
    let (_, held_out_table) = table.split_once("Held-out labels on").unwrap();
    assert_contains(held_out_table, "outside predictions");
}
