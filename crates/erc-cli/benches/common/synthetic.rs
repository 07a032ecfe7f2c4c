//! Corpora, word vectors, a graph and an encoder, made of random numbers.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::Result;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Map, json};
use tch::{Device, Kind, Tensor};

const VECTOR_WIDTH: usize = 300;

/// The sizes of a corpus. Those of its conversations and messages are means.
#[derive(Clone, Copy)]
pub struct Shape {
    pub messages: usize,
    pub turns: usize,
    pub words: usize,
    pub labels: usize,
    pub vocabulary: usize,
}

impl Shape {
    /// As large as MELD's training split, with DailyDialog's proportions.
    pub const DEFAULT: Self = Self {
        messages: 10_000,
        turns: 8,
        words: 13,
        labels: 7,
        vocabulary: 10_000,
    };

    /// Three fifths for training, and a fifth each for validation and test.
    pub fn write_corpus(self, file: &Path) -> Result<()> {
        let rng = &mut ChaCha8Rng::seed_from_u64(0);
        let sample_around = |mean: usize, rng: &mut ChaCha8Rng| {
            rng.random_range(mean - mean * 3 / 4..=mean + mean * 3 / 4)
        };
        let mut csv = String::from("conversation,speaker,text,label,split\n");
        for chat in 0..self.messages / self.turns {
            let split = ["train", "train", "train", "dev", "test"][chat % 5];
            for turn in 0..sample_around(self.turns, rng) {
                write!(csv, "c{chat},s{},", turn % 2)?;
                for _ in 0..sample_around(self.words, rng) {
                    // Zipf's law: a few words are most of the text.
                    write!(
                        csv,
                        "{} ",
                        format_word((self.vocabulary as f64).powf(rng.random()) as usize)
                    )?;
                }
                writeln!(csv, ",label{},{split}", rng.random_range(0..self.labels))?;
            }
        }
        Ok(fs::write(file, csv)?)
    }

    /// Writes `words.vec` and `edges.tsv`, and an `encoder` like RoBERTa with these sizes.
    pub fn write_resources(self, directory: &Path, layers: usize, width: i64) -> Result<()> {
        let rng = &mut ChaCha8Rng::seed_from_u64(0);
        let (mut vectors, mut edges) = (String::new(), String::new());
        for name in (0..self.vocabulary).map(format_word) {
            vectors += &name;
            (0..VECTOR_WIDTH).try_for_each(|_| {
                write!(
                    vectors,
                    " {:.3}",
                    f64::from(rng.random_range(-200..200)) / 1000.0
                )
            })?;
            vectors.push('\n');
            for _ in 0..2 {
                writeln!(
                    edges,
                    "IsA\t{name}\t{}",
                    format_word(rng.random_range(0..self.vocabulary))
                )?;
            }
        }
        fs::write(directory.join("words.vec"), vectors)?;
        fs::write(directory.join("edges.tsv"), edges)?;
        write_encoder(&directory.join("encoder"), layers, width, self.vocabulary)
    }
}

/// Spells `index` in letters, since the artifact rules skip words with digits.
fn format_word(index: usize) -> String {
    index
        .to_string()
        .bytes()
        .map(|digit| char::from(digit - b'0' + b'a'))
        .collect()
}

fn write_encoder(directory: &Path, layers: usize, width: i64, word_count: usize) -> Result<()> {
    let (inner, vocabulary, positions) = (4 * width, word_count.max(50_265) as i64, 514);
    let config = json!({
        "model_type": "roberta", "vocab_size": vocabulary, "hidden_size": width,
        "num_hidden_layers": layers, "num_attention_heads": width / 64, "intermediate_size": inner,
        "max_position_embeddings": positions, "type_vocab_size": 1,
        "hidden_dropout_prob": 0.1, "attention_probs_dropout_prob": 0.1,
    });
    let tokens: Map<_, _> = (0..word_count)
        .map(|index| (format_word(index), json!(index)))
        .collect();
    let tokenizer = json!({
        "version": "1.0", "added_tokens": [], "pre_tokenizer": { "type": "Whitespace" },
        "model": { "type": "WordLevel", "vocab": tokens, "unk_token": format_word(0) },
    });

    let tables = [
        ("word", vocabulary),
        ("position", positions),
        ("token_type", 1),
    ];
    let mut shapes = Vec::from(tables.map(|(name, rows)| {
        (
            format!("embeddings.{name}_embeddings.weight"),
            vec![rows, width],
        )
    }));
    let mut add_layer = |name: String, shape: &[i64]| {
        shapes.push((format!("{name}.weight"), shape.to_vec()));
        shapes.push((format!("{name}.bias"), shape[..1].to_vec()));
    };
    add_layer("embeddings.LayerNorm".to_owned(), &[width]);
    for layer in 0..layers {
        for (part, shape) in [
            ("attention.self.query", &[width, width][..]),
            ("attention.self.key", &[width, width]),
            ("attention.self.value", &[width, width]),
            ("attention.output.dense", &[width, width]),
            ("attention.output.LayerNorm", &[width]),
            ("intermediate.dense", &[inner, width]),
            ("output.dense", &[width, inner]),
            ("output.LayerNorm", &[width]),
        ] {
            add_layer(format!("encoder.layer.{layer}.{part}"), shape);
        }
    }
    let create_weight = |(name, shape): (String, Vec<i64>)| {
        let centre = f64::from(name.ends_with("LayerNorm.weight"));
        (
            name,
            Tensor::randn(shape, (Kind::Float, Device::Cpu)) * 0.02 + centre,
        )
    };
    fs::create_dir(directory)?;
    fs::write(directory.join("config.json"), config.to_string())?;
    fs::write(directory.join("tokenizer.json"), tokenizer.to_string())?;
    let weights: Vec<_> = shapes.into_iter().map(create_weight).collect();
    Ok(Tensor::write_safetensors(
        &weights,
        directory.join("model.safetensors"),
    )?)
}
