//! The output of every tokeniser.

use erc_models::TokenTable;

/// Texts, and the table that their token ids index.
pub(super) type EmbeddedTexts = (TokenTable, Vec<TokenisedText>);

/// The row of zeros that stands for an unknown word, and for a turn with no text.
pub(crate) const BLANK_TOKEN: u32 = 0;

pub(crate) struct TokenisedText {
    pub(crate) tokens: Vec<u32>,
    /// Whether it was longer than a pretrained encoder's window.
    pub(crate) is_truncated: bool,
}

impl FromIterator<u32> for TokenisedText {
    fn from_iter<I: IntoIterator<Item = u32>>(tokens: I) -> Self {
        Self {
            tokens: Vec::from_iter(tokens),
            is_truncated: false,
        }
    }
}
