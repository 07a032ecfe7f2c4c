//! `table.tex`: booktabs tables in floats, for a paper with two columns.

mod escape;
mod tabular;

use std::collections::HashSet;

use erc_runs::{LatexWidth, TableKind, TableSettings};

use self::escape::escape_paragraph;
use self::tabular::{Citations, render_tabular, split_columns};
use crate::format::{make_slug, make_unique, sanitise_text};
use crate::table::Table;

/// pdfLaTeX stops at a character that it has no glyph for, so `\ercchar` prints the code point
/// there instead. XeLaTeX and LuaLaTeX take the character itself. `\ercfit` scales its argument
/// down to the line's width, and `\ercfitheight` to a height that leaves space for the caption.
const MACROS: &str = r"\providecommand{\ercchar}[2]{\ifdefined\Umathchar#1\else\ifcsname u8:\detokenize{#1}\endcsname
{\fontencoding{T1}\selectfont#1}\else{[U+#2]}\fi\fi}%
\providecommand{\ercfit}[1]{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}}%
\providecommand{\ercfitheight}[2]{\resizebox*{!}{\ifdim\totalheight>#1\textheight#1\textheight
\else\totalheight\fi}{\parbox{\linewidth}{\centering#2}}}%
";

/// A longer table continues in another float, as a float cannot cross pages.
const LINES_PER_PAGE: usize = 32;
/// LaTeX can defer only a few dozen floats, so each of more parts than this ends its page.
const MAX_DEFERRED_PARTS: usize = 4;
/// A lower estimate of the characters of a caption that would fill one column of a page.
const CAPTION_CHARACTERS_PER_COLUMN: f64 = 1200.0;
const TEST_SET_PLACEHOLDER: &str = "{test_set}";

pub(crate) fn render_file(tables: &[Table], settings: &TableSettings) -> String {
    let list_tables = |&kind| tables.iter().filter(move |table| table.kind == kind);
    let tables: Vec<_> = match &settings.latex_tables {
        Some(kinds) => kinds.iter().flat_map(list_tables).collect(),
        None => tables.iter().collect(),
    };
    let natbib = if settings.citations.is_empty() {
        ""
    } else {
        ", and natbib, which acl.sty loads"
    };
    let mut text = format!("% Needs \\usepackage{{booktabs,graphicx}}{natbib}.\n{MACROS}");
    let citations = Citations::new(settings);
    let main_kind = (settings.latex_tables.iter().flatten().next()).unwrap_or(&TableKind::Scores);
    let main_count = list_tables(main_kind).count();
    let mut used_labels = HashSet::new();
    for (index, table) in tables.iter().enumerate() {
        let caption = settings
            .caption
            .as_deref()
            .filter(|_| table.kind == *main_kind);
        let labels = settings.latex_label.iter().flat_map(|prefix| {
            let own = make_unique(
                format!("{prefix}:{}", build_label_suffix(table)),
                &mut used_labels,
            );
            (index == 0)
                .then(|| prefix.clone())
                .into_iter()
                .chain([own])
        });
        let float = Float {
            table,
            width: settings.latex_width,
            caption: build_caption(table, caption, main_count),
            labels: labels
                .map(|label| format!("\\label{{{label}}}\n"))
                .collect(),
        };
        text += &float.render_parts(&citations);
    }
    text
}

/// `table_count` tables share the user's `caption`, so each needs its test set if there are several.
fn build_caption(table: &Table, caption: Option<&str>, table_count: usize) -> String {
    let Some(caption) = caption.map(sanitise_text) else {
        return format!("{}.", table.title);
    };
    match &table.split_name {
        name if caption.contains(TEST_SET_PLACEHOLDER) => caption.replace(
            TEST_SET_PLACEHOLDER,
            name.as_deref().unwrap_or("each test set"),
        ),
        _ if table_count > 1 => format!("{} {}.", caption.trim_end(), table.title),
        _ => caption,
    }
}

fn build_label_suffix(table: &Table) -> String {
    let kind = match table.kind {
        TableKind::Scores => "scores",
        TableKind::HeldOut => "held-out",
        TableKind::Comparisons => "comparisons",
        TableKind::Pivot => "pivot",
    };
    match &table.test_set {
        Some(test_set) => format!("{kind}-{}", make_slug(test_set)),
        None => kind.to_owned(),
    }
}

struct Float<'a> {
    table: &'a Table,
    width: LatexWidth,
    /// Not yet escaped.
    caption: String,
    /// The `\label` commands.
    labels: String,
}

impl Float<'_> {
    fn render_parts(&self, citations: &Citations) -> String {
        let Table {
            header,
            lines,
            notes,
            title,
            ..
        } = self.table;
        let (environment, column_count) = match self.width {
            LatexWidth::Column => ("table", 1.0),
            LatexWidth::Text => ("table*", 2.0),
        };
        let column_parts = split_columns(header, lines);
        let parts: Vec<_> = (lines.chunks(LINES_PER_PAGE))
            .flat_map(|lines| column_parts.iter().map(move |columns| (lines, columns)))
            .collect();
        let flush = if parts.len() > MAX_DEFERRED_PARTS {
            "\\clearpage\n"
        } else {
            ""
        };
        let mut text = String::new();
        for (index, (lines, columns)) in parts.into_iter().enumerate() {
            let tabular = render_tabular(header, lines, columns, citations);
            let (caption, notes, labels) = match index {
                0 => (self.caption.clone(), notes.join(" "), &*self.labels),
                _ => (format!("{title}, continued."), String::new(), ""),
            };
            let caption_fraction =
                caption.len() as f64 / (column_count * CAPTION_CHARACTERS_PER_COLUMN);
            let max_height = (0.9 - caption_fraction).max(0.1);
            let (caption, notes) = (escape_paragraph(&caption), escape_paragraph(&notes));
            text += &format!(
                r"
\begin{{{environment}}}[tp]
\centering
\small
\setlength{{\tabcolsep}}{{4pt}}
\ercfitheight{{{max_height:.2}}}{{\ercfit{{%
{tabular}}}
\par\smallskip
\scriptsize\raggedright {notes}\par}}
\caption[Results]{{{caption}}}
{labels}\end{{{environment}}}
{flush}"
            );
        }
        text
    }
}
