//! Defaults that give the right result or an error.

use std::fs;

use serde_json::Value;

use crate::common::{Fixture, assert_contains, parse_column, parse_rows};
use crate::toy_data::create_toy_fixture;

const PREDICT: &str = "predict --encoder encoder --support";

/// `words.vec` has no word of a label's name or of a built-in example's, apart from the French cues.
pub const EXPERIMENT: &str = r#"
seeds = [1]
data.train = "chats.csv"
model = { embeddings = "words.vec", utterance.kind = "average", context.kind = "none", head.kind = "logistic", crf = false }
"#;

pub fn create_project() -> Fixture {
    let fixture = create_toy_fixture();
    fixture.write("study.toml", EXPERIMENT);
    fixture
}

fn inspect_file(fixture: &Fixture, arguments: &str) -> Value {
    let output = fixture.run_ok(&format!("inspect --json {arguments}"));
    output.stdout.parse().unwrap()
}

#[test]
fn a_generated_split_keeps_every_spelling_of_an_id() {
    let fixture = create_toy_fixture();
    let mut chats = String::from("conversation,text\n");
    for id in 1..=9 {
        let full_width = char::from_u32(u32::from('０') + id).unwrap();
        chats += &format!("{id}.0,a{id}\n{id},b{id}\n{full_width},c{id}\n");
    }
    fixture.write("ids.csv", chats);
    let count_rows = |suffix| {
        let output = fixture.run_ok(&format!("{PREDICT} chats.csv ids.csv:{suffix}"));
        parse_rows(&output.stdout).len()
    };
    assert_eq!(["train", "dev", "unseen"].map(count_rows), [21, 3, 3]);
}

#[test]
fn an_input_without_roles_is_labelled_by_a_fit_without_roles() {
    let fixture = create_toy_fixture();
    fixture.write("new.csv", "text\nravi merci\nfurieux train\n");
    let [actual, expected] = ["", "--ignore-roles"].map(|option| {
        fixture
            .run_ok(&format!("{PREDICT} chats.csv new.csv {option}"))
            .stdout
    });
    assert_eq!(actual, expected);
}

#[test]
fn turns_without_a_role_are_rejected_if_many_and_left_empty_if_few() {
    let fixture = create_toy_fixture();
    let chats = fixture.read("chats.csv");
    fixture.write("many.csv", chats.replace("visiteur", ""));
    fixture.assert_error(&format!("{PREDICT} chats.csv many.csv"), "have no role");
    fixture.write("few.csv", chats.replacen("visiteur", "", 1));
    for row in parse_rows(
        &fixture
            .run_ok(&format!("{PREDICT} chats.csv few.csv"))
            .stdout,
    ) {
        assert_eq!(row["predicted"].is_empty(), row["speaker"].is_empty());
    }
}

#[test]
fn a_model_checks_the_roles_of_its_input() {
    let fixture = create_project();
    let chats = fixture.read("chats.csv");
    let remove_agent_label = |line: &str| match line.contains("opérateur") {
        true => format!("{},\n", line.rsplit_once(',').unwrap().0),
        false => format!("{line}\n"),
    };
    fixture.write(
        "chats.csv",
        String::from_iter(chats.lines().map(remove_agent_label)),
    );
    fixture.run_ok("train study.toml --out model");
    for row in parse_rows(&fixture.run_ok("predict --model model chats.csv").stdout) {
        assert_eq!(row["predicted"].is_empty(), row["speaker"] == "opérateur");
    }
    fixture.write("renamed.csv", chats.replace("visiteur", "Zelda"));
    fixture.write("texts.csv", "text\nravi ravi\n");
    fixture.assert_error(
        "predict --model model renamed.csv",
        "cannot match the speaker of line 2",
    );
    fixture.assert_error("predict --model model texts.csv", "--ignore-roles");
    fixture.assert_stdout(
        "predict --model model texts.csv --ignore-roles",
        "ravi,Joie",
    );
}

