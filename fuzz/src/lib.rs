//! Fuzz targets that check the invariants of the project's parsers on arbitrary input.
//!
//! No parser may panic, and an error must name its file. `cases/` has a directory per target, with
//! the seed inputs and the inputs of past failures. The test replays all of them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use erc_artifacts::{Artifact, Lexicon};
use erc_data::{AffectLexicon, ConceptGraph, WordVectors, normalise_text, tokenise_words};
use erc_data::{CorpusSpec, Export, LoadOptions, ResourceStore, Split};
use erc_data::{extract_body, extract_sentences};
use erc_io::read::Table;
use erc_runs::ConversationCounts;
use erc_sweep::{Experiment, Overrides};
use erc_train::Runner;
use tempfile::TempDir;

/// Passes the input to one or more parsers, and returns whether any accepted it.
pub type Target = fn(&Fixture, &[u8]) -> bool;

/// Every target, by the name of its directory.
pub const TARGETS: [(&str, Target); 5] = [
    ("tables", fuzz_tables),
    ("corpora", fuzz_corpora),
    ("lists", fuzz_lists),
    ("text", fuzz_text),
    ("experiments", fuzz_experiments),
];

/// A form feed, which separates the parts of a multi-part input.
const SEPARATOR: u8 = b'\x0c';

/// The state that is reused across inputs.
pub struct Fixture {
    directory: TempDir,
    store: ResourceStore,
    lexicons: [Lexicon; 2],
}

impl Default for Fixture {
    fn default() -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self {
            store: ResourceStore::new(directory.path()).offline(true),
            lexicons: ["en", "fr"].map(|code| Lexicon::built_in(code).unwrap()),
            directory,
        }
    }
}

