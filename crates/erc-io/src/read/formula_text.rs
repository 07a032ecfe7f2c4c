//! Distinguishes formulas from messages, such as `=) thanks`, that a library stored as formulas.

/// What a cell's formula, without its `=`, turns out to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FormulaKind {
    /// Invalid syntax, or only bare words.
    Text,
    /// An expression of numbers and strings.
    Constant,
    /// An expression with a function call or a cell reference.
    Computed,
}

pub(super) fn classify_formula(formula: &str) -> FormulaKind {
    parse_formula(formula).unwrap_or(FormulaKind::Text)
}

/// Returns `None` unless parentheses are balanced, and operands alternate with operators.
fn parse_formula(formula: &str) -> Option<FormulaKind> {
    let is_word_char = |c: char| c.is_alphanumeric() || "_.$".contains(c);
    let (mut has_reference, mut has_literal) = (false, false);
    let (mut depth, mut follows_operand) = (0_usize, false);
    let mut remaining = formula.trim();
    while let Some(first) = remaining.chars().next() {
        let length = match first {
            '"' | '\'' => remaining[1..].find(first)? + 2,
            _ if is_word_char(first) => remaining
                .find(|c| !is_word_char(c))
                .unwrap_or(remaining.len()),
            _ => first.len_utf8(),
        };
        let (token, rest) = remaining.split_at(length);
        match first {
            '(' => (depth, follows_operand) = (depth + 1, false),
            ')' => (depth, follows_operand) = (depth.checked_sub(1)?, true),
            // Arguments have a richer syntax, and the call alone identifies a formula.
            _ if depth > 0 && has_reference => {}
            '+' | '-' => follows_operand = false,
            '%' if follows_operand => {}
            '*' | '/' | '^' | '&' | '!' | ':' | '<' | '>' | '=' if follows_operand => {
                follows_operand = "<>".contains(first) && rest.starts_with(['=', '>']);
            }
            _ if follows_operand => return None,
            '"' => (has_literal, follows_operand) = (true, !rest.starts_with('"')),
            _ if first == '\'' || is_word_char(first) => {
                // A structured reference, as in `Table1[label]`.
                if rest.starts_with('[') && rest.contains(']') {
                    return Some(FormulaKind::Computed);
                }
                has_reference |= rest.starts_with('(') || is_cell_reference(token);
                has_literal |= first.is_ascii_digit();
                follows_operand = true;
            }
            _ => return None,
        }
        remaining = rest.trim_start();
    }
    (depth == 0 && follows_operand).then_some(match (has_reference, has_literal) {
        (true, _) => FormulaKind::Computed,
        (false, true) => FormulaKind::Constant,
        (false, false) => FormulaKind::Text,
    })
}

fn is_cell_reference(word: &str) -> bool {
    let column = word.trim_end_matches(|c: char| c.is_ascii_digit());
    let letters = column.trim_matches('$');
    column.len() < word.len()
        && (1..=3).contains(&letters.len())
        && letters.bytes().all(|byte| byte.is_ascii_alphabetic())
}
