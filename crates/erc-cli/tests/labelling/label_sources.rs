//! `predict --labels`, and `--support` with several files.

use crate::common::{Output, assert_contains, parse_column};
use crate::toy_data::create_toy_fixture;

const PREDICT: &str = "predict --encoder encoder chats.csv:test";

fn get_header(csv: &str) -> &str {
    let header = csv.lines().next().unwrap();
    header.split_once("predicted,").unwrap().1
}

#[test]
fn labels_need_no_support_and_gain_a_background() {
    let fixture = create_toy_fixture();
    let Output { stdout, stderr } = fixture.run_ok(&format!("{PREDICT} --labels Late=retard,Joy"));
    assert_eq!(get_header(&stdout), "p_Joy,p_Late,p_neutral");
    assert!(!parse_column(&stdout, "predicted").contains(&String::new()));
    assert_contains(&stderr, "`neutral` is added");
    assert_contains(&stderr, "`Late` matches no well-known emotion");
    for unexpected in ["cross-validated", "of the support exceed"] {
        assert!(!stderr.contains(unexpected), "{stderr}");
    }
    for (arguments, expected) in [
        ("--labels a,b --no-background", "p_a,p_b"),
        ("--labels a,b --background b", "p_a,p_b"),
        (
            "--labels joie=ravi,Peur --support chats.csv",
            "p_Colère,p_Joie,p_Neutre,p_Peur",
        ),
    ] {
        let output = fixture.run_ok(&format!("{PREDICT} {arguments}"));
        assert_eq!(get_header(&output.stdout), expected);
    }
}

#[test]
fn invalid_labels_are_refused() {
    let fixture = create_toy_fixture();
    for (arguments, expected) in [
        ("--labels joy,Joy", "names `joy` twice"),
        ("--labels anger,colère", "two names for one label"),
        (
            "--labels anger --support chats.csv",
            "two names for one label",
        ),
        ("--labels neutral", "only one label"),
        ("--labels joy,NA", "means a missing label"),
        ("--labels a,b --background c", "--background names `c`"),
    ] {
        fixture.assert_error(&format!("{PREDICT} {arguments}"), expected);
    }
}

#[test]
fn prototypes_need_an_example_of_every_label() {
    let model = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../erc-infer/tests/fixtures/prototypes"
    );
    let fixture = create_toy_fixture();
    std::os::unix::fs::symlink(model, fixture.get_path("model")).unwrap();
    fixture.assert_error(
        "predict chats.csv --model model --labels a,b",
        "`a` has none",
    );
}

#[test]
fn several_supports_equal_their_merged_file() {
    let fixture = create_toy_fixture();
    fixture.write(
        "first.csv",
        "conversation,text,label\n1,bonjour,neutre\n1,ravi,colère\n1,furieux,colère\n2,train,neutre\n",
    );
    // The first conversation recurs under another id, and the id 2 only collides.
    fixture.write(
        "second.csv",
        "Fil,Corps,Tag\n9,bonjour,\n9,ravi,joie\n9,furieux,\n2,merci,neutre\n",
    );
    fixture.write("third.csv", "Note,Tag\nravi merci,joie\n");
    fixture.write(
        "merged.csv",
        "conversation,text,label\n1,bonjour,neutre\n1,ravi,joie\n1,furieux,colère\n2,train,neutre\n\
         3,merci,neutre\n4,ravi merci,joie\n",
    );
    let several = format!(
        "{PREDICT} --support first.csv --support second.csv --support third.csv \
         --support-column conversation=Fil --support-column text=Corps --support-column text=Note \
         --support-column label=Tag"
    );
    let expected = fixture.run_ok(&format!("{PREDICT} --support merged.csv"));
    assert_eq!(fixture.run_ok(&several).stdout, expected.stdout);
    let misspelt = several.replace("=Fil", "=File");
    fixture.assert_error(
        &misspelt,
        "no support file has the column of `conversation=File`",
    );
}
