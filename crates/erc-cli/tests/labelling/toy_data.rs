//! A fixture with toy chats, toy word vectors and a tiny encoder with random weights.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use crate::common::{Fixture, list_files, parse_column};

/// Each label as the chats spell it, with the word that identifies it.
pub const CUES: [(&str, &str); 3] = [
    ("Colère", "furieux"),
    ("Joie", "ravi"),
    ("Neutre", "bonjour"),
];
/// The last is in no chat, and has the vector of the first.
const WORDS: [&str; 8] = [
    "furieux", "ravi", "bonjour", "train", "billet", "retard", "merci", "livide",
];

/// `chats.csv` has no split column.
pub fn create_toy_fixture() -> Fixture {
    let (fixture, mut rng) = (Fixture::new(), ChaCha8Rng::seed_from_u64(0));
    let mut chats = String::from("conversation,speaker,text,label\n");
    for id in 0..80 {
        let speakers = ["visiteur", "opérateur"].iter().cycle();
        for speaker in speakers.take(rng.random_range(3..=6)) {
            let ((label, cue), filler) =
                (CUES[rng.random_range(0..3)], WORDS[rng.random_range(3..7)]);
            writeln!(chats, "c{id},{speaker},{cue} {cue} {filler},{label}").unwrap();
        }
    }
    fixture.write("chats.csv", &chats);

    let mut vectors = String::from("8 7\n");
    for (index, word) in WORDS.iter().enumerate() {
        let values = (0..7).map(|axis| if axis == index % 7 { "2" } else { "0" });
        writeln!(vectors, "{word} {}", values.collect::<Vec<_>>().join(" ")).unwrap();
    }
    fixture.write("words.vec", &vectors);
    fixture.write(
        "edges.tsv",
        "Synonym\tfurieux\tlivide\nAtLocation\tbillet\ttrain\n",
    );
    fixture.write("affect.txt", "livide\t0.1\t0.9\n");

    fs::create_dir(fixture.get_path("encoder")).unwrap();
    let checkpoint =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../erc-models/tests/fixtures/checkpoints/bert");
    for file in ["config.json", "model.safetensors"] {
        fs::copy(
            checkpoint.join(file),
            fixture.get_path("encoder").join(file),
        )
        .unwrap();
    }
    let words = ["[UNK]"].into_iter().chain(WORDS).zip(0..);
    let vocabulary: serde_json::Map<_, _> = words
        .map(|(word, id)| (word.to_owned(), json!(id)))
        .collect();
    let model = json!({
        "type": "WordPiece", "vocab": vocabulary, "unk_token": "[UNK]",
        "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
    });
    let tokenizer = json!({ "version": "1.0", "added_tokens": [], "pre_tokenizer": { "type": "Whitespace" }, "model": model });
    fixture.write("encoder/tokenizer.json", tokenizer.to_string());
    fixture
}

pub fn compute_accuracy(csv: &str) -> f64 {
    let (gold, predicted) = (parse_column(csv, "label"), parse_column(csv, "predicted"));
    gold.iter().zip(&predicted).filter(|(a, b)| a == b).count() as f64 / gold.len() as f64
}

/// The concatenated text of every file at or below `path`.
pub fn read_all_text(path: &Path) -> String {
    let read_text = |path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    list_files(path).into_iter().map(read_text).collect()
}
