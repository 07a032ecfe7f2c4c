//! Selects the loader for a corpus, and reads the requested split.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use erc_io::read::{Input, ReadOptions, Reader};
use itertools::Itertools;

use crate::chats::Chats;
use crate::spec::{Source, SplitNotFound, SplitRequest, Subset};
use crate::{
    Columns, ConversationHashes, Corpus, CorpusSpec, LabelMap, ResourceStore, RoleMap, Split,
    SplitConfig, Typography, dailydialog, emorynlp, emotion_mix, goemotions, iemocap, maia, meld,
    normalise_text,
};

const SAMPLE_EN: &str = include_str!("../samples/sample-en.csv");
const SAMPLE_FR: &str = include_str!("../samples/sample-fr.csv");

/// Options for loading a corpus.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoadOptions {
    /// Whether messages are normalised.
    pub typography: Typography,
    /// The column names in a user's file. Named corpora ignore them.
    pub columns: Columns,
    /// How a user's file without a split column is split.
    pub split_config: SplitConfig,
    /// The header and the sheet of a user's file.
    pub read_options: ReadOptions,
    /// Labels to rename or ignore.
    pub label_map: LabelMap,
    /// The roles that role or speaker cells stand for.
    pub role_map: RoleMap,
    /// What a model was trained on. A generated dev or test split leaves these conversations out, since
    /// an edit of the file can move them there.
    pub trained_conversations: ConversationHashes,
}

impl LoadOptions {
    /// Opens a user's file with `read_options`.
    pub fn open_input(&self, path: &Path) -> Result<Input> {
        Ok(Input::open(path)?.with_options(self.read_options.clone()))
    }

    /// Prepares the options for all the corpora of one command. Fails if the header or the sheet
    /// applies to none of `specs`.
    pub fn share_between(mut self, specs: &[&CorpusSpec]) -> Result<Self> {
        // The reader itself checks a single file, which may be a pipe.
        if specs.len() > 1 {
            self.read_options.is_shared = true;
            self.check_layout(specs)?;
        }
        Ok(self)
    }

    /// Fails if the header or the sheet of these shared options applies to none of `specs`.
    pub fn check_layout(&self, specs: &[&CorpusSpec]) -> Result<()> {
        let specs = Vec::from_iter(specs.iter().map(|spec| spec.without_suffix()).unique());
        let mut unused = self.read_options.explicit.clone();
        if unused == Default::default() {
            return Ok(());
        }
        for path in specs.iter().filter_map(|spec| get_user_file(&spec.source)) {
            // A pipe can be read only once, and loading reports the error of any other file.
            let open_reader = || Reader::open(self.open_input(path)?, &self.columns);
            let Some(Ok(reader)) = (path.is_file() || path.is_dir()).then(open_reader) else {
                return Ok(());
            };
            let unused_by_file = reader.find_unused_options();
            unused.header = unused.header.and(unused_by_file.header);
            unused.sheet = unused.sheet.and(unused_by_file.sheet);
        }
        unused.ensure_empty(&specs.iter().join(" or "))
    }
}

impl ResourceStore {
    /// As [`load_with`](Self::load_with), with the default columns and split configuration.
    pub fn load(
        &self,
        spec: &CorpusSpec,
        default_split: Split,
        typography: Typography,
    ) -> Result<Corpus> {
        let options = LoadOptions {
            typography,
            ..LoadOptions::default()
        };
        self.load_with(spec, default_split, &options)
    }

    /// Loads at least one conversation.
    ///
    /// A spec without a suffix means `default_split`, unless it is a path to a file without splits or
    /// to a single split such as `test.zip`: that is read whole.
    pub fn load_with(
        &self,
        spec: &CorpusSpec,
        default_split: Split,
        options: &LoadOptions,
    ) -> Result<Corpus> {
        let open_corpus = self.open(spec, options)?;
        match spec.subset() {
            None => open_corpus.read(default_split, false),
            Some(Subset::Split(split)) => open_corpus.read(split, true),
            Some(Subset::Unseen) => {
                let mut test = open_corpus.read(Split::Test, true)?;
                test.remove_duplicates_of(&open_corpus.read(Split::Train, true)?);
                ensure!(
                    !test.conversations.is_empty(),
                    "{spec} is empty: every test conversation has a duplicate in train; add distinct ones to test"
                );
                Ok(test)
            }
        }
    }

