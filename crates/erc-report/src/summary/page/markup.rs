//! Formats values as HTML. Every string from a user's file goes through [`escape_text`].

use erc_data::strip_escape_codes;

use crate::format::elide_middle;
use crate::summary::conversations::Summary;

const MAX_NAME_LENGTH: usize = 120;

/// Makes `text` safe as an element's content and as a quoted attribute.
pub(super) fn escape_text(text: &str) -> String {
    html_escape::encode_quoted_attribute(&strip_escape_codes(text)).into_owned()
}

/// A label, an id or a name, isolated so that right-to-left text does not reorder its neighbours.
pub(super) fn render_name(name: &str) -> String {
    format!(
        "<bdi>{}</bdi>",
        escape_text(&elide_middle(name, MAX_NAME_LENGTH))
    )
}

/// A label after a marker in the colour of its valence.
pub(super) fn render_label(summary: &Summary, label: usize) -> String {
    let tone = Tone::from_valence(summary.valences.get(label)).get_class();
    let name = render_name(summary.get_spelling(label));
    format!(r#"<span class="label {tone}">{name}</span>"#)
}

/// A horizontal bar of `segments`, each a CSS class and a share of the full width.
pub(super) fn render_bar(segments: &[(&str, f64)]) -> String {
    let (mut rectangles, mut start) = (String::new(), 0.0);
    for &(class, share) in segments.iter().filter(|(_, share)| *share > 0.0) {
        let width = share * 100.0;
        rectangles += &format!(
            r#"<rect class="{class}" x="{start:.2}%" width="{width:.2}%" height="100%"/>"#
        );
        start += width;
    }
    format!(r#"<svg class="bar" aria-hidden="true">{rectangles}</svg>"#)
}

/// `introduction` and `body` are HTML, and so is `title`.
pub(super) fn render_section(class: &str, title: &str, introduction: &str, body: &str) -> String {
    format!(
        "<section class=\"{class}\">\n<h2>{title}</h2>\n<p class=\"note\">{introduction}</p>\n{body}</section>\n"
    )
}

/// A share that is neither 0 nor 1 is never rounded to either.
pub(super) fn format_share(share: Option<f64>) -> String {
    match share {
        None => "–".to_owned(),
        Some(share) if share > 0.0 && share <= 0.005 => "&lt;1%".to_owned(),
        Some(share) if (0.995..1.0).contains(&share) => "&gt;99%".to_owned(),
        Some(share) => format!("{:.0}%", (share * 100.0).round()),
    }
}

pub(super) fn format_risk(risk: Option<f64>) -> String {
    risk.map_or_else(|| "–".to_owned(), |risk| format!("{risk:.2}"))
}

/// Separates thousands with commas.
pub(super) fn format_count(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", format_count(count / 1000), count % 1000),
    }
}

/// `count` and `noun`, whose plural ends in `s`.
pub(super) fn format_quantity(count: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        format_count(count),
        if count == 1 { "" } else { "s" }
    )
}

/// The colour class of a valence.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tone {
    Negative,
    MildlyNegative,
    Neutral,
    Positive,
}

impl Tone {
    pub const ALL: [Self; 4] = [
        Self::Negative,
        Self::MildlyNegative,
        Self::Neutral,
        Self::Positive,
    ];

    pub fn from_valence(valence: f32) -> Self {
        match valence {
            ..-0.5 => Self::Negative,
            ..0.0 => Self::MildlyNegative,
            ..0.5 => Self::Neutral,
            _ => Self::Positive,
        }
    }

    pub fn get_class(self) -> &'static str {
        match self {
            Self::Negative => "negative",
            Self::MildlyNegative => "mild",
            Self::Neutral => "neutral",
            Self::Positive => "positive",
        }
    }

    pub fn get_name(self) -> &'static str {
        match self {
            Self::MildlyNegative => "mildly negative",
            _ => self.get_class(),
        }
    }
}
