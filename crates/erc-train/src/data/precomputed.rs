//! Joins a file of precomputed vectors with a run's conversations.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use erc_data::{Conversation, Split};
use erc_infer::ModelConfig;
use erc_infer::embeddings::{ConversationKey, TurnVectors};
use erc_io::read::{Input, VectorTable};
use erc_io::{Cell, CellKind};
use erc_models::{
    COMMONSENSE_RELATIONS, EncoderSource, PrecomputedConfig, TokenTable, UtteranceConfig,
};

use super::inputs::LoadedCorpus;

const ID_REMEDY: &str = "use the ids that `erc export` writes";
const SPLIT_REMEDY: &str =
    "if ids restart in each split, add a column `split` with train, dev or test";

/// A conversation's split, if the file gives one, and its id.
type FileKey = (Option<Split>, String);

struct VectorFile {
    /// `[1 + rows, width]`. The first row holds zeros, so a row's index is its number in the file.
    values: Vec<f32>,
    source: EncoderSource,
    width: usize,
    /// Each conversation's rows, by turn number.
    rows: HashMap<FileKey, BTreeMap<usize, u32>>,
}

/// The vectors of every turn of `corpora`, or `None` unless `model` reads precomputed ones.
pub(crate) fn load_turn_vectors(
    model: &ModelConfig,
    corpora: &[LoadedCorpus],
) -> Result<Option<TurnVectors>> {
    let UtteranceConfig::Precomputed(config) = &model.utterance else {
        return Ok(None);
    };
    let file = VectorFile::read(config, model.context.reads_commonsense())?;
    let (mut rows, mut owners) = (HashMap::new(), HashMap::new());
    for LoadedCorpus {
        view,
        default_split,
        corpus,
    } in corpora
    {
        let split = view.spec.get_split().unwrap_or(*default_split);
        for (number, conversation) in (1..).zip(&corpus.conversations) {
            let mut join_conversation = || {
                let (key, found) = (
                    ConversationKey::from(conversation),
                    file.find_rows(conversation, split)?,
                );
                ensure!(
                    *owners.entry(found[0]).or_insert(key) == key,
                    "row {} matches it and also another conversation with the same id; give each corpus its own ids, and {SPLIT_REMEDY}",
                    found[0]
                );
                ensure!(
                    *rows.entry(key).or_insert_with(|| found.clone()) == found,
                    "another split has a conversation with the same id and text, but other rows; give them different ids"
                );
                Ok(())
            };
            // An id may identify a customer, so a conversation is cited by its position.
            join_conversation().with_context(|| {
                let (path, name) = (config.path.display(), view.without_split().to_portable());
                format!("cannot join {path} with conversation number {number} of {name} ({split})")
            })?;
        }
    }
    let (table, source) = (TokenTable::new(&file.values, file.width), file.source);
    Ok(Some(TurnVectors {
        table,
        source,
        rows,
    }))
}

impl VectorFile {
    fn read(config: &PrecomputedConfig, has_commonsense: bool) -> Result<Self> {
        let (table, path) = (
            VectorTable::open(Input::open(&config.path)?)?,
            config.path.display(),
        );
        let require_column = |name: &str, remedy: &str| {
            (table.find_column(name)?)
                .with_context(|| format!("{path} has no column `{name}`; {remedy}"))
        };
        let mut key_columns = vec![
            require_column("conversation", ID_REMEDY)?,
            require_column("turn", ID_REMEDY)?,
        ];
        key_columns.extend(table.find_column("split")?);
        let mut vector_columns = vec![require_column(
            &config.column,
            "name the column of the vectors in `model.utterance.column`",
        )?];
        if has_commonsense {
            let remedy = format!(
                "COSMIC needs the columns {}",
                COMMONSENSE_RELATIONS.join(", ")
            );
            for relation in COMMONSENSE_RELATIONS {
                vector_columns.push(require_column(relation, &remedy)?);
            }
        }

        let (mut values, mut widths) = (Vec::new(), Vec::new());
        let mut rows = HashMap::<FileKey, BTreeMap<_, _>>::new();
        table.for_each_row(&key_columns, &vector_columns, |row| {
            let (key, turn) = parse_keys(&row.keys)?;
            if let Some(earlier) = rows.entry(key).or_default().insert(turn, row.line as u32) {
                bail!("row {earlier} has the same `conversation` and `turn`; remove one of them, or {SPLIT_REMEDY}");
            }
            if widths.is_empty() {
                widths.extend(row.vectors.iter().map(|vector| vector.len()));
                values.resize(widths.iter().sum(), 0.0);
            }
            row.vectors.iter().for_each(|vector| values.extend_from_slice(vector));
            Ok(())
        })?;
        let width = widths.iter().sum();
        let source = match widths[..] {
            [] => bail!("{path} has no rows; write a row for each turn"),
            [_] => EncoderSource::Table { width },
            [_, relation_width, ref others @ ..] => {
                ensure!(
                    others.iter().all(|&other| other == relation_width),
                    "{path}: the vectors of {} have {:?} values; give them one length",
                    COMMONSENSE_RELATIONS.join(", "),
                    &widths[1..]
                );
                EncoderSource::Commonsense {
                    width,
                    relation_width,
                }
            }
        };
        Ok(Self {
            values,
            source,
            width,
            rows,
        })
    }

    /// The row of each turn of `conversation`, which is in `split`.
    fn find_rows(&self, conversation: &Conversation, split: Split) -> Result<Vec<u32>> {
        let get_rows = |split| self.rows.get(&(split, conversation.id.clone()));
        let rows = (get_rows(Some(split)).or_else(|| get_rows(None))).with_context(|| {
            format!("no row has its `conversation`, in the split {split} or without a split; add its vectors, and {ID_REMEDY}")
        })?;
        let turn_count = conversation.turns.len();
        if let Some(turn) = (1..=turn_count).find(|turn| !rows.contains_key(turn)) {
            bail!("no row has its turn {turn} of {turn_count}; add that vector, and {ID_REMEDY}");
        }
        if let Some((turn, row)) = rows.range(turn_count + 1..).next() {
            bail!("it has {turn_count} turns, and row {row} has its turn {turn}; {ID_REMEDY}");
        }
        Ok(rows.values().copied().collect())
    }
}

/// `cells` are those of `conversation`, `turn` and, if the file has it, `split`.
fn parse_keys(cells: &[&Cell]) -> Result<(FileKey, usize)> {
    let id = get_key_text(cells[0]);
    ensure!(!id.is_empty(), "`conversation` is empty; {ID_REMEDY}");
    let turn = get_key_text(cells[1])
        .parse()
        .ok()
        .filter(|&turn: &usize| turn > 0);
    let turn = turn.with_context(|| format!("`turn` is not a whole number from 1; {ID_REMEDY}"))?;
    let split = cells
        .get(2)
        .map(|cell| get_key_text(cell))
        .filter(|name| !name.is_empty());
    let split = split.map(|name| {
        Split::from_name(name).context("`split` is none of train, dev and test; rename it")
    });
    Ok(((split.transpose()?, id.to_owned()), turn))
}

/// pandas writes 12.0 once a column has held a missing value.
fn get_key_text(cell: &Cell) -> &str {
    let whole = cell
        .text
        .strip_suffix(".0")
        .filter(|_| cell.kind == CellKind::Number);
    whole.unwrap_or(cell.text.trim())
}
