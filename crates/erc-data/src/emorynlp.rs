//! EmoryNLP (Zahiri and Choi 2018), as CoMPM's repository stores it.

use anyhow::Result;

use crate::compm_format::CompmCorpus;
use crate::split_files::SplitFiles;
use crate::{Corpus, ResourceStore, Split};

const MIRROR: &str = "https://raw.githubusercontent.com/rungjoo/CoMPM/\
    528a904da0aa5f1303f2e0a71eef496182900911/dataset/EMORY";

pub(crate) const FORMAT: CompmCorpus = CompmCorpus {
    files: SplitFiles {
        name: "EmoryNLP",
        directory: "emorynlp",
        affixes: ("EMORY_", ".txt"),
    },
    labels: &[
        ("Joyful", "joyful"),
        ("Mad", "mad"),
        ("Neutral", "neutral"),
        ("Peaceful", "peaceful"),
        ("Powerful", "powerful"),
        ("Sad", "sad"),
        ("Scared", "scared"),
    ],
};

fn get_expected_hash(split: Split) -> &'static str {
    match split {
        Split::Train => "b686aba4a7feb151346327ac7a9a55a09da810c529a7485c556f4be392a512c7",
        Split::Dev => "1059dea45b362559646f3216cba08a519a6ee7eddaa87808ad44c9e4ff5d916e",
        Split::Test => "a4c0ca8ae410e3a8a1bb2aec371cdf925ad486eae064cedc53f5749a2e654b72",
    }
}

/// Loads a split from the data directory, and downloads it if it is missing.
pub(crate) fn load_named(store: &ResourceStore, split: Split) -> Result<Corpus> {
    let path = (FORMAT.files).fetch_split(store, split, MIRROR, get_expected_hash(split))?;
    FORMAT.read_file(&path, split)
}
