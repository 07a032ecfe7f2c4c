//! The authors' files: a conversation on each line, and its codes on the same line of another file.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};

use super::schema::{EMOTIONS, RELEASE, build_conversation, get_split_name};
use crate::corpus::compute_duplicate_key;
use crate::file_source::{FileSource, TextFile};
use crate::limits::check_turn_count;
use crate::{Corpus, Split};

const END_OF_UTTERANCE: &str = "__eou__";
/// The corpus has 13,118. Even a line that is left out costs memory, for its note.
const MAX_LINES: usize = 1_000_000;

/// In the order of the authors' codes, which start at 1.
const TOPICS: [&str; 10] = [
    "ordinary_life",
    "school_life",
    "culture_and_education",
    "attitude_and_emotion",
    "relationship",
    "tourism",
    "health",
    "work",
    "politics",
    "finance",
];

/// The split, if `source` has it.
pub(super) fn read_split(source: &FileSource, split: Split) -> Result<Option<Corpus>> {
    let name = get_split_name(split);
    let texts_name = format!("dialogues_{name}.txt");
    let Some(source) = source.find_container(&texts_name, &[name, RELEASE])? else {
        return Ok(None);
    };
    let texts = source.read(&texts_name)?;
    let codes = source.read(&format!("dialogues_emotion_{name}.txt"))?;
    let mut corpus = Corpus::default();
    for (line, (text_line, code_line)) in (1..).zip(pair_lines(&texts, &codes)?) {
        let utterances: Vec<&str> = split_utterances(text_line).collect();
        let labels = code_line
            .split_whitespace()
            .map(|code| EMOTIONS.get(code.parse::<usize>().ok()?).copied());
        let labels: Vec<&str> = labels.collect::<Option<_>>().with_context(|| {
            format!(
                "{}, line {line}: emotions must be numbers from 0 to 6; download the file again",
                codes.origin
            )
        })?;
        if utterances.len() != labels.len() {
            corpus.notes.push(format!(
                "{texts_name}, line {line}: {} utterances but {} labels, so the conversation is left out",
                utterances.len(),
                labels.len()
            ));
        } else if !labels.is_empty() {
            check_turn_count(labels.len())
                .with_context(|| format!("{}, line {line}", texts.origin))?;
            let conversation = build_conversation(split, line, utterances.into_iter().zip(labels));
            corpus.conversations.push(conversation);
        }
    }
    ensure!(
        corpus.conversations.len() > corpus.notes.len(),
        "{} is empty or does not match {}; download both again",
        texts.origin,
        codes.origin
    );
    Ok(Some(corpus))
}

/// Maps duplicate keys to topics, if `source` has the topic file.
pub(super) fn read_topics(source: &FileSource) -> Result<Option<HashMap<String, String>>> {
    let codes_name = "dialogues_topic.txt";
    let Some(source) = source.find_container(codes_name, &[RELEASE])? else {
        return Ok(None);
    };
    let (texts, codes) = (source.read("dialogues_text.txt")?, source.read(codes_name)?);
    let mut topics = HashMap::new();
    for (line, (text_line, code)) in (1..).zip(pair_lines(&texts, &codes)?) {
        let code = code.trim().parse::<usize>().ok();
        let topic = code.and_then(|code| TOPICS.get(code.checked_sub(1)?));
        let topic = topic.with_context(|| {
            format!(
                "{}, line {line}: a topic must be a number from 1 to 10; download the file again",
                codes.origin
            )
        })?;
        topics
            .entry(compute_duplicate_key(split_utterances(text_line)))
            .or_insert_with(|| (*topic).to_owned());
    }
    Ok(Some(topics))
}

fn split_utterances(line: &str) -> impl Iterator<Item = &str> + Clone {
    line.trim_end().split_terminator(END_OF_UTTERANCE)
}

fn pair_lines<'a>(
    texts: &'a TextFile,
    codes: &'a TextFile,
) -> Result<impl Iterator<Item = (&'a str, &'a str)>> {
    let [text_lines, code_lines] = [texts, codes].map(|file| file.text.trim_end().lines());
    let [text_count, code_count] = [&text_lines, &code_lines].map(|lines| lines.clone().count());
    ensure!(
        text_count == code_count,
        "{} has {text_count} lines but {} has {code_count}; one is truncated, so download both again",
        texts.origin,
        codes.origin
    );
    ensure!(
        text_count <= MAX_LINES,
        "{} has more than the limit of {MAX_LINES} lines; split it into several files",
        texts.origin
    );
    Ok(text_lines.zip(code_lines))
}
