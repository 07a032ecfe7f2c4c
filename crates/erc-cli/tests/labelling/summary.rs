//! The tables of `erc summarise`. Expected risks are computed by hand from `docs/summaries.md`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use erc_data::{Columns, LabelMap, LoadOptions, ResourceStore, RoleMap};
use erc_io::read::Table;
use erc_report::{Summary, SummaryOptions, SummaryOutput, ValenceOptions};

use crate::common::{Fixture, assert_contains, parse_rows, run_command};

/// Newest first and without text. 1 March 2026 is a Sunday.
const CHATS: &str = "\
ticket_id,timestamp,channel,author,role,predicted
d,2026-04-01 10:00:00,,Bot,bot,joy
c,2026-03-08 23:59:00,email,Cy,customer,neutral
b,2026-03-02 09:03:00,Chat,Ben,customer,gratitude
b,2026-03-02 09:02:00,Chat,Kim,agent,
b,2026-03-02 09:01:00,Chat,Lou,agent,empathy
b,2026-03-02 09:00:00,email,Ben,customer,anger
a,2026-03-02 00:01:00,chat,Ann,customer,neutral
a,2026-03-02 00:00:30,chat,Lou,agent,joy
a,2026-03-01 23:59:00,chat,Ann,customer,anger
";
const SUMMARY: &str = "\
conversation,turns,first_emotion,worst_emotion,final_emotion,risk,start,agent
d,1,,,,,2026-04-01 10:00:00,
c,1,neutral,neutral,neutral,0.1000,2026-03-08 23:59:00,
b,4,anger,anger,gratitude,0.2800,2026-03-02 09:00:00,Kim
a,3,anger,anger,neutral,0.8733,2026-03-01 23:59:00,Lou
";

/// Calls the library, because starting `erc` for each case of a table would take seconds.
fn summarise_column(csv: &str, flags: &str, column: &str) -> Vec<String> {
    let words = Vec::from_iter(flags.split_whitespace());
    let list_values = |flag: &str| {
        let pairs = words.chunks(2).filter(|pair| pair[0] == flag);
        Vec::from_iter(pairs.map(|pair| pair[1].to_owned()))
    };
    let columns = Columns::parse(&list_values("--column")).unwrap();
    let load_options = LoadOptions {
        columns: columns.unwrap_or_default(),
        label_map: LabelMap::parse(&list_values("--map")).unwrap(),
        role_map: RoleMap::parse(&list_values("--role")).unwrap(),
        ..LoadOptions::default()
    };
    let options = SummaryOptions {
        by: list_values("--by"),
        time_column: list_values("--time").pop(),
        valences: ValenceOptions {
            negative: list_values("--negative"),
            positive: list_values("--positive"),
            background: list_values("--background"),
        },
        with_text: false,
    };
    let fixture = Fixture::with_file("chats.csv", csv);
    let [input, output] = ["chats.csv", "summary.csv"].map(|name| fixture.get_path(name));
    let spec = input.to_str().unwrap().parse().unwrap();
    let store = ResourceStore::new("unused");
    let summary = Summary::read(&store, &spec, &load_options, &options).unwrap();
    let output = SummaryOutput::new(Some(&output), &store, &spec, &options).unwrap();
    output.write(&summary).unwrap();
    fixture.read_column("summary.csv", column)
}

#[test]
fn thanks_resolve_anger_and_a_neutral_closing_does_not() {
    let output = Fixture::with_file("chats.csv", CHATS).run_ok("summarise chats.csv");
    assert_eq!(output.stdout, SUMMARY);
    assert_contains(&output.stderr, "1 of 4 conversations have no labelled turn");
}

#[test]
fn the_documented_risks_hold() {
    for (labels, expected) in [
        ("anger neutral neutral neutral neutral neutral", "0.6559"),
        ("confusion", "0.3700"),
        ("gratitude", "0.0200"),
    ] {
        let rows = String::from_iter(labels.split(' ').map(|label| format!("1,{label}\n")));
        let csv = format!("conversation,label\n{rows}");
        assert_eq!(summarise_column(&csv, "", "risk"), [expected]);
    }
}

