//! Scores an outside system's predictions on a run's splits and episodes.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use erc_data::{Columns, PredictionTable, Split, TurnJoin, TurnKey, list_unique_ids};
use erc_episodes::Episode;
use erc_io::read::{Input, Row};
use erc_metrics::ConfusionMatrix;
use erc_runs::{InputHashes, Outcome, OutsideRun};
use itertools::Itertools;

use super::episodic::score_episodes;
use super::outcome::collect_outcome;
use super::predictions::score_predictions;
use crate::config::Config;
use crate::data::{DEV, EvaluationEpisodes, Inputs, check_classes};

const FIRST_TEST: usize = DEV + 1;

/// The predicted label of each turn of some conversations.
type TurnLabels = Vec<Vec<usize>>;

/// The files of `predictions`: one for all splits, or one for each split.
struct PredictionFile {
    /// Its key in [`InputHashes`].
    role: String,
    path: PathBuf,
    split_index: Option<usize>,
}

fn list_files(config: &Config, seed: u64) -> Vec<PredictionFile> {
    if config.predictions.is_none() {
        return Vec::new();
    }
    if !config.has_file_per_split() {
        return vec![PredictionFile {
            role: "predictions".to_owned(),
            path: config.format_prediction_path(seed, ""),
            split_index: None,
        }];
    }
    let tests = (1..=config.data.resolve_tests().len()).map(|number| format!("test-{number}"));
    let roles = ["dev".to_owned()].into_iter().chain(tests);
    let create_file = |(split_index, role): (usize, String)| PredictionFile {
        path: config.format_prediction_path(seed, &role),
        role: format!("predictions.{role}"),
        split_index: Some(split_index),
    };
    (DEV..).zip(roles).map(create_file).collect()
}

/// Hashes the files of `predictions` that exist for `seed`.
pub(crate) fn hash_prediction_files(config: &Config, seed: u64) -> Result<InputHashes> {
    let files = list_files(config, seed).into_iter();
    (files.filter(|file| file.path.exists()))
        .map(|file| Ok((file.role, Input::open(&file.path)?.compute_hash()?)))
        .collect()
}

/// An outside system's predictions, joined to the turns of a run.
pub(crate) struct OutsidePredictions<'a> {
    inputs: &'a Inputs,
    episodes: Option<&'a EvaluationEpisodes>,
    /// By split index: the query labels of each episode, or one item for the whole split.
    labels: BTreeMap<usize, Vec<TurnLabels>>,
    run: OutsideRun,
}

impl<'a> OutsidePredictions<'a> {
    /// Fails unless the files have exactly one row for each scored turn of each test set.
    pub(crate) fn read(
        config: &Config,
        seed: u64,
        inputs: &'a Inputs,
        episodes: Option<&'a EvaluationEpisodes>,
    ) -> Result<Self> {
        let mut predictions = Self {
            inputs,
            episodes,
            labels: BTreeMap::new(),
            run: OutsideRun {
                is_seeded: config.has_file_per_seed(),
                ignores_episodes: false,
            },
        };
        for file in list_files(config, seed) {
            if file.path.exists() {
                let table = PredictionTable::read(&file.path, &[], &Columns::default())?;
                predictions.join_file(&table, file.split_index)?;
            } else if file.split_index != Some(DEV) {
                let seed_remedy = match config.has_file_per_seed() {
                    true => ", or set `seeds` in this variant to those that have a file",
                    false => "",
                };
                bail!(
                    "`predictions`: {} does not exist; write it, or correct the path{seed_remedy}",
                    file.path.display()
                );
            }
        }
        ensure!(
            !predictions.labels.is_empty(),
            "`predictions` has no validation rows, which --dev-only scores; add rows whose `split` \
             is dev or a file for `{{split}}` = dev, or select other variants with --only"
        );
        Ok(predictions)
    }