#[test]
fn a_generated_test_split_has_no_conversation_that_the_model_was_trained_on() {
    let fixture = create_project();
    fixture.run_ok("train study.toml --out model");
    let list_ids = |suffix| {
        let output = fixture.run_ok(&format!("predict --model model chats.csv:{suffix}"));
        (parse_column(&output.stdout, "conversation"), output.stderr)
    };
    let (trained_ids, _) = list_ids("train");
    assert!(!list_ids("test").1.contains("left out"));
    let chats = fixture.read("chats.csv");
    fixture.write(
        "chats.csv",
        chats.replacen("label\n", "label\nnew,visiteur,ravi,Joie\n", 1),
    );
    let (test_ids, log) = list_ids("test");
    assert_contains(
        &log,
        "conversations that the model was trained on in this split",
    );
    assert!(!test_ids.is_empty() && test_ids.iter().all(|id| !trained_ids.contains(id)));
}

#[test]
fn a_cross_validated_score_says_if_the_encoder_was_trained_on_the_support() {
    let fixture = create_project();
    fixture.run_ok(
        "train study.toml --out model --set model.head.kind=linear --set train.max_epochs=1",
    );
    let predict = |support| {
        let arguments = format!("predict --model model --support {support} chats.csv:dev");
        fixture.run_ok(&arguments).stderr
    };
    // 70% of the 80 conversations.
    assert_contains(
        &predict("chats.csv"),
        "too high: the model was trained on 56 of",
    );
    assert!(!predict("chats.csv:test").contains("too high"));
}

#[test]
fn a_report_marks_the_runs_of_a_changed_file_as_stale() {
    let fixture = create_project();
    fixture.run_ok("sweep study.toml --devices cpu");
    let is_stale = || {
        fixture
            .run_ok("report study.toml")
            .stdout
            .contains("study (stale)")
    };
    assert!(!is_stale());
    fixture.write(
        "chats.csv",
        fixture.read("chats.csv").replacen("Joie", "Neutre", 1),
    );
    assert!(is_stale());
    fs::remove_file(fixture.get_path("chats.csv")).unwrap();
    assert!(!is_stale());
}

#[test]
fn data_background_adds_to_the_usual_names_unless_it_is_exact() {
    let fixture = create_project();
    for (settings, expected) in [
        ("background=['joie']", &["joie", "neutre"][..]),
        (
            "background=['joie'] --set data.exact_background=true",
            &["joie"],
        ),
        ("background=[]", &[]),
    ] {
        fixture.run_ok(&format!(
            "train study.toml --out model --force --set data.{settings}"
        ));
        let scores: Value = fixture.read_json("model/scores.json");
        assert_eq!(scores["background"], Value::from(expected));
    }
    fixture.assert_error(
        "train study.toml --out other --set data.exact_background=true",
        "needs `data.background`",
    );
}

#[test]
fn label_names_and_built_in_examples_need_no_word_vector() {
    let fixture = create_project();
    fixture.write("words.vec", "2 2\nzzj 1 0\nzzn 0 1\n");
    let rows = (0..20).map(|id| format!("{id},zzj {id},joy\n{id},zzn,neutral\n"));
    fixture.write(
        "chats.csv",
        "conversation,text,label\n".to_owned() + &String::from_iter(rows),
    );
    fixture.run_ok("train study.toml --out model");
    let output = fixture.run_ok("predict --model model chats.csv").stdout;
    assert_eq!(
        parse_column(&output, "predicted"),
        parse_column(&output, "label")
    );
}

#[test]
fn a_misspelt_column_is_an_error_until_it_is_mapped_or_dismissed() {
    let fixture = Fixture::new();
    for (name, role) in [
        ("converstion_id", "conversation"),
        ("Speakr", "speaker"),
        ("spilt", "split"),
    ] {
        fixture.write("c.csv", format!("{name},text\ntest,a\ntest,b\n"));
        fixture.assert_error(
            "inspect c.csv",
            &format!("`{name}` may be a misspelt `{role}`"),
        );
        fixture.assert_log(
            &format!("inspect c.csv --column {role}={name}"),
            &format!("{role} = \"{name}\""),
        );
        assert_eq!(
            inspect_file(&fixture, &format!("c.csv --column {role}=none"))["conversations"],
            2
        );
    }
    fixture.write("c.csv", "author_id,sender_id,text\n1,2,a\n");
    fixture.assert_error("inspect c.csv", "two columns could be the speaker");
}

