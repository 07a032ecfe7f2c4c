//! ParlAI's copy of DailyDialog: JSON Lines, with each conversation's split and topic.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use erc_io::{MAX_LINE_BYTES, create_decoder};
use serde::Deserialize;
use serde_json::Value;

use super::schema::{EMOTIONS, build_conversation};
use crate::chats::ColumnRole;
use crate::file_source::{FileSource, read_text};
use crate::limits::check_turn_count;
use crate::spec::{SplitNotFound, SplitRequest};
use crate::{Conversation, Corpus, Split};

const PARLAI_NOTE: &str = "this is ParlAI's copy of DailyDialog, in which a few messages differ from the authors' archives";

#[derive(Deserialize)]
struct Dialogue {
    fold: String,
    topic: Option<String>,
    dialogue: Vec<Utterance>,
}

#[derive(Deserialize)]
struct Utterance {
    emotion: String,
    text: String,
}

pub(super) fn get_split_file_name(split: Split) -> &'static str {
    match split {
        Split::Train => "train.json",
        Split::Dev => "valid.json",
        Split::Test => "test.json",
    }
}

/// Whether a file starts as ParlAI's do: with DailyDialog's keys and emotions, and no speakers.
pub(super) fn matches_format(path: &Path) -> bool {
    let first_line = || {
        // A pipe can be read only once.
        let file = path.is_file().then(|| File::open(path))?.ok()?;
        let text = create_decoder(file, encoding_rs::UTF_8).take(MAX_LINE_BYTES as u64);
        BufReader::new(text)
            .lines()
            .map_while(Result::ok)
            .find(|line| !line.trim().is_empty())
    };
    let has_speaker_key = |json: &str| {
        let line: Value = serde_json::from_str(json).unwrap_or_default();
        let first = line["dialogue"][0].as_object();
        first.is_some_and(|turn| {
            turn.keys().any(|key| {
                ColumnRole::Speaker.matches_alias(key) || ColumnRole::Role.matches_alias(key)
            })
        })
    };
    first_line().is_some_and(|json| parse_line(&json, 1).is_ok() && !has_speaker_key(&json))
}

/// The split, if `source` has it.
pub(super) fn read_split(source: &FileSource, split: Split) -> Result<Option<Corpus>> {
    let Some(source) = source.find_container(get_split_file_name(split), &[])? else {
        return Ok(None);
    };
    let file = source.read(get_split_file_name(split))?;
    let request = SplitRequest {
        split,
        is_explicit: true,
    };
    parse(&file.text, &file.origin, request).map(Some)
}

pub(super) fn read_file(path: &Path, request: SplitRequest) -> Result<Corpus> {
    parse(&read_text(path)?, &path.display().to_string(), request)
}

fn parse(text: &str, origin: &str, request: SplitRequest) -> Result<Corpus> {
    let mut entries = Vec::new();
    for (line, json) in (1..)
        .zip(text.lines())
        .filter(|(_, json)| !json.trim().is_empty())
    {
        entries.push(parse_line(json, line).with_context(|| format!("{origin}, line {line}"))?);
    }
    if request.is_explicit || entries.windows(2).any(|pair| pair[0].0 != pair[1].0) {
        entries.retain(|(split, _)| *split == request.split);
    }
    ensure!(
        !entries.is_empty(),
        SplitNotFound(format!(
            "{origin} has no conversation of the {} split; name {}, or the directory with all three files",
            request.split,
            get_split_file_name(request.split)
        ))
    );
    let (_, conversations): (Vec<_>, _) = entries.into_iter().unzip();
    Ok(Corpus {
        conversations,
        notes: vec![PARLAI_NOTE.to_owned()],
        ..Corpus::default()
    })
}

fn parse_line(json: &str, line: usize) -> Result<(Split, Conversation)> {
    // serde's own message can quote the text.
    let parsed: Dialogue = serde_json::from_str(json).map_err(|error| {
        anyhow!(
            "not ParlAI's DailyDialog at column {}: each line must be a JSON object with `fold` \
             and a `dialogue` of `text` and `emotion`; download the file again",
            error.column()
        )
    })?;
    let split =
        Split::from_name(&parsed.fold).context("`fold` must be train, validation or test")?;
    ensure!(
        !parsed.dialogue.is_empty(),
        "the `dialogue` is empty; remove the line"
    );
    check_turn_count(parsed.dialogue.len())?;
    let turns = parsed
        .dialogue
        .iter()
        .map(|utterance| Some((utterance.text.as_str(), map_emotion(&utterance.emotion)?)));
    let turns: Vec<_> = turns.collect::<Option<_>>().context(
        "an `emotion` is none of no_emotion, anger, disgust, fear, happiness, sadness and surprise",
    )?;
    // ParlAI misspells this one topic.
    let fix_spelling = |topic: &String| topic.replace("educastion", "education");
    let mut conversation = build_conversation(split, line, turns.into_iter());
    conversation.topic = parsed.topic.as_ref().map(fix_spelling);
    Ok((split, conversation))
}

fn map_emotion(emotion: &str) -> Option<&'static str> {
    match emotion {
        "no_emotion" => Some("neutral"),
        "happiness" => Some("joy"),
        _ => EMOTIONS.into_iter().find(|&label| label == emotion),
    }
}