    /// `file_split` is the index of the one split that the file is for, if there is one.
    fn join_file(&mut self, file: &PredictionTable, file_split: Option<usize>) -> Result<()> {
        let splits = &self.inputs.splits;
        let episode_column = file.table.find_column("episode");
        ensure!(
            episode_column.is_none() || self.episodes.is_some(),
            "{} has an `episode` column, but the variant is scored on whole splits; remove the \
             column, or set `model.head.kind = \"prototypes\"` in the variant",
            file.origin
        );
        self.run.ignores_episodes |= self.episodes.is_some() && episode_column.is_none();

        // Other programs often write class indices, which would score 0.
        let labels = &self.inputs.labels;
        let mut predicted = file
            .table
            .rows()
            .iter()
            .filter_map(|row| file.parse_prediction(row));
        ensure!(
            predicted.any(|label| labels.find_label(&label).is_some()),
            "{}: no `predicted` cell is a label; write one of {} in each",
            file.origin,
            labels.names.join(", ")
        );

        let split_column = (file.table.find_column("split")).filter(|_| file_split.is_none());
        let mut scopes = Vec::new();
        let mut join = TurnJoin::new(file, |row| {
            let scope = match split_column {
                Some(column) => self.parse_scope(file, row, column)?,
                None => file_split,
            };
            if !scopes.contains(&scope) {
                scopes.push(scope);
            }
            let episode = episode_column.map(|column| file.parse_number(row, column));
            let key = (scope, episode.transpose()?, file.parse_key(row)?);
            // A validation-only run has no test set.
            Ok((scope.unwrap_or(FIRST_TEST) < splits.len()).then_some(key))
        })?;

        let split_indices = match file_split {
            Some(split_index) => split_index..split_index + 1,
            None if scopes.contains(&Some(DEV)) => DEV..splits.len(),
            None => FIRST_TEST..splits.len(),
        };
        let get_scope = |index| Some(index).filter(|_| scopes.contains(&Some(index)));
        let shared = Vec::from_iter(
            split_indices
                .clone()
                .filter(|&index| get_scope(index).is_none()),
        );
        if scopes.contains(&None) {
            self.check_shared_rows(file, &shared, episode_column.is_some())?;
        }
        for split_index in split_indices.clone() {
            let mut joiner = SplitJoiner {
                inputs: self.inputs,
                split_index,
                ids: list_unique_ids(&splits[split_index].corpus),
                file,
                join: &mut join,
                scope: get_scope(split_index),
            };
            let labels = match self
                .episodes
                .map(|episodes| &episodes.by_split[split_index])
            {
                None => vec![joiner.join_split()],
                Some(episodes) => joiner.join_episodes(episodes, episode_column.is_some())?,
            };
            self.labels.insert(split_index, labels);
        }
        let names = split_indices.map(|index| &splits[index].name).join(" or ");
        join.finish(&match episode_column {
            Some(_) => format!("a query of its episode of {names}"),
            None => names,
        })
    }

    /// The index of the split that a row is for, or `None` for every test set.
    fn parse_scope(
        &self,
        file: &PredictionTable,
        row: &Row,
        column: usize,
    ) -> Result<Option<usize>> {
        let (splits, cell) = (&self.inputs.splits, row.get(column).to_lowercase());
        let is_unread = splits.len() == FIRST_TEST && cell.starts_with("test-");
        match Split::from_name(&cell) {
            Some(Split::Dev) => Ok(Some(DEV)),
            Some(Split::Test) => Ok(None),
            _ if is_unread => Ok(Some(FIRST_TEST)),
            _ => (DEV..splits.len())
                .find(|&index| splits[index].role == cell)
                .map(Some)
                .with_context(|| {
                    let roles = splits[DEV..].iter().map(|split| &split.role).join(", ");
                    let location = file.format_location(row);
                    format!("{location}: `split` must be one of {roles}, or test for all test sets")
                }),
        }
    }

    /// Fails if a row could denote different turns in the test sets at `split_indices`.
    fn check_shared_rows(
        &self,
        file: &PredictionTable,
        split_indices: &[usize],
        has_episodes: bool,
    ) -> Result<()> {
        let splits = split_indices
            .iter()
            .map(|&index| &self.inputs.splits[index]);
        let mut turns_by_id = HashMap::new();
        let mut conversations = splits.clone().flat_map(|split| &split.corpus.conversations);
        let are_ids_consistent = conversations.all(|conversation| {
            let texts = Vec::from_iter(conversation.turns.iter().map(|turn| &turn.text));
            *turns_by_id
                .entry(&conversation.id)
                .or_insert_with(|| texts.clone())
                == texts
        });
        ensure!(
            split_indices.len() < 2 || are_ids_consistent && !has_episodes,
            "{}: the same ids denote different {} in {}; add a `split` column with the values {}, \
             or put `{{split}}` in `predictions` and write a file for each",
            file.origin,
            if has_episodes {
                "episodes"
            } else {
                "conversations"
            },
            splits.clone().map(|split| &split.name).join(" and "),
            splits.clone().map(|split| &split.role).join(", ")
        );
        Ok(())
    }