    /// Loads each split that the corpus is stored with, or only the one that a suffix names.
    /// A file without splits gives one entry, with no split.
    pub fn load_splits(
        &self,
        spec: &CorpusSpec,
        options: &LoadOptions,
    ) -> Result<Vec<(Option<Split>, Corpus)>> {
        if let Some(subset) = spec.subset() {
            let split = subset.split();
            return Ok(vec![(Some(split), self.load_with(spec, split, options)?)]);
        }
        let open_corpus = self.open(spec, options)?;
        let mut corpora = Vec::new();
        for split in open_corpus.list_candidate_splits() {
            match open_corpus.read(split, true) {
                Err(error) if error.is::<SplitNotFound>() => {}
                corpus => corpora.push((Some(split), corpus?)),
            }
        }
        if corpora.is_empty() {
            corpora.push((None, open_corpus.read(Split::Train, false)?));
        }
        Ok(corpora)
    }

    /// The files that `spec` may be read from, which an output must not overwrite.
    pub fn list_files(&self, spec: &CorpusSpec) -> Vec<PathBuf> {
        match spec.path() {
            Some(path) if !path.is_dir() || detect_published_corpus(path).is_none() => {
                vec![path.to_owned()]
            }
            directory => {
                let directory = directory.unwrap_or(self.data_directory());
                let iemocap = iemocap::Distribution::detect(directory)
                    .or_else(|| iemocap::Distribution::find_named(directory).ok());
                [
                    iemocap.map(|copy| copy.list_files()).unwrap_or_default(),
                    meld::list_files(directory),
                    goemotions::list_files(directory),
                    maia::list_files(directory),
                    emorynlp::FORMAT.files.list_paths(directory),
                    dailydialog::list_json_files(directory),
                ]
                .concat()
            }
        }
    }

    fn open<'a>(
        &'a self,
        spec: &'a CorpusSpec,
        options: &'a LoadOptions,
    ) -> Result<OpenCorpus<'a>> {
        spec.check()?;
        if get_user_file(&spec.source).is_none() && !options.read_options.is_shared {
            options
                .read_options
                .explicit
                .ensure_empty(&spec.to_string())?;
        }
        let loader = match &spec.source {
            Source::DailyDialog => Loader::DailyDialog,
            Source::Meld => Loader::Meld,
            Source::MmeldFr => Loader::MmeldFr,
            Source::EmotionMix => Loader::EmotionMix,
            Source::EmoryNlp => Loader::EmoryNlp,
            Source::Iemocap => {
                Loader::Iemocap(iemocap::Distribution::find_named(self.data_directory())?)
            }
            Source::MaiaPt => Loader::MaiaPt,
            Source::GoEmotions => Loader::GoEmotions,
            Source::SampleEn => {
                Loader::Chats(Box::new(Chats::open_sample("sample-en", SAMPLE_EN)?))
            }
            Source::SampleFr => {
                Loader::Chats(Box::new(Chats::open_sample("sample-fr", SAMPLE_FR)?))
            }
            Source::Memory(table) => {
                Loader::Chats(Box::new(Chats::open(table.open(), &options.columns)?))
            }
            Source::Path(path) => match detect_published_corpus(path) {
                Some(loader) => loader,
                None => Loader::Chats(Box::new(Chats::open(
                    options.open_input(path)?,
                    &options.columns,
                )?)),
            },
        };
        Ok(OpenCorpus {
            store: self,
            options,
            loader,
        })
    }
}

/// A corpus whose loader has been chosen.
struct OpenCorpus<'a> {
    store: &'a ResourceStore,
    options: &'a LoadOptions,
    loader: Loader<'a>,
}

