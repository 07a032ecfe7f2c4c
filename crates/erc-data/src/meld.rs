//! MELD (Poria et al. 2019) and French M-MELD (Ghosh et al.): one CSV file for each split.

use std::collections::btree_map::{BTreeMap, Entry};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use erc_io::fetch::Verification;
use erc_io::file_name;
use erc_io::read::Table;

use crate::file_source::{FileSource, read_text};
use crate::limits::check_turn_count;
use crate::spec::SplitRequest;
use crate::split_files::SplitFiles;
use crate::{Conversation, Corpus, ResourceStore, Split, Turn, normalise_text, parse_label};

const MIRROR: &str = "https://raw.githubusercontent.com/declare-lab/MELD/\
    2d2011b409d3ca2d7e94460cd007d434b1d0a102/data/MELD";

const FRENCH_MIRROR: &str = "https://raw.githubusercontent.com/Sreyan88/M-MELD/\
    e4f979f8498c2611a88d56d325b341894708b5df";
const FRENCH_ARCHIVE: &str = "mmeld_data.zip";
const FRENCH_ARCHIVE_HASH: &str =
    "4cebf3d5e18071c30dd7a0faf970408bc1838ec78e579129afeebe091056c365";

/// MELD's conversations and labels, in one language.
pub(crate) struct Edition {
    pub files: SplitFiles,
    /// The name that users give it.
    pub corpus_name: &'static str,
    text_column: &'static str,
    /// A note about the quality of its text.
    caveat: Option<&'static str>,
}

const ENGLISH: Edition = Edition {
    files: SplitFiles {
        name: "MELD",
        directory: "meld",
        affixes: ("", "_sent_emo.csv"),
    },
    corpus_name: "meld",
    text_column: "Utterance",
    caveat: None,
};

const FRENCH: Edition = Edition {
    files: SplitFiles {
        name: "M-MELD",
        directory: "mmeld",
        affixes: ("mmeld_fr_", ".csv"),
    },
    corpus_name: "mmeld-fr",
    text_column: "french_text",
    caveat: Some(
        "French M-MELD's labels were given to the English lines; its text is read as published, \
         with some subtitle markup, lines run together, and loose translations",
    ),
};

fn get_expected_hash(split: Split) -> &'static str {
    match split {
        Split::Train => "d2fa2d6529cf03cac2989efec05c9b27d8fd2f4c8fc5974c7ae88aa537fa02db",
        Split::Dev => "2e89c6f8aa182d6f62f8c6331aece905ac7273ca4999660bfb5213e1d0370c1c",
        Split::Test => "8d37103938f7067600839fe29d5a114a6cd1bcdafb75bec101e06464c5006888",
    }
}

/// Loads a split from the data directory, and downloads it if it is missing.
pub(crate) fn load_named(store: &ResourceStore, split: Split) -> Result<Corpus> {
    let target = (ENGLISH.files).fetch_split(store, split, MIRROR, get_expected_hash(split))?;
    ENGLISH.read(&target)
}

/// Loads a split from its own file in the data directory, or else from the authors' archive, which
/// is downloaded if it is missing.
pub(crate) fn load_french(store: &ResourceStore, split: Split) -> Result<Corpus> {
    let directory = store.data_directory().join(FRENCH.files.directory);
    let extracted = FRENCH.files.get_split_path(&directory, split);
    if extracted.is_file() {
        return FRENCH.read(&extracted);
    }
    let archive = directory.join(FRENCH_ARCHIVE);
    let name = file_name(&extracted);
    let verification = Verification::Sha256(FRENCH_ARCHIVE_HASH);
    store.fetch(FRENCH_MIRROR, FRENCH_ARCHIVE, &archive, verification).with_context(|| {
        format!(
            "French M-MELD's {split} split is missing; put {name} or {FRENCH_ARCHIVE} in {}, or \
             set ERC_DATA to the directory above theirs",
            directory.display()
        )
    })?;
    let file = FileSource::open(&archive)?.read(&format!("complete_df/{name}"))?;
    FRENCH.parse(&file.text, &file.origin)
}

/// The candidate paths of both editions' files, in `directory` and in their subdirectories.
pub(crate) fn list_files(directory: &Path) -> Vec<PathBuf> {
    [ENGLISH, FRENCH]
        .map(|edition| edition.files.list_paths(directory))
        .concat()
}

