//! Writes a run's splits and episodes for an outside system, with the ids that its predictions cite.

use std::io::Write;

use anyhow::{Context, Result};
use erc_data::{Corpus, list_unique_ids};
use erc_io::write::{ColumnType, Destination, write_table};
use erc_io::{Cell, CellKind};
use itertools::Itertools;
use serde::Serialize;

use crate::data::{DEV, EvaluationEpisodes, Inputs};

/// Writes a row for each turn of `corpus`, with the columns `conversation,turn,speaker,text,label`.
pub fn write_turns(corpus: &Corpus, destination: &Destination) -> Result<()> {
    use ColumnType::{Integer, Text};
    let names = ["conversation", "turn", "speaker", "text", "label"].map(String::from);
    let (types, ids) = ([Text, Integer, Text, Text, Text], list_unique_ids(corpus));
    destination.write(|output| {
        write_table(
            output,
            destination.format,
            &names,
            &types,
            &mut |write_row| {
                for (id, conversation) in ids.iter().zip(&corpus.conversations) {
                    for (number, turn) in (1_usize..).zip(&conversation.turns) {
                        write_row(&[
                            Cell::text(id),
                            Cell::new(number.to_string(), CellKind::Number),
                            Cell::text(&turn.speaker),
                            Cell::text(&turn.text),
                            turn.label.as_ref().map(Cell::text).unwrap_or_default(),
                        ])?;
                    }
                }
                Ok(())
            },
        )
    })
}

/// Returns the split with `role`, such as `test-2`, with the labels that the run learns or scores.
pub(crate) fn select_split(inputs: &Inputs, role: &str) -> Result<Corpus> {
    let role = if role == "test" { "test-1" } else { role };
    let split = inputs.splits.iter().find(|split| split.role == role);
    let split = split.with_context(|| {
        let roles = inputs.splits.iter().map(|split| &split.role).join(", ");
        format!("--split is `{role}`, but the variant's splits are {roles}")
    })?;
    let mut corpus = Corpus::clone(&split.corpus);
    for (conversation, gold) in corpus.conversations.iter_mut().zip(&split.gold) {
        // `data.pad_turns` may truncate a conversation.
        conversation.turns.truncate(gold.len());
        for (turn, label) in conversation.turns.iter_mut().zip(gold) {
            turn.label = label.map(|label| inputs.labels.names[label].clone());
        }
    }
    Ok(corpus)
}

/// One line of `erc episodes`.
#[derive(Serialize)]
struct EpisodeLine<'a> {
    split: &'a str,
    episode: usize,
    labels: Vec<&'a String>,
    support: Vec<&'a String>,
    query: Vec<&'a String>,
}

pub(crate) fn write_episode_lines(
    inputs: &Inputs,
    episodes: &EvaluationEpisodes,
    output: &mut dyn Write,
) -> Result<()> {
    fn select_names<'a>(names: &'a [String], indices: &[usize]) -> Vec<&'a String> {
        indices.iter().map(|&index| &names[index]).collect()
    }
    for (split, episodes) in inputs.splits.iter().zip(&episodes.by_split).skip(DEV) {
        let ids = list_unique_ids(&split.corpus);
        for (number, episode) in (1..).zip(episodes) {
            let line = EpisodeLine {
                split: &split.role,
                episode: number,
                labels: select_names(&inputs.labels.names, &episode.classes),
                support: select_names(&ids, &episode.support),
                query: select_names(&ids, &episode.query),
            };
            writeln!(output, "{}", serde_json::to_string(&line)?)?;
        }
    }
    Ok(())
}
