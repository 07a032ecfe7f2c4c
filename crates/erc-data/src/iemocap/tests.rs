//! IEMOCAP's forms, on synthetic files. The text is model-written and model-labelled, and
//! `tests/fixtures/iemocap/make_pickles.py` writes the same dialogues with Python's `pickle`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::features::parse_split;
use crate::testing::{assert_fails, write};
use crate::{Corpus, ResourceStore, Split, Typography};

/// A dialogue of each split, in CoMPM's format.
const DIALOGUES: [(&str, &str); 3] = [
    (
        "Ses01F_impro01",
        "F\tNot this form again.\tfru\nM\tNext!\tang\n",
    ),
    ("Ses04M_script01_1", "M\tHe's gone.\tsad\nF\tI see.\tneu\n"),
    (
        "Ses05F_impro02",
        "M\tI got the job!\texc\nF\tCafé’s on me.\thap\n",
    ),
];
const PICKLES: [&str; 5] = [
    "dialoguernn-0",
    "dialoguernn-2",
    "dialoguernn-5",
    "cosmic-3",
    "cosmic-4",
];

fn load(root: &Path, spec: &str, split: Split) -> Result<Corpus> {
    let store = ResourceStore::new(root).offline(true);
    store.load(&spec.parse()?, split, Typography::Normalised)
}

fn get_pickle_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/iemocap/{name}.pkl"))
}

fn read_pickle(name: &str) -> Vec<u8> {
    fs::read(get_pickle_path(name)).unwrap()
}

#[track_caller]
fn assert_loads_dialogues(root: &Path, spec: &str) {
    let expected = [
        ["F|Not this form again.|frustrated", "M|Next!|angry"],
        ["M|He's gone.|sad", "F|I see.|neutral"],
        ["M|I got the job!|excited", "F|Café's on me.|happy"],
    ];
    for (split, expected) in Split::ALL.into_iter().zip(expected) {
        let corpus = load(root, spec, split).unwrap();
        let turns = corpus.turns().map(|turn| {
            format!(
                "{}|{}|{}",
                turn.speaker,
                turn.text,
                turn.label.as_ref().unwrap()
            )
        });
        assert_eq!(Vec::from_iter(turns), expected, "{spec}");
    }
}

/// Sessions 2 and 3 have only turns without agreement. Labels are listed in reverse order.
fn write_release(root: &Path) {
    let unrated = ["Ses02F_impro01", "Ses03F_impro01"].map(|name| (name, "F\tHm.\txxx\n"));
    for (dialogue, rows) in DIALOGUES.into_iter().chain(unrated) {
        let (mut labels, mut texts) = (String::new(), "M: Unrated: speech.\r\n".to_owned());
        for (index, row) in rows.lines().chain(["F\tOh!\tsur"]).enumerate() {
            let fields = Vec::from_iter(row.split('\t'));
            let name = format!("{dialogue}_{}00{index}", fields[0]);
            let summary = format!(
                "[{index}.1 - {index}.9]\t{name}\t{}\t[2.5, 2.5, 2.5]",
                fields[2]
            );
            labels = format!("{summary}\nC-E2:\tAnger;\t()\n\n{labels}");
            texts += &format!("{name} [00{index}.1-00{index}.9]: {}\r\n", fields[1]);
        }
        texts += &format!("{dialogue}_MXX0 [009.1-009.9]: Unrated.\r\n");
        let directory = root.join(format!("Session{}/dialog", &dialogue[4..5]));
        let header = "% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]\n\n";
        write(
            &directory.join(format!("EmoEvaluation/{dialogue}.txt")),
            format!("{header}{labels}"),
        );
        write(
            &directory.join(format!("EmoEvaluation/._{dialogue}.txt")),
            [0, 5],
        );
        write(
            &directory.join(format!("transcriptions/{dialogue}.txt")),
            texts,
        );
    }
}

