//! A synthetic three-line corpus, in each distribution format.

use super::*;
use crate::Typography;
use crate::testing::{Server, assert_fails, build_response, build_zip, write};

const TEXTS: &str =
    "I ’ m back . __eou__ Lovely ! __eou__\nOne . __eou__ Two . __eou__\nGo away . __eou__\n";
const CODES: &str = "0 4 \n0 \n1 \n";
const PARLAI: &str = r#"{"fold": "test", "topic": "culture_and_educastion", "dialogue": [{"emotion": "no_emotion", "act": "inform", "text": "I ’ m back ."}, {"emotion": "happiness", "text": "Lovely !"}]}
{"fold": "test", "topic": "work", "dialogue": [{"emotion": "anger", "text": "Go away ."}]}
"#;

type Files = Vec<(String, Vec<u8>)>;

fn build_file(name: &str, bytes: impl Into<Vec<u8>>) -> Files {
    vec![(name.to_owned(), bytes.into())]
}

fn build_extracted(directory: &str, texts: &str, codes: &str) -> Files {
    [
        build_file(&format!("{directory}/dialogues_test.txt"), texts),
        build_file(&format!("{directory}/dialogues_emotion_test.txt"), codes),
    ]
    .concat()
}

fn build_archive() -> Vec<u8> {
    build_zip(&build_extracted("test", TEXTS, CODES))
}

fn build_release() -> Files {
    [
        build_file("ijcnlp_dailydialog/test.zip", build_archive()),
        build_file(
            "ijcnlp_dailydialog/dialogues_text.txt",
            "Go away. __eou__\nI'm back . __eou__ Lovely ! __eou__\n",
        ),
        build_file("ijcnlp_dailydialog/dialogues_topic.txt", "8\n3\n"),
    ]
    .concat()
}

/// Loads `spec` from a store that holds `files`, with train as the default split.
fn load(files: &Files, spec: &str) -> Result<Corpus> {
    let root = tempfile::tempdir()?;
    for (name, bytes) in files {
        write(&root.path().join(name), bytes);
    }
    let spec = spec.parse::<crate::CorpusSpec>()?.resolve_path(root.path());
    ResourceStore::new(root.path())
        .offline(true)
        .load(&spec, Split::Train, Typography::Normalised)
}

#[test]
fn a_line_with_too_few_labels_is_skipped_with_a_note() {
    let corpus = load(&build_file("test.zip", build_archive()), "test.zip").unwrap();
    let turns = corpus
        .conversations
        .iter()
        .flat_map(|c| c.turns.iter().map(move |turn| (c, turn)));
    let turns: Vec<_> = turns
        .map(|(c, t)| [&c.id, &t.speaker, &t.text, t.label.as_ref().unwrap()])
        .collect();
    assert_eq!(
        turns,
        [
            ["test-1", "A", "I'm back.", "neutral"],
            ["test-1", "B", "Lovely!", "joy"],
            ["test-3", "A", "Go away.", "anger"]
        ]
    );
    assert_eq!(
        corpus.notes,
        ["dialogues_test.txt, line 2: 2 utterances but 1 labels, so the conversation is left out"]
    );
}

#[test]
#[rustfmt::skip]
fn every_format_has_the_same_hash() {
    let expected = load(&build_file("test.zip", build_archive()), "test.zip")
        .unwrap()
        .compute_content_hash();
    let named = "dailydialog:test";
    let zipped = build_file("dailydialog/test.zip", build_archive());
    let parlai = build_file("dailydialog-parlai/test.json", PARLAI);
    for (files, spec, has_topics) in [
        (zipped.clone(), named, false),
        (zipped.clone(), "./dailydialog:test", false),
        (build_extracted("dailydialog/test/test", TEXTS, CODES), named, false),
        (build_extracted("test", &TEXTS.replace('\n', "\r\n"), CODES), "test", false),
        (build_extracted("flat", TEXTS, CODES), "flat/dialogues_test.txt", false),
        (build_release(), named, true),
        (build_file("ijcnlp_dailydialog.zip", build_zip(&build_release())), named, true),
        (
            build_file(
                "dailydialog/ijcnlp_dailydialog.zip",
                build_zip(&build_release()),
            ),
            named,
            true,
        ),
        (build_file("renamed.zip", build_zip(&build_release())), "renamed.zip:test", true),
        ([zipped.clone(), parlai.clone()].concat(), named, true),
        ([zipped, build_file("dailydialog-parlai/test.json", "{")].concat(), named, false),
        (parlai.clone(), named, true),
        (parlai, "dailydialog-parlai/test.json", true),
    ] {
        let corpus = load(&files, spec).unwrap();
        let case = format!("{spec} from {}", files[0].0);
        assert_eq!(corpus.compute_content_hash(), expected, "{case}");
        let topics: Vec<_> = corpus
            .conversations
            .iter()
            .filter_map(|c| c.topic.as_deref())
            .collect();
        let expected: &[&str] = if has_topics {
            &["culture_and_education", "work"]
        } else {
            &[]
        };
        assert_eq!(topics, expected, "{case}");
    }
}

#[test]
fn a_directory_named_test_can_hold_every_split() {
    let train = [
        build_file("test/dialogues_train.txt", "Hi . __eou__"),
        build_file("test/dialogues_emotion_train.txt", "0"),
    ];
    let files = [train.concat(), build_extracted("test", TEXTS, CODES)].concat();
    assert_eq!(load(&files, "test").unwrap().conversations[0].id, "train-1");
}

#[test]
#[rustfmt::skip]
fn errors_name_the_cause() {
    for (files, spec, expected) in [
        (Vec::new(), "dailydialog", "put train.zip, validation.zip and test.zip"),
        (
            build_file("test.zip", build_archive()),
            "test.zip:train",
            "does not hold DailyDialog's train split",
        ),
        (build_file("test.zip", &build_archive()[..90]), "test.zip", "corrupt"),
        (
            build_file("test/dialogues_test.txt", TEXTS),
            "test",
            "dialogues_emotion_test.txt is missing",
        ),
        (build_extracted("test", TEXTS, "0 4\n"), "test", "has 3 lines but"),
        (build_extracted("test", TEXTS, "0 4\n0\n7\n"), "test", "line 3: emotions must be"),
        (build_extracted("test", "", ""), "test", "is empty"),
        (build_file("t.json", PARLAI), "t.json:dev", "no conversation of the dev split"),
        (build_file("t.json", PARLAI.replace("anger", "secret")), "t.json", "line 2: an `emotion`"),
        (
            build_file("t.json", PARLAI.to_owned() + r#"{"dialogue": "secret"}"#),
            "t.json",
            "line 3: not ParlAI's",
        ),
    ] {
        assert!(!assert_fails(load(&files, spec), expected).contains("secret"));
    }
}

#[test]
fn a_download_must_be_the_pinned_archive() {
    let server = Server::start(|_| build_response(200, "", &build_archive()));
    let directory = tempfile::tempdir().unwrap();
    let store = ResourceStore::with_mirror(directory.path(), &server.url);
    assert_fails(
        load_named(&store, Split::Test),
        get_archive_hash(Split::Test),
    );
    assert!(server.requests()[0].starts_with("GET /test.zip "));
    assert!(!store.data_directory().join("dailydialog/test.zip").exists());
}