enum Loader<'a> {
    DailyDialog,
    DailyDialogAt(&'a Path),
    Meld,
    MmeldFr,
    EmotionMix,
    EmoryNlp,
    EmoryNlpAt(&'a Path),
    Iemocap(iemocap::Distribution),
    MaiaPt,
    GoEmotions,
    MeldAt(&'static meld::Edition, &'a Path),
    Chats(Box<Chats>),
}

impl OpenCorpus<'_> {
    fn read(&self, split: Split, is_explicit: bool) -> Result<Corpus> {
        let request = SplitRequest { split, is_explicit };
        let mut corpus = match &self.loader {
            Loader::DailyDialog => dailydialog::load_named(self.store, split),
            Loader::DailyDialogAt(path) => dailydialog::load_path(path, request),
            Loader::Meld => meld::load_named(self.store, split),
            Loader::MmeldFr => meld::load_french(self.store, split),
            Loader::EmotionMix => emotion_mix::load_named(self.store, split),
            Loader::EmoryNlp => emorynlp::load_named(self.store, split),
            Loader::EmoryNlpAt(path) => emorynlp::FORMAT.load_path(path, request),
            Loader::Iemocap(distribution) => distribution.load(request),
            Loader::MaiaPt => maia::load_named(self.store, split),
            Loader::GoEmotions => goemotions::load_named(self.store, split),
            Loader::MeldAt(edition, path) => edition.load_path(path, request),
            Loader::Chats(chats) => chats.load(request, &self.options.split_config),
        }?;
        if let Loader::Chats(chats) = &self.loader {
            if is_explicit && split != Split::Train {
                chats.remove_trained(
                    &mut corpus,
                    &self.options.trained_conversations,
                    &self.options.split_config,
                )?;
            }
            chats.check_labels(&corpus, &self.options.label_map)?;
        }
        self.options.label_map.apply(&mut corpus);
        for turn in corpus.turns_mut() {
            self.options.role_map.apply(turn);
        }
        match (self.options.typography, &self.loader) {
            (Typography::Raw, _) => {}
            (_, Loader::DailyDialog | Loader::DailyDialogAt(_)) => {
                corpus.map_texts(dailydialog::detokenise)
            }
            _ => corpus.map_texts(normalise_text),
        }
        Ok(corpus)
    }

    fn list_candidate_splits(&self) -> Vec<Split> {
        match &self.loader {
            Loader::Chats(chats) if !chats.has_split_column() => Vec::new(),
            Loader::DailyDialogAt(path)
                if path.is_file()
                    && let Some(split) = dailydialog::parse_split_from_path(path) =>
            {
                vec![split]
            }
            _ => Split::ALL.to_vec(),
        }
    }
}

/// The loader of a path that holds one of the published corpora.
fn detect_published_corpus(path: &Path) -> Option<Loader<'_>> {
    if let Some(edition) = meld::Edition::detect(path) {
        Some(Loader::MeldAt(edition, path))
    } else if dailydialog::matches_format(path) {
        Some(Loader::DailyDialogAt(path))
    } else if emorynlp::FORMAT.matches_path(path) {
        Some(Loader::EmoryNlpAt(path))
    } else {
        iemocap::Distribution::detect(path).map(Loader::Iemocap)
    }
}

impl CorpusSpec {
    /// The name of the corpus, whether it is given by name or by path. `None` for a user's table.
    pub fn identify_published(&self) -> Option<String> {
        let name = match &self.source {
            Source::Memory(_) => return None,
            Source::Path(path) => match detect_published_corpus(path)? {
                Loader::MeldAt(edition, _) => edition.corpus_name,
                Loader::DailyDialogAt(_) => "dailydialog",
                Loader::EmoryNlpAt(_) => "emorynlp",
                Loader::Iemocap(_) => "iemocap",
                _ => return None,
            },
            _ => return Some(self.without_suffix().to_string()),
        };
        Some(name.to_owned())
    }
}

/// The path of a source that is a user's own table.
pub(crate) fn get_user_file(source: &Source) -> Option<&Path> {
    match source {
        Source::Path(path) if detect_published_corpus(path).is_none() => Some(path),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_fails, write};

    fn load(spec: &str, typography: Typography) -> Result<Corpus> {
        ResourceStore::new("unused")
            .offline(true)
            .load(&spec.parse()?, Split::Dev, typography)
    }

    #[test]
    fn the_sample_is_built_in() {
        for (spec, conversations) in [
            ("sample-en:train", 90),
            ("sample-en", 30),
            ("sample-en:unseen", 30),
        ] {
            let corpus = load(spec, Typography::Normalised).unwrap();
            assert_eq!(corpus.conversations.len(), conversations);
            assert_eq!(corpus.labels().len(), 7);
        }
    }

    #[test]
    fn unseen_excludes_duplicates_of_train() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("chats.txt");
        let unseen = format!("{}:unseen", path.display());
        let duplicates = "text,split\nIt's late!,train\nit ’ s LATE,test\n";
        write(&path, duplicates);
        assert_fails(
            load(&unseen, Typography::Raw),
            "every test conversation has a duplicate",
        );

        write(&path, format!("{duplicates}It’s early !,test\n"));
        for (typography, text) in [
            (Typography::Raw, "It’s early !"),
            (Typography::Normalised, "It's early !"),
        ] {
            let corpus = load(&unseen, typography).unwrap();
            assert_eq!(corpus.utterance_count(), 1);
            assert_eq!(corpus.conversations[0].turns[0].text, text);
        }
    }
}
