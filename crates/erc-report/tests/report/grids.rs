//! Grid columns, the choice of the best cell, and pivots.

use erc_metrics::Metric;
use erc_runs::Results;
use serde_json::json;

use crate::synthetic::*;

/// The cell that is best on validation is the worse one on test.
fn create_grid() -> Results {
    let cells = vec![
        create_cell("A", "0.1", 50, 0.25),
        create_cell("A", "0.2", 20, 0.75),
        create_cell("B", "0.1", 56, 0.5),
        create_cell("B", "0.2", 23, 0.25),
    ];
    create_results(cells, Some("A"))
}

#[test]
fn grid_keys_are_columns_and_cells_are_compared_at_equal_settings() {
    let results = create_grid();
    let expected = ["variant train.rate seeds", "B 0.1 +0.100", "B 0.2 +0.050"];
    assert_contains(&format_report(&results), &expected);
    for file in ["summary.csv", "runs.csv", "per_topic.csv"] {
        assert_fields(&read_report(&results, file), 2, "variant=A train.rate=0.2");
    }
}

#[test]
fn a_grid_key_with_the_name_of_a_column_is_prefixed() {
    let mut results = create_grid();
    for variant in &mut results.variants {
        variant.grid[0].0 = "episodes".into();
    }
    let expected = "grid.episodes=0.1 episodes=10";
    assert_fields(&read_report(&results, "runs.csv"), 1, expected);
}

#[test]
fn the_best_cell_is_chosen_on_validation() {
    let mut results = create_grid();
    results.tables.best_by = Some(Metric::Mcc);
    let mut failed = wrap_runs("A", Vec::new(), &[1]);
    failed.grid = vec![("train.rate".into(), "9".into())];
    failed.failures = vec![(1, "diverged".into())];
    results.variants.insert(0, failed);
    let text = format_report(&results);
    assert_contains(
        &text,
        &[
            "A 0.2 1 0.333",
            "against A (train.rate=0.2)",
            "B 0.1 +0.600",
            "mean validation mcc",
            "Failure of A (train.rate=9), seed 1: diverged.",
        ],
    );
    assert!(!text.contains("A 0.1") && !text.contains("B 0.2"), "{text}");
    let csv = read_report(&results, "summary.csv");
    let chosen = [1, 2, 3, 4, 5].map(|line| parse_line(&csv, line)["chosen"] == "true");
    assert_eq!(chosen, [false, false, true, true, false]);
}

#[test]
fn a_pivot_axis_is_compared_and_not_tuned() {
    let mut results = create_grid();
    results.tables.best_by = Some(Metric::Accuracy);
    set_pivot(&mut results, "variant", "train.rate");
    let expected = "Accuracy on chats, by variant and train.rate\n\n\
                    variant 0.1 0.2\nA 0.833 0.333\nB 0.933 0.383\n";
    assert_contains(&format_report(&results), &[expected]);
}

#[test]
fn a_pivot_of_corpora_and_test_sets_shows_published_scores() {
    let create_trained_variant = |name, corpus, test_set: &str, correct_count| {
        let mut variant = create_variant(name, &[correct_count]);
        variant.config = json!({ "data": { "train": corpus } });
        variant.test_sets = vec![test_set.into()];
        variant
    };
    let mut variants = vec![
        create_trained_variant("A", "meld", "chats", 30),
        create_trained_variant("B", "daily_dialog", "chats", 45),
        create_trained_variant("C", "meld", "e_mails", 6),
    ];
    variants[0].published = create_published(None, 0.9);
    let mut results = create_results(variants, None);
    set_pivot(&mut results, "data.train", "test_set");
    let expected = r"| data.train | chats | e\_mails |
| --- | --- | --- |
| meld | 0.500 | 0.100 |
| A (published) | 0.900 |  |
| daily\_dialog | **0.750** |  |
";
    assert_contains(&read_report(&results, "table.md"), &[expected]);

    results
        .variants
        .push(create_trained_variant("D", "meld", "chats", 12));
    assert_contains(
        &format_report(&results),
        &["meld 2 rows 0.100\n", "These share one: A; D."],
    );
}

#[test]
fn rows_adapted_to_unlabelled_text_are_named_under_scores_and_pivots() {
    let mut results = create_grid();
    set_pivot(&mut results, "variant", "train.rate");
    assert!(!format_report(&results).contains("unlabelled"));
    results.variants[2].runs[0].record.config = json!({ "data": { "unlabelled": "mails.csv" } });
    let note = "Adapted to unlabelled text: B (train.rate=0.1) (mails.csv).\n";
    assert_eq!(format_report(&results).matches(note).count(), 2);
}

#[test]
fn an_oversized_pivot_is_replaced_by_a_note() {
    let create_zipped_cell = |value: usize| {
        let mut cell = wrap_runs("A", Vec::new(), &[1]);
        cell.grid = ["a", "b"].map(|key| (key.into(), value.to_string())).into();
        cell
    };
    let mut results = create_results((0..1001).map(create_zipped_cell).collect(), None);
    set_pivot(&mut results, "a", "b");
    assert_contains(&format_report(&results), &["Change tables.pivot."]);
}
