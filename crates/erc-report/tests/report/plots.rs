//! The plots, and the removal of obsolete files.

use std::fs;
use std::path::Path;

use erc_report::Report;

use crate::synthetic::*;

fn list_file_names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn each_plot_shows_its_numbers() {
    let mut variants = vec![create_variant("A", &[15, 21]), create_variant("B", &[45])];
    variants[0].published = create_published(None, 0.9);
    let directory = write_report(&create_results(variants, None));
    for (file, expected) in [
        (
            "scores-chats",
            &[">0.300<", ">0.750<", ">95% interval<", ">Published<"][..],
        ),
        ("labels-chats", &[">joy<", ">0.46<", ">0.86<"]),
        ("topics-chats", &[">work<", ">0.30<", ">0.75<"]),
        ("confusion-chats-b", &[">0.75<", ">0.25<", ">Gold label<"]),
        ("curves-loss", &[">Training loss<", ">1.0<", ">B<"]),
        ("curves-validation", &[">Validation score<", ">0.30<"]),
    ] {
        let path = directory.path().join(format!("plots/{file}.svg"));
        assert_contains(&fs::read_to_string(path).unwrap(), expected);
    }
}

#[test]
fn names_stay_text_and_never_become_paths() {
    let variants = ["../<a&b>", "A B", "字"].map(|name| create_variant(name, &[30]));
    let results = create_results(variants.into(), None);
    assert_contains(
        &read_report(&results, "plots/scores-chats.svg"),
        &[">../&lt;a&amp;b&gt;<"],
    );
    assert_eq!(
        list_file_names(&write_report(&results).path().join("plots"))[..6],
        ["a_b-2", "a_b", "unnamed"]
            .map(|end| ["pdf", "svg"].map(|extension| format!("confusion-chats-{end}.{extension}")))
            .concat()
    );
}

#[test]
fn a_large_grid_is_limited_to_the_best_on_validation() {
    let cells = (0..30).map(|rate| create_cell("A", &rate.to_string(), 30, f64::from(rate) / 32.0));
    let svg = read_report(
        &create_results(cells.collect(), None),
        "plots/scores-chats.svg",
    );
    assert_contains(
        &svg,
        &[
            "The 24 best of 30 on validation.",
            "A (rate=6)",
            "A (rate=29)",
        ],
    );
    assert!(!svg.contains("A (rate=5)"));
}

#[test]
fn obsolete_files_are_removed_and_other_files_stay() {
    let directory = write_report(&create_results(
        vec![create_variant("A", &[30]), create_variant("B", &[40])],
        Some("A"),
    ));
    let (directory, plots) = (directory.path(), directory.path().join("plots"));
    for optional in ["comparisons.csv", "comparisons.parquet", "per_topic.csv"] {
        assert!(directory.join(optional).exists(), "{optional}");
    }
    fs::write(plots.join("mine.svg"), "").unwrap();

    let plain = create_results(vec![wrap_runs("C", vec![create_run(1, 1)], &[])], None);
    Report::new(&plain).write(directory).unwrap();
    assert_eq!(
        list_file_names(directory).join(" "),
        "per_class.csv plots runs.csv runs.parquet summary.csv summary.parquet table.md table.tex"
    );
    assert_eq!(
        list_file_names(&plots).join(" "),
        "confusion-chats-c.pdf confusion-chats-c.svg labels-chats.pdf labels-chats.svg mine.svg \
         scores-chats.pdf scores-chats.svg"
    );
}

#[test]
fn the_same_results_give_the_same_bytes() {
    let variants = vec![
        create_variant("A", &[30, 33, 35]),
        create_variant("B", &[40, 41, 47]),
    ];
    let results = create_results(variants, Some("A"));
    let (first, second) = (write_report(&results), write_report(&results));
    for file in [
        "summary.parquet",
        "comparisons.csv",
        "table.tex",
        "plots/scores-chats.svg",
    ] {
        let [a, b] =
            [&first, &second].map(|directory| fs::read(directory.path().join(file)).unwrap());
        assert!(a == b, "{file}");
    }
}