#[test]
fn an_uncertain_legacy_encoding_is_rejected() {
    let fixture = Fixture::with_file("c.csv", "");
    // "désolé, très déçu" in Windows-1252, Mac Roman and code page 850.
    fixture.write("c.csv", b"text\nd\xe9sol\xe9 tr\xe8s d\xe9\xe7u\n");
    fixture.assert_stdout("artifacts --rows c.csv", "désolé très déçu");
    for text in [
        b"text\nd\x8esol\x8e tr\x8fs d\x8e\x8du\n",
        b"text\nd\x82sol\x82 tr\x8as d\x82\x87u\n",
    ] {
        fixture.write("c.csv", text);
        fixture.assert_error("inspect c.csv", "save it as UTF-8");
    }
}

#[test]
fn a_header_or_a_sheet_must_apply_to_some_file_of_the_command() {
    let fixture = create_project();
    fixture.write("c.jsonl", "{\"text\": \"ravi\"}\n");
    fixture.write("headerless.csv", "client,ravi\n");
    for arguments in [
        "inspect c.jsonl --header text",
        "inspect chats.csv --header speaker,text",
        "inspect chats.csv --sheet 1",
        "inspect sample-en --sheet 1",
        &format!("{PREDICT} chats.csv c.jsonl --header speaker,text"),
        "train study.toml --out model --set data.sheet=first",
    ] {
        fixture.assert_error(arguments, "does not apply to");
    }
    fixture.assert_stdout(
        &format!("{PREDICT} chats.csv headerless.csv --header speaker,text"),
        "client,ravi,",
    );
}

#[test]
fn json_lines_have_the_same_line_numbers_with_every_line_ending() {
    let fixture = Fixture::new();
    for newline in ["\n", "\r\n", "\r"] {
        let text = "{\"text\": \"a\"}\n\n{\"text\": \"b\"}\n".replace('\n', newline);
        fixture.write("c.jsonl", &text);
        assert_eq!(inspect_file(&fixture, "c.jsonl")["utterances"], 2);
        fixture.write("c.jsonl", text + "{\"text\": }");
        fixture.assert_error("inspect c.jsonl", "line 4");
    }
}

#[test]
fn an_empty_split_column_counts_as_absent() {
    let fixture = create_toy_fixture();
    let chats = fixture.read("chats.csv").replace('\n', ",\n");
    fixture.write("empty.csv", chats.replacen(",\n", ",split\n", 1));
    let [actual, expected] = ["empty", "chats"].map(|name| {
        let output = fixture.run_ok(&format!("{PREDICT} {name}.csv {name}.csv:test"));
        parse_column(&output.stdout, "p_Joie")
    });
    assert_eq!(actual, expected);
}

#[test]
fn predictions_are_scored_against_a_list_of_messages_with_any_name() {
    let record = r#"{"dialog": [{"text": "a", "label": "joy"}, {"text": "b", "label": "fear"}], "predicted": ["joy", "joy"]}"#;
    let fixture = Fixture::with_file("p.jsonl", record);
    let scores: Value = fixture
        .run_ok("score p.jsonl --json")
        .stdout
        .parse()
        .unwrap();
    assert_eq!(scores["accuracy"], 0.5);
}

#[test]
fn a_table_counts_the_test_conversations_that_were_trained_on() {
    let fixture = create_project();
    fixture.write(
        "more.csv",
        fixture.read("chats.csv") + "new,agent,ravi,Joie\n",
    );
    fixture.run_ok("sweep study.toml --devices cpu --set data.test=more.csv --out results");
    let table = fixture.read("results/study/table.md");
    assert_contains(
        &table,
        "56 of 81 conversations have a duplicate in training",
    );
}
