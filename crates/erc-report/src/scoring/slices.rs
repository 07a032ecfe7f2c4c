//! Divides the scored turns by a property or a column, for `--by`.

use std::collections::{BTreeMap, HashMap, VecDeque};

use anyhow::{Context, Result, bail, ensure};
use erc_artifacts::{Artifact, Lexicon};
use erc_io::find_columns;
use erc_io::read::Reader;

use super::alignment::{Alignment, GoldTurn};
use super::options::ScoreOptions;

pub(super) const SHIFT: &str = "shift";
pub(super) const POSITION: &str = "position";
pub(super) const ARTIFACT: &str = "artifact";
const SPEAKER: &str = "speaker";
const LENGTH: &str = "length";
const TOPIC: &str = "topic";
const LABEL: &str = "label";

/// A column with more values than this is text or an id.
const MAX_SLICES: usize = 1000;

/// A slice's rank, which orders it before its name does, and its name.
type SliceName = (usize, String);

/// The slices of one key.
pub(super) struct Partition {
    /// What the turns are divided by, as a noun phrase.
    pub description: String,
    /// The ascending indices of each slice's scored turns. Only the slices of `artifact` overlap.
    pub slices: BTreeMap<SliceName, Vec<usize>>,
}

impl Partition {
    /// A column named `key` takes precedence over the property with that name.
    pub fn new(key: &str, alignment: &Alignment<'_>, options: &ScoreOptions<'_>) -> Result<Self> {
        let (description, names) = match read_column(key, alignment, options)? {
            Some(cells) => (
                format!("the column {key}"),
                cells.iter().map(|cell| name_value(cell)).collect(),
            ),
            None => compute_property(key, alignment, options)?,
        };
        let mut slices = BTreeMap::<_, Vec<_>>::new();
        for (index, names) in names.into_iter().enumerate() {
            if alignment.count_predictions(0, index) > 0 {
                names
                    .into_iter()
                    .for_each(|name| slices.entry(name).or_default().push(index));
            }
        }
        ensure!(
            slices.len() <= MAX_SLICES,
            "--by {key} gives {} slices, and the limit is {MAX_SLICES}; name a column of categories",
            slices.len()
        );
        Ok(Self {
            description,
            slices,
        })
    }
}

/// Each turn's cell in the column `key` of the first file that has one, or else of the gold file.
fn read_column(
    key: &str,
    alignment: &Alignment<'_>,
    options: &ScoreOptions<'_>,
) -> Result<Option<Vec<String>>> {
    // These are already parsed, so that the spellings of a label make one slice.
    if key == LABEL {
        return Ok(None);
    }
    for (file_index, file) in alignment.files.iter().enumerate() {
        if let Some(column) = file.source.table.find_column(key) {
            let rows = (0..alignment.turns.len()).map(|index| alignment.get_row(file_index, index));
            return Ok(Some(
                rows.map(|row| row.map_or("", |row| row.get(column)).to_owned())
                    .collect(),
            ));
        }
    }
    let Some(path) = options
        .gold
        .as_ref()
        .and_then(|gold| gold.path)
        .filter(|path| path.is_file())
    else {
        return Ok(None);
    };
    // A published corpus may have a format of its own, and so no columns.
    let load_options = &options.load_options;
    let open_reader = || Reader::open(load_options.open_input(path)?, &load_options.columns);
    let Ok(reader) = open_reader() else {
        return Ok(None);
    };
    let Some(&column) = find_columns(key, &reader.header().names()).first() else {
        return Ok(None);
    };
    // The messages of a nested conversation share a line.
    let mut cells_by_line = HashMap::<_, VecDeque<_>>::new();
    reader.for_each(|record| {
        let cells = cells_by_line.entry(record.line).or_default();
        cells.push_back(record.get(column).to_owned());
        Ok(())
    })?;
    let cells = (alignment.turns.iter()).map(|turn| cells_by_line.get_mut(&turn.line)?.pop_front());
    Ok(Some(cells.map(Option::unwrap_or_default).collect()))
}

