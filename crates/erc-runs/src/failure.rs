//! The stored cause of a failed run.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

const MAX_SUMMARY_CHARACTERS: usize = 240;

/// The failure of a run's last attempt, as stored in `failure.json`, which git ignores.
#[derive(Debug, Serialize, Deserialize)]
pub struct FailureRecord {
    /// Nanoseconds since the Unix epoch, which distinguish one failure from the next.
    #[serde(rename = "time")]
    pub timestamp: u64,
    /// The first line of `details` without directories or the host name, for tables.
    pub summary: String,
    /// The whole error message.
    pub details: String,
}

impl FailureRecord {
    pub(crate) fn new(details: &str) -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let system = rustix::system::uname();
        Self {
            timestamp: now.as_nanos() as u64,
            summary: summarise_details(details, &system.nodename().to_string_lossy()),
            details: details.to_owned(),
        }
    }
}

fn summarise_details(details: &str, host_name: &str) -> String {
    let short_host_name = host_name.split('.').next();
    let is_separator = |c: char| !c.is_alphanumeric() && !"-_./".contains(c);
    let mut summary = String::new();
    let line = details.lines().next().unwrap_or_default();
    for token in line.split_inclusive(is_separator) {
        let (word, separator) = token.split_at(token.trim_end_matches(is_separator).len());
        summary += match word.rsplit_once('/') {
            Some((_, file_name)) if word.starts_with('/') => file_name,
            _ if !word.is_empty() && word.split('.').next() == short_host_name => "(host)",
            _ => word,
        };
        summary += separator;
    }
    if let Some((end, _)) = summary.char_indices().nth(MAX_SUMMARY_CHARACTERS) {
        summary.replace_range(end.., "...");
    }
    summary
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summary_is_one_short_line_without_directories_or_host_name() {
        for (details, expected) in [
            ("no /home/ada/é.csv: gone\nmore", "no é.csv: gone"),
            ("a=\"/data/x.vec\" (/a/b.rs:3)", "a=\"x.vec\" (b.rs:3)"),
            ("n7, n7.lab.example, n70", "(host), (host), n70"),
            ("1/2 of src/fit.rs", "1/2 of src/fit.rs"),
        ] {
            assert_eq!(summarise_details(details, "n7.lab.example"), expected);
        }
        assert_eq!(summarise_details(&"é".repeat(999), "").chars().count(), 243);
    }
}
