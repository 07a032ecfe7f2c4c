//! Lists the gold turns, and finds each one's row in every file of predictions.

use std::collections::HashMap;

use anyhow::{Result, anyhow, ensure};
use erc_data::{LoadOptions, ResourceStore, TurnJoin, TurnKey, list_unique_ids};
use erc_io::read::Row;
use indexmap::IndexMap;

use super::options::GoldCorpus;
use crate::predictions::{LabelCounts, PredictionFile};

/// A turn, whose speaker and text are empty if they are unknown.
pub(super) struct GoldTurn<'a> {
    /// The index of its conversation.
    pub conversation: usize,
    /// Its position in the conversation, from 1.
    pub position: usize,
    pub label: Option<&'a str>,
    pub speaker: &'a str,
    pub text: &'a str,
    /// Its line in the file that has the gold labels.
    pub line: usize,
}

/// The turns that all files are scored on.
pub(super) struct Alignment<'a> {
    pub files: &'a [PredictionFile],
    /// Conversation by conversation, in spoken order.
    pub turns: Vec<GoldTurn<'a>>,
    /// The id of each conversation.
    pub ids: Vec<String>,
    /// If not, each row is a conversation of its own.
    pub has_conversations: bool,
    /// `[files, turns]` row indices. An unlabelled turn may have no row.
    row_indices: Vec<Vec<Option<usize>>>,
}

impl<'a> Alignment<'a> {
    /// Joins each file to `gold` by conversation and turn.
    pub fn from_corpus(files: &'a [PredictionFile], gold: &'a GoldCorpus<'_>) -> Result<Self> {
        let mut turns = Vec::new();
        for (conversation, chat) in gold.corpus.conversations.iter().enumerate() {
            turns.extend((1..).zip(&chat.turns).map(|(position, turn)| GoldTurn {
                conversation,
                position,
                label: turn.label.as_deref(),
                speaker: &turn.speaker,
                text: &turn.text,
                line: turn.line,
            }));
        }
        let mut alignment = Self {
            files,
            turns,
            ids: list_unique_ids(&gold.corpus),
            has_conversations: true,
            row_indices: Vec::new(),
        };
        for file in files {
            let get_key = |turn: &GoldTurn<'_>| match file.cites_positions {
                true => ((turn.conversation + 1).to_string(), turn.position),
                false => (alignment.ids[turn.conversation].clone(), turn.position),
            };
            let keys = Vec::from_iter(alignment.turns.iter().map(get_key));
            let row_indices = alignment.join_by_key(file, &keys, &gold.name)?;
            alignment.add_file(file, row_indices, &gold.name)?;
        }
        Ok(alignment)
    }

    /// Takes the turns from the first file that has labels. With `order_options`, a table of chats
    /// without turn numbers is ordered as every command orders it, and otherwise by row.
    pub fn from_labelled_file(
        files: &'a [PredictionFile],
        order_options: Option<(&ResourceStore, &LoadOptions)>,
    ) -> Result<Self> {
        let reference = files
            .iter()
            .find(|file| file.labels.is_ok())
            .unwrap_or(&files[0]);
        let labels = reference
            .labels
            .as_ref()
            .map_err(|error| anyhow!("{error}"))?;
        let (source, rows) = (&reference.source, reference.rows());
        check_repeated_rows(reference)?;

        // Ids may restart in each split, and the rows of a nested conversation share a line.
        let split_column = source.table.find_column("split");
        let mut conversations = IndexMap::<_, Vec<usize>>::new();
        for (index, row) in rows.iter().enumerate() {
            let id = source
                .get_conversation_id(row)
                .unwrap_or_else(|| row.line.to_string());
            let key = (get_cell(row, split_column), id);
            conversations.entry(key).or_default().push(index);
        }
        let line_ranks = match order_options {
            Some((store, options)) => rank_lines(reference, store, options)?,
            None => HashMap::new(),
        };
        let (mut turns, mut order) = (Vec::new(), Vec::new());
        for (conversation, indices) in conversations.values_mut().enumerate() {
            indices.sort_by_key(|&index| match source.columns.turn {
                Some(column) => rows[index]
                    .get(column)
                    .parse::<f64>()
                    .ok()
                    .map(|turn| turn as usize),
                None => line_ranks.get(&rows[index].line).copied(),
            });
            turns.extend((1..).zip(&*indices).map(|(position, &index)| GoldTurn {
                conversation,
                position,
                label: labels[index].as_deref(),
                speaker: get_cell(&rows[index], source.columns.speaker),
                text: get_cell(&rows[index], source.columns.text),
                line: rows[index].line,
            }));
            order.extend_from_slice(indices);
        }
        let mut alignment = Self {
            files,
            turns,
            has_conversations: source.columns.conversation.is_some()
                || conversations.len() < rows.len(),
            ids: conversations.into_keys().map(|(_, id)| id).collect(),
            row_indices: Vec::new(),
        };
        for file in files {
            ensure!(
                file.cites_positions == reference.cites_positions,
                "only one of {} and {} cites conversations by position, as a run does for a user's \
                 file; name that file's split with --gold",
                file.source.origin,
                source.origin
            );
            let row_indices = if has_same_rows(file, reference) {
                order.iter().copied().map(Some).collect()
            } else {
                let keys = order.iter().map(|&index| source.parse_key(&rows[index]));
                let keys = keys.collect::<Result<Vec<_>>>().map_err(|error| {
                    anyhow!(
                        "{} has other rows than {}, so {error}",
                        file.source.origin,
                        source.origin
                    )
                })?;
                TurnJoin::new(source, |row| source.parse_key(row).map(Some))?;
                alignment.join_by_key(file, &keys, &source.origin)?
            };
            alignment.add_file(file, row_indices, &source.origin)?;
        }
        Ok(alignment)
    }

    /// `keys` has the key of each turn.
    fn join_by_key(
        &self,
        file: &PredictionFile,
        keys: &[TurnKey],
        gold_name: &str,
    ) -> Result<Vec<Option<usize>>> {
        let source = &file.source;
        ensure!(
            source.table.find_column("episode").is_none(),
            "{} has an `episode` column; to score predictions by episode, set `predictions` in a \
             variant of the experiment",
            source.origin
        );
        let mut join = TurnJoin::new(source, |row| source.parse_key(row).map(Some))?;
        let row_indices = Vec::from_iter(self.turns.iter().zip(keys).map(|(turn, key)| {
            let row_index = join.find_row(key);
            if row_index.is_none() && turn.label.is_some() {
                let number = turn.conversation + 1;
                join.add_missing(|| {
                    format!(
                        "turn {} of conversation number {number} of {gold_name}",
                        key.1
                    )
                });
            }
            row_index
        }));
        join.finish(gold_name).map(|()| row_indices)
    }

    /// Fails if the file's own label of a turn is not the gold one.
    fn add_file(
        &mut self,
        file: &PredictionFile,
        row_indices: Vec<Option<usize>>,
        gold_name: &str,
    ) -> Result<()> {
        for (turn, &row_index) in self.turns.iter().zip(&row_indices) {
            if let (Ok(labels), Some(index)) = (&file.labels, row_index) {
                ensure!(
                    labels[index].is_none() || labels[index].as_deref() == turn.label,
                    "{}: the gold label differs from that of {gold_name}; check that both have the \
                     same split, rename the labels of --gold with --map, or remove the file's labels",
                    file.source.format_location(&file.rows()[index])
                );
            }
        }
        self.row_indices.push(row_indices);
        Ok(())
    }

    pub fn get_row(&self, file_index: usize, turn_index: usize) -> Option<&'a Row> {
        Some(&self.files[file_index].rows()[self.row_indices[file_index][turn_index]?])
    }

    /// `None` if the turn has no row, or its role got no prediction.
    pub fn get_predicted(&self, file_index: usize, turn_index: usize) -> Option<&'a LabelCounts> {
        self.files[file_index].predicted[self.row_indices[file_index][turn_index]?].as_ref()
    }

    /// How often a file scores a turn: once, or in each episode that queries it.
    pub fn count_predictions(&self, file_index: usize, turn_index: usize) -> u64 {
        let counts = self.turns[turn_index]
            .label
            .and(self.get_predicted(file_index, turn_index));
        counts.map_or(0, |counts| {
            counts.iter().map(|&(_, count)| u64::from(count)).sum()
        })
    }
}

