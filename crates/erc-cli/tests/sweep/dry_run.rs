//! `erc sweep --dry-run` distinguishes an input error from a missing download.

use crate::common::assert_contains;
use crate::experiment::{SWEEP, create_project};

const BASE: &str = "data.train = 'sample-en'
model = { embeddings = 'tiny.vec', head = { kind = 'linear' } }
[[variant]]
name = 'Valid'
";
const MISSING_MODEL: &str = "model.embeddings = 'hf:owner/model'";

fn get_action<'a>(listing: &'a str, variant: &str) -> &'a str {
    let line = listing.lines().find(|line| line.starts_with(variant));
    line.unwrap().rsplit("  ").next().unwrap()
}

#[test]
fn each_input_error_is_reported_even_beside_a_missing_download() {
    let mismatch_and_download = format!("data.test = 'other.csv'\n{MISSING_MODEL}");
    let cases = [
        ("data.test = 'other.csv'", "the label `boredom` is not one"),
        (&mismatch_and_download, "the label `boredom` is not one"),
        ("data.labels.calm = false", "`data.labels` names `calm`"),
        ("data.test = ['meld', 'absent.csv']", "absent.csv"),
        (
            "data.train = 'meld'\nmodel.embeddings = 'absent.vec'",
            "absent.vec",
        ),
    ];
    let variants = (cases.iter().enumerate())
        .map(|(index, (settings, _))| format!("[[variant]]\nname = 'Case{index}'\n{settings}\n"));
    let fixture = create_project(&format!("{BASE}{}", variants.collect::<String>()));
    fixture.write("other.csv", "text,label\nso dull,boredom\n");

    let output = fixture.run_err(&format!("{SWEEP} --dry-run"));
    assert_contains(&output.stderr, "5 of 6 variants have an input error");
    assert_eq!(get_action(&output.stdout, "Valid"), "train");
    for (index, (_, expected)) in cases.iter().enumerate() {
        let name = format!("Case{index}");
        assert_eq!(get_action(&output.stdout, &name), "input error");
        let error = output.stderr.lines().find(|line| line.contains(&name));
        assert_contains(error.unwrap(), expected);
    }
    assert!(!fixture.get_path("results").exists());
    fixture.assert_error(SWEEP, cases[0].1);
    fixture.run_ok(&format!("{SWEEP} --dry-run --only Valid"));
}

#[test]
fn a_missing_download_is_no_error() {
    for settings in [
        MISSING_MODEL,
        "model.embeddings = 'fasttext:en'",
        "model.utterance.kind = 'ket'",
        "data.train = 'dailydialog'",
        "data.train = 'meld'",
        "data.train = 'mmeld-fr'",
    ] {
        let fixture = create_project(&format!("{BASE}[[variant]]\nname = 'Remote'\n{settings}"));
        let output = fixture.run_ok(&format!("{SWEEP} --dry-run"));
        assert_eq!(get_action(&output.stdout, "Remote"), "needs inputs");
        assert_contains(&output.stderr, "`erc fetch` downloads them");
    }
}
