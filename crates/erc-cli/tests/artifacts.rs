//! `erc artifacts`, end to end.

mod common;

use common::{Fixture, assert_contains};

const CHATS: &str = "text
Wow! Um, wh-what a day.
Uh, =1+1
Crikey! It works.
Euh, je-je pense.
";

fn create_fixture() -> Fixture {
    Fixture::with_file("c.csv", CHATS)
}

fn print_rows(fixture: &Fixture, options: &str) -> String {
    let arguments = format!("artifacts c.csv --rows {options}");
    fixture.run_ok(&arguments).stdout
}

#[test]
fn counts_have_percentages() {
    let output = create_fixture().run_ok("artifacts c.csv");
    assert_eq!(
        output.stdout,
        "artifact      utterances  share\n\
         repetition    2           50.0%\n\
         interjection  1           25.0%\n\
         filler        2           50.0%\n\
         any           3           75.0%\n\
         total         4           100.0%\n"
    );
    assert_contains(&output.stderr, "no `conversation` column");
}

#[test]
fn the_default_split_is_train() {
    Fixture::new().assert_stdout("artifacts sample-en", "total         524 ");
}

#[test]
fn rows_have_flags_and_no_formula() {
    assert_eq!(
        print_rows(&create_fixture(), ""),
        "text,repetition,interjection,filler,stripped\n\
         \"Wow! Um, wh-what a day.\",1,1,1,What a day.\n\
         \"Uh, =1+1\",0,0,1,'=1+1\n\
         Crikey! It works.,0,0,0,Crikey! It works.\n\
         \"Euh, je-je pense.\",1,0,0,\"Euh, je pense.\"\n"
    );
}

#[test]
fn options_choose_the_kinds_and_the_words() {
    let fixture = create_fixture();
    fixture.write("mine.txt", "[interjection]\ncrikey\n");
    for (options, row) in [
        ("--strip filler", "1,1,1,Wow! Wh-what a day.\n"),
        ("--words mine.txt", "0,1,0,It works.\n"),
        ("--language fr", "1,0,1,Je pense.\n"),
    ] {
        assert_contains(&print_rows(&fixture, options), row);
    }
}

#[test]
fn invalid_options_are_reported() {
    let fixture = create_fixture();
    fixture.write("mine.txt", "crikey\n");
    fixture.assert_error("artifacts c.csv --words mine.txt", "mine.txt, line 1");
    fixture.assert_error("artifacts c.csv --language de", "choose en or fr");
}

#[test]
fn a_column_of_another_name_is_mapped() {
    let fixture = create_fixture();
    let expected = print_rows(&fixture, "");
    fixture.write("c.csv", CHATS.replacen("text", "Line", 1));
    assert_eq!(print_rows(&fixture, "--column text=Line"), expected);
}
