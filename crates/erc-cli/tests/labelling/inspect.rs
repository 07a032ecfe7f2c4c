//! `erc inspect`, on a file that is small enough to verify manually.

use serde_json::{Value, json};

use crate::common::{Fixture, assert_contains};

const CHATS: &str = "\
conversation;speaker;text;label;relu;satisfaction;satisfaction_2;split
1;visiteur;Encore en retard !;Colère ;colère;-3;-3;train
1;opérateur;Désolé.;neutre;neutre;-3;;train
2;visiteur;Merci;<joie>;neutre;3;+3;train
2;opérateur;De rien;colère;colère;3;3;train
3;visiteur;ENCORE en retard;colère;<joie>;-3;3;test
3;opérateur;désolé;;neutre;-3;3;test
4;visiteur;merci, de rien;<joie>;<joie>;3;3;train
";

fn create_fixture() -> Fixture {
    Fixture::with_file("chats.csv", CHATS)
}

fn run_inspect(arguments: &str) -> Value {
    let output = create_fixture().run_ok(&format!("inspect --json {arguments}"));
    serde_json::from_str(&output.stdout).unwrap()
}

#[test]
fn sizes_duplicates_leaks_and_rare_labels_are_found() {
    let actual = run_inspect("chats.csv --shots 1 --queries 1");
    let sizes = ["conversations", "utterances", "unlabelled"].map(|key| &actual[key]);
    assert_eq!(sizes, [4, 7, 1]);
    assert_eq!(
        actual["labels"],
        json!({ "colère": 3, "<joie>": 2, "neutre": 1 })
    );
    assert_eq!(
        actual["splits"][0]["duplicates"],
        json!({ "conversations": 1, "first_line": 8 })
    );
    assert_eq!(actual["splits"][0]["rare"], json!(["neutre"]));
    let leak = json!({ "split": "test", "from": "train", "conversations": 1, "first_line": 6, "long_messages": 0 });
    assert_eq!(actual["leaks"], json!([leak]));
    assert_eq!(run_inspect("chats.csv:test")["utterances"], 2);
    assert_eq!(run_inspect("sample-fr")["conversations"], 120);
}

#[test]
fn only_the_visitors_emotions_are_correlated_with_satisfaction() {
    let r = &run_inspect("chats.csv")["correlations"]["r"];
    assert_eq!(
        *r,
        json!({ "colère": { "-3": 1.0, "3": -1.0 }, "<joie>": { "-3": -1.0, "3": 1.0 } })
    );
}

#[test]
fn kappa_counts_messages_or_conversations() {
    let arguments = "chats.csv --agreement label RELU --agreement satisfaction satisfaction_2";
    let actual = &run_inspect(arguments)["agreement"];
    // Agreement is 4/6 against 1/3 by chance; without neutral 3/4 against 1/2; for anger 5/6 against 1/2.
    assert_eq!([&actual[0]["count"], &actual[1]["count"]], [6, 4]);
    assert_eq!(
        [&actual[0]["kappa"], &actual[0]["kappa_without_background"]],
        [0.5, 0.5]
    );
    assert_eq!(actual[0]["kappa_by_label"]["colère"], 2.0 / 3.0);
    assert_eq!(
        (&actual[1]["unit"], &actual[1]["kappa"]),
        (&json!("conversation"), &json!(0.5))
    );
    create_fixture().assert_error("inspect chats.csv --agreement label autre", "`autre`");
}

#[test]
fn text_and_plots_have_every_section() {
    let fixture = create_fixture();
    let text = fixture
        .run_ok("inspect chats.csv --plots plots --agreement label relu")
        .stdout;
    for expected in [
        "Duplicates in train: 1",
        "Leak from train into test: 1",
        "Too rare in test",
        "Pearson's r",
        "Cohen's κ",
    ] {
        assert_contains(&text, expected);
    }
    for plot in ["plots/balance.svg", "plots/correlations.svg"] {
        assert_contains(&fixture.read(plot), "&lt;joie&gt;");
    }
}

#[test]
fn a_status_agrees_with_its_translation() {
    let fixture = Fixture::new();
    fixture.write(
        "s.csv",
        "conversation,text,a,b\n1,x,Résolu,solved\n1,y,,\n2,z,abandonné,aborted\n",
    );
    fixture.assert_stdout("inspect s.csv --json --agreement a b", r#""kappa": 1.0"#);
}
