//! Rows that were scored on different turns or labels.

use erc_metrics::{ConfusionMatrix, Metric, Scores};
use erc_runs::{ConfusionEntry, ConversationCounts, Record, Results, VariantResults};
use serde_json::json;

use crate::synthetic::*;

const JOY: usize = 0;
const NEUTRAL: usize = 1;
const PADDING_CAUSE: &str = "data.pad_turns adds or trims scored turns";
const ALL_LABELS: &str = "accuracy macro_f1 weighted_f1 mcc";
const EMOTIONS: &str = "emotion_micro_f1 emotion_macro_f1 emotion_weighted_f1";

/// Two seeds on 60 conversations. Each has one turn of joy, predicted correctly in the first
/// `correct_count`, and `count_neutral(index)` correctly labelled neutral turns.
fn create_mixed_variant(
    name: &str,
    correct_count: usize,
    count_neutral: impl Fn(usize) -> u64,
) -> VariantResults {
    edit_records(create_variant(name, &[0, 0]), |record| {
        let test = &mut record.outcome.tests[0];
        test.confusion = ConfusionMatrix::new(2);
        test.conversations = ConversationCounts::default();
        for index in 0..60 {
            let predicted = if index < correct_count { JOY } else { NEUTRAL };
            let entries = [
                (JOY, predicted, 1),
                (NEUTRAL, NEUTRAL, count_neutral(index)),
            ];
            let entries = entries.map(|(gold, predicted, count)| {
                test.confusion.add_many(gold, predicted, count);
                ConfusionEntry {
                    gold,
                    predicted,
                    count,
                }
            });
            test.conversations.push(entries, 2);
        }
        test.scores = Scores::new(&test.confusion, &[NEUTRAL]);
        record.outcome.dev = test.clone();
        record.outcome.dev.conversations = ConversationCounts::default();
    })
}

fn edit_records(mut variant: VariantResults, edit: impl Fn(&mut Record)) -> VariantResults {
    variant
        .runs
        .iter_mut()
        .for_each(|run| edit(&mut run.record));
    variant
}

fn create_plain(name: &str, correct_count: usize) -> VariantResults {
    create_mixed_variant(name, correct_count, |_| 2)
}

fn set_pad_turns(variant: VariantResults) -> VariantResults {
    edit_records(variant, |record| {
        record.config = json!({ "data": { "pad_turns": 10 } })
    })
}

fn create_padded(name: &str, correct_count: usize) -> VariantResults {
    set_pad_turns(create_mixed_variant(name, correct_count, |_| 9))
}

/// Checks the metrics in which `other` is comparable with a plain baseline, and the stated cause.
#[track_caller]
fn assert_comparable(other: VariantResults, expected_metrics: &str, cause: &str) {
    let results = create_results(vec![create_plain("Base", 30), other], Some("Base"));
    let directory = write_report(&results);
    let read_file = |name| std::fs::read_to_string(directory.path().join(name)).unwrap_or_default();
    let summary = parse_line(&read_file("summary.csv"), 2);
    let mut grouped = Metric::ALL.map(Metric::name).to_vec();
    grouped.retain(|metric| summary[&format!("{metric}_group")] == "1");
    assert_eq!(grouped.join(" "), expected_metrics);

    let comparisons = read_file("comparisons.csv");
    let lines = 1..comparisons.lines().count();
    let tested = lines.map(|line| parse_line(&comparisons, line)["metric"].clone());
    assert_eq!(Vec::from_iter(tested), grouped);
    assert_contains(
        &format_report(&results),
        &[&format!(", as {cause}: Other.\nA score marked †")],
    );
}

#[test]
fn padding_affects_only_the_metrics_that_count_the_background() {
    assert_comparable(create_padded("Other", 40), EMOTIONS, PADDING_CAUSE);
}

#[test]
fn trimming_one_neutral_turn_affects_every_metric() {
    let trimmed = create_mixed_variant("Other", 40, |index| if index == 7 { 1 } else { 9 });
    assert_comparable(set_pad_turns(trimmed), "", PADDING_CAUSE);
}

#[test]
fn a_label_map_that_adds_or_drops_background_turns_affects_every_metric() {
    for neutral_count in [0, 3] {
        let mapped = create_mixed_variant("Other", 40, |_| neutral_count);
        assert_comparable(mapped, "", "the gold labels differ");
    }
    let mapped_and_padded = edit_records(create_padded("Other", 40), |record| {
        record.config["data"]["labels"] = json!({ "other": false });
    });
    assert_comparable(mapped_and_padded, "", PADDING_CAUSE);
}

#[test]
fn another_background_affects_only_the_emotion_metrics() {
    let other = edit_records(create_plain("Other", 40), |record| {
        record.outcome.background.clear()
    });
    assert_comparable(other, ALL_LABELS, "the background labels differ");
}

#[test]
fn a_label_without_gold_turns_affects_only_the_macro_averages() {
    let other = edit_records(create_plain("Other", 40), |record| {
        record.outcome.labels.push("relief".into());
        record.config = json!({ "episodes": { "ways": 2 } });
        let test = &mut record.outcome.tests[0];
        let conversations = std::mem::take(&mut test.conversations)
            .parse_entries(2)
            .unwrap();
        test.confusion = ConfusionMatrix::new(3);
        for entries in conversations {
            for entry in &entries {
                test.confusion
                    .add_many(entry.gold, entry.predicted, entry.count);
            }
            test.conversations.push(entries, 3);
        }
    });
    let expected = "accuracy weighted_f1 mcc emotion_micro_f1 emotion_weighted_f1";
    assert_comparable(other, expected, "the models have other labels to predict");
}

