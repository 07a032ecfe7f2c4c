//! Exports whose ids, order, roles or labels need more than a column mapping.

use anyhow::Result;

use crate::testing::{assert_fails, create_temp_file, parse_columns};
use crate::{Corpus, LabelMap, LoadOptions, ResourceStore, RoleMap, Split};

fn load_with(text: &str, options: &LoadOptions) -> Result<Corpus> {
    let (_directory, path) = create_temp_file("c.csv", text);
    let spec = path.to_str().unwrap().parse()?;
    ResourceStore::new("unused").load_with(&spec, Split::Train, options)
}

fn load(text: &str) -> Result<Corpus> {
    load_with(text, &LoadOptions::default())
}

fn join_texts(corpus: &Corpus) -> String {
    let texts = corpus
        .conversations
        .iter()
        .map(|chat| String::from_iter(chat.turns.iter().map(|turn| turn.text.as_str())));
    Vec::from_iter(texts).join("|")
}

#[test]
fn spellings_of_one_integer_id_form_one_conversation() {
    let corpus = load("chat,text\n1,a\n1.0,b\n１,c\n01,d\nv1,e\nv1.0,f\n1.1,g\n1.10,h").unwrap();
    assert_eq!(join_texts(&corpus), "abc|d|e|f|g|h");
}

#[test]
fn rows_are_grouped_and_ordered_by_default() {
    for (text, expected) in [
        (
            "chat,text,timestamp\n1,c,2025-04-01 10:01\n1,b,2025-04-01 10:00\n1,a,2025-04-01 10:00",
            "abc",
        ),
        (
            "chat,text,date,time\n1,b,13/01/2025,10:05\n1,a,13/01/2025,10:00",
            "ab",
        ),
        ("chat,text,date\n1,a,01/02/2025\n1,b,02/01/2025", "ab"),
        ("chat,text,time\n1,a,23:59\n1,b,00:01", "ab"),
        ("chat,text,timestamp\n1,a,5\n1,b,\n1,c,6", "abc"),
        ("chat,text,timestamp\n1,a,\n1,b,", "ab"),
        ("chat,text,turn\n1,c,2\n1,a,1\n1,b,1\n1,d,3", "abcd"),
        ("chat,text,id\n1,a,7\n1,a,7\n1,b,7", "aab"),
        ("chat,text,annotator,created_at\n1,a,x,2\n1,b,x,1", "ab"),
        ("ticket_id,texts\n1,a\n1,b\n2,c", "ab|c"),
        ("conversation_id,ticket_id,data.text\n1,1,a\n2,1,b", "a|b"),
        ("speaker,text\nx,a\ny,b\n\nx,c", "ab|c"),
        ("speaker,text\nx,a\ny,b\n\n", "a|b"),
        ("id,text,parent_id\n1,a,8\n2,b,9", "a|b"),
        ("chat,text,label,split\n1,a,joy,train\n2,b,,", "a"),
    ] {
        assert_eq!(join_texts(&load(text).unwrap()), expected, "{text}");
    }
}

#[test]
fn the_file_order_can_be_kept() {
    let options = LoadOptions {
        columns: parse_columns(&["order=file"]),
        ..LoadOptions::default()
    };
    let corpus = load_with("chat,text,timestamp\n1,a,2\n1,b,1", &options).unwrap();
    assert_eq!(join_texts(&corpus), "ab");
}

#[test]
fn ambiguous_tables_are_refused_without_quoting_a_cell() {
    for (text, expected) in [
        (
            "chat,text,turn\nsecret,a,0\nsecret,b,1\nsecret,c,0",
            "line 4: the `turn` cell repeats",
        ),
        (
            "chat,text,message_id\n1,a,secret\n1,b,secret",
            "the `message_id` cell repeats",
        ),
        (
            "id,text,rater_id\n1,secret,a\n1,secret,b",
            "one row per `rater_id`",
        ),
        (
            "chat,text,annotator\n1,secret,a\n1,secret,b",
            "one row per `annotator`",
        ),
        ("chat;text\n1,2E+17;secret", "scientific notation"),
        (
            "chat,text\n1,a\nNone,secret",
            "line 3: the `chat` cell is a missing value",
        ),
        (
            "id,text,reply_to\n1,secret,\n2,b,1.0",
            "`reply_to` links rows",
        ),
        ("text\n\"['secret' 'secret']\"", "printed list"),
        ("text,label\nsecret,\"['joy', 'fear']\"", "several labels"),
        (
            "text,label\nsecret,2\nsecret,-100",
            "line 3: the label `-100`",
        ),
        (
            "chat,text,timestamp\n1,a,2\n1,b,secret\n1,c,1",
            "line 3: the rows are not in the order",
        ),
        (
            "chat,text,label,split\n1,a,joy,train\n2,secret,joy,",
            "line 3: the `split` cell",
        ),
        (
            "chat,text,label,split\nsecret,a,joy,train\nsecret,b,,",
            "only some rows",
        ),
    ] {
        assert!(!assert_fails(load(text), expected).contains("secret"));
    }
}

#[test]
fn scales_and_compound_names_are_labels() {
    let corpus = load("text,label\na,-1\nb,-2\nc,joy/pride\nd,['fear']\ne,[]").unwrap();
    assert_eq!(corpus.labels(), ["-1", "-2", "fear", "joy/pride"]);
}

#[test]
fn label_renames_are_simultaneous() {
    let label_map = LabelMap::parse(&["A=b", "b=Joy", "-1="].map(String::from)).unwrap();
    let options = LoadOptions {
        label_map,
        ..LoadOptions::default()
    };
    let corpus = load_with("text,label\nx,a\ny,b\nz,-1", &options).unwrap();
    let labels = Vec::from_iter(corpus.turns().map(|turn| turn.label.as_deref()));
    assert_eq!(labels, [Some("b"), Some("joy"), None]);
    assert_eq!(corpus.get_spelling("joy"), "Joy");
    assert_fails(LabelMap::parse(&["a".into()]), "OLD=NEW");
}

#[test]
fn the_role_is_read_beside_the_speaker() {
    let role_map = RoleMap::parse(&["Tier 1=agent".into()]).unwrap();
    let options = LoadOptions {
        role_map,
        ..LoadOptions::default()
    };
    for (text, expected) in [
        ("author,role,body\nAnn,user,hi", ["Ann", "user"]),
        (
            "author_name,author_type,body\nAnn,tier_1,hi",
            ["Ann", "agent"],
        ),
        ("role,body\nuser,hi", ["user", "user"]),
        ("speaker,body\nAnn,hi", ["Ann", ""]),
    ] {
        let corpus = load_with(text, &options).unwrap();
        let turn = corpus.turns().next().unwrap();
        assert_eq!([&turn.speaker, &turn.role], expected);
    }
}

#[test]
fn any_numeric_satisfaction_scale_is_read() {
    let corpus = load("text,satisfaction\na,5\nb,4.5\nc,200").unwrap();
    let ratings = corpus
        .conversations
        .iter()
        .map(|chat| chat.satisfaction.unwrap().to_string());
    assert_eq!(Vec::from_iter(ratings), ["5", "4.5", "200"]);
}
