//! Joins a run's predictions, which cite conversations by position, to the user's own file.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use erc_data::{Columns, Corpus, LoadOptions, ResourceStore, Split, StoredReadSettings};
use erc_io::escape_formula;
use erc_io::read::{Row, Table};
use erc_runs::PredictionSource;

const HEADER: [&str; 6] = [
    "conversation",
    "turn",
    "speaker",
    "text",
    "label",
    "predicted",
];

/// Returns CSV with a row for each turn of `chats_file` that `predictions_file` has a row for.
///
/// The file is loaded with the run's header, sheet, columns and split, unless `options` maps columns, and it must
/// have the content hash that it had in the run.
pub fn join_predictions(
    predictions_file: &Path,
    chats_file: &Path,
    options: &LoadOptions,
    store: &ResourceStore,
) -> Result<String> {
    let sources = PredictionSource::read_all(predictions_file)?;
    let corpora = find_sources(&sources, chats_file, options, store)?;
    let names = [PredictionSource::POSITION_KEY, "turn", "label", "predicted"];
    let table = Table::read(predictions_file, &names)?;
    let [position, turn, label, predicted] =
        names.map(|name| table.find_column(name).expect("the column was required"));

    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(HEADER)?;
    for row in table.rows() {
        let parse_index = |column, first: usize| {
            let number = parse_number(row, column, predictions_file)?;
            anyhow::Ok(number.wrapping_sub(first))
        };
        let position = parse_index(position, 0)?;
        // The other rows are those of another source, or of padding turns.
        if let Some(conversation) = (corpora.iter())
            .find_map(|(corpus, first)| corpus.conversations.get(position.checked_sub(*first)?))
            && let Some(message) = conversation.turns.get(parse_index(turn, 1)?)
        {
            let cells = [
                &conversation.id,
                row.get(turn),
                &message.speaker,
                &message.text,
                row.get(label),
                &format_prediction(row.get(predicted)),
            ];
            writer.write_record(cells.map(|cell| escape_formula(cell).into_owned()))?;
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn parse_number(row: &Row, column: usize, file: &Path) -> Result<usize> {
    row.get(column).parse().with_context(|| {
        let (file, line, key) = (file.display(), row.line, PredictionSource::POSITION_KEY);
        format!("{file}, line {line}: `{key}` and `turn` must be whole numbers")
    })
}

/// The corpora in `chats_file` that are among `sources`, each with the position of its first conversation.
fn find_sources(
    sources: &[PredictionSource],
    chats_file: &Path,
    options: &LoadOptions,
    store: &ResourceStore,
) -> Result<Vec<(Corpus, usize)>> {
    let mut first_position = 1_usize;
    let (mut corpora, mut error) = (
        Vec::new(),
        anyhow::anyhow!("the predictions have no source"),
    );
    for source in sources {
        match load_source(source, chats_file, options, store) {
            Ok(corpus) => corpora.push((corpus, first_position)),
            Err(mismatch) => error = mismatch,
        }
        first_position = first_position.saturating_add(source.conversation_count);
    }
    ensure!(!corpora.is_empty(), error);
    Ok(corpora)
}

fn load_source(
    source: &PredictionSource,
    chats_file: &Path,
    options: &LoadOptions,
    store: &ResourceStore,
) -> Result<Corpus> {
    let (mut options, columns) = (options.clone(), options.columns.clone());
    (options.typography, options.columns, options.split_config) =
        serde_json::from_value(source.load_settings.clone())?;
    if columns != Columns::default() {
        options.columns = columns;
    }
    let stored: StoredReadSettings =
        serde_json::from_value::<Option<_>>(source.read_settings.clone())?.unwrap_or_default();
    let mut options = options.with_stored_settings(stored);
    if options.read_options.explicit == Default::default() {
        // The content hash verifies the stored layout, so it needs no evidence in the file.
        options.read_options.explicit.header = options.read_options.stored.header.take();
        options.read_options.is_shared = true;
    }
    let split =
        Split::from_name(&source.default_split).context("`default_split` is not a split")?;
    let spec = format!("{}{}", chats_file.display(), source.suffix).parse()?;
    let corpus = store.load_with(&spec, split, &options)?;
    let content_hash = match source.hash_omits_roles {
        true => corpus.compute_hash_without_roles(),
        false => corpus.compute_content_hash(),
    };
    ensure!(
        content_hash == source.content_hash,
        "{} does not have the content hash of {}, which the predictions were made for; name the \
         file with the speakers, messages and labels that the run read",
        chats_file.display(),
        source.name
    );
    Ok(corpus)
}

/// The label itself if it was predicted once, and otherwise the counts by label.
fn format_prediction(cell: &str) -> String {
    let counts: BTreeMap<String, u32> = serde_json::from_str(cell).unwrap_or_default();
    match Vec::from_iter(counts).as_slice() {
        [(label, 1)] => label.clone(),
        _ => cell.to_owned(),
    }
}