    /// Scores every split that has predictions, and writes them as a trained run does.
    pub(crate) fn evaluate(&self, output_directory: &Path) -> Result<Outcome> {
        let inputs = self.inputs;
        let score_split = |split_index: usize, labels: &Vec<TurnLabels>| {
            let (mut evaluation, predictions) = match self.episodes {
                None => score_predictions(inputs, split_index, &labels[0], Instant::now()),
                Some(episodes) => {
                    let episodes = &episodes.by_split[split_index];
                    let get_labels = |episode_index: usize| labels[episode_index].clone();
                    score_episodes(inputs, split_index, episodes, get_labels, Instant::now())
                }
            };
            // The speed of the outside system is unknown.
            evaluation.seconds = 0.0;
            (evaluation, predictions)
        };
        let evaluate = |index| {
            Ok(self
                .labels
                .get(&index)
                .map(|labels| score_split(index, labels)))
        };
        let mut notes = inputs.list_notes(vec![0; inputs.splits.len()]);
        // What the outside system was trained on is unknown.
        notes.retain(|note| !note.starts_with(Outcome::TRAINING_DATA_PREFIX));
        notes.extend(
            self.episodes
                .iter()
                .flat_map(|episodes| episodes.notes.clone()),
        );
        Ok(Outcome {
            outside: Some(self.run),
            notes,
            ..collect_outcome(inputs, output_directory, evaluate)?
        })
    }
}

/// The result of [`OutsidePredictions::parse_scope`], the episode's number, and the turn.
type RowKey = (Option<usize>, Option<usize>, TurnKey);

/// Looks up the turns of one split in one file.
struct SplitJoiner<'a, 'b> {
    inputs: &'a Inputs,
    split_index: usize,
    ids: Vec<String>,
    file: &'b PredictionTable,
    join: &'a mut TurnJoin<'b, RowKey>,
    scope: Option<usize>,
}

impl SplitJoiner<'_, '_> {
    fn join_split(&mut self) -> TurnLabels {
        let indices = 0..self.ids.len();
        Vec::from_iter(indices.map(|index| self.join_conversation(index, None, |_| true)))
    }

    /// Without `has_episodes`, a turn's one row serves every episode, and other turns need no row.
    fn join_episodes(
        &mut self,
        episodes: &[Episode],
        has_episodes: bool,
    ) -> Result<Vec<TurnLabels>> {
        episodes.iter().try_for_each(check_classes)?;
        let mut shared = TurnLabels::new();
        if !has_episodes {
            let mut is_scored = vec![vec![false; self.inputs.labels.names.len()]; self.ids.len()];
            for episode in episodes {
                for (&index, &class) in episode.query.iter().cartesian_product(&episode.classes) {
                    is_scored[index][class] = true;
                }
            }
            for (index, is_scored) in is_scored.iter().enumerate() {
                shared.push(self.join_conversation(index, None, |gold| is_scored[gold]));
            }
        }
        let join_episode = |(number, episode): (usize, &Episode)| {
            let is_class = |label: usize| episode.classes.contains(&label);
            let join_query = |&index: &usize| {
                let mut labels = match shared.get(index) {
                    Some(labels) => labels.clone(),
                    None => self.join_conversation(index, Some(number), is_class),
                };
                // An episode's label set is its classes.
                for label in labels.iter_mut().filter(|label| !is_class(**label)) {
                    *label = ConfusionMatrix::UNKNOWN;
                }
                labels
            };
            Vec::from_iter(episode.query.iter().map(join_query))
        };
        Ok((1..).zip(episodes).map(join_episode).collect())
    }

    /// Returns the label of each turn of the conversation at `index`. A turn needs a row if its gold
    /// label `is_scored`.
    fn join_conversation(
        &mut self,
        index: usize,
        episode_number: Option<usize>,
        is_scored: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        let (split, label_set) = (&self.inputs.splits[self.split_index], &self.inputs.labels);
        let (gold, mut labels) = (&split.gold[index], Vec::new());
        for turn in 1..=split.corpus.conversations[index].turns.len() {
            let key = (self.scope, episode_number, (self.ids[index].clone(), turn));
            let row = (self.join.find_row(&key)).map(|row| &self.file.table.rows()[row]);
            if row.is_none()
                && gold
                    .get(turn - 1)
                    .copied()
                    .flatten()
                    .is_some_and(&is_scored)
            {
                self.join.add_missing(|| {
                    let episode = episode_number.map(|number| format!(" in episode {number}"));
                    let (number, episode) = (index + 1, episode.unwrap_or_default());
                    format!(
                        "turn {turn} of conversation number {number} of {}{episode}",
                        split.name
                    )
                });
            }
            let label = row.and_then(|row| label_set.find_label(&self.file.parse_prediction(row)?));
            labels.push(label.unwrap_or(ConfusionMatrix::UNKNOWN));
        }
        // The system never sees the turns that `data.pad_turns` adds, so they count as correct.
        labels.truncate(gold.len());
        let padding = gold[labels.len()..].iter();
        labels.extend(padding.map(|label| label.unwrap_or(ConfusionMatrix::UNKNOWN)));
        labels
    }
}
