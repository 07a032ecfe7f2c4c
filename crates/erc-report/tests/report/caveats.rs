//! The systems behind published scores, and labels that are never predicted.

use crate::synthetic::*;

#[test]
fn a_published_score_has_its_systems_name_in_every_format() {
    let mut variants = vec![
        create_variant("Best", &[30]),
        create_variant("KET", &[15]),
        create_variant("CNN", &[6]),
    ];
    variants[0].published = create_published(Some("S&P"), 0.9);
    variants[1].published = create_published(None, 0.8);
    let mut results = create_results(variants, None);
    set_pivot(&mut results, "variant", "test_set");
    for file in ["table.md", "table.tex"] {
        let text = read_report(&results, file);
        // Once among the scores, and once in the pivot.
        assert_eq!(text.matches(r"S\&P (published)").count(), 2, "{text}");
        assert!(!text.contains("Best (published)"), "{text}");
    }
    assert_contains(
        &format_report(&results),
        &["S&P (published) 0.900\n", "KET (published) 0.800\n"],
    );
    assert_contains(
        &read_report(&results, "plots/scores-chats.svg"),
        &[">S&amp;P<"],
    );
    let csv = read_report(&results, "summary.csv");
    let systems = [1, 2, 3].map(|line| parse_line(&csv, line)["published_system"].clone());
    assert_eq!(systems, ["S&P", "KET", ""]);

    set_pivot(&mut results, "test_set", "variant");
    let expected = "| S\\&P (published) | 0.900 |  |  |\n| chats (published) |  | 0.800 |  |\n";
    assert_contains(&read_report(&results, "table.md"), &[expected]);
}

#[test]
fn a_gold_label_that_is_never_predicted_is_named_in_every_format() {
    // Perfect never predicts neutral, which the gold lacks too.
    let variants = vec![
        create_variant("Perfect", &[60]),
        create_variant("A", &[0]),
        create_variant("B", &[0, 9, 0]),
    ];
    let mut results = create_results(variants, None);
    set_pivot(&mut results, "variant", "test_set");
    let note = "Never predicted by A; B (2 of 3 seeds): joy.";
    let text = format_report(&results);
    assert_eq!(text.matches(note).count(), 2, "{text}");
    assert_eq!(text.matches("Never predicted").count(), 2, "{text}");
    for file in ["table.md", "table.tex", "plots/scores-chats.svg"] {
        assert_contains(&read_report(&results, file), &[note]);
    }
    let csv = read_report(&results, "summary.csv");
    let labels = [1, 2, 3].map(|line| parse_line(&csv, line)["never_predicted"].clone());
    assert_eq!(labels, ["", "joy", "joy"]);
    let expected = "variant=B label=joy never_predicted_seeds=2";
    assert_fields(&read_report(&results, "per_class.csv"), 5, expected);
}
