//! Loads the files of a support set, each with the columns that it has.

use anyhow::{Context, Result, bail};
use erc_data::{Columns, Corpus, CorpusSpec, LoadOptions, ResourceStore, SUGGESTED_COLUMN, Split};
use erc_io::read::Reader;
use erc_io::{ReadOptions, find_columns};
use tracing::info;

use super::columns::{resolve_columns, select_support_columns};

/// The files of a support set, and the column mappings that may apply to them.
pub struct SupportFiles<'a> {
    /// A corpus without a split suffix means its train split.
    pub specs: &'a [CorpusSpec],
    /// `ROLE=NAME` assignments. Each of several files takes those whose column it has.
    pub assignments: &'a [String],
    /// The input's mapping, which applies to a file that takes no assignment.
    pub input_columns: Option<&'a Columns>,
}

impl SupportFiles<'_> {
    /// Each file's name and conversations. `options.columns` is the model's mapping.
    pub fn load(
        &self,
        store: &ResourceStore,
        options: &LoadOptions,
    ) -> Result<Vec<(String, Corpus)>> {
        let headers = self
            .specs
            .iter()
            .map(|spec| self.find_header(spec, options));
        let headers = Vec::from_iter(headers);
        if let [_, _, ..] = self.specs
            && let Some(headers) = Option::<Vec<_>>::from_iter(headers.iter().map(Option::as_ref))
        {
            let label = self
                .input_columns
                .and_then(|columns| columns.label.as_ref());
            let label = label.map(|name| format!("label={name}"));
            for assignment in self.assignments.iter().chain(&label) {
                if !headers.iter().any(|header| header.has_assigned(assignment)) {
                    bail!("no support file has the column of `{assignment}`; correct its name");
                }
            }
        }
        let load_file = |(spec, header): (&CorpusSpec, &Option<Header>)| {
            let corpus = self.load_file(spec, header.as_ref(), store, options)?;
            corpus.notes.iter().for_each(|note| info!("note: {note}"));
            Ok((spec.to_string(), corpus))
        };
        self.specs.iter().zip(&headers).map(load_file).collect()
    }

    fn load_file(
        &self,
        spec: &CorpusSpec,
        header: Option<&Header>,
        store: &ResourceStore,
        options: &LoadOptions,
    ) -> Result<Corpus> {
        let has_suggestions = header.is_some_and(|header| header.has_suggestions);
        let header = header.filter(|_| has_suggestions || self.specs.len() > 1);
        let mut assignments = self.assignments.to_vec();
        assignments
            .retain(|assignment| header.is_none_or(|header| header.has_assigned(assignment)));
        let assigned = Columns::parse(&assignments)?;
        let mut options = options.clone();
        let load_corpus = |options: &LoadOptions, columns| {
            store.load_with(spec, Split::Train, &resolve_columns(spec, options, columns))
        };
        // The names of `columns` that the file has.
        let select_present = |options: &LoadOptions, columns: &Columns, explicit| {
            let stored = LoadOptions {
                columns: columns.clone(),
                ..options.clone()
            };
            resolve_columns(spec, &stored, explicit).columns
        };
        if has_suggestions {
            // `erc suggest` wrote it, with the input's columns, a header and a new label column.
            options.read_options = ReadOptions::default();
            let input_columns = self.input_columns.cloned().unwrap_or_default();
            let mut columns = select_present(&options, &input_columns, assigned);
            columns.label = Some("label".to_owned());
            return load_corpus(&options, Some(columns));
        }
        let (None, Some(input_columns)) = (&assigned, self.input_columns) else {
            return load_corpus(&options, assigned);
        };
        let columns = match header {
            Some(_) => select_present(&options, input_columns, None),
            None => select_support_columns(spec, &options, input_columns.clone()),
        };
        load_corpus(&options, Some(columns))
            .context("the support is read with --column too, unless --support-column maps its own")
    }

    /// `None` for a named corpus, a pipe, and a file whose error is reported when it is loaded.
    fn find_header(&self, spec: &CorpusSpec, options: &LoadOptions) -> Option<Header> {
        let read_names = |options: &LoadOptions, text: Option<String>| {
            let columns = Columns {
                text,
                ..Columns::default()
            };
            let reader = Reader::open(spec.peek_input(options)?.ok()?, &columns);
            Some(reader.ok()?.header().names())
        };
        if let Some(names) = read_names(&LoadOptions::default(), Some(SUGGESTED_COLUMN.to_owned()))
            && ["label", "predicted"].map(|name| find_columns(name, &names).len()) == [1, 1]
        {
            return Some(Header {
                names,
                has_suggestions: true,
            });
        }
        let assigned =
            (self.assignments.chunks(1)).filter_map(|one| Columns::parse(one).ok()??.text);
        let mapped = [self.input_columns, Some(&options.columns)];
        let mapped = mapped
            .into_iter()
            .filter_map(|columns| columns?.text.clone());
        let mut texts = assigned.chain(mapped).map(Some).chain([None]);
        Some(Header {
            names: texts.find_map(|text| read_names(options, text))?,
            has_suggestions: false,
        })
    }
}

struct Header {
    names: Vec<String>,
    has_suggestions: bool,
}

impl Header {
    /// Whether it has the column of `assignment`. A malformed one is left for the parser to report.
    fn has_assigned(&self, assignment: &str) -> bool {
        assignment.split_once('=').is_none_or(|(_, name)| {
            // These two values name no column.
            matches!(name.trim(), "file" | "none")
                || !find_columns(name.trim(), &self.names).is_empty()
        })
    }
}
