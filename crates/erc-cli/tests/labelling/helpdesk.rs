//! `predict` on helpdesk exports: roles, background labels, synonyms and blanks.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::common::{Fixture, assert_contains, parse_column, parse_rows};
use crate::toy_data::create_toy_fixture;

const PREDICT: &str = "predict --encoder encoder --support";

fn create_helpdesk_fixture() -> Fixture {
    let fixture = create_toy_fixture();
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/cases/helpdesk");
    for entry in fs::read_dir(directory).unwrap() {
        let entry = entry.unwrap();
        let name = entry.file_name().into_string().unwrap();
        fixture.write(&name, fs::read(entry.path()).unwrap());
    }
    fixture
}

fn run_predict(fixture: &Fixture, arguments: &str) -> String {
    fixture.run_ok(&format!("{PREDICT} {arguments}")).stdout
}

fn predict_confusion(fixture: &Fixture, arguments: &str) -> Vec<String> {
    parse_column(&run_predict(fixture, arguments), "p_confusion")
}

fn collect_error(fixture: &Fixture, arguments: &str) -> String {
    fixture.run_err(&format!("{PREDICT} {arguments}")).stderr
}

#[test]
fn roles_are_recognised_or_mapped_or_rejected() {
    let fixture = create_helpdesk_fixture();
    let expected = predict_confusion(&fixture, "november.csv december.csv");
    assert_eq!(
        predict_confusion(&fixture, "november.csv december-other-roles.csv"),
        expected
    );

    let renamed = fixture
        .read("december.csv")
        .replace(",customer,", ",patient,");
    fixture.write("renamed.csv", renamed);
    let error = collect_error(&fixture, "november.csv renamed.csv");
    assert_contains(&error, "cannot match `patient`");
    assert_contains(&error, "--role VALUE=ROLE");
    assert_contains(
        &collect_error(&fixture, "renamed.csv november.csv"),
        "cannot match `customer`",
    );
    assert_eq!(
        predict_confusion(&fixture, "november.csv renamed.csv --role patient=customer"),
        expected
    );
    let without_roles = predict_confusion(&fixture, "november.csv renamed.csv --ignore-roles");
    assert_eq!(
        predict_confusion(&fixture, "november.csv december.csv --ignore-roles"),
        without_roles
    );
    assert_ne!(without_roles, expected);
}

#[test]
fn recurring_speakers_are_unmatched_roles_and_are_not_quoted() {
    let fixture = create_toy_fixture();
    fixture.write(
        "new.csv",
        fixture.read("chats.csv").replace("visiteur", "Zelda"),
    );
    let error = collect_error(&fixture, "chats.csv new.csv");
    assert_contains(&error, "the speaker of line 2");
    assert!(!error.to_lowercase().contains("zelda"));
    let output = run_predict(&fixture, "new.csv chats.csv");
    assert!(!parse_column(&output, "predicted").contains(&String::new()));
}

#[test]
fn a_role_without_labelled_turns_gets_no_prediction_and_is_not_scored() {
    let fixture = create_helpdesk_fixture();
    let arguments = "november-customers-only.csv december.csv";
    let rows = parse_rows(&run_predict(&fixture, arguments));
    for row in &rows {
        assert_eq!(row["predicted"].is_empty(), row["role"] != "customer");
        assert_eq!(row["p_anger"].is_empty(), row["role"] != "customer");
    }
    for extension in ["csv", "xlsx", "jsonl", "parquet"] {
        run_predict(&fixture, &format!("{arguments} -o out.{extension}"));
        let score = fixture.run_ok(&format!("score out.{extension} --json"));
        let score: Value = score.stdout.parse().unwrap();
        assert_eq!(score["scored"], rows.len() - 37, "{extension}");
    }
}

#[test]
fn a_support_set_needs_a_background_label_or_no_background() {
    let fixture = create_helpdesk_fixture();
    let arguments = "november-ras.csv december.csv";
    assert_contains(&collect_error(&fixture, arguments), "`--background RAS`");
    let count_background = |arguments: &str| {
        let stderr = fixture.run_ok(&format!("{PREDICT} {arguments}")).stderr;
        stderr.matches("  background").count()
    };
    assert_eq!(
        count_background(&format!("{arguments} --background RAS")),
        1
    );
    assert_eq!(count_background(&format!("{arguments} --no-background")), 0);
    assert_eq!(
        count_background("november.csv december.csv --background confusion"),
        2
    );
}

#[test]
fn synonyms_are_rejected_with_the_map_that_merges_them() {
    let fixture = create_helpdesk_fixture();
    let arguments = "november-two-languages.csv december.csv";
    let flags = "--map neutre=neutral --map colère=anger";
    assert_contains(&collect_error(&fixture, arguments), flags);
    assert_eq!(
        run_predict(&fixture, &format!("{arguments} {flags}")),
        run_predict(&fixture, "november.csv december.csv")
    );
    let separate = format!("{arguments} --map neutre=neutral --map colère=colère");
    assert_contains(&run_predict(&fixture, &separate), "p_colère");
}

