//! Intervals, and tests against a baseline.

use erc_runs::VariantResults;

use crate::synthetic::*;

fn parse_number(csv: &str, line: usize, column: &str) -> f64 {
    parse_line(csv, line)[column].parse().unwrap()
}

#[test]
fn one_seed_gives_an_interval_over_conversations_and_says_so() {
    let results = create_results(vec![create_variant("A", &[30])], None);
    // Half of 60: 0.5 ± t(59) × √(0.25 / 59).
    assert_contains(
        &format_report(&results),
        &["A 1 0.500 [0.370, 0.630]", "conversations alone"],
    );
    assert_fields(
        &read_report(&results, "summary.csv"),
        1,
        "ci_over=conversations",
    );
}

#[test]
fn seeds_that_disagree_widen_the_interval() {
    let variants = vec![
        create_variant("Stable", &[30, 30, 30]),
        create_variant("Unstable", &[20, 30, 40]),
    ];
    let csv = read_report(&create_results(variants, None), "summary.csv");
    assert_fields(&csv, 2, "ci_over=conversations;seeds");
    assert!(
        parse_number(&csv, 2, "accuracy_ci_high") > parse_number(&csv, 1, "accuracy_ci_high") + 0.1
    );
}

#[test]
fn an_interval_is_centred_on_the_mean_over_episodes_and_stays_in_range() {
    let mut variants = vec![
        create_variant("Episodic", &[30]),
        create_variant("Nearly perfect", &[59]),
    ];
    variants[0].runs[0].record.outcome.tests[0].scores = create_scores(0.4);
    let text = format_report(&create_results(variants, None));
    assert_contains(&text, &["0.400 [0.270, 0.530]", "0.983 [0.950, 1.000]"]);
}

#[test]
fn tests_are_paired_adjusted_and_marked() {
    // The intervals of Base and Better overlap, but Better is never worse on a conversation.
    let variants = vec![
        create_variant("Base", &[30, 30]),
        create_variant("Better", &[38, 38]),
        create_variant("Same", &[30, 30]),
    ];
    let results = create_results(variants, Some("Base"));
    assert_contains(
        &format_report(&results),
        &[
            "Better 2 0.633 ± 0.000** [",
            "Accuracy on chats, against Base\n",
            "Better +0.133** [0.045, 0.222] 0.004 0.008\n",
            "Same +0.000 [0.000, 0.000] 1.000 1.000\n",
        ],
    );
    assert_contains(
        &read_report(&results, "table.tex"),
        &[r"\textbf{0.633{\scriptsize$\pm$0.000}}$^{**}$"],
    );
    assert_contains(
        &read_report(&results, "table.md"),
        &[r"**0.633 ± 0.000**\*\*"],
    );
    let csv = read_report(&results, "comparisons.csv");
    assert_fields(&csv, 1, "variant=Better baseline=Base metric=accuracy");
    assert_eq!(
        parse_number(&csv, 1, "p_holm"),
        2.0 * parse_number(&csv, 1, "p")
    );
}

#[test]
fn one_seed_on_either_side_gives_a_difference_and_no_test() {
    let variants = vec![
        create_variant("Base", &[30, 30]),
        create_variant("Single", &[60]),
        create_variant("Double", &[38, 38]),
    ];
    let mut results = create_results(variants, Some("Base"));
    let note = "the variance over seeds is unknown: Single.";
    // Holm's family is Double alone, so its p is not adjusted.
    let expected = [
        "Single 1 1.000 [",
        "Single +0.500 not tested\n",
        "0.004 0.004\n",
        note,
    ];
    assert_contains(&format_report(&results), &expected);
    assert_contains(
        &read_report(&results, "plots/scores-chats.svg"),
        &[">1.000<", ">0.633**<", "one seed, so"],
    );
    let csv = read_report(&results, "comparisons.csv");
    assert_fields(&csv, 1, "ci_low= ci_high= standard_error= p= p_holm=");
    assert_fields(&csv, 1, "variant=Single difference=0.5");

    results.tables.baseline = Some("Single".into());
    let text = format_report(&results);
    assert_contains(
        &text,
        &["Base -0.500 not tested\n", "is unknown: Base; Double."],
    );
    assert!(!text.contains('*'), "{text}");
}

#[test]
fn only_the_same_conversations_and_labels_are_paired() {
    let mut variants: Vec<_> = ["Base", "Edited", "Relabelled"]
        .map(|name| create_variant(name, &[30]))
        .into();
    variants[1].runs[0]
        .record
        .inputs
        .insert("data.test-1".into(), "other".into());
    variants[2].runs[0].record.outcome.labels[0] = "anger".into();
    variants.push(wrap_runs("Broken", Vec::new(), &[1]));
    let results = create_results(variants, Some("Base"));
    assert_contains(
        &format_report(&results),
        &[
            "Edited not tested\n",
            "scored on other conversations: Edited.",
            "Not tested, as the gold labels differ: Relabelled.",
            "no run has finished: Broken.",
        ],
    );
    assert!(
        !write_report(&results)
            .path()
            .join("comparisons.csv")
            .exists()
    );
}

#[test]
fn a_test_set_is_paired_at_any_index() {
    let mut second = create_variant("Second", &[38]);
    second.test_sets.insert(0, "mails".into());
    let record = &mut second.runs[0].record;
    record
        .outcome
        .tests
        .insert(0, record.outcome.tests[0].clone());
    record.inputs.insert("data.test-1".into(), "other".into());
    record.inputs.insert("data.test-2".into(), "same".into());
    let text = format_report(&create_results(
        vec![create_variant("Base", &[30]), second],
        Some("Base"),
    ));
    assert_contains(
        &text,
        &["Second +0.133", "the baseline has no matching run: Second."],
    );
}

#[test]
fn too_many_rows_are_not_resampled_until_the_best_are_chosen() {
    let create_rate_cell = |rate: usize| create_cell("A", &rate.to_string(), 30, 0.5);
    let variants: Vec<VariantResults> = (0..1001).map(create_rate_cell).collect();
    let mut results = create_results(variants, None);
    assert_contains(&format_report(&results), &["No intervals or tests"]);
    results.tables.best_by = results.tables.metric;
    assert_contains(&format_report(&results), &["A 0 1 0.500 [0.370, 0.630]"]);
}