/// Returns the description of the property `key`, and the slices of each turn.
fn compute_property(
    key: &str,
    alignment: &Alignment<'_>,
    options: &ScoreOptions<'_>,
) -> Result<(String, Vec<Vec<SliceName>>)> {
    let turns = &alignment.turns;
    let chats = options
        .gold
        .as_ref()
        .map_or(&[][..], |gold| &gold.corpus.conversations);
    let has_speakers = turns.iter().any(|turn| !turn.speaker.is_empty());
    let has_text = turns.iter().any(|turn| !turn.text.is_empty());
    let require_column = |is_present: bool, role: &str| {
        ensure!(
            is_present,
            "--by {key} needs each turn's {role}; name a corpus that has it with --gold, or the \
             column with --column {role}=NAME"
        );
        Ok(())
    };
    let map_turns = |name_slices: &dyn Fn(&GoldTurn<'_>) -> Vec<SliceName>| {
        Vec::from_iter(turns.iter().map(name_slices))
    };
    let (description, names) = match key {
        SHIFT => {
            require_column(alignment.has_conversations, "conversation")?;
            let description = match has_speakers {
                true => "emotion shift, from the speaker's previous labelled turn",
                false => {
                    "emotion shift, from the previous labelled turn, as the speakers are unknown"
                }
            };
            (description, name_shifts(turns))
        }
        POSITION => {
            require_column(alignment.has_conversations, "conversation")?;
            (
                "position in the conversation",
                map_turns(&|turn| name_range(turn.position)),
            )
        }
        SPEAKER => {
            require_column(has_speakers, "speaker")?;
            (SPEAKER, map_turns(&|turn| name_value(turn.speaker)))
        }
        LENGTH => {
            require_column(has_text, "text")?;
            (
                "length in words",
                map_turns(&|turn| name_range(turn.text.split_whitespace().count())),
            )
        }
        ARTIFACT => {
            require_column(has_text, "text")?;
            let lexicon =
                Lexicon::built_in(options.language.unwrap_or("en")).context("--language")?;
            (
                "artifact, of which a turn may have several",
                map_turns(&|turn| name_artifacts(&lexicon, turn.text)),
            )
        }
        LABEL => (
            "gold label",
            map_turns(&|turn| name_value(turn.label.unwrap_or_default())),
        ),
        TOPIC if chats.iter().any(|chat| chat.topic.is_some()) => {
            let get_topic = |index: usize| chats[index].topic.as_deref();
            (
                TOPIC,
                map_turns(&|turn| name_value(get_topic(turn.conversation).unwrap_or_default())),
            )
        }
        _ => bail!(
            "--by {key}: no file has a column named `{key}`; name a column, or one of {SHIFT}, \
             {POSITION}, {SPEAKER}, {LENGTH}, {ARTIFACT} and {LABEL}"
        ),
    };
    Ok((description.to_owned(), names))
}

/// Whole numbers come first, in numeric order.
fn name_value(value: &str) -> Vec<SliceName> {
    let name = if value.is_empty() { "(empty)" } else { value };
    vec![(value.parse().unwrap_or(usize::MAX), name.to_owned())]
}

/// The range of `number` among 0, 1, 2, 3-4, 5-8, 9-16, and so on.
fn name_range(number: usize) -> Vec<SliceName> {
    let high = number.next_power_of_two();
    vec![match number {
        0..=2 => (number, number.to_string()),
        _ => (high, format!("{}-{high}", high / 2 + 1)),
    }]
}

fn name_shifts(turns: &[GoldTurn<'_>]) -> Vec<Vec<SliceName>> {
    let mut previous_labels = HashMap::new();
    let name_shift = |turn: &GoldTurn<'_>, previous: Option<&str>| match previous {
        None => (0, "first turn".to_owned()),
        _ if previous == turn.label => (1, "no shift".to_owned()),
        _ => (2, "shift".to_owned()),
    };
    Vec::from_iter(turns.iter().map(|turn| {
        let key = (turn.conversation, turn.speaker);
        let previous = turn
            .label
            .and_then(|label| previous_labels.insert(key, label));
        vec![name_shift(turn, previous)]
    }))
}

fn name_artifacts(lexicon: &Lexicon, text: &str) -> Vec<SliceName> {
    let spans = lexicon.find_artifacts(text);
    if spans.is_empty() {
        return vec![(0, "none".to_owned())];
    }
    let kinds = (1..)
        .zip(Artifact::ALL)
        .filter(|&(_, kind)| spans.iter().any(|span| span.kind == kind));
    kinds
        .map(|(rank, kind)| (rank, kind.name().to_owned()))
        .collect()
}
