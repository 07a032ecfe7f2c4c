//! Tables of runs with held-out labels or folds.

use erc_metrics::{ConfusionMatrix, Metric, Scores};
use erc_runs::{ConfusionEntry, ConversationCounts, VariantResults};
use serde_json::json;

use crate::synthetic::*;

const FEAR: usize = 0;
const JOY: usize = 1;
const NEUTRAL: usize = 2;

/// Two seeds on 60 conversations. Each has three correct turns of joy and one turn of fear, which
/// is correct in the first `correct_count` and otherwise predicted as neutral.
fn create_variant_with_fear(name: &str, correct_count: usize, held_out: &[&str]) -> VariantResults {
    let mut variant = create_variant(name, &[0, 0]);
    for run in &mut variant.runs {
        run.record.config = json!({ "data": { "held_out": held_out } });
        let outcome = &mut run.record.outcome;
        outcome.labels = ["fear", "joy", "neutral"].map(String::from).into();
        let test = &mut outcome.tests[0];
        (test.confusion, test.conversations) =
            (ConfusionMatrix::new(3), ConversationCounts::default());
        for index in 0..60 {
            let predicted = if index < correct_count { FEAR } else { NEUTRAL };
            let entries = [(FEAR, predicted, 1), (JOY, JOY, 3)].map(|(gold, predicted, count)| {
                test.confusion.add_many(gold, predicted, count);
                ConfusionEntry {
                    gold,
                    predicted,
                    count,
                }
            });
            test.conversations.push(entries, 3);
        }
        test.scores = Scores::new(&test.confusion, &[NEUTRAL]);
        test.topics.clear();
    }
    variant
}

#[test]
fn held_out_labels_have_their_own_score_and_are_not_ranked_against_trained_ones() {
    let variants = vec![
        create_variant_with_fear("A", 20, &["fear"]),
        create_variant_with_fear("B", 40, &["fear"]),
        create_variant_with_fear("Seen", 60, &[]),
    ];
    let results = create_results(variants, Some("A"));
    // F1 is 2 × 20 / (60 + 20) for A, and 2 × 40 / (60 + 40) for B.
    assert_contains(
        &format_report(&results),
        &[
            "Held out from the training and validation of A; B: fear.",
            "as data.held_out hides other labels from training: Seen.",
            "Held-out labels on chats",
            "A fear no 0.500 ± 0.000 [0.3",
            "B fear no 0.800 ± 0.000 [0.7",
            "+0.300 <0.001 0.800 0.917 ± 0.000",
            "Seen fear yes 1.000 ± 0.000 [1.000, 1.000] 1.000 1.000 ± 0.000 †2",
        ],
    );
    for file in ["table.md", "table.tex", "plots/scores-chats.svg"] {
        assert_contains(
            &read_report(&results, file),
            &["Held out from the training"],
        );
    }
    let csv = read_report(&results, "summary.csv");
    assert_fields(&csv, 2, "variant=B held_out=fear held_out_micro_f1=0.8");
    assert_fields(&csv, 3, "variant=Seen held_out= held_out_micro_f1=");
}

#[test]
fn a_report_without_held_out_labels_does_not_mention_them() {
    let results = create_results(vec![create_variant("A", &[20, 30])], None);
    assert!(!format_report(&results).contains("Held"));
    assert!(!read_report(&results, "summary.csv").contains("held_out"));
}

#[test]
fn cross_validated_rows_state_their_folds_and_any_tuning_on_them() {
    let mut cells = vec![
        create_cell("A", "1", 20, 0.2),
        create_cell("A", "2", 30, 0.3),
    ];
    for cell in &mut cells {
        cell.runs[0].record.config = json!({ "data": { "folds": 5 } });
    }
    let mut results = create_results(cells, None);
    let text = format_report(&results);
    assert_contains(
        &text,
        &["Scores of every row pool 5 folds by conversation."],
    );
    assert!(!text.contains("inflates"), "{text}");
    results.tables.best_by = Some(Metric::Accuracy);
    assert_contains(
        &format_report(&results),
        &["which inflates the test scores."],
    );
}
