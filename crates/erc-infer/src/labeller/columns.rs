//! Chooses the column mapping of a file from the user's and the model's.

use erc_data::{Columns, CorpusSpec, LoadOptions};
use erc_io::find_columns;
use erc_io::read::{HeaderNotFound, Reader};

/// Opens the table of `spec` with `columns`. `None` for a named corpus, and for a pipe, which can
/// be read only once.
fn open_table(
    spec: &CorpusSpec,
    options: &LoadOptions,
    columns: &Columns,
) -> Option<anyhow::Result<Reader>> {
    Some((spec.peek_input(options)?).and_then(|input| Reader::open(input, columns)))
}

/// Returns `options` with the user's `explicit` columns. For the other roles it keeps the model's
/// mapping, `options.columns`, where the file of `spec` has those columns.
pub fn resolve_columns(
    spec: &CorpusSpec,
    options: &LoadOptions,
    explicit: Option<Columns>,
) -> LoadOptions {
    LoadOptions {
        columns: merge_stored_columns(spec, options, explicit.unwrap_or_default()),
        ..options.clone()
    }
}

fn merge_stored_columns(spec: &CorpusSpec, stored: &LoadOptions, explicit: Columns) -> Columns {
    let merged = merge_columns(&explicit, &stored.columns, |_| true);
    if merged == explicit {
        return explicit;
    }
    let reader = match open_table(spec, stored, &merged) {
        None => return merged,
        Some(Ok(reader)) => Some(reader),
        Some(Err(_)) => open_table(spec, stored, &explicit).and_then(Result::ok),
    };
    // The caller reports the error when it opens the file.
    let Some(names) = reader.map(|reader| reader.header().names()) else {
        return merged;
    };
    merge_columns(&explicit, &stored.columns, |name| {
        !find_columns(name, &names).is_empty()
    })
}

/// Fills the unmapped roles of `explicit` with the `stored` names that are present and unused.
fn merge_columns(
    explicit: &Columns,
    stored: &Columns,
    is_present: impl Fn(&str) -> bool,
) -> Columns {
    let (mut merged, mut stored) = (explicit.clone(), stored.clone());
    let mut used = explicit.conversation.clone();
    used.extend(
        list_fields(&mut merged)
            .into_iter()
            .filter_map(|name| name.clone()),
    );
    let is_available = |name: &String| is_present(name) && find_columns(name, &used).is_empty();
    // Part of a key would merge conversations, so a key with an absent column stays, as an error.
    if merged.conversation.is_empty() && stored.conversation.iter().any(is_available) {
        merged.conversation = stored.conversation.clone();
    }
    for (field, name) in list_fields(&mut merged)
        .into_iter()
        .zip(list_fields(&mut stored))
    {
        *field = field.take().or(name.take().filter(is_available));
    }
    merged
}

fn list_fields(columns: &mut Columns) -> [&mut Option<String>; 8] {
    let Columns {
        conversation: _,
        speaker,
        role,
        text,
        label,
        order,
        split,
        satisfaction,
        status,
    } = columns;
    [
        speaker,
        role,
        text,
        label,
        order,
        split,
        satisfaction,
        status,
    ]
}

/// The part of the input's `columns` that applies to the support file, according to its header.
///
/// A file that has a default text column and not the mapped one has another layout than the input,
/// so only `label` applies: the input's labels are never read.
pub fn select_support_columns(
    spec: &CorpusSpec,
    options: &LoadOptions,
    columns: Columns,
) -> Columns {
    let label_only = Columns {
        label: columns.label.clone(),
        ..Columns::default()
    };
    let lacks_header = |columns: &Columns| {
        let reader = open_table(spec, options, columns);
        reader.is_some_and(|reader| reader.is_err_and(|error| error.is::<HeaderNotFound>()))
    };
    if lacks_header(&columns) && !lacks_header(&label_only) {
        label_only
    } else {
        columns
    }
}
