//! `table.tex` and the PDF plots, as LaTeX and Poppler read them. A test is skipped if its program
//! is not installed.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use erc_report::Report;
use erc_runs::{LatexWidth, Results};
use serde_json::json;

use crate::presentation::create_styled_results;
use crate::synthetic::*;

/// The page, fonts and packages of ACL's template.
const PAPER: &str = r"\documentclass[11pt,twocolumn]{article}
\usepackage[a4paper,margin=2.5cm]{geometry}
\setlength\columnsep{0.6cm}
\usepackage{times,natbib,caption}
\usepackage[T1]{fontenc}
\usepackage{booktabs,graphicx}
\begin{document}
\input{column/table}
\input{text/table}
\clearpage
\noindent\includegraphics[width=\columnwidth]{column/plots/scores-chats}
\end{document}
";
const SPECIAL_TEXT: &str = r"\input{x} 50% $a_b^c$ #1 & ~ <|> [1] *";

/// Returns the standard output of `command`, or `None` if its program is not installed.
#[track_caller]
fn run_program(directory: &Path, command: &str) -> Option<String> {
    let mut words = command.split(' ');
    let mut process = Command::new(words.next().unwrap());
    let output = match process.args(words).current_dir(directory).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            eprintln!("skipped, since the program is not installed: {command}");
            return None;
        }
        output => output.unwrap(),
    };
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(
        output.status.success() && stderr.is_empty(),
        "{command}: {stdout}{stderr}"
    );
    Some(stdout)
}

/// Long tables with long notes, in which every text has special characters or cannot be hyphenated.
fn create_hostile_results(width: LatexWidth, latex_label: &str) -> Results {
    let mut results = create_styled_results(json!({
        "baseline": "A", "percent": true, "columns": ["accuracy", "interval"],
        "pivot": { "rows": "test_set", "columns": "variant" },
        "caption": format!("{SPECIAL_TEXT}\n\n{} }}{{", "W0".repeat(300)),
        "latex_label": latex_label,
        "labels": { "A": SPECIAL_TEXT, "B": "[é] λ \"q\" `` -- Ð я 字 🙂", "accuracy": r"\\ %", "chats": "}^^M" },
        "citations": { "A": "a_b:2021", "SPCL": "c/d" },
    }));
    results.tables.latex_width = width;
    let names = (0..34).map(|index| format!("*{index}{}", ["W9", "字"][index % 2].repeat(40)));
    results
        .variants
        .extend(names.map(|name| wrap_runs(&name, vec![create_run(1, 0)], &[2])));
    results
}

#[test]
fn hostile_tables_compile_without_overflowing_a_page_with_two_columns() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    if run_program(directory, "pdflatex --version").is_none() {
        return;
    }
    for (name, width) in [("column", LatexWidth::Column), ("text", LatexWidth::Text)] {
        let results = create_hostile_results(width, &format!("tab:{name}_1"));
        Report::new(&results).write(&directory.join(name)).unwrap();
    }
    fs::write(directory.join("paper.tex"), PAPER).unwrap();
    let command = "pdflatex -interaction=nonstopmode -halt-on-error -no-shell-escape paper";
    let log = run_program(directory, command).unwrap();
    for problem in ["Overfull", "Float too large", "PDF inclusion"] {
        assert!(!log.contains(problem), "{problem}: {log}");
    }
    let labels = fs::read_to_string(directory.join("paper.aux")).unwrap();
    assert_contains(
        &labels,
        &[r"\newlabel{tab:column_1}{{1}", r"\citation{a_b:2021}"],
    );
    if let Some(text) = run_program(directory, "pdftotext -raw paper.pdf -") {
        assert_contains(
            &text,
            &[&format!("Table 1: {SPECIAL_TEXT}")[..30], "[U+5B57]"],
        );
    }
}

#[test]
fn a_pdf_plot_is_small_and_deterministic_with_an_embedded_font_and_exact_text() {
    let name = r"(é) λ\字 <b>";
    let results = create_styled_results(json!({ "metric": "accuracy", "labels": { "A": name } }));
    let directories = [write_report(&results), write_report(&results)];
    let [first, second] = (directories.each_ref())
        .map(|directory| fs::read(directory.path().join("plots/scores-chats.pdf")).unwrap());
    assert!(first == second && first.starts_with(b"%PDF-1.4"));
    assert!(first.len() < 16_000, "{} bytes", first.len());

    let plots = directories[0].path().join("plots");
    let Some(text) = run_program(&plots, "pdftotext -raw scores-chats.pdf -") else {
        return;
    };
    assert_contains(&text, &[name, "0.525", "Accuracy on chats", "95% interval"]);
    let fonts = run_program(&plots, "pdffonts scores-chats.pdf").unwrap();
    assert_eq!(fonts.lines().count(), 3, "{fonts}");
    assert_contains(&fonts, &["+DejaVuSansCondensed", "yes yes yes"]);
}
