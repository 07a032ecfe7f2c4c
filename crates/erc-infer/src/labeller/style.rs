//! Features of punctuation, capitals and length, which a mean of token vectors dilutes.

use erc_data::Conversation;

pub(super) const STYLE_WIDTH: usize = 6;

fn compute_style(text: &str) -> [f32; STYLE_WIDTH] {
    const QUESTION_MARKS: [char; 3] = ['?', '？', '؟'];
    let letter_count = text.chars().filter(|letter| letter.is_alphabetic()).count();
    let capital_count = text.chars().filter(|letter| letter.is_uppercase()).count();
    [
        text.contains(['!', '！']).into(),
        text.contains(QUESTION_MARKS).into(),
        text.trim_end().ends_with(QUESTION_MARKS).into(),
        (text.contains("...") || text.contains('…')).into(),
        (10 * capital_count > 6 * letter_count.max(4)).into(),
        (text.split_whitespace().count() as f32).ln_1p() / 2.0,
    ]
}

/// `[turns, width]` → `[turns, STYLE_WIDTH + width]` for each conversation.
pub(super) fn prepend_styles(conversations: &[Conversation], vectors: &mut [Vec<f32>]) {
    for (conversation, vectors) in conversations.iter().zip(vectors) {
        let (turns, mut extended) = (&conversation.turns, Vec::new());
        for (turn, row) in turns
            .iter()
            .zip(vectors.chunks(vectors.len() / turns.len()))
        {
            extended.extend(compute_style(&turn.text));
            extended.extend_from_slice(row);
        }
        *vectors = extended;
    }
}

#[test]
fn punctuation_capitals_and_length_are_measured() {
    assert_eq!(compute_style(""), [0.0; STYLE_WIDTH]);
    assert_eq!(
        compute_style("OÙ EST-IL ?!")[..5],
        [1.0, 1.0, 0.0, 0.0, 1.0]
    );
    assert_eq!(
        compute_style("OK… so? "),
        [0.0, 1.0, 1.0, 1.0, 0.0, 3f32.ln() / 2.0]
    );
}
