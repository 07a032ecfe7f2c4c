//! Users' files, from their columns to their splits.

use super::*;
use crate::testing::{assert_fails, create_temp_file, get_fixture_path, parse_columns};
use crate::{LoadOptions, ResourceStore, Turn, Typography};

fn read_mapped(text: &str, flags: &[&str], is_explicit: bool) -> Result<Corpus> {
    let split = Split::Dev;
    let chats = Chats::open(Input::from_text("/lab/c.csv", text), &parse_columns(flags))?;
    chats.load(SplitRequest { split, is_explicit }, &SplitConfig::default())
}

fn read(text: &str, is_explicit: bool) -> Result<Corpus> {
    read_mapped(text, &[], is_explicit)
}

fn load(spec: &str, options: &LoadOptions) -> Result<Corpus> {
    ResourceStore::new("unused").load_with(&spec.parse()?, Split::Dev, options)
}

/// Each conversation's id and texts.
fn summarise(corpus: &Corpus) -> Vec<String> {
    let line = |chat: &Conversation| {
        let texts: Vec<_> = chat.turns.iter().map(|turn| turn.text.as_str()).collect();
        format!("{}: {}", chat.id, texts.join("|"))
    };
    corpus.conversations.iter().map(line).collect()
}

#[test]
fn rows_are_grouped_by_id_within_the_split() {
    let text = "conversation,speaker,text,label,split\n\
                07,ann,one,Joy ,dev\n7,bo,two,,Validation\n07,bo,three,joy,dev\n07,bo,four,fear,train\n";
    let corpus = read(text, false).unwrap();

    assert_eq!(summarise(&corpus), ["07: one|three", "7: two"]);
    assert_eq!(
        corpus.conversations[1].turns,
        [Turn {
            speaker: "bo".into(),
            role: String::new(),
            text: "two".into(),
            label: None,
            line: 3,
            is_suggested: false,
        }]
    );
    assert_eq!(corpus.labels(), ["joy"]);
    assert_eq!(
        [corpus.get_spelling("joy"), corpus.get_spelling("fear")],
        ["Joy", "fear"]
    );
    assert_eq!(corpus.notes.len(), 1);
}

#[test]
fn assumptions_are_noted() {
    let corpus = read("text,lable\none,joy\n,joy\n", false).unwrap();
    assert_eq!(corpus.conversations.len(), 2);
    assert_eq!(
        corpus.notes,
        [
            "c.csv: columns text = \"text\"",
            "c.csv has no `conversation` column, so each row is a conversation of its own",
            "c.csv: the column `lable` is ignored; did you mean `label`?",
            "c.csv, line 3: the message is empty and is kept as a turn (1 in all)",
        ]
    );
}

#[test]
fn errors_name_the_cause_without_quoting_a_message() {
    for (text, expected) in [
        ("text\nsecret", "no `split` column, and cannot be split"),
        (
            "secret,secret\nsecret,secret",
            "`--column text=NAME`, or `text = \"NAME\"` under [data.columns]",
        ),
        (
            "message,contenu\nsecret,secret",
            "line 1: two columns could be the text, `message` and `contenu`",
        ),
        (
            "text,label,Label\nsecret,a,b",
            "two columns could be the label",
        ),
        (
            &format!("conversation,text\n{}", "secret,secret\n".repeat(10_001)),
            "line 10002: a conversation has more",
        ),
        ("text,split\n,dev", "every `text` cell is empty"),
        ("text,split\nsecret,train", "no row whose `split` is dev"),
        ("text,split\nhello,secret", "line 2: the `split` cell"),
        (
            "conversation,text,split\n,secret,dev",
            "line 2: the `conversation` cell is empty",
        ),
    ] {
        assert!(!assert_fails(read(text, true), expected).contains("secret"));
    }
}

#[test]
fn the_hash_covers_only_fields_that_affect_scores() {
    let hash = |rows: &str| {
        read(&format!("conversation,speaker,text,label\n{rows}"), false)
            .unwrap()
            .compute_content_hash()
    };
    let base = hash("1,a,hi,joy\n1,b,yo,");
    assert_eq!(hash("1,é,hi,\n1,é,yo,"), hash("1,é,hi,\n1,E\u{301},yo,"));
    assert_eq!(base, hash("x,a,hi,Joy\nx,b,yo,"));
    for other in [
        "1,a,hi,joy\n2,b,yo,",
        "1,a,hi,joy\n1,b,yo,joy",
        "1,a,hi,joy\n1,a,yo,",
        "1,ah,i,joy\n1,b,yo,",
    ] {
        assert_ne!(base, hash(other), "{other}");
    }
}

