//! `suggest`, and its output as a support.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use crate::common::{assert_contains, parse_column, parse_rows};
use crate::toy_data::{CUES, create_toy_fixture};

const SUGGEST: &str = "suggest --encoder encoder";
const PREDICT: &str = "predict --encoder encoder";

type Row = HashMap<String, String>;

fn list_suggested(csv: &str) -> Vec<Row> {
    let mut rows = parse_rows(csv);
    rows.retain(|row| !row["suggested"].is_empty());
    rows
}

/// Fills in the last column of each suggested row of `csv`, from the row's cue word.
fn fill_labels(csv: &str) -> String {
    let fill_line = |line: &str| {
        let rank = line.rsplit(',').nth(2).unwrap();
        let cue = CUES.iter().find(|(_, cue)| line.contains(cue));
        let label = cue.filter(|_| rank.parse::<usize>().is_ok());
        format!("{line}{}\n", label.map_or("", |(label, _)| label))
    };
    csv.lines().map(fill_line).collect()
}

#[test]
fn two_rounds_from_no_label_reach_every_distinct_text() {
    let fixture = create_toy_fixture();
    let (mut sources, mut texts) = ("--labels Colère,Joie,Neutre".to_owned(), HashSet::new());
    let input = parse_column(&fixture.read("chats.csv"), "conversation");
    for round in 1..=2 {
        let command = format!("{SUGGEST} chats.csv -n 6 {sources}");
        let output = fixture.run_ok(&command).stdout;
        assert_eq!(fixture.run_ok(&command).stdout, output);
        assert!(output.starts_with("conversation,speaker,text,suggested,predicted,label\n"));
        assert_eq!(parse_column(&output, "label").concat(), "");
        let (suggested, ids) = (
            list_suggested(&output),
            parse_column(&output, "conversation"),
        );
        let mut ranks = Vec::from_iter(suggested.iter().map(|row| &*row["suggested"]));
        ranks.sort();
        assert_eq!(ranks, ["1", "2", "3", "4", "5", "6"]);
        let is_suggested = |id: &&String| suggested.iter().any(|row| row["conversation"] == **id);
        assert_eq!(
            ids,
            Vec::from_iter(input.iter().filter(is_suggested).cloned())
        );
        assert!(
            suggested
                .iter()
                .all(|row| texts.insert(row["text"].clone()))
        );
        fixture.write(&format!("round-{round}.csv"), fill_labels(&output));
        write!(sources, " --support round-{round}.csv").unwrap();
    }
    let output = fixture.run_ok(&format!(
        "{PREDICT} chats.csv --support round-1.csv --support round-2.csv"
    ));
    // The table of the cross-validation counts each label's messages.
    let words = Vec::from_iter(output.stderr.split_whitespace());
    assert!(
        CUES.iter()
            .all(|(label, _)| words.windows(2).any(|pair| pair == [*label, "4"])),
        "{}",
        output.stderr
    );
    // The toy chats have only 12 distinct texts.
    fixture.assert_error(
        &format!("{SUGGEST} chats.csv {sources}"),
        "no message to suggest",
    );
}

#[test]
fn only_new_distinct_messages_of_labelled_roles_are_suggested() {
    let fixture = create_toy_fixture();
    fixture.write(
        "support.csv",
        "conversation,speaker,text,label\n1,client,ravi,Joie\n1,agent,merci,\n2,client,bonjour,Neutre\n",
    );
    fixture.write(
        "new.csv",
        "conversation,speaker,text\n1,client,Ravi !\n1,agent,train\n1,client,\n1,client,furieux\n\
         2,client,FURIEUX.\n3,client,retard\n",
    );
    let output = fixture.run_ok(&format!("{SUGGEST} new.csv --support support.csv"));
    let texts = Vec::from_iter(
        list_suggested(&output.stdout)
            .into_iter()
            .map(|row| row["text"].clone()),
    );
    assert_eq!(texts, ["furieux", "retard"]);
    let predicted = parse_column(&output.stdout, "predicted");
    assert_eq!(
        Vec::from_iter(predicted.iter().map(String::is_empty)),
        [false, true, false, false, false]
    );
    assert_contains(&output.stderr, "only 2 distinct messages");
}

#[test]
fn a_long_conversation_is_excerpted_in_spoken_order() {
    let (fixture, mut csv) = (
        create_toy_fixture(),
        String::from("conversation,turn,text,predicted\n"),
    );
    for turn in (0..100).rev() {
        let text = if turn == 50 { "furieux" } else { "bonjour" };
        writeln!(csv, "a,{turn},{text},old").unwrap();
    }
    fixture.write("long.csv", csv);
    fixture.write("support.csv", "text,label\nbonjour,Neutre\nravi,Joie\n");
    let output = fixture
        .run_ok(&format!("{SUGGEST} long.csv --support support.csv"))
        .stdout;
    assert!(output.starts_with("conversation,turn,text,suggested,predicted,label\n"));
    assert_eq!(
        parse_column(&output, "turn"),
        Vec::from_iter((40..=60).map(|turn| turn.to_string()))
    );
}

/// The input has no header, its own label column and a split column, none of which may affect how
/// the filled-in file is read.
#[test]
fn a_filled_in_file_needs_no_further_option() {
    let fixture = create_toy_fixture();
    fixture.write(
        "new.csv",
        "1,agent,train,Joie,test\n1,client,furieux,Joie,test\n1,client,train,Joie,test\n",
    );
    let options = "new.csv --header Fil,speaker,Corps,Emotion,split --column conversation=Fil --column text=Corps";
    fixture.write(
        "seed.jsonl",
        "{\"text\":\"train\",\"label\":\"Neutre\"}\n{\"text\":\"ravi\",\"label\":\"Joie\"}\n",
    );
    let output = fixture.run_ok(&format!("{SUGGEST} {options} --support seed.jsonl"));
    fixture.write("round.csv", fill_labels(&output.stdout));
    for (supports, expected) in [
        (
            "--support seed.jsonl --support round.csv",
            "p_Colère,p_Joie,p_Neutre\n",
        ),
        ("--support round.csv", "p_Colère,p_neutral\n"),
    ] {
        let output = fixture
            .run_ok(&format!("{PREDICT} {options} {supports}"))
            .stdout;
        assert_contains(&output, expected);
        assert_eq!(parse_column(&output, "predicted")[1], "Colère");
    }
    // No message of the agent was suggested, so the user did not decline to label one.
    let output = fixture
        .run_ok(&format!("{PREDICT} {options} --support round.csv"))
        .stdout;
    assert_ne!(parse_column(&output, "predicted")[0], "");
}

#[test]
fn nested_chats_are_written_flat_in_every_format() {
    let fixture = create_toy_fixture();
    let chat =
        |first, second| format!(r#"{{"messages":[{{"text":"{first}"}},{{"text":"{second}"}}]}}"#);
    fixture.write(
        "new.jsonl",
        [chat("ravi", "train"), chat("furieux", "merci")].join("\n"),
    );
    for extension in ["xlsx", "jsonl", "parquet"] {
        let command = format!("{SUGGEST} new.jsonl --labels a,b -o round.{extension}");
        fixture.assert_log(&command, "suggested 4 messages, among 4 rows");
        let output = fixture
            .run_ok(&format!("{SUGGEST} round.{extension} --labels a,b"))
            .stdout;
        assert_eq!(parse_column(&output, "conversation"), ["1", "1", "2", "2"]);
    }
    fixture.assert_error(
        &format!("{SUGGEST} new.jsonl --labels a,b -o round.xlsx"),
        "--force",
    );
}