#[test]
fn ambiguous_blanks_are_rejected_until_their_meaning_is_given() {
    let fixture = create_helpdesk_fixture();
    let arguments = "november-blank-neutral.csv december.csv";
    assert_contains(&collect_error(&fixture, arguments), "`--blanks background`");
    // A conversation without any label stays unused.
    let rows = parse_rows(&fixture.read("november-blank-neutral.csv"));
    let is_labelled = |line: &&str| {
        let mut labelled = rows.iter().filter(|row| !row["label"].is_empty());
        line.starts_with("ticket_id") || labelled.any(|row| line.starts_with(&row["ticket_id"]))
    };
    let november = fixture.read("november.csv");
    fixture.write(
        "filled.csv",
        Vec::from_iter(november.lines().filter(is_labelled)).join("\n"),
    );
    assert_eq!(
        run_predict(&fixture, &format!("{arguments} --blanks background")),
        run_predict(&fixture, "filled.csv december.csv")
    );
    let output = run_predict(&fixture, &format!("{arguments} --blanks unlabelled"));
    assert!(parse_column(&output, "predicted").contains(&String::new()));

    fixture.write(
        "one.csv",
        "conversation,text,label\n1,furieux,A\n1,train,\n",
    );
    assert_contains(
        &run_predict(&fixture, "one.csv chats.csv --blanks background"),
        ",p_A,p_neutral\n",
    );
}

#[test]
fn output_labels_have_no_escape_code_or_zero_fraction() {
    let fixture = create_toy_fixture();
    fixture.write(
        "odd.csv",
        "text,label\nravi,1.0\nmerci,1\nfurieux,\u{1b}[31mA\u{1b}[0m\ntrain,neu\n",
    );
    let output = fixture.run_ok(&format!("{PREDICT} odd.csv chats.csv"));
    assert_contains(&output.stdout, ",predicted,p_1,p_A,p_neu\n");
    assert!(!output.stderr.contains("[31m"));
}

/// Trains `model` on the toy chats, whose columns `case`, `who` and `said` it must map.
fn train_mapped_model() -> Fixture {
    let fixture = create_toy_fixture();
    let chats = fixture.read("chats.csv");
    fixture.write(
        "mapped.csv",
        chats.replace("conversation,speaker,text", "case,who,said"),
    );
    fixture.write(
        "study.toml",
        r#"data = { train = "mapped.csv", columns = { conversation = "case", speaker = "who", text = "said" } }
        [model]
        embeddings = "words.vec"
        utterance.kind = "average"
        context.kind = "none"
        head.kind = "logistic"
        crf = false"#,
    );
    fixture.run_ok("train study.toml --out model");
    fixture
}

fn predict_joy(fixture: &Fixture, arguments: &str) -> Vec<String> {
    let output = fixture.run_ok(&format!("predict --model model {arguments}"));
    parse_column(&output.stdout, "p_Joie")
}

#[test]
fn a_model_applies_its_stored_columns_where_the_input_has_them() {
    let fixture = train_mapped_model();
    fixture.write(
        "partial.csv",
        fixture.read("mapped.csv").replace("said", "wrote"),
    );
    let expected = predict_joy(&fixture, "chats.csv");
    assert_eq!(predict_joy(&fixture, "mapped.csv"), expected);
    assert_eq!(
        predict_joy(&fixture, "partial.csv --column text=wrote"),
        expected
    );
}

#[test]
fn a_model_saved_without_roles_keeps_its_role_vocabulary() {
    let fixture = train_mapped_model();
    let chats = fixture.read("chats.csv");
    fixture.write("admin.csv", chats.replace("opérateur", "admin"));
    fixture.write("person.csv", chats.replace("opérateur", "Zelda"));
    let expected = predict_joy(&fixture, "chats.csv");
    assert_eq!(predict_joy(&fixture, "admin.csv"), expected);

    let mut card: Value = fixture.read_json("model/model.json");
    let fields = card.as_object_mut().unwrap();
    fields.retain(|key, _| !["reads_roles", "roles", "content_crc32"].contains(&key.as_str()));
    fixture.write("model/model.json", card.to_string());
    let without_role = predict_joy(&fixture, "person.csv");
    assert_ne!(without_role, expected);
    assert_eq!(predict_joy(&fixture, "admin.csv"), without_role);
    assert_eq!(
        predict_joy(&fixture, "admin.csv --role admin=agent"),
        expected
    );
}

#[test]
fn a_message_over_the_token_limit_is_truncated_and_counted() {
    let fixture = train_mapped_model();
    // The sentences after the 63rd are one text, which is too long.
    let text = "ravi ".repeat(11_000);
    fixture.write(
        "long.csv",
        format!("text\nravi\n{text}{}\n", "furieux ".repeat(900)),
    );
    let output = fixture.run_ok("predict --model model long.csv --ignore-roles");
    assert_contains(&output.stderr, "1 messages of the input exceed");
    assert_eq!(parse_column(&output.stdout, "predicted"), ["Joie"; 2]);
}
