//! The original release: `SessionN/dialog/{transcriptions,EmoEvaluation}/DIALOGUE.txt`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use erc_io::file_name;

use super::schema::{LABELS, NAME_PREFIX, split_off_dev};
use crate::file_source::read_text;
use crate::limits::check_turn_count;
use crate::{Conversation, Corpus, Split, Turn};

pub(super) const DIRECTORY: &str = "IEMOCAP_full_release";
const TEST_SESSION: usize = 5;
/// Disgust, fear, surprise, other, and no agreement.
const UNUSED_CODES: [&str; 5] = ["dis", "fea", "sur", "oth", "xxx"];
const REMEDY: &str = "extract the release again";

/// The directory of the sessions: `directory`, or the release's own directory in it.
pub(super) fn find_root(directory: &Path) -> Option<PathBuf> {
    let has_session = |root: &PathBuf| {
        (1..=TEST_SESSION).any(|session| get_label_directory(root, session).is_dir())
    };
    [directory.to_owned(), directory.join(DIRECTORY)]
        .into_iter()
        .find(has_session)
}

fn get_label_directory(root: &Path, session: usize) -> PathBuf {
    root.join(format!("Session{session}/dialog/EmoEvaluation"))
}

/// The label file and the transcription of each dialogue of `session`, sorted by name.
fn list_dialogues(root: &Path, session: usize) -> Result<Vec<[PathBuf; 2]>> {
    let directory = get_label_directory(root, session);
    let describe_failure = || format!("cannot read {}; {REMEDY}", directory.display());
    let mut dialogues = Vec::new();
    for entry in fs::read_dir(&directory).with_context(describe_failure)? {
        let path = entry.with_context(describe_failure)?.path();
        let name = file_name(&path);
        // This skips each evaluator's subdirectory, and the `._` files of macOS.
        if name.starts_with(NAME_PREFIX) && name.ends_with(".txt") {
            dialogues.push([path, directory.with_file_name("transcriptions").join(name)]);
        }
    }
    ensure!(
        !dialogues.is_empty(),
        "{} has no dialogue; {REMEDY}",
        directory.display()
    );
    dialogues.sort();
    Ok(dialogues)
}

pub(super) fn list_files(root: &Path) -> Vec<PathBuf> {
    let sessions = (1..=TEST_SESSION).filter_map(|session| list_dialogues(root, session).ok());
    sessions.flatten().flatten().collect()
}

pub(super) fn load_split(root: &Path, split: Split) -> Result<Corpus> {
    let is_test = split == Split::Test;
    let mut conversations = Vec::new();
    for session in (1..=TEST_SESSION).filter(|&session| (session == TEST_SESSION) == is_test) {
        for [label_path, text_path] in list_dialogues(root, session)? {
            let turns = read_turns(&label_path, &text_path)?;
            if !turns.is_empty() {
                conversations.push(Conversation {
                    id: file_name(&label_path.with_extension("")),
                    turns,
                    ..Conversation::default()
                });
            }
        }
    }
    Ok(match split {
        Split::Test => Corpus {
            conversations,
            ..Corpus::default()
        },
        _ => split_off_dev(conversations, split),
    })
}

/// The turns that have one of the six labels, in the order of the transcription.
fn read_turns(label_path: &Path, text_path: &Path) -> Result<Vec<Turn>> {
    let mut unmatched = read_labels(label_path)?;
    let mut turns = Vec::new();
    for (number, line) in (1..).zip(read_text(text_path)?.lines()) {
        // A line is `NAME [START-END]: TEXT`. Those of unrated speech have no name, or another one.
        let parts = (line.split_whitespace().next()).zip(line.split_once("]:"));
        if let Some((name, (_, text))) = parts
            && let Some(turn) = unmatched.remove(name)
        {
            turns.push(Turn {
                text: text.trim().to_owned(),
                line: number,
                ..turn
            });
        }
    }
    if let Some(line) = unmatched.values().map(|turn| turn.line).min() {
        let (label_path, text_path) = (label_path.display(), text_path.display());
        bail!("{label_path}, line {line}: {text_path} has no text for this turn; {REMEDY}");
    }
    check_turn_count(turns.len()).with_context(|| text_path.display().to_string())?;
    Ok(turns)
}

/// The turns that have one of the six labels, by name and without text.
fn read_labels(path: &Path) -> Result<HashMap<String, Turn>> {
    let (text, mut turns) = (read_text(path)?, HashMap::new());
    // The other lines are a header and each evaluator's rating.
    let summaries =
        ((1..).zip(text.lines())).filter(|(_, line)| line.trim_start().starts_with('['));
    let summaries = Vec::from_iter(summaries);
    ensure!(
        !summaries.is_empty(),
        "{} has no rated turn; {REMEDY}",
        path.display()
    );
    for (number, line) in summaries {
        let describe_error =
            |cause| format!("{}, line {number}: {cause}; {REMEDY}", path.display());
        let (name, speaker, label) = parse_summary(line).with_context(|| {
            describe_error(
                "expected `[START - END]`, a turn's name and an emotion code such as `neu`",
            )
        })?;
        let Some(label) = label else { continue };
        let turn = Turn {
            speaker: speaker.to_owned(),
            label: Some(label.to_owned()),
            line: number,
            ..Turn::default()
        };
        let is_new = turns.insert(name.to_owned(), turn).is_none();
        ensure!(
            is_new,
            describe_error("an earlier line rates the same turn")
        );
    }
    Ok(turns)
}

/// The name, the speaker and any label of `[START - END] Ses01F_impro01_M000 CODE [V, A, D]`.
fn parse_summary(line: &str) -> Option<(&str, &str, Option<&'static str>)> {
    let mut fields = line.split_once(']')?.1.split_whitespace();
    let (name, code) = (fields.next()?, fields.next()?);
    let speaker = name.rsplit_once('_')?.1.get(..1)?;
    let label = LABELS.iter().find(|(known, _)| *known == code);
    (label.is_some() || UNUSED_CODES.contains(&code)).then_some((
        name,
        speaker,
        label.map(|&(_, label)| label),
    ))
}
