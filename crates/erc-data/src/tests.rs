//! Every reader, on truncated files, corrupt files and decompression bombs.

use std::fs;
use std::path::Path;

use anyhow::Result;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::testing::{assert_fails, build_zip, compress_gzip, create_temp_file, get_fixture_path};
use crate::{AffectLexicon, ConceptGraph, ResourceStore, Split, Typography, WordVectors};

const VEC: &str = "2 2\nthe 1 2\ncafé -0.5 1e-2\n";

type ReadFn = fn(&Path) -> Result<()>;

fn read_corpus(path: &Path) -> Result<()> {
    let (store, spec) = (ResourceStore::new("unused"), path.to_string_lossy());
    store
        .load(&spec.parse()?, Split::Test, Typography::Normalised)
        .map(drop)
}

fn read_vectors(path: &Path) -> Result<()> {
    WordVectors::read(path, &["the", "café"].into()).map(drop)
}

fn read_graph(path: &Path) -> Result<()> {
    ConceptGraph::read(path, "en").map(drop)
}

fn read_lexicon(path: &Path) -> Result<()> {
    AffectLexicon::read(path).map(drop)
}

fn read(reader: ReadFn, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
    let (_directory, path) = create_temp_file(name, bytes);
    reader(&path)
}

fn build_dailydialog(texts: &str, codes: &str) -> Vec<u8> {
    build_zip(&[
        ("dialogues_test.txt", texts),
        ("dialogues_emotion_test.txt", codes),
    ])
}

fn list_valid_files() -> Vec<(ReadFn, &'static str, Vec<u8>)> {
    let csv = "chat,text,label\n1,\"Café,\n\"\"fermé\"\"\",joy\n1,😀,\n";
    let utf16 = format!("\u{feff}{csv}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let json = r#"{"id": 1, "messages": [{"text": "\u00e9 é", "label": "joy"}, {"text": "b"}]}"#;
    let parlai = r#"{"fold": "test", "dialogue": [{"emotion": "anger", "text": "I ’ m ."}]}"#;
    let meld = "Utterance,Speaker,Emotion,Dialogue_ID,Utterance_ID\nIt’s late.,Ann,joy,0,0\n";
    let archive = build_dailydialog("I ’ m . __eou__ Hi . __eou__\n", "0 4\n");
    let edges = "IsA\tcafé\tshop\n/a\t/r\t/c/en/cat\t/c/en/pet/n\t{\"weight\": 2.0}\n";
    let read_fixture = |name| fs::read(get_fixture_path(name)).unwrap();
    let stored = |name| (read_corpus as ReadFn, name, read_fixture(name));
    vec![
        stored("chats.xlsx"),
        #[cfg(feature = "parquet")]
        stored("chats-snappy.parquet"),
        #[cfg(feature = "parquet")]
        stored("chats-zstd.parquet"),
        #[cfg(feature = "parquet")]
        stored("chats-gzip.parquet"),
        (read_corpus, "chats.csv", csv.into()),
        (read_corpus, "utf16.csv", utf16),
        (read_corpus, "chats.jsonl", json.into()),
        (read_corpus, "parlai.json", parlai.into()),
        (read_corpus, "test_sent_emo.csv", meld.into()),
        (
            read_corpus,
            "release.zip",
            build_zip(&[("test.zip", &archive)]),
        ),
        (read_corpus, "test.zip", archive),
        (read_vectors, "words.vec", VEC.into()),
        (read_vectors, "words.vec.gz", compress_gzip(VEC)),
        (
            read_vectors,
            "words.vec.zip",
            build_zip(&[("words.vec", VEC)]),
        ),
        (read_graph, "edges.tsv", edges.into()),
        (read_graph, "edges.tsv.gz", compress_gzip(edges)),
        (
            read_lexicon,
            "affect.txt",
            "term\tv\ta\ncafé\t0.2\t0.8\n".into(),
        ),
    ]
}

#[test]
fn a_corrupt_file_loads_or_is_named_in_the_error() {
    let mut rng = ChaCha8Rng::seed_from_u64(7);
    for (reader, name, original) in list_valid_files() {
        read(reader, name, &original).unwrap();
        assert_fails(read(reader, name, ""), name);
        for iteration in 0..150 {
            let (mut bytes, offset) = (original.clone(), rng.random_range(0..original.len()));
            match iteration % 3 {
                0 => bytes.truncate(offset),
                1 => bytes[offset] = rng.random(),
                // Makes a size or a count huge.
                _ => bytes[offset..original.len().min(offset + 4)].fill(0xff),
            }
            if let Err(error) = read(reader, name, bytes) {
                let message = format!("{error:#}");
                assert!(message.contains(name), "round {iteration}: {message}");
            }
        }
    }
}

#[test]
fn malformed_zip_metadata_is_handled() {
    let original = build_zip(&[("words.vec", VEC)]);
    let directory = memchr::memmem::find(&original, b"PK\x01\x02").unwrap();
    let mut encrypted = original.clone();
    encrypted[directory + 10] = 99;
    assert_fails(read(read_vectors, "words.zip", encrypted), "corrupt");

    let mut oversized = original;
    oversized.extend(b"PK\x06\x06,\0\0\0".iter().chain(&[0x7f; 48]));
    // The real central directory is used, and nothing is allocated for this record's entry count.
    read(read_vectors, "words.zip", oversized).unwrap();
}

#[test]
fn decompression_bombs_exceed_a_limit() {
    const MEMORY_ERROR: &str = "more memory than the limit";
    let long = "a".repeat(500_000);
    let lines =
        |line: &dyn Fn(usize) -> String| compress_gzip(&(0..40).map(line).collect::<String>());
    let edges = lines(&|number| format!("IsA\tb\t{number} {long}\n"));
    assert_fails(read(read_graph, "edges.gz", edges), MEMORY_ERROR);
    let terms = lines(&|number| format!("{number}{long}\t0\t0\n"));
    assert_fails(read(read_lexicon, "affect.gz", terms), MEMORY_ERROR);

    let messages = [r#"{"text": "a"}"#; 400].join(",");
    let json = format!(
        r#"{{"id": "{}", "messages": [{messages}]}}"#,
        &long[..60_000]
    );
    let (_directory, path) = create_temp_file("chats.jsonl", json);
    assert_fails(read_corpus(&path), MEMORY_ERROR);

    let turns = build_dailydialog(&"a __eou__".repeat(10_001), &"0 ".repeat(10_001));
    assert_fails(
        read(read_corpus, "test.zip", turns),
        "limit of 10000 messages",
    );
    let lines = "0\n".repeat(1_000_001);
    assert_fails(
        read(read_corpus, "test.zip", build_dailydialog(&lines, &lines)),
        "limit of 1000000 lines",
    );
    let styles = build_zip(&[("xl/styles.xml", "<".repeat(2_000_001))]);
    assert_fails(
        read(read_corpus, "chats.xlsx", styles),
        "limit of 2000000 tags",
    );
}
