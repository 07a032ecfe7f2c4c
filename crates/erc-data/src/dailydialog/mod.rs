//! DailyDialog (Li et al. 2017), in each of its distribution formats.

mod detokenise;
mod original;
mod parlai;
mod schema;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use erc_io::fetch::Verification;
use erc_io::file_name;

pub(crate) use self::detokenise::detokenise;
use self::schema::{RELEASE, get_split_name};
use crate::file_source::FileSource;
use crate::spec::{SplitNotFound, SplitRequest};
use crate::{Corpus, ResourceStore, Split};

/// The authors' own site is down.
const MIRROR: &str = "https://raw.githubusercontent.com/Ls-Dai/\
    Deep-Reinforcement-Learning-for-Dialogue-Generation-in-PyTorch/\
    bae51b16e3e8c0ce4ffd70b75ecfc40fbeb8e7ee/data";

/// ParlAI's copy, for the topics that the split archives lack.
const TOPICS_MIRROR: &str = "https://raw.githubusercontent.com/declare-lab/\
    dialogue-understanding/911a76077a09e0c0dbf4f13cc04afe1c0ca7731d/\
    glove-end-to-end/datasets/_original/dailydialog";
const TEST_TOPICS_HASH: &str = "9fae2df356dda7ddb12f388cc38e47befc7b24c0e554b81e55068a6d1429884f";

const DIRECTORY: &str = "dailydialog";
const PARLAI_DIRECTORY: &str = "dailydialog-parlai";

fn get_archive_hash(split: Split) -> &'static str {
    match split {
        Split::Train => "6191257f8250da0e045bfd1d017645e15b2358df975ec4c5c431a5a1f99662a4",
        Split::Dev => "f068cf7526a56ab5f26e99b74ce9edbc2766f7b060a3c6cef035920b0dd28153",
        Split::Test => "5f9526a5ce4b8af4ca237aa3ff38cbf03becbc596c70b0974d7f5f9af2ea0615",
    }
}

/// Whether a path is read as DailyDialog, and not as a user's table.
pub(crate) fn matches_format(path: &Path) -> bool {
    ((path.is_dir() || has_extension(path, &["zip"])) && contains_corpus_file(path))
        || is_release_text(path)
        || (has_extension(path, &["json", "jsonl"]) && parlai::matches_format(path))
}

/// Whether a directory or an archive holds a split. A corrupt archive is judged by its name.
fn contains_corpus_file(path: &Path) -> bool {
    let Ok(source) = FileSource::open(path) else {
        return parse_split_from_path(path).is_some() || file_name(path).starts_with(RELEASE);
    };
    Split::ALL.into_iter().any(|split| {
        let name = get_split_name(split);
        let container = source.find_container(&format!("dialogues_{name}.txt"), &[name, RELEASE]);
        !matches!(container, Ok(None))
            || if path.is_dir() {
                parlai::matches_format(&path.join(parlai::get_split_file_name(split)))
            } else {
                matches!(parlai::read_split(&source, split), Ok(Some(_)))
            }
    })
}

/// The candidate paths of ParlAI's files, in `directory` and in their own subdirectory.
pub(crate) fn list_json_files(directory: &Path) -> Vec<PathBuf> {
    let directories = [directory.to_owned(), directory.join(PARLAI_DIRECTORY)];
    directories
        .iter()
        .flat_map(|directory| {
            Split::ALL.map(|split| directory.join(parlai::get_split_file_name(split)))
        })
        .collect()
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| {
        extensions
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    })
}

fn is_release_text(path: &Path) -> bool {
    let name = file_name(path);
    let part = name
        .strip_prefix("dialogues_")
        .and_then(|name| name.strip_suffix(".txt"));
    matches!(part, Some("train" | "validation" | "test" | "text"))
}

