//! The keys of `[tables]` that change how tables look.

use erc_metrics::Metric;
use erc_runs::{Results, TableSettings};
use serde_json::{Value, json};

use crate::synthetic::*;

/// `A` has the accuracies 0.5 and 0.55, and `B` has 0.05 and 0.1.
pub fn create_styled_results(tables: Value) -> Results {
    let mut variants = vec![create_variant("A", &[30, 33]), create_variant("B", &[3, 6])];
    variants[0].published = create_published(Some("SPCL"), 0.9);
    let mut results = create_results(variants, None);
    results.tables = serde_json::from_value::<TableSettings>(tables).unwrap();
    results
}

#[test]
fn percentages_digits_and_labels_reach_tables_and_plots_but_not_csv() {
    let plain = json!({ "baseline": "A", "metric": "accuracy" });
    let results = create_styled_results(json!({
        "baseline": "A", "percent": true, "digits": 2, "columns": ["accuracy", "seeds"],
        "labels": { "A": "Ours", "chats": "Chats", "accuracy": "Acc.", "SPCL": "SPCL-CL" },
        "pivot": { "rows": "variant", "columns": "test_set" },
    }));
    assert_contains(
        &format_report(&results),
        &[
            "Test set: Chats\n\nvariant Acc. seeds\nOurs 52.50 ± 3.54 2\nSPCL-CL (published) 90.00\n",
            "over seeds, in percent.",
            "Stars mark a difference from Ours,",
            "Acc. on Chats, against Ours",
            "B -45.00*",
            "variant Chats\nOurs 52.50 ± 3.54\n",
        ],
    );
    let svg = read_report(&results, "plots/scores-chats.svg");
    assert_contains(&svg, &[">Acc. on Chats (%)<", ">Ours<", ">52.50<", ">80<"]);
    assert_contains(
        &read_report(&results, "plots/confusion-chats-b.svg"),
        &[">8<"],
    );
    let directories = [
        write_report(&results),
        write_report(&create_styled_results(plain)),
    ];
    for file in [
        "summary.csv",
        "summary.parquet",
        "comparisons.csv",
        "runs.csv",
    ] {
        let [styled, plain] = (directories.each_ref())
            .map(|directory| std::fs::read(directory.path().join(file)).unwrap());
        assert!(styled == plain, "{file}");
    }
}

#[test]
fn what_a_hidden_column_would_show_becomes_a_note() {
    let mut results = create_styled_results(json!({ "columns": ["mcc"] }));
    let text = format_report(&results);
    assert_contains(
        &text,
        &["variant mcc\n", "Seeds: 2.\n", "emotion scores: neutral."],
    );
    for absent in ["Commit", "Precision", "Interval", "published"] {
        assert!(!text.contains(absent), "{text}");
    }

    let mut other = create_variant("C", &[30]);
    other.runs[0].record.outcome.precision = "bf16".into();
    other.runs[0].is_stale = true;
    results.variants.push(other);
    let expected = [
        "C (stale)",
        "Seeds: 2, except for C (1).",
        "Precision: fp32, except for C (bf16).",
    ];
    assert_contains(&format_report(&results), &expected);
}

#[test]
fn without_grid_columns_a_name_has_the_values_that_distinguish_its_cell() {
    let cells = vec![
        create_cell("A", "0.1", 30, 0.5),
        create_cell("A", "0.2", 45, 0.75),
    ];
    let mut results =
        create_styled_results(json!({ "columns": ["accuracy"], "labels": { "train.rate": "LR" } }));
    results.variants = cells;
    assert_contains(
        &format_report(&results),
        &["A (LR=0.1) 0.500\nA (LR=0.2) 0.750\n"],
    );
    results.tables.best_by = Some(Metric::Accuracy);
    assert_contains(
        &format_report(&results),
        &["\nA 0.750\n", "1 of 2 are shown"],
    );
}

#[test]
fn latex_has_the_caption_labels_citations_and_width() {
    let mut results = create_styled_results(json!({
        "baseline": "A", "percent": true, "columns": ["accuracy"], "labels": { "B": "B & co" },
        "caption": "100% of {test_set}.", "latex_label": "tab:main", "latex_width": "column",
        "citations": { "SPCL": "song2022", "B": "b1, b2" },
    }));
    assert_contains(
        &read_report(&results, "table.tex"),
        &[
            "% Needs \\usepackage{booktabs,graphicx}, and natbib",
            "\\begin{table}[",
            r"SPCL (published)~\citep{song2022} & 90.0 \\",
            r"B \& co~\citep{b1,b2} & \phantom{0}7.5{",
            "{100\\% of chats.}\n\\label{tab:main}\n\\label{tab:main:scores-chats}\n",
            "against A.}\n\\label{tab:main:comparisons-chats}\n",
        ],
    );
    results.tables.latex_tables = Some(vec![erc_runs::TableKind::Comparisons]);
    let latex = read_report(&results, "table.tex");
    assert_eq!(latex.matches(r"\begin{table}").count(), 1);
    assert_contains(&latex, &["of chats.}\n\\label{tab:main}\n", "Difference"]);
}

#[test]
fn tables_that_share_a_caption_name_their_test_sets() {
    let mut results = create_styled_results(json!({ "caption": "Ablation.", "latex_label": "t" }));
    results.variants[1].test_sets = vec!["Chats!".into()];
    let expected = [
        "{Ablation. Test set: chats.}",
        "{Ablation. Test set: Chats!.}\n\\label{t:scores-chats-2}",
    ];
    assert_contains(&read_report(&results, "table.tex"), &expected);
}