#[test]
fn other_episodes_or_conversations_affect_every_metric() {
    let assert_incomparable = |edit: fn(&mut Record), cause: &str| {
        assert_comparable(edit_records(create_plain("Other", 40), edit), "", cause);
    };
    let other_episodes = "the rows were scored on other episodes";
    assert_incomparable(
        |record| record.config = json!({ "episodes": { "shots": 1 } }),
        other_episodes,
    );
    assert_incomparable(
        |record| record.outcome.tests[0].episodes = None,
        other_episodes,
    );
    assert_incomparable(
        |record| drop(record.inputs.insert("data.test-1".into(), "edited".into())),
        "the rows were scored on other conversations",
    );
}

#[test]
fn seeds_that_were_scored_on_different_turns_affect_every_metric() {
    let mut other = create_plain("Other", 40);
    other.runs[1] = create_mixed_variant("Other", 40, |_| 3).runs.remove(1);
    assert_comparable(
        other,
        "",
        "the seeds of one row were scored on different turns",
    );
}

#[test]
fn settings_that_leave_the_scored_turns_alone_affect_no_metric() {
    let other = edit_records(create_plain("Other", 40), |record| {
        record.config =
            json!({ "data": { "pad_turns": 3 }, "episodes": { "ways": 2, "train": 5 } });
    });
    let text = format_report(&create_results(
        vec![create_plain("Base", 30), other],
        Some("Base"),
    ));
    assert!(
        !text.contains('†') && !text.contains("not tested"),
        "{text}"
    );
}

fn create_padded_results() -> Results {
    let variants = vec![
        create_padded("Padded", 45),
        create_plain("Base", 30),
        create_plain("Better", 36),
    ];
    create_results(variants, Some("Base"))
}

#[test]
fn a_padded_row_is_marked_and_not_bold_in_every_format() {
    let mut results = create_padded_results();
    set_pivot(&mut results, "variant", "test_set");
    let expected = [
        "Padded 2 0.975 ± 0.000 †2 [",
        "Padded not tested\n",
        "Not ranked or tested against Base in accuracy, weighted_f1, mcc, as data.pad_turns",
        "Not ranked or tested against Base in accuracy, as data.pad_turns",
    ];
    assert_contains(&format_report(&results), &expected);
    let expected = [
        // It keeps the best emotion micro-F1.
        "| **0.857 ± 0.000** |",
        "| Padded | 0.975 ± 0.000 †2 |\n| Base | 0.833 ± 0.000 |\n| Better | **0.867 ± 0.000** |",
    ];
    assert_contains(&read_report(&results, "table.md"), &expected);
    let expected = [
        r"& 0.975{\scriptsize$\pm$0.000}$^{\dagger 2}$ &",
        r"marked $\dagger$ is",
    ];
    assert_contains(&read_report(&results, "table.tex"), &expected);
    for (plot, mark) in [
        ("scores", ">0.975 †2<"),
        ("labels", ">Padded †2<"),
        ("topics", ">Padded †2<"),
    ] {
        assert_contains(
            &read_report(&results, &format!("plots/{plot}-chats.svg")),
            &[mark, "Not ranked"],
        );
    }
}

#[test]
fn each_group_has_its_own_best_score() {
    let mut results = create_padded_results();
    results.variants.push(create_padded("Worse", 15));
    let expected = [
        "| Padded | 2 | **0.975 ± 0.000** |",
        "| Better | 2 | **0.867 ± 0.000**",
    ];
    assert_contains(&read_report(&results, "table.md"), &expected);
}

#[test]
fn validation_scores_on_different_corpora_are_not_ranked() {
    let other = edit_records(create_plain("Other", 40), |record| {
        record.inputs.insert("data.dev".into(), "other".into());
    });
    let mut results = create_results(vec![create_plain("Base", 30), other], None);
    results
        .variants
        .iter_mut()
        .for_each(|variant| variant.test_sets.clear());
    let markdown = read_report(&results, "table.md");
    assert_contains(&markdown, &["other conversations: Other."]);
    assert!(!markdown.contains("**"), "{markdown}");
}

/// A grid over padding and `rate_count` learning rates, of which the last is best.
fn create_padding_grid(rate_count: usize) -> Results {
    let create_cells = |rate: usize| {
        let cells = [
            ("no", create_plain("A", 30 + rate)),
            ("yes", create_padded("A", 20 + rate)),
        ];
        cells.map(|(padding, mut cell)| {
            cell.grid = vec![
                ("pad".into(), padding.into()),
                ("rate".into(), rate.to_string()),
            ];
            cell
        })
    };
    create_results((0..rate_count).flat_map(create_cells).collect(), None)
}

#[test]
fn best_by_chooses_only_among_comparable_cells() {
    let mut results = create_padding_grid(2);
    let mut list_chosen = |metric| {
        results.tables.best_by = Some(metric);
        let csv = read_report(&results, "summary.csv");
        [1, 2, 3, 4].map(|line| parse_line(&csv, line)["chosen"] == "true")
    };
    assert_eq!(
        list_chosen(Metric::EmotionMicroF1),
        [false, false, true, false]
    );
    assert_eq!(list_chosen(Metric::Accuracy), [false, false, true, true]);
    assert_contains(
        &read_report(&results, "plots/scores-chats.svg"),
        &[">A (pad=no)<", ">A (pad=yes)<"],
    );
}

#[test]
fn a_plot_of_many_rows_takes_the_best_of_each_group() {
    let svg = read_report(&create_padding_grid(24), "plots/scores-chats.svg");
    assert_contains(&svg, &[">A (pad=no, rate=12)<", ">A (pad=yes, rate=12)<"]);
    assert!(!svg.contains(">A (pad=yes, rate=11)<"), "{svg}");
}