impl Fixture {
    fn write_file(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    /// Whether `parse` accepts the file `name` with these bytes. An error must name the file.
    fn accepts<T>(&self, name: &str, bytes: &[u8], parse: impl Fn(&Path) -> Result<T>) -> bool {
        let result = parse(&self.write_file(name, bytes));
        if let Err(error) = &result {
            let expected = name.split('/').next().unwrap();
            assert!(format!("{error:#}").contains(expected), "{error:#}");
        }
        result.is_ok()
    }

    fn load_test_split(&self, path: &Path) -> Result<()> {
        let (spec, options) = (parse_spec(path), LoadOptions::default());
        for conversation in self
            .store
            .load_with(&spec, Split::Test, &options)?
            .conversations
        {
            assert!(!conversation.turns.is_empty());
        }
        Ok(())
    }

    /// Exports a table with predictions, and checks that the output has one per message.
    fn export_table(&self, path: &Path) -> Result<()> {
        let (spec, options) = (parse_spec(path), LoadOptions::default());
        self.store.load_splits(&spec, &options)?;
        let (output, labels) = (path.with_extension("output.jsonl"), ["joy".to_owned()]);
        let mut export = Export::open(&self.store, &spec, &options, Some(&output), &labels, &[])?;
        for index in 0..export.conversation_count() {
            let turn_count = export.read_conversation(index)?.turns.len();
            export.set_predictions(index, &vec![0; turn_count], &vec![1.0; turn_count])?;
        }
        let message_count = export.message_count();
        export.finish()?;
        let table = Table::read(&output, &["predicted"]).unwrap();
        let column = table.find_column("predicted").unwrap();
        let labelled = table.rows().iter().filter(|row| row.get(column) == "joy");
        assert_eq!(labelled.count(), message_count);
        Ok(())
    }
}

fn parse_spec(path: &Path) -> CorpusSpec {
    path.to_str().unwrap().parse().unwrap()
}

fn fuzz_tables(fixture: &Fixture, input: &[u8]) -> bool {
    let accepts = |name| fixture.accepts(name, input, |path| fixture.export_table(path));
    accepts("chats.csv") | accepts("chats.tsv") | accepts("chats.jsonl") | accepts("chats.json")
}

/// For DailyDialog, [`SEPARATOR`] separates the text file from the label file.
fn fuzz_corpora(fixture: &Fixture, input: &[u8]) -> bool {
    let mut parts = input.splitn(2, |&byte| byte == SEPARATOR);
    let [texts, labels] = [parts.next(), parts.next()].map(Option::unwrap_or_default);
    fixture.write_file("release/dialogues_emotion_test.txt", labels);
    let load_file = |path: &Path| fixture.load_test_split(path);
    let load_directory = |path: &Path| load_file(path.parent().unwrap());
    fixture.accepts("release/dialogues_test.txt", texts, load_directory)
        | fixture.accepts("parlai.json", input, load_file)
        | fixture.accepts("test_sent_emo.csv", input, load_file)
        | fixture.accepts("EMORY_test.txt", input, load_file)
        | fixture.accepts("iemocap.pkl", input, load_file)
}

fn fuzz_lists(fixture: &Fixture, input: &[u8]) -> bool {
    let read_vectors = |path: &Path| WordVectors::read(path, &["the", "café"].into());
    let read_word_list = |path: &Path| {
        let mut lexicon = fixture.lexicons[0].clone();
        lexicon.extend_from_file(path)?;
        assert_stripping_is_idempotent(&lexicon, &String::from_utf8_lossy(input));
        Ok(())
    };
    fixture.accepts("words.vec", input, read_vectors)
        | fixture.accepts("edges.tsv", input, |path| ConceptGraph::read(path, "en"))
        | fixture.accepts("affect.txt", input, AffectLexicon::read)
        | fixture.accepts("fillers.txt", input, read_word_list)
}

fn fuzz_text(fixture: &Fixture, input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let normalised = normalise_text(&text);
    assert_eq!(normalise_text(&normalised), normalised);
    let keep_letters = |text: &str| String::from_iter(text.matches(char::is_alphanumeric));
    let joined_words = tokenise_words(&text).concat();
    assert_eq!(keep_letters(&joined_words), keep_letters(&text));
    let sentences = extract_sentences(&text);
    assert!(!sentences.is_empty());
    let body = extract_body(&text);
    assert_eq!(keep_letters(&sentences.concat()), keep_letters(&body));
    for lexicon in &fixture.lexicons {
        assert_stripping_is_idempotent(lexicon, &text);
    }
    if let Ok(spec) = text.parse::<CorpusSpec>() {
        assert_eq!(spec.to_string().parse::<CorpusSpec>().unwrap(), spec);
    }
    let counts: ConversationCounts = serde_json::from_value(text.as_ref().into()).unwrap();
    if let Ok(conversations) = counts.parse_entries(3) {
        assert_eq!(conversations.len(), text.matches(';').count());
    }
    true
}

fn assert_stripping_is_idempotent(lexicon: &Lexicon, text: &str) {
    let stripped = lexicon.strip_artifacts(text, &Artifact::ALL);
    assert_eq!(lexicon.strip_artifacts(&stripped, &Artifact::ALL), stripped);
}

/// The first part of `input` is the experiment file, and each other part is a `--set` argument.
fn fuzz_experiments(fixture: &Fixture, input: &[u8]) -> bool {
    let mut parts = input.split(|&byte| byte == SEPARATOR);
    let path = fixture.write_file("study.toml", parts.next().unwrap_or_default());
    let assignments = parts.map(|part| String::from_utf8_lossy(part).into_owned());
    let overrides = Overrides {
        set: assignments.collect(),
        ..Overrides::default()
    };
    let runner = Runner::new(ResourceStore::new(fixture.directory.path()).offline(true));
    let result = Experiment::load(&path, &overrides, &runner);
    if let Err(error) = &result {
        let message = format!("{error:#}");
        let names_source = message.contains("study.toml") || message.contains("--set");
        assert!(names_source, "{message}");
    }
    result.is_ok()
}

#[test]
fn every_case_passes_and_every_seed_is_accepted() {
    let fixture = Fixture::default();
    for (name, target) in TARGETS {
        for entry in fs::read_dir(Path::new("cases").join(name)).unwrap() {
            let entry = entry.unwrap();
            let is_seed = entry.file_name().to_string_lossy().starts_with("seed");
            let is_accepted = target(&fixture, &fs::read(entry.path()).unwrap());
            assert!(is_accepted || !is_seed, "{entry:?} was rejected");
        }
    }
}
