//! EmoryNLP, MAIA and GoEmotions on synthetic files. The text is model-written and model-labelled.

use anyhow::Result;
use serde_json::json;

use crate::testing::{Server, assert_fails, build_response, write};
use crate::{Corpus, ResourceStore, Split, Typography};

fn load(store: &ResourceStore, spec: &str) -> Result<Corpus> {
    store.load(&spec.parse()?, Split::Dev, Typography::Normalised)
}

/// Each turn as `conversation|speaker|text|label`.
fn format_turns(corpus: &Corpus) -> Vec<String> {
    let rows = corpus.conversations.iter().flat_map(|chat| {
        chat.turns.iter().map(|turn| {
            let label = turn.label.as_deref().unwrap();
            format!("{}|{}|{}|{label}", chat.id, turn.speaker, turn.text)
        })
    });
    rows.collect()
}

#[test]
fn emorynlp_is_read_by_name_directory_and_file() {
    let root = tempfile::tempdir().unwrap();
    let store = ResourceStore::new(root.path()).offline(true);
    let directory = root.path().join("emorynlp");
    let file = directory.join("EMORY_dev.txt");
    write(
        &file,
        "Ann Lee\t\"It’s late.\tMad\r\nBo\tOh\tno.\tScared\r\n\r\n\r\nBo\tHi.\tNeutral",
    );
    let expected = [
        "dev-1|Ann Lee|\"It's late.|mad",
        "dev-1|Bo|Oh no.|scared",
        "dev-2|Bo|Hi.|neutral",
    ];
    for spec in [
        "emorynlp",
        directory.to_str().unwrap(),
        file.to_str().unwrap(),
    ] {
        assert_eq!(format_turns(&load(&store, spec).unwrap()), expected);
    }
    assert_fails(
        load(&store, "emorynlp:test"),
        "put EMORY_train.txt, EMORY_dev",
    );

    for (text, expected) in [
        (
            "A\tHi.\tMad\n\nsecret\tsecret\tsecret",
            "line 3: expected a speaker",
        ),
        ("secret\tMad", "line 1: expected a speaker"),
        ("\n\n", "has no conversation"),
    ] {
        write(&file, text);
        assert!(!assert_fails(load(&store, "emorynlp"), expected).contains("secret"));
    }

    write(&file, "speaker\ttext\tlabel\nAnn\tA table.\tcalm\n");
    let table = load(&store, file.to_str().unwrap()).unwrap();
    assert_eq!(table.labels(), ["calm"]);
}

#[test]
fn each_sentence_of_maia_is_a_turn() {
    let root = tempfile::tempdir().unwrap();
    let store = ResourceStore::new(root.path()).offline(true);
    let dialogues = json!([
        { "id": "a", "turns": [{ "text_src": ["Olá."], "floor": "inbound", "Emotion": [2] }] },
        { "id": "b", "turns": [
            { "text_src": ["Oi.", "De novo!"], "text_mt": ["Hi.", "Again!"], "floor": "inbound", "Emotion": [2, 5] },
            { "text_src": ["Sorry."], "floor": "outbound", "Emotion": [0] },
        ] },
    ])
    .to_string();
    let files = store.list_files(&"maia-pt".parse().unwrap());
    let files = Vec::from_iter(
        files
            .iter()
            .filter(|path| path.starts_with(root.path().join("maia"))),
    );
    for pair in files.chunks(2) {
        write(pair[0], &dialogues);
        write(pair[1], r#"{"train": ["a"], "val": ["b"], "test": ["c"]}"#);
    }
    let turns = format_turns(&load(&store, "maia-pt").unwrap());
    let expected = [
        "dev-3|customer|Oi.|neutral",
        "dev-3|customer|De novo!|frustration",
        "dev-3|agent|Sorry.|empathy",
    ];
    assert_eq!(turns[6..], expected);
    assert_fails(
        load(&store, "maia-pt:test"),
        "dialogue 1 of the test split: it is missing",
    );
    for (old, new, expected) in [
        ("[2,5]", "[2]", "differ in length"),
        ("[2,5]", "[2,8]", "`Emotion` is 8"),
        ("outbound", "secret", "line 1: this is not MAIA's JSON"),
    ] {
        write(files[0], dialogues.replace(old, new));
        assert!(!assert_fails(load(&store, "maia-pt"), expected).contains("secret"));
    }
}

#[test]
fn goemotions_keeps_the_comments_that_have_one_label() {
    let root = tempfile::tempdir().unwrap();
    let store = ResourceStore::new(root.path()).offline(true);
    let file = root.path().join("goemotions/dev.tsv");
    write(&file, "Ugh.\t3\tx\nBoth.\t16,25\ty\nA bus.\t27\tz\n");
    let corpus = load(&store, "goemotions").unwrap();
    assert_eq!(
        format_turns(&corpus),
        ["dev-1||Ugh.|annoyance", "dev-3||A bus.|neutral"]
    );
    assert!(corpus.notes[0].starts_with("1 of 3 comments"));
}

#[test]
fn a_download_with_another_hash_is_not_kept() {
    let root = tempfile::tempdir().unwrap();
    let server = Server::start(|_| build_response(200, "", b"Ann\tHi.\tMad\n"));
    let store = ResourceStore::with_mirror(root.path(), &server.url);
    for (spec, file_name, hash_prefix) in [
        ("emorynlp", "EMORY_dev.txt", "1059dea45b36"),
        ("maia-pt", "pt_pt_client_03_a.json", "8ed1e6cb445c"),
        ("goemotions", "dev.tsv", "575489c079c9"),
    ] {
        assert_fails(load(&store, spec), hash_prefix);
        let request = server.requests().pop().unwrap();
        assert!(request.starts_with(&format!("GET /{file_name} ")));
        let files = store.list_files(&spec.parse().unwrap());
        assert!(!files.iter().any(|path| path.exists()));
    }
}