fn get_cell(row: &Row, column: Option<usize>) -> &str {
    column.map_or("", |column| row.get(column))
}

/// Whether the rows of two files can be paired in order. Their labels are compared later.
fn has_same_rows(file: &PredictionFile, reference: &PredictionFile) -> bool {
    let [ours, theirs] = [file, reference].map(|file| file.source.columns);
    let [conversation, turn] = [
        ours.conversation.zip(theirs.conversation),
        ours.turn.zip(theirs.turn),
    ];
    let has_keys = conversation.and(turn).is_some();
    let shared = [
        conversation,
        turn,
        ours.text.zip(theirs.text).filter(|_| !has_keys),
    ];
    let is_same_row = |(a, b): (&Row, &Row)| {
        (shared.iter().flatten()).all(|&(ours, theirs)| a.get(ours) == b.get(theirs))
    };
    (has_keys || file.labels.is_ok())
        && file.rows().len() == reference.rows().len()
        && file.rows().iter().zip(reference.rows()).all(is_same_row)
}

/// Fails if another program wrote a turn twice. A question and its answer may share a turn number.
fn check_repeated_rows(file: &PredictionFile) -> Result<()> {
    let (source, columns) = (&file.source, file.source.columns);
    if file.model_labels.is_empty() && columns.conversation.and(columns.turn).is_some() {
        let [split, episode] = ["split", "episode"].map(|name| source.table.find_column(name));
        let key_columns = [
            split,
            episode,
            columns.conversation,
            columns.turn,
            columns.speaker,
            columns.text,
        ];
        TurnJoin::new(source, |row| {
            Ok(Some(key_columns.map(|column| get_cell(row, column))))
        })?;
    }
    Ok(())
}

/// Each line's rank in spoken order. It is empty unless the file is a table of chats without turn numbers.
fn rank_lines(
    file: &PredictionFile,
    store: &ResourceStore,
    options: &LoadOptions,
) -> Result<HashMap<usize, usize>> {
    let columns = file.source.columns;
    if columns.turn.is_some()
        || columns.conversation.and(columns.text).is_none()
        || !file.path.is_file()
    {
        return Ok(HashMap::new());
    }
    let splits = store.load_splits(&file.path.display().to_string().parse()?, options)?;
    let turns = splits.iter().flat_map(|(_, corpus)| corpus.turns());
    Ok(turns.map(|turn| turn.line).zip(0..).collect())
}
