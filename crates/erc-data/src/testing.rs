//! Helpers for unit tests.

pub use erc_io::testing::*;

use crate::Columns;

/// Pieces of words, punctuation and awkward Unicode.
pub const TEXT_PIECES: &[&str] = &[
    " ", " ", " ", " ", " ", " ", " ' ", " \" ", "'", "’", "\"", "“", "`", ".", "..", ",", ":",
    "?", "(", ")", "-", "—", "/", "$", "%", "5", "a", "I", "O", "s", "Ve", "n't", "Mr", "Ph", "D",
    "The", "cats", "cannot", "é", "e", "\u{301}", "´", "¨", "ŉ", "″", "…", "。", "ﬁ", "İ", "😀",
    "\u{200b}", "\u{a0}", "\u{85}", "\u{92}", "\u{81}", "\n",
];

/// The columns that these `ROLE=NAME` flags map.
pub fn parse_columns(flags: &[&str]) -> Columns {
    let mut columns = Columns::default();
    flags.iter().for_each(|flag| columns.set(flag).unwrap());
    columns
}