#[test]
fn groups_count_only_rated_conversations_in_their_shares() {
    let fixture = Fixture::with_file("chats.csv", CHATS);
    assert_eq!(
        fixture.run_ok("summarise chats.csv --by week").stdout,
        "week,conversations,rated,mean_risk,share_at_risk,final_neutral,final_gratitude\n\
         2026-02-23,1,1,0.8733,1.0000,1.0000,0.0000\n\
         2026-03-02,2,2,0.1900,0.0000,0.5000,0.5000\n\
         2026-03-30,1,0,,,,\n"
    );
    for (options, column, expected) in [
        ("--by month", "month", "2026-03|2026-04"),
        (
            "--by day",
            "day",
            "2026-03-01|2026-03-02|2026-03-08|2026-04-01",
        ),
        ("--by agent", "agent", "Kim|Lou|"),
        ("--by agent", "rated", "1|1|1"),
        ("--by channel", "channel", "Chat|email|"),
        ("--by channel", "share_at_risk", "0.5000|0.0000|"),
        ("--by month --by agent", "agent", "Kim|Lou||"),
    ] {
        assert_eq!(summarise_column(CHATS, options, column).join("|"), expected);
    }
}

#[test]
fn probabilities_give_the_risk_unless_a_label_overrides_them() {
    let csv = "conversation,p_id,label,predicted,P_COLÈRE,P Joy,p_neutral\n\
               1,77,,Colère,0.5,0.25,0.25\n\
               2,78,,Colère,\"0,5\",25%,2.5e-1\n\
               3,79,neutral,Colère,0.5,0.25,0.25\n\
               4,80,,Colère,,,\n";
    for (options, expected) in [
        ("", "0.5250|0.5250|0.1000|1.0000"),
        ("--column label=none", "0.5250|0.5250|0.5250|1.0000"),
        ("--map joy=anger", "0.7750|0.7750|0.1000|1.0000"),
    ] {
        assert_eq!(summarise_column(csv, options, "risk").join("|"), expected);
    }
    assert_eq!(
        summarise_column(csv, "", "final_emotion"),
        ["Colère", "Colère", "neutral", "Colère"]
    );
}

#[test]
fn the_customer_is_found_by_role() {
    let csv = "conversation,speaker,label\n1,Ann,joy\n1,Lou,anger\n";
    for (options, expected) in [
        ("", "0.9333"),
        ("--role Ann=customer", "0.0000"),
        ("--role Lou=agent", "0.0000"),
    ] {
        assert_eq!(summarise_column(csv, options, "risk"), [expected]);
    }
}

#[test]
fn an_unknown_label_must_be_declared() {
    let csv = "conversation,role,label\n1,customer,Escalation\n1,agent,greeting\n";
    let fixture = Fixture::with_file("chats.csv", csv);
    fixture.assert_error(
        "summarise chats.csv",
        "emotions: `Escalation`. Declare each with `--negative LABEL`",
    );
    fixture.assert_error(
        "summarise chats.csv --negative escalation --positive Escalation",
        "both --negative and --positive",
    );
    for (options, expected) in [
        ("--negative escalation", "0.8200"),
        ("--positive escalation", "0.0200"),
        ("--background escalation", "0.1000"),
        ("--map escalation=anger", "1.0000"),
    ] {
        assert_eq!(summarise_column(csv, options, "risk"), [expected]);
    }
    fixture.write("soft.csv", "predicted,p_neutral,p_legal\nneutral,0.6,0.4\n");
    fixture.assert_error("summarise soft.csv", "`legal`");
}

#[test]
fn dates_are_read_in_every_spelling() {
    for (columns, cells, options, expected) in [
        ("date", "31/03/2026 à 9h05", "", "2026-03-31 09:05:00"),
        ("date", "3/31/26 1:05 PM", "", "2026-03-31 13:05:00"),
        (
            "date,time",
            "31 March 2026,09:05",
            "",
            "2026-03-31 09:05:00",
        ),
        (
            "sent_at",
            "2026-04-01T01:05:00+02:00",
            "",
            "2026-03-31 23:05:00Z",
        ),
        (
            "created_at",
            "Tue Mar 31 09:05:00 +0000 2026",
            "",
            "2026-03-31 09:05:00Z",
        ),
        ("ts", "1774947900", "", "2026-03-31 09:05:00Z"),
        ("timestamp", "1774947900000", "", "2026-03-31 09:05:00Z"),
        ("date", "20260331", "", "2026-03-31 00:00:00"),
        ("date", "46112.5", "", "2026-03-31 12:00:00"),
        (
            "quand",
            "31.03.2026",
            "--column order=quand",
            "2026-03-31 00:00:00",
        ),
        ("quand", "31.03.2026", "--time quand", "2026-03-31 00:00:00"),
    ] {
        let csv = format!("conversation,label,{columns}\n1,joy,{cells}\n");
        assert_eq!(summarise_column(&csv, options, "start"), [expected]);
    }
}

