//! `predict` with the default encoder: long messages, hard cases, and labels without examples.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use crate::common::{Fixture, Output, assert_contains, parse_rows, run_command};

fn create_helpdesk_fixture() -> Fixture {
    let (fixture, root) = (Fixture::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let directory = root.join("tests/fixtures/cases/helpdesk");
    std::os::unix::fs::symlink(directory, fixture.get_path("cases")).unwrap();
    fixture
}

/// Runs with the caller's environment, which locates the cache of the default encoder.
fn run_predict(fixture: &Fixture, arguments: &str, last_argument: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_erc"));
    command
        .arg("predict")
        .args(arguments.split(' '))
        .arg(last_argument);
    run_command(command.current_dir(fixture.get_path("")), 0)
}

/// The predicted label of the last row of each ticket.
fn parse_predictions(csv: &str) -> HashMap<String, String> {
    let rows = parse_rows(csv).into_iter();
    rows.map(|row| (row["ticket_id"].clone(), row["predicted"].clone()))
        .collect()
}

#[test]
#[ignore = "downloads the default encoder from the hub, 1.1 GB"]
fn an_email_has_the_label_of_its_emotional_sentence() {
    let (fixture, support) = (
        create_helpdesk_fixture(),
        "--support cases/november-team-labels.csv",
    );
    let output = run_predict(&fixture, support, "cases/december-team-labels.csv").stdout;
    let predicted = parse_predictions(&output);
    for form in ["alone", "ctx", "sig", "both"] {
        assert_eq!(predicted[&format!("X-ang-{form}")], "anger", "{form}");
        assert_eq!(
            predicted[&format!("X-churn-{form}")],
            "churn_threat",
            "{form}"
        );
    }
    for row in parse_rows(&output)
        .iter()
        .filter(|row| !row["label"].is_empty())
    {
        assert_eq!(
            row["label"] == "impatience",
            row["predicted"] == "impatience"
        );
    }
}

#[test]
#[ignore = "downloads the default encoder from the hub, 1.1 GB"]
fn sarcasm_negation_emoji_and_quotes_are_read_as_a_person_would() {
    let fixture = create_helpdesk_fixture();
    let output = run_predict(&fixture, "--support cases/november.csv", "cases/hard.csv");
    let predicted = parse_predictions(&output.stdout);
    for (expected, tickets) in [
        ("anger", &[0, 1, 10, 11, 18, 19, 20, 24][..]),
        ("disappointment", &[4, 13, 14]),
        ("neutral", &[6, 8, 12, 15, 16, 17, 23]),
        ("satisfaction", &[21, 22]),
    ] {
        for ticket in tickets {
            assert_eq!(predicted[&ticket.to_string()], expected, "{ticket}");
        }
    }
}

#[test]
#[ignore = "downloads the default encoder from the hub, 1.1 GB"]
fn a_description_gives_an_unlisted_name_its_meaning() {
    let fixture = Fixture::new();
    let rows = "1,I am switching to another provider tomorrow.\n2,Qual é o número do pedido?\n3,Das ist eine Frechheit!\n";
    fixture.write("chats.csv", format!("ticket_id,text\n{rows}"));
    let labels = "anger,code7=the customer threatens to leave for a competitor";
    let output = run_predict(&fixture, "chats.csv --labels billing --labels", labels);
    assert_contains(
        &output.stderr,
        "`code7` has the built-in knowledge of churn",
    );
    assert_contains(&output.stderr, "`billing` matches no well-known emotion");
    let predicted = parse_predictions(&output.stdout);
    assert_eq!(
        ["1", "2", "3"].map(|id| &predicted[id]),
        ["code7", "neutral", "anger"]
    );
}

#[test]
#[ignore = "downloads the default encoder from the hub, 1.1 GB"]
fn a_label_that_contradicts_its_name_loses_its_builtin_knowledge() {
    let fixture = create_helpdesk_fixture();
    let support = "--support sample-en:dev --map anger=joy --map joy=anger";
    let stderr = run_predict(&fixture, support, "--save=model").stderr;
    assert_contains(&stderr, "built-in knowledge of neutral");
    assert!(
        !stderr.contains("knowledge of anger") && !stderr.contains("knowledge of joy"),
        "{stderr}"
    );
}