#[test]
fn the_release_has_six_labels_and_the_last_dialogues_for_validation() {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path();
    assert_fails(load(root, "iemocap", Split::Train), "never downloaded");
    let release = root.join("IEMOCAP_full_release");
    write_release(&release);
    assert_loads_dialogues(root, "iemocap");
    assert_loads_dialogues(root, release.to_str().unwrap());
    let dev = load(root, "iemocap", Split::Dev).unwrap();
    assert_eq!(dev.conversations[0].id, DIALOGUES[1].0);
    assert!(dev.notes[0].contains("the last 1 of the 2 dialogues"));

    let labels = release.join("Session5/dialog/EmoEvaluation/Ses05F_impro02.txt");
    let files = ResourceStore::new(root).list_files(&"iemocap".parse().unwrap());
    assert!(files.contains(&labels));
    let original = fs::read_to_string(&labels).unwrap();
    for (old, new, expected) in [
        ("hap", "secret", "line 6: expected `[START - END]`"),
        ("F001", "F007", "has no text for this turn"),
        ("F001", "M000", "line 9: an earlier line rates"),
        (&original, "", "has no rated turn"),
    ] {
        write(&labels, original.replace(old, new));
        assert!(!assert_fails(load(root, "iemocap", Split::Test), expected).contains("secret"));
    }
    fs::remove_dir_all(release.join("Session2")).unwrap();
    assert_fails(load(root, "iemocap", Split::Train), "Session2");
}

#[test]
fn compm_files_and_pickles_have_the_same_dialogues() {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path();
    for name in PICKLES {
        let path = get_pickle_path(name);
        assert_loads_dialogues(root, path.to_str().unwrap());
    }
    let pickle = root.join("iemocap/IEMOCAP_features.pkl");
    write(&pickle, read_pickle(PICKLES[1]));
    assert_loads_dialogues(root, "iemocap");
    fs::remove_file(pickle).unwrap();

    for (split, (_, rows)) in Split::ALL.into_iter().zip(DIALOGUES) {
        write(&root.join(format!("iemocap/iemocap_{split}.txt")), rows);
    }
    assert_loads_dialogues(root, "iemocap");
    assert_loads_dialogues(root, root.join("iemocap").to_str().unwrap());
}

#[test]
fn python_2_strings_are_read_as_latin_1() {
    // Python 2.7's `pickle.dumps([{n: ["F"]}, {n: [2]}, {n: [text]}, [], [n], []])`, without unused PUTs.
    let bytes = b"(l(dS'Ses05F_a'\np2\n(lS'F'\nasa(dg2\n(lI2\nasa(dg2\n\
        (lS'\"Caf\\xe9\\'s\"'\nasa(la(lg2\naa(la.";
    let corpus = parse_split(bytes, Split::Test).unwrap();
    assert_eq!(corpus.conversations[0].turns[0].text, "\"Café's\"");
}

#[test]
fn an_invalid_pickle_is_an_error() {
    let valid = String::from_utf8_lossy(&read_pickle(PICKLES[0])).into_owned();
    for (old, new, expected) in [
        ("VSes05", "Vsecret", "does not start with `Ses0`"),
        (
            "I4\n",
            "I6\n",
            "the label of turn 1 is not an integer from 0 to 5",
        ),
        ("I4\na", "", "2 speakers, 1 labels and 2 texts"),
    ] {
        let result = parse_split(valid.replace(old, new).as_bytes(), Split::Test);
        assert!(!assert_fails(result, expected).contains("secret"));
    }
    let deeply_nested = [&b")"[..], &[0x85; 100_000], b"."].concat();
    assert_fails(parse_split(&deeply_nested, Split::Test), "6, 9 or 10 items");

    let bytes = read_pickle(PICKLES[2]);
    for length in 0..bytes.len() {
        assert_fails(
            parse_split(&bytes[..length], Split::Test),
            "corrupt or truncated",
        );
    }
}

#[test]
fn a_call_in_a_pickle_is_not_executed() {
    let directory = tempfile::tempdir().unwrap();
    let target = directory.path().join("created");
    let bytes = format!("cos\nmkdir\n(V{}\ntR.", target.display());
    assert_fails(
        parse_split(bytes.as_bytes(), Split::Test),
        "6, 9 or 10 items",
    );
    assert!(!target.exists());
}