#[test]
fn unusable_dates_are_never_guessed() {
    for (cell, expected) in [
        (
            "03/04/2026",
            "line 2: nothing in the `date` column determines",
        ),
        ("yesterday", "line 2: the `date` cell is not a date"),
    ] {
        let csv = format!("conversation,label,date\n1,joy,{cell}\n");
        let fixture = Fixture::with_file("chats.csv", &csv);
        fixture.assert_error("summarise chats.csv --by week", expected);
        let output = fixture.run_ok("summarise chats.csv");
        assert_contains(&output.stderr, expected);
        assert!(!parse_rows(&output.stdout)[0].contains_key("start"));
    }
}

#[test]
fn errors_name_the_cause_and_quote_no_cell() {
    let plain = "conversation,speaker,text,label\nsecret,secret,secret,joy\n";
    for (csv, options, expected) in [
        (
            "conversation,text\nsecret,secret\n",
            "",
            "no column named `predicted` or `label`",
        ),
        (
            "conversation,label\nsecret,\n",
            "",
            "no turn of a customer has a label",
        ),
        (
            "predicted,p_joy\njoy,secret\n",
            "",
            "line 2: the `p_joy` cell is not a probability",
        ),
        (
            "predicted,p_joy\njoy,NaN\n",
            "",
            "line 2: the `p_joy` cell is not a probability",
        ),
        (
            "predicted\njoy\n",
            "--with-text -o page.html",
            "no column left for the messages",
        ),
        (plain, "--by week", "no recognised column of dates"),
        (plain, "--by agent", "names no agent"),
        (plain, "--by team", "no column named `team`"),
        (plain, "--time sent", "no column named `sent`"),
        (plain, "--with-text", "requires `-o FILE.html`"),
        (plain, "-o page.pdf", "end it in .html"),
        (plain, "-o chats.csv --force", "is an input"),
    ] {
        let fixture = Fixture::with_file("chats.csv", csv);
        let stderr = fixture
            .run_err(&format!("summarise chats.csv {options}"))
            .stderr;
        assert_contains(&stderr, expected);
        assert!(!stderr.contains("secret"), "{stderr}");
    }
}

#[test]
fn every_output_is_private_and_needs_force_to_be_replaced() {
    let fixture = Fixture::with_file("chats.csv", CHATS);
    fs::set_permissions(fixture.get_path("chats.csv"), Permissions::from_mode(0o600)).unwrap();
    for extension in ["csv", "tsv", "xlsx", "json", "jsonl", "parquet", "html"] {
        let name = format!("summary.{extension}");
        let (command, path) = (
            format!("summarise chats.csv -o {name}"),
            fixture.get_path(&name),
        );
        fixture.run_ok(&command);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        if extension != "html" {
            let table = Table::read(&path, &["risk"]).unwrap();
            let row = &table.rows()[3];
            assert_eq!(
                [0, 1, 6, 7].map(|column| row.get(column)),
                ["a", "3", "2026-03-01 23:59:00", "Lou"]
            );
            assert_eq!(row.get(5).parse(), Ok(0.8733), "{extension}");
        }
    }
    fixture.assert_error("summarise chats.csv -o summary.html", "--force");
    let rows: Vec<serde_json::Value> = fixture.read_json("summary.json");
    assert!(rows[0]["risk"].is_null() && rows[1]["risk"] == 0.1);
}

#[test]
fn nested_json_without_text_is_read_from_a_file_or_a_pipe() {
    let fixture = Fixture::with_file(
        "chats.json",
        r#"{"id": "=a", "assignee": "Lou", "created_at": "2026-03-01", "meta": {"team": "eu"},
            "messages": [{"role": "user", "predicted": "anger"}, {"role": "user", "predicted": "neutral"}]}"#,
    );
    let expected = "'=a,2,anger,anger,neutral,0.8733,2026-03-01 00:00:00,Lou\n";
    fixture.assert_stdout("summarise chats.json", expected);
    fixture.assert_stdout("summarise chats.json --by meta.team", "eu,1,1,0.8733");
    let stdin = fs::File::open(fixture.get_path("chats.json")).unwrap();
    let output = run_command(fixture.create_command("summarise -").stdin(stdin), 0);
    assert_contains(&output.stdout, expected);
}

#[test]
fn the_risk_separates_dissatisfied_customers_of_the_french_sample() {
    let fixture = Fixture::new();
    let output = fixture.run_ok("summarise sample-fr:dev");
    assert_eq!(parse_rows(&output.stdout).len(), 24);
    fixture.write(
        "sample.csv",
        include_str!("../../../erc-data/samples/sample-fr.csv"),
    );
    let output = fixture.run_ok("summarise sample.csv:dev --by satisfaction");
    let rows = parse_rows(&output.stdout);
    let get_cells = |index: usize| ["satisfaction", "share_at_risk"].map(|name| &rows[index][name]);
    assert_eq!(get_cells(0), ["-3", "1.0000"]);
    assert_eq!(get_cells(6), ["3", "0.0000"]);
}