/// Loads a split from the data directory, and downloads it if no format of it is there.
pub(crate) fn load_named(store: &ResourceStore, split: Split) -> Result<Corpus> {
    let root = store.data_directory();
    let release = format!("{RELEASE}.zip");
    let paths = [DIRECTORY, RELEASE, &release, PARLAI_DIRECTORY].map(|name| root.join(name));
    let mut sources = Vec::new();
    for path in paths.iter().filter(|path| path.exists()) {
        sources.push(FileSource::open(path)?);
    }
    if let Some(corpus) = load_first(&sources, split)? {
        return Ok(corpus);
    }
    let archive = format!("{}.zip", get_split_name(split));
    let target = root.join(DIRECTORY).join(&archive);
    let verification = Verification::Sha256(get_archive_hash(split));
    store.fetch(MIRROR, &archive, &target, verification).with_context(|| {
        format!(
            "DailyDialog's {split} split is missing; put train.zip, validation.zip and test.zip \
             (or {release}) in {}, or set ERC_DATA to the directory above theirs",
            root.join(DIRECTORY).display()
        )
    })?;
    sources.insert(0, FileSource::open(&target)?);
    if split == Split::Test {
        match download_test_topics(store) {
            Ok(source) => sources.push(source),
            Err(error) => tracing::warn!("DailyDialog's topics are left out: {error:#}"),
        }
    }
    load_first(&sources, split)?.with_context(|| describe_missing_split(&target, split))
}

fn download_test_topics(store: &ResourceStore) -> Result<FileSource> {
    let directory = store.data_directory().join(PARLAI_DIRECTORY);
    let name = parlai::get_split_file_name(Split::Test);
    let verification = Verification::Sha256(TEST_TOPICS_HASH);
    store.fetch(TOPICS_MIRROR, name, &directory.join(name), verification)?;
    FileSource::open(&directory)
}

/// Loads a split from a directory, an archive or one of the corpus's files.
pub(crate) fn load_path(path: &Path, request: SplitRequest) -> Result<Corpus> {
    if path.is_file() && has_extension(path, &["json", "jsonl"]) {
        return parlai::read_file(path, request);
    }
    let named_split = parse_split_from_path(path).filter(|_| !request.is_explicit);
    let sources = [match path.parent() {
        Some(directory) if is_release_text(path) => FileSource::Directory(directory.to_owned()),
        _ => FileSource::open(path)?,
    }];
    // A directory named `test` may hold every split, so its name is only a fallback.
    let preferred_split = named_split
        .filter(|_| path.is_file())
        .unwrap_or(request.split);
    for split in std::iter::once(preferred_split).chain(named_split) {
        if let Some(corpus) = load_first(&sources, split)? {
            return Ok(corpus);
        }
    }
    bail!(SplitNotFound(describe_missing_split(path, preferred_split)))
}

/// The split that a path such as `test.zip` is named after.
pub(crate) fn parse_split_from_path(path: &Path) -> Option<Split> {
    let name = file_name(path);
    let stem = name
        .trim_start_matches("dialogues_")
        .trim_end_matches(".zip")
        .trim_end_matches(".txt");
    Split::from_name(stem)
}

fn describe_missing_split(path: &Path, split: Split) -> String {
    let name = get_split_name(split);
    format!(
        "{} does not hold DailyDialog's {split} split ({name}.zip, dialogues_{name}.txt or {}); \
         name the directory that does, or for your own chats name the file itself",
        path.display(),
        parlai::get_split_file_name(split)
    )
}

/// Loads the split from the first of `sources` that has it, with topics from any of them.
fn load_first(sources: &[FileSource], split: Split) -> Result<Option<Corpus>> {
    for source in sources {
        if let Some(mut corpus) = original::read_split(source, split)? {
            // No score depends on topics, so an error in their files must not stop a run.
            if let Err(error) = attach_topics(&mut corpus, sources, split) {
                tracing::warn!("DailyDialog's topics are left out: {error:#}");
            }
            return Ok(Some(corpus));
        }
    }
    load_first_parlai(sources, split)
}

fn load_first_parlai(sources: &[FileSource], split: Split) -> Result<Option<Corpus>> {
    sources
        .iter()
        .find_map(|source| parlai::read_split(source, split).transpose())
        .transpose()
}

/// The split files have no topics, so each conversation is looked up by its text.
fn attach_topics(corpus: &mut Corpus, sources: &[FileSource], split: Split) -> Result<()> {
    let released = sources
        .iter()
        .find_map(|source| original::read_topics(source).transpose());
    let topics: HashMap<String, String> = if let Some(topics) = released {
        topics?
    } else if let Some(parlai) = load_first_parlai(sources, split)? {
        let conversations = parlai.conversations.into_iter().rev();
        conversations
            .filter_map(|c| Some((c.compute_duplicate_key(), c.topic?)))
            .collect()
    } else {
        return Ok(());
    };
    for conversation in &mut corpus.conversations {
        conversation.topic = topics.get(&conversation.compute_duplicate_key()).cloned();
    }
    Ok(())
}