impl Edition {
    /// Detects the edition from a file name, or from the files in a directory.
    pub fn detect(path: &Path) -> Option<&'static Self> {
        if path.is_dir() {
            return [&ENGLISH, &FRENCH]
                .into_iter()
                .find(|edition| edition.files.exist_in(path));
        }
        if ENGLISH.files.extract_split_part(path).is_some() {
            return Some(&ENGLISH);
        }
        (FRENCH.files.extract_split_part(path))
            .and_then(|part| Split::from_name(&part))
            .map(|_| &FRENCH)
    }

    /// Loads a split from a directory, or a single file whole.
    pub fn load_path(&self, path: &Path, request: SplitRequest) -> Result<Corpus> {
        self.read(&self.files.select_file(path, request)?)
    }

    fn read(&self, path: &Path) -> Result<Corpus> {
        self.parse(&read_text(path)?, &path.display().to_string())
    }

    /// The ids order the conversations and their turns. They have gaps, and need not start at 0.
    fn parse(&self, text: &str, origin: &str) -> Result<Corpus> {
        let columns = [
            self.text_column,
            "Speaker",
            "Emotion",
            "Dialogue_ID",
            "Utterance_ID",
        ];
        let table = Table::parse(text, origin, &columns)?;
        let [text, speaker, label, dialogue, utterance] =
            columns.map(|name| table.find_column(name).expect("the column was required"));
        ensure!(
            table.rows().iter().any(|row| !row.get(text).is_empty()),
            "{origin}: every `{}` cell is empty; put the messages in that column",
            self.text_column
        );
        let mut dialogues = BTreeMap::<u64, BTreeMap<u64, Turn>>::new();
        for row in table.rows() {
            let location = || format!("{origin}, line {}", row.line);
            let id = |column: usize| {
                // pandas writes 12.0 once a column has held a missing value.
                let cell = row.get(column);
                cell.strip_suffix(".0")
                    .unwrap_or(cell)
                    .parse::<u64>()
                    .ok()
                    .with_context(|| {
                        let name = &table.header()[column];
                        format!(
                            "{}: the `{name}` cell must be a whole number, such as 12",
                            location()
                        )
                    })
            };
            let turns = dialogues.entry(id(dialogue)?).or_default();
            check_turn_count(turns.len() + 1).with_context(location)?;
            let Entry::Vacant(entry) = turns.entry(id(utterance)?) else {
                bail!(
                    "{}: an earlier row has the same `Dialogue_ID` and `Utterance_ID`; remove one of \
                 them, and keep each split in a file of its own, since its ids start again",
                    location()
                );
            };
            entry.insert(Turn {
                speaker: normalise_text(row.get(speaker)),
                role: String::new(),
                text: row.get(text).to_owned(),
                label: parse_label(row.get(label)).with_context(location)?,
                line: row.line,
                is_suggested: false,
            });
        }
        let conversations = dialogues.into_iter().map(|(id, turns)| Conversation {
            id: id.to_string(),
            turns: turns.into_values().collect(),
            ..Conversation::default()
        });
        Ok(Corpus {
            conversations: conversations.collect(),
            notes: self.caveat.into_iter().map(str::to_owned).collect(),
            ..Corpus::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Typography;
    use crate::testing::{Server, assert_fails, build_response, build_zip, write};

    const HEADER: &str = "Sr No.,Utterance,Speaker,Emotion,Dialogue_ID,Utterance_ID\n";
    const ROWS: &str = "1,It\u{92}s late.,Ann,anger,2,3\n2,Sorry.,Bo,sadness,2,10\n\
                        3,Hello.,Bo,neutral,10,0\n4,Why?,Bo,Surprise,2.0,4\n";

    fn load(store: &ResourceStore, spec: &str) -> Result<Corpus> {
        store.load(&spec.parse()?, Split::Dev, Typography::Normalised)
    }

    #[test]
    fn name_directory_and_file_specs_are_equivalent() {
        let root = tempfile::tempdir().unwrap();
        let store = ResourceStore::new(root.path()).offline(true);
        let directory = root.path().join(ENGLISH.files.directory);
        let file = ENGLISH.files.get_split_path(&directory, Split::Dev);
        write(&file, format!("{HEADER}{ROWS}"));
        let (directory, file) = (directory.display(), file.display());

        let corpus = load(&store, "meld").unwrap();
        let ids: Vec<_> = corpus.conversations.iter().map(|c| &c.id).collect();
        let texts = Vec::from_iter(corpus.conversations[0].turns.iter().map(|turn| &turn.text));
        assert_eq!(ids, ["2", "10"]);
        assert_eq!(texts, ["It's late.", "Why?", "Sorry."]);
        for spec in [
            format!("{directory}"),
            format!("{file}"),
            format!("{file}:dev"),
        ] {
            assert_eq!(load(&store, &spec).unwrap(), corpus);
        }
        for (spec, expected) in [
            (format!("{directory}:test"), "put test_sent_emo.csv there"),
            (format!("{file}:test"), "is not MELD's test split"),
            ("meld:test".to_owned(), "put train_sent_emo.csv, dev_"),
            ("meld:test".to_owned(), "offline mode"),
        ] {
            assert_fails(load(&store, &spec), expected);
        }
    }

    #[test]
    fn errors_name_the_cause_without_quoting_a_message() {
        let directory = tempfile::tempdir().unwrap();
        let file = ENGLISH.files.get_split_path(directory.path(), Split::Dev);
        for (rows, expected) in [
            ("1,secret,secret,joy,secret,0", "line 2: the `Dialogue_ID`"),
            ("1,,secret,joy,0,0", "every `Utterance` cell is empty"),
            (
                &format!("1,a,A,{},0,0", "secret".repeat(9)),
                "line 2: the label is longer",
            ),
            ("1,secret,secret,joy,0,", "line 2: the `Utterance_ID`"),
            (
                "1,secret,A,joy,0,0\n2,secret,A,joy,0,0",
                "line 3: an earlier row",
            ),
        ] {
            write(&file, format!("{HEADER}{rows}"));
            assert!(!assert_fails(ENGLISH.read(&file), expected).contains("secret"));
        }
    }

    #[test]
    fn a_download_with_another_hash_is_not_kept() {
        let directory = tempfile::tempdir().unwrap();
        let server =
            Server::start(|_| build_response(200, "", format!("{HEADER}{ROWS}").as_bytes()));
        let store = ResourceStore::with_mirror(directory.path(), &server.url);
        assert_fails(load(&store, "meld"), get_expected_hash(Split::Dev));
        assert!(server.requests()[0].starts_with("GET /dev_sent_emo.csv "));
        assert!(Edition::detect(&store.data_directory().join(ENGLISH.files.directory)).is_none());
        assert_fails(load(&store, "mmeld-fr"), FRENCH_ARCHIVE_HASH);
        assert!(server.requests()[1].starts_with("GET /mmeld_data.zip "));
    }

    #[test]
    fn the_french_text_is_read_from_zip_directory_and_file() {
        let csv = "Utterance,Speaker,Emotion,Dialogue_ID,Utterance_ID,french_text\n\
                   Late.,Ann,anger,2,0,Trop tard.\n";
        let root = tempfile::tempdir().unwrap();
        let store = ResourceStore::new(root.path()).offline(true);
        let text = |spec: &str| {
            load(&store, spec).unwrap().conversations[0].turns[0]
                .text
                .clone()
        };
        let directory = root.path().join(FRENCH.files.directory);
        assert_fails(load(&store, "mmeld-fr"), "put mmeld_fr_dev.csv or");

        let entries = [
            ("a/mmeld_fr_dev.csv", ""),
            ("data/complete_df/mmeld_fr_dev.csv", csv),
        ];
        write(&directory.join(FRENCH_ARCHIVE), build_zip(&entries));
        assert_eq!(text("mmeld-fr"), "Trop tard.");

        let file = FRENCH.files.get_split_path(&directory, Split::Dev);
        write(&file, csv.replace("tard", "tôt"));
        for spec in [
            "mmeld-fr",
            directory.to_str().unwrap(),
            file.to_str().unwrap(),
        ] {
            assert_eq!(text(spec), "Trop tôt.");
        }
    }
}
