//! Whether the tests on real corpora can run.

use std::ffi::OsString;
use std::path::Path;

/// The variable that names the directory of corpora.
pub const VARIABLE: &str = "ERC_DATA";

/// The corpora that ignored tests need.
pub const NAMES: [&str; 2] = ["DailyDialog", "MELD"];

/// The test harness flag that skips a corpus's tests, whose names contain `real_meld` or similar.
pub fn format_skip_flag(corpus: &str) -> OsString {
    format!("--skip=real_{}", corpus.to_lowercase()).into()
}

/// Why the tests on `corpus` cannot run, or `None` if `directory` contains it.
pub fn explain_missing(directory: Option<&Path>, corpus: &str) -> Option<String> {
    let Some(directory) = directory else {
        return Some(format!("{VARIABLE} is not set"));
    };
    let setting = format!("{VARIABLE} ({})", directory.display());
    match directory.read_dir() {
        Err(error) => Some(format!("cannot read {setting}: {error}")),
        Ok(entries) => {
            let mut paths = entries.flatten().map(|entry| entry.path());
            let found = paths.any(|path| matches_corpus(corpus, &path));
            (!found).then(|| format!("{setting} does not contain it"))
        }
    }
}

/// Matches the name only: a corrupt copy should fail the tests, not skip them.
fn matches_corpus(corpus: &str, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_empty_directory = || path.read_dir().is_ok_and(|entries| entries.count() == 0);
    // Whole words, since `mmeld` is another corpus.
    let mut words = name.split(|c: char| !c.is_alphanumeric());
    words.any(|word| word.eq_ignore_ascii_case(corpus)) && !is_empty_directory()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn finds_each_corpus_in_any_form() {
        for (file, expected) in [
            ("dailydialog/train.zip", Some("DailyDialog")),
            ("ijcnlp_dailydialog.zip", Some("DailyDialog")),
            ("ijcnlp_dailydialog/train/turns.txt", Some("DailyDialog")),
            ("meld/train_sent_emo.csv", Some("MELD")),
            ("mmeld/mmeld_fr_dev.csv", None),
        ] {
            let directory = tempfile::tempdir().unwrap();
            let file = directory.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(&file, "").unwrap();
            for corpus in NAMES {
                let is_present = explain_missing(Some(directory.path()), corpus).is_none();
                assert_eq!(is_present, expected == Some(corpus), "{file:?}");
            }
        }
    }

    #[test]
    fn explains_why_a_corpus_is_missing() {
        let directory = tempfile::tempdir().unwrap();
        fs::create_dir(directory.path().join("dailydialog")).unwrap();
        let reason = |directory| explain_missing(directory, "DailyDialog").unwrap();
        assert!(reason(None).contains("not set"));
        assert!(reason(Some(directory.path())).contains("does not contain"));
        assert!(reason(Some(&directory.path().join("typo"))).contains("cannot read"));
    }
}