#[test]
fn columns_are_recognised_or_mapped() {
    for (header, flags, mapping) in [
        (
            "ID de la conversation;EXPÉDITEUR;Contenu;etiquette",
            &[][..],
            r#"conversation = "ID de la conversation", speaker = "EXPÉDITEUR", text = "Contenu", label = "etiquette""#,
        ),
        (
            "chatId;role;message;Text",
            &[],
            r#"conversation = "chatId", speaker = "role", text = "Text""#,
        ),
        ("id;order;date;utterance", &[], r#"text = "utterance""#),
        (
            "Message\n\nDate;Auteur;Texte;x",
            &[],
            r#"speaker = "Auteur", text = "Texte""#,
        ),
        (
            "Jour;Client;text;Écrit",
            &[
                "conversation=jour",
                "conversation=Client",
                "label=text",
                "text=ecrit",
            ],
            r#"conversation = "Jour" + "Client", text = "Écrit", label = "text""#,
        ),
    ] {
        // A cell that reads "text" is no header.
        let corpus = read_mapped(&format!("{header}\n1;2;text;4\n"), flags, false).unwrap();
        assert_eq!(corpus.notes[0], format!("c.csv: columns {mapping}"));
    }
    assert_fails(
        read_mapped("text\nhi", &["order=sent"], false),
        "no column named `sent`; correct",
    );
}

#[test]
fn rows_are_grouped_by_all_keys_and_sorted_stably() {
    let text = "a,b,n,text\nx/y,z,10,NA\nx,y/z,1,null\nx/y,z,9,b\nx/y,z,10.0,c\n";
    let corpus = read_mapped(
        text,
        &["conversation=a", "conversation=b", "order=n"],
        false,
    )
    .unwrap();
    assert_eq!(summarise(&corpus), [r"x\/y/z: b|NA|c", r"x/y\/z: null"]);
}

#[test]
fn every_format_gives_the_same_corpus() {
    let (_directory, json) = create_temp_file(
        "chats.jsonl",
        r#"{"id": 7, "messages": [{"auteur": "Opérateur", "texte": "- Je regarde.", "émotion": "neutre", "envoyé": 2}, {"auteur": "Visiteur", "texte": "Mon train\nest supprimé", "émotion": "colère", "envoyé": 1}]}
           {"id": 8, "messages": [{"auteur": "visiteur", "texte": "=)", "envoyé": 1}]}"#,
    );
    let mut paths = vec![json, get_fixture_path("chats.xlsx")];
    if cfg!(feature = "parquet") {
        paths.extend(
            ["snappy", "zstd", "gzip"]
                .map(|codec| get_fixture_path(&format!("chats-{codec}.parquet"))),
        );
    }
    let options = LoadOptions {
        columns: parse_columns(&["order=Envoyé"]),
        typography: Typography::Raw,
        ..LoadOptions::default()
    };
    let corpora: Vec<_> = paths
        .iter()
        .map(|path| load(path.to_str().unwrap(), &options).unwrap())
        .collect();
    for corpus in &corpora {
        assert_eq!(
            summarise(corpus),
            ["7: Mon train\nest supprimé|- Je regarde.", "8: =)"]
        );
        assert_eq!(
            corpus.compute_content_hash(),
            corpora[0].compute_content_hash()
        );
    }
}

#[test]
fn user_json_is_not_detected_as_parlai() {
    for json in [
        r#"{"fold": "test", "dialogue": [{"speaker": "Ann", "emotion": "anger", "text": "a"}, {"text": "b"}]}"#,
        r#"{"dialogue": [{"emotion": "anger", "text": "a"}, {"text": "b"}]}"#,
    ] {
        let (_directory, path) = create_temp_file("test.json", json);
        assert_eq!(
            summarise(&load(path.to_str().unwrap(), &LoadOptions::default()).unwrap()),
            ["1: a|b"]
        );
    }
}

#[test]
fn satisfaction_and_status_are_read_from_any_row() {
    let text = "conversation;text;satisfaction;Statut\n1;a;;Résolu\n1;b;+2,0;solved\n2;c;-3;Hors périmètre\n3;d;NA;On hold\n";
    let corpus = read(text, false).unwrap();
    let outcomes: Vec<_> = corpus
        .conversations
        .iter()
        .map(|c| {
            (
                c.satisfaction.map(|rating| rating.to_string()),
                c.status.as_deref().unwrap(),
            )
        })
        .collect();
    assert_eq!(
        outcomes,
        [
            (Some("2".into()), "solved"),
            (Some("-3".into()), "out_of_scope"),
            (None, "on_hold")
        ]
    );
}

#[test]
fn an_invalid_outcome_column_is_ignored_unless_explicit() {
    for (role, first, second) in [
        ("satisfaction", "2", "9"),
        ("satisfaction", "1", "secret"),
        ("status", "read", "secret"),
    ] {
        let text = format!("conversation,text,{role}\n1,a,{first}\n1,b,{second}\n");
        let corpus = read(&text, false).unwrap();
        let chat = &corpus.conversations[0];
        assert_eq!((chat.satisfaction, &chat.status), (None, &None));
        assert!(!corpus.notes[0].contains(role) && corpus.notes[1].ends_with("left out"));
        let error = assert_fails(
            read_mapped(&text, &[&format!("{role}={role}")], false),
            "line 3",
        );
        assert!(!(error + &corpus.notes[1]).contains("secret"));
    }
}

#[test]
fn a_file_without_splits_is_split_only_on_request() {
    let rows: String = (0..60)
        .map(|row| format!("{},chat {row},joy\n", row / 3))
        .collect();
    let (_directory, path) = create_temp_file("c.csv", format!("Customer,text,label\n{rows}"));
    let path = path.to_str().unwrap();
    let by = |by: &str, seed| LoadOptions {
        split_config: SplitConfig {
            by: Some(by.into()),
            seed,
            ..SplitConfig::default()
        },
        ..LoadOptions::default()
    };
    let load_split = |split, seed| load(&format!("{path}:{split}"), &by("customer", seed)).unwrap();

    assert_eq!(
        load(path, &by("customer", 0)).unwrap().utterance_count(),
        60
    );
    let mut lines = Vec::new();
    for (split, size) in Split::ALL.into_iter().zip([42, 9, 9]) {
        let corpus = load_split(split, 0);
        let rows: Vec<_> = corpus.turns().map(|turn| turn.line - 2).collect();
        assert!(rows.len() == size && rows.chunks(3).all(|rows| rows[0] / 3 == rows[2] / 3));
        let note = corpus.notes.last().unwrap();
        assert!(note.contains("split by `customer` with seed 0: 42"));
        lines.extend(rows);
    }
    lines.sort_unstable();
    assert!(lines.into_iter().eq(0..60));
    assert_ne!(
        summarise(&load_split(Split::Test, 0)),
        summarise(&load_split(Split::Test, 1))
    );
    assert_fails(
        load(&format!("{path}:dev"), &by("shop", 0)),
        "no column named `shop`",
    );
}

#[test]
fn the_stored_splits_are_listed() {
    let (directory, split_file) = create_temp_file("c.csv", "text,split\na,test\nb,train\n");
    let meld = "Utterance,Speaker,Emotion,Dialogue_ID,Utterance_ID\nHi,Ann,joy,0,0\n";
    for (name, text) in [
        ("whole.csv", "text\na\n"),
        ("dev_sent_emo.csv", meld),
        ("my_sent_emo.csv", meld),
    ] {
        crate::testing::write(&directory.path().join(name), text);
    }
    let (directory, split_file) = (directory.path().display(), split_file.display());
    for (spec, expected) in [
        ("sample-en".to_owned(), &Split::ALL.map(Some)[..]),
        ("sample-en:unseen".to_owned(), &[Some(Split::Test)]),
        (
            format!("{split_file}"),
            &[Some(Split::Train), Some(Split::Test)],
        ),
        (format!("{directory}/whole.csv"), &[None]),
        (format!("{directory}"), &[Some(Split::Dev)]),
        (format!("{directory}/my_sent_emo.csv"), &[None]),
    ] {
        let found = ResourceStore::new("unused")
            .load_splits(&spec.parse().unwrap(), &LoadOptions::default());
        let splits: Vec<_> = found.unwrap().into_iter().map(|(split, _)| split).collect();
        assert_eq!(splits, expected, "{spec}");
    }
}
