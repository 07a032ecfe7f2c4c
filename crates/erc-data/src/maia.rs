//! The three Portuguese subsets of MAIA (Mendonça et al. 2023), with the authors' splits.
//! Each sentence has a label, so each is a turn.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use erc_io::fetch::Verification;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::file_source::read_text;
use crate::limits::check_turn_count;
use crate::{Conversation, Corpus, ResourceStore, Split, Turn};

const MIRROR: &str = "https://raw.githubusercontent.com/johndmendonca/MAIA-DQE/\
    8583dfe40ac2e2f8fd56e5ccb3d1388d4017b1d5/Emotion/data/maia";
const DIRECTORY: &str = "maia";
const REMEDY: &str = "delete the file to download it again";

/// In the order of the authors' `labels.txt`, which `Emotion` indexes.
const LABELS: [&str; 8] = [
    "empathy",
    "happiness",
    "neutral",
    "disappointment",
    "confusion",
    "frustration",
    "anger",
    "anxiety",
];

/// The name and the SHA-256 of each subset's dialogues, and of its splits.
const SUBSETS: [[(&str, &str); 2]; 3] = [
    [
        (
            "pt_pt_client_03_a.json",
            "8ed1e6cb445ccda89ae40c8102f264677590fe704899fe142e8a29581c409007",
        ),
        (
            "dPT_splits_a.json",
            "4db521e65fee1d94e44c9c1fcc1834c3e590d67dd94a8f09340282e9dba121df",
        ),
    ],
    [
        (
            "pt_br_client_02_a.json",
            "23b7d9769efc6866ebf6d88a1d8f8de7d88418dd00c3daf065406e20bfd1e2bb",
        ),
        (
            "dBR1_splits_a.json",
            "7b041e63b80b3d992cc0dc7e30aa7981ed175c1c149119a295687e4614d4f9fc",
        ),
    ],
    [
        (
            "pt_br_client_04_a.json",
            "a2e40cf54b6e229171fac9f758320a65cc0e69285c9f44057116b838317774e5",
        ),
        (
            "dBR2_splits_a.json",
            "7762b1a0928c1ee930f48cc3791ef43cb846e77e3ab688c4d559cd2bbc592eb1",
        ),
    ],
];

#[derive(Deserialize)]
struct Dialogue {
    id: String,
    turns: Vec<Message>,
}

#[derive(Deserialize)]
struct Message {
    /// The sentences as they were written, before machine translation.
    text_src: Vec<String>,
    floor: Floor,
    #[serde(rename = "Emotion")]
    label_indices: Vec<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Floor {
    Inbound,
    Outbound,
}

#[derive(Deserialize)]
struct SplitIds {
    train: Vec<String>,
    val: Vec<String>,
    test: Vec<String>,
}

pub(crate) fn list_files(data_directory: &Path) -> Vec<PathBuf> {
    let files = SUBSETS.as_flattened().iter();
    Vec::from_iter(files.map(|(name, _)| data_directory.join(DIRECTORY).join(name)))
}

/// Loads a split of all three subsets, and downloads the files that are missing.
pub(crate) fn load_named(store: &ResourceStore, split: Split) -> Result<Corpus> {
    let (directory, mut corpus) = (store.data_directory().join(DIRECTORY), Corpus::default());
    for [dialogue_file, split_file] in SUBSETS {
        let dialogues: Vec<Dialogue> = fetch_json(store, &directory, dialogue_file)?;
        let mut by_id: HashMap<_, _> = (dialogues.into_iter())
            .map(|dialogue| (dialogue.id, dialogue.turns))
            .collect();
        let split_ids: SplitIds = fetch_json(store, &directory, split_file)?;
        let ids = match split {
            Split::Train => split_ids.train,
            Split::Dev => split_ids.val,
            Split::Test => split_ids.test,
        };
        for (number, id) in (1..).zip(ids) {
            let messages = by_id.remove(&id).context("it is missing or listed twice");
            let turns = messages.and_then(list_turns).map_err(|error| {
                let path = directory.join(dialogue_file.0);
                let path = path.display();
                anyhow!("{path}, dialogue {number} of the {split} split: {error}; {REMEDY}")
            })?;
            corpus.conversations.push(Conversation {
                id: format!("{split}-{}", corpus.conversations.len() + 1),
                turns,
                ..Conversation::default()
            });
        }
    }
    corpus.ensure_not_empty(&directory)
}

fn fetch_json<T: DeserializeOwned>(
    store: &ResourceStore,
    directory: &Path,
    (name, sha256): (&str, &'static str),
) -> Result<T> {
    let path = directory.join(name);
    (store.fetch(MIRROR, name, &path, Verification::Sha256(sha256))).with_context(|| {
        format!(
            "MAIA's {name} is missing; put it in {}, or set ERC_DATA to the directory above that",
            directory.display()
        )
    })?;
    // serde's message may quote a sentence.
    serde_json::from_str(&read_text(&path)?).map_err(|error| {
        let (path, line) = (path.display(), error.line());
        anyhow!("{path}, line {line}: this is not MAIA's JSON format; {REMEDY}")
    })
}

fn list_turns(messages: Vec<Message>) -> Result<Vec<Turn>> {
    let mut turns = Vec::new();
    for message in messages {
        ensure!(
            message.text_src.len() == message.label_indices.len(),
            "`text_src` and `Emotion` differ in length"
        );
        let speaker = match message.floor {
            Floor::Inbound => "customer",
            Floor::Outbound => "agent",
        };
        for (text, index) in message.text_src.iter().zip(message.label_indices) {
            let label = (LABELS.get(index))
                .with_context(|| format!("`Emotion` is {index}, and must be from 0 to 7"))?;
            turns.push(Turn {
                speaker: speaker.to_owned(),
                text: text.trim().to_owned(),
                label: Some((*label).to_owned()),
                ..Turn::default()
            });
        }
    }
    ensure!(!turns.is_empty(), "it has no sentence");
    check_turn_count(turns.len())?;
    Ok(turns)
}
