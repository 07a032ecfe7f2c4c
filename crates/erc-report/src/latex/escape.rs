//! Converts any text to LaTeX that prints it.

/// In characters. TeX cannot hyphenate a name with digits or symbols, which would overflow its line.
const MAX_UNBROKEN_LENGTH: usize = 24;
/// The width of `[U+5B57]` in characters, which pdfLaTeX may print for one character.
const CODE_POINT_LENGTH: usize = 8;

/// An upper estimate of the number of characters that are printed for `character`.
pub(super) fn estimate_length(character: char) -> usize {
    if character <= 'ÿ' {
        1
    } else {
        CODE_POINT_LENGTH
    }
}

/// Escapes `text` for a paragraph, and allows line breaks inside its long words.
pub(super) fn escape_paragraph(text: &str) -> String {
    let (mut escaped, mut start, mut unbroken_length) = (String::new(), 0, 0);
    for (offset, character) in text.char_indices() {
        unbroken_length = match character {
            ' ' => 0,
            _ if unbroken_length >= MAX_UNBROKEN_LENGTH => {
                escaped += &(escape_text(&text[start..offset]) + r"\allowbreak{}");
                start = offset;
                estimate_length(character)
            }
            _ => unbroken_length + estimate_length(character),
        };
    }
    escaped + &escape_text(&text[start..])
}

pub(super) fn escape_text(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => escaped.extend(['\\', character]),
            // At the start of a line these would be read as arguments of the `\\` before it.
            '[' | '*' => escaped.extend(['{', character, '}']),
            // Pairs of these are ligatures.
            '-' | '\'' | ',' if escaped.ends_with(character) => {
                escaped.extend(['{', '}', character]);
            }
            '`' => escaped += "{}`",
            '"' => escaped += r#"\texttt{"}"#,
            '\\' => escaped += r"\textbackslash{}",
            '~' => escaped += r"\textasciitilde{}",
            '^' => escaped += r"\textasciicircum{}",
            '<' => escaped += r"\textless{}",
            '>' => escaped += r"\textgreater{}",
            '|' => escaped += r"\textbar{}",
            // Every engine and font encoding has the Latin-1 letters, but for the Icelandic ones.
            ' '..='~' | 'À'..='ÿ' if !"ÐÞðþ×÷".contains(character) => {
                escaped.push(character)
            }
            _ => {
                escaped += &match find_math_symbol(character) {
                    Some(name) => format!(r"$\{name}$"),
                    None => format!(r"\ercchar{{{character}}}{{{:04X}}}", u32::from(character)),
                }
            }
        }
    }
    escaped
}

/// The name of the LaTeX math command for `character`, if it is a common symbol.
fn find_math_symbol(character: char) -> Option<&'static str> {
    const CHARACTERS: &str = "±×÷≤≥≠≈→←∞…†αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ";
    const NAMES: &str = "pm times div leq geq neq approx rightarrow leftarrow infty ldots dagger \
        alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma \
        tau upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega";
    let mut symbols = CHARACTERS.chars().zip(NAMES.split(' '));
    symbols.find_map(|(symbol, name)| (symbol == character).then_some(name))
}
