//! The header, the sheet and the role map that models and runs store.

use crate::common::{Fixture, assert_contains, parse_column};
use crate::defaults::{EXPERIMENT, create_project};
use crate::toy_data::read_all_text;

const SPEAKER: &str = "Zelda";
const JOIN: &str = "score model/predictions-test-1.jsonl --join";

fn predict_joy(fixture: &Fixture, arguments: &str) -> Vec<String> {
    let output = fixture.run_ok(&format!("predict --model model {arguments}"));
    parse_column(&output.stdout, "p_Joie")
}

#[test]
fn a_stored_header_applies_only_to_a_file_without_one() {
    let fixture = create_project();
    let chats = fixture.read("chats.csv");
    let rows = chats.split_once('\n').unwrap().1;
    fixture.write("rows.csv", rows);
    fixture.run_ok(
        "train study.toml --out model --set data.train=rows.csv \
         --set data.header=['conversation','speaker','text','label']",
    );
    assert_eq!(
        predict_joy(&fixture, "rows.csv"),
        predict_joy(&fixture, "chats.csv")
    );
    fixture.assert_stdout(&format!("{JOIN} rows.csv"), "visiteur");

    fixture.write("named.csv", format!("a,b,text,c\n{rows}"));
    assert_eq!(
        predict_joy(&fixture, "named.csv --ignore-roles").len(),
        rows.lines().count()
    );
    for header in ["a,b,c,d", "0,1,2,3"] {
        fixture.write(
            "named.csv",
            format!("{header}\n{}", rows.replace("c0,", "0,")),
        );
        fixture.assert_error("predict --model model named.csv", "no column named `text`");
    }
}

#[test]
fn a_stored_sheet_applies_to_a_workbook_that_has_it() {
    let fixture = create_project();
    fixture.write(
        "c.xlsx",
        include_bytes!("../fixtures/cases/files/three_sheets.xlsx"),
    );
    fixture.assert_error("inspect c.xlsx", "--sheet");
    fixture.run_ok("predict --encoder encoder --support chats.csv chats.csv -o train.xlsx");
    fixture.run_ok("train study.toml --out model --set data.train=train.xlsx --set data.sheet='1'");
    let expected = predict_joy(&fixture, "c.xlsx --ignore-roles --sheet 1");
    assert_eq!(predict_joy(&fixture, "c.xlsx --ignore-roles"), expected);
    // The second sheet has no messages.
    fixture.assert_error(
        "predict --model model c.xlsx --sheet 2",
        "no column named `text`",
    );
    assert!(!predict_joy(&fixture, "chats.csv").is_empty());
}

#[test]
fn a_mapped_speaker_reaches_no_record_model_log_or_error() {
    let fixture = create_project();
    let chats = fixture.read("chats.csv");
    fixture.write("chats.csv", chats.replace("opérateur", SPEAKER));
    let mut all_output = String::new();
    for (command, role) in [
        ("sweep", "agent"),
        ("sweep", "bot"),
        ("train --out model", "agent"),
    ] {
        let output = fixture.run_ok(&format!(
            "{command} study.toml --devices cpu --set data.roles.{SPEAKER}={role}"
        ));
        assert!(command != "sweep" || output.stderr.contains("1 of 1 runs to train"));
        all_output += &(output.stdout + &output.stderr);
    }
    for setting in [
        format!("data.roles.{SPEAKER}=1"),
        format!("data.roles={SPEAKER}"),
    ] {
        all_output += &fixture
            .run_err(&format!("sweep study.toml --set {setting}"))
            .stderr;
    }
    for axis in [
        format!("data.roles.{SPEAKER} = ['agent']"),
        format!("data = [{{ roles.{SPEAKER} = 'bot' }}]"),
    ] {
        fixture.write("grid.toml", format!("{EXPERIMENT}[grid]\n{axis}"));
        let error = fixture.run_err("sweep grid.toml").stderr;
        assert_contains(&error, "the grid cannot set `data.roles`");
        all_output += &error;
    }
    all_output.extend(["results", "model"].map(|name| read_all_text(&fixture.get_path(name))));
    assert!(!all_output.to_lowercase().contains(&SPEAKER.to_lowercase()));

    fixture.assert_stdout(&format!("{JOIN} chats.csv"), SPEAKER);
    fixture.assert_error(
        "predict --model model chats.csv",
        "pass it again with `--role",
    );
    fixture.write("roles.csv", chats);
    assert_eq!(
        predict_joy(&fixture, &format!("chats.csv --role {SPEAKER}=agent")),
        predict_joy(&fixture, "roles.csv")
    );
}

#[test]
fn a_mapping_between_role_names_is_stored() {
    let fixture = create_project();
    let chats = fixture.read("chats.csv");
    fixture.write("chats.csv", chats.replace("visiteur", "admin"));
    fixture.write("roles.csv", chats);
    fixture.run_ok("train study.toml --out model --set data.roles.admin=customer");
    let expected = predict_joy(&fixture, "roles.csv");
    assert_eq!(predict_joy(&fixture, "chats.csv"), expected);
    assert_ne!(
        predict_joy(&fixture, "chats.csv --role Admin=agent"),
        expected
    );
}
