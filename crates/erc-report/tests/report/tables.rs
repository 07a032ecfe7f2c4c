//! The plain tables, in every format.

use std::fs::File;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, UInt64Type};
use erc_report::Report;
use erc_runs::{Results, VariantResults};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use serde_json::json;

use crate::synthetic::*;

fn create_variants() -> Vec<VariantResults> {
    let mut full = wrap_runs(
        "Full",
        vec![create_run(1, 2), create_run(2, 3), create_run(3, 4)],
        &[],
    );
    full.published = create_published(None, 0.9);
    let mut stale_run = create_run(1, 1);
    stale_run.is_stale = true;
    stale_run.record.commit = "def".into();
    let mut broken = wrap_runs("Broken", Vec::new(), &[1, 2, 3]);
    let cause = "out of memory; use a smaller batch";
    broken.failures = vec![(1, cause.into()), (3, cause.into())];
    vec![full, wrap_runs("Aged", vec![stale_run], &[2, 3]), broken]
}

fn read_default_report(variants: Vec<VariantResults>, file: &str) -> String {
    let results = Results {
        variants,
        ..Default::default()
    };
    read_report(&results, file)
}

#[test]
fn the_summary_separates_spreads_and_shows_what_is_stale_or_missing() {
    let csv = read_default_report(create_variants(), "summary.csv");
    assert!(csv.starts_with("variant,test_set,seeds,accuracy,"));
    assert_fields(&csv, 1, "seeds=3 accuracy=0.75 accuracy_seed_std=0.25");
    assert_fields(&csv, 1, "accuracy_episode_std=0.25 dev_accuracy=0.125");
    assert_fields(
        &csv,
        1,
        "published_accuracy=0.9 background=neutral stale=false",
    );
    assert_fields(&csv, 2, "accuracy_seed_std= stale=true commit=def");
    assert_fields(&csv, 3, "seeds=0 accuracy= missing_seeds=1;2;3");
    assert!(
        parse_line(&csv, 3)["failures"].starts_with("1: out of memory, use a smaller batch;3: ")
    );
}

#[test]
fn runs_and_classes_have_a_line_each() {
    let runs = read_default_report(create_variants(), "runs.csv");
    assert_eq!(runs.lines().count(), 1 + 4);
    assert_fields(
        &runs,
        2,
        "seed=2 train_utterances_per_s=30.0 test_utterances_per_s=8.0",
    );
    let classes = read_default_report(create_variants(), "per_class.csv");
    assert_eq!(classes.lines().count(), 1 + 4);
    assert_fields(&classes, 1, "label=joy precision=1.0 recall=0.75 support=4");
    assert_fields(&classes, 2, "label=neutral background=true f1_seed_std=0.0");
}

#[test]
fn without_any_run_the_files_keep_their_headers() {
    let runs = read_default_report(vec![wrap_runs("Broken", Vec::new(), &[1])], "runs.csv");
    assert!(
        runs.starts_with("variant,test_set,seed,") && runs.lines().count() == 1,
        "{runs}"
    );
}

#[test]
fn the_printed_table_is_aligned_and_has_notes() {
    let results = Results {
        variants: create_variants(),
        not_run: vec!["Later".into()],
        ..Default::default()
    };
    let expected = "\
Test set: chats

variant           seeds   emotion_micro_f1  emotion_macro_f1  weighted_f1    mcc            accuracy       dev_emotion_micro_f1  commit
Full              3       0.841 ± 0.167     0.841 ± 0.167     0.841 ± 0.167  0.000 ± 0.000  0.750 ± 0.250  0.125                 abc
Full (published)                                                                            0.900
Aged (stale)      1 of 3  0.400             0.400             0.400          0.000          0.250          0.125                 def
Broken            0 of 3  missing           missing           missing        missing        missing

Mean ± standard deviation over seeds.
No interval, for lack of the same two or more conversations in each record: Full; Aged.
Lines marked (published) are quoted, not measured here.
Labels left out of the emotion scores: neutral.
Precision: fp32.
Scores marked (stale) have runs made by another version of the code, or from a file that has changed since.
Seeds missing: Aged (2, 3); Broken (1, 2, 3).
Failure of Broken, seeds 1, 3: out of memory; use a smaller batch.
Not run: Later.
";
    assert_eq!(Report::new(&results).to_text(), expected);
}

#[test]
fn the_best_measured_score_is_bold() {
    let latex = read_default_report(create_variants(), "table.tex");
    assert!(
        latex.contains(r"& \textbf{0.750{\scriptsize$\pm$0.250}} &"),
        "{latex}"
    );
    assert!(
        latex.contains("& 0.900 &") && latex.contains("& 0.250 &"),
        "{latex}"
    );
    assert!(read_default_report(create_variants(), "table.md").contains("| **0.750 ± 0.250** |"));
}

#[test]
fn names_stay_text_in_every_format() {
    for (file, expected) in [
        ("summary.csv", "\n\"'=a_1|<b>\n50% \\x, [y]\",chats,"),
        ("table.md", r"| =a\_1\|\<b\> 50% \\x, \[y\] |"),
        (
            "table.tex",
            r"=a\_1\textbar{}\textless{}b\textgreater{} 50\% \textbackslash{}x, {[}y] &",
        ),
    ] {
        let text = read_default_report(
            vec![wrap_runs(
                "=a_1|<b>\n50% \\x, [y]",
                vec![create_run(1, 1)],
                &[],
            )],
            file,
        );
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn latex_escapes_unsupported_characters() {
    let latex = read_default_report(
        vec![wrap_runs("é λ=1 字", vec![create_run(1, 1)], &[])],
        "table.tex",
    );
    assert_contains(&latex, &[r"é $\lambda$=1 \ercchar{字}{5B57} &"]);
}

#[test]
fn a_long_latex_table_is_split_into_pages() {
    let variants =
        (0..80).map(|number| wrap_runs(&format!("V{number}"), vec![create_run(1, 1)], &[]));
    let latex = read_default_report(variants.collect(), "table.tex");
    assert_eq!(latex.matches(r"\begin{table*}").count(), 3);
    assert_eq!(
        latex.matches("\nV").count() - latex.matches("\nVariant").count(),
        80
    );
}

#[test]
fn parquet_has_the_columns_of_the_csv_with_types_and_nulls() {
    let mut variants = create_variants();
    variants[0].name = "=Full".into();
    let results = create_results(variants, None);
    let file = File::open(write_report(&results).path().join("summary.parquet")).unwrap();
    let mut batches = ParquetRecordBatchReader::try_new(file, 100).unwrap();
    let batch = batches.next().unwrap().unwrap();
    let fields = batch.schema_ref().fields();
    let names: Vec<_> = fields.iter().map(|field| field.name().as_str()).collect();
    assert!(read_report(&results, "summary.csv").starts_with(&(names.join(",") + "\n")));
    let accuracy = batch["accuracy"].as_primitive::<Float64Type>();
    assert_eq!(Vec::from_iter(accuracy), [Some(0.75), Some(0.25), None]);
    let get_texts = |name: &str| Vec::from_iter(batch[name].as_string_view());
    assert_eq!(get_texts("variant")[0], Some("=Full"));
    assert_eq!(
        get_texts("missing_seeds"),
        [None, Some("2;3"), Some("1;2;3")]
    );
    assert_eq!(
        batch["seeds"].as_primitive::<UInt64Type>().values(),
        &[3, 1, 0]
    );
    assert_eq!(
        Vec::from_iter(batch["stale"].as_boolean()),
        [false, true, false].map(Some)
    );
}

#[test]
fn the_metric_that_selects_epochs_comes_first() {
    let mut variants = vec![create_variant("A", &[30])];
    variants[0].config = json!({ "train": { "select_by": "macro_f1" } });
    let mut results = create_results(variants, None);
    assert_contains(
        &format_report(&results),
        &["seeds accuracy 95% interval macro_f1 "],
    );
    results.tables.metric = None;
    assert_contains(
        &format_report(&results),
        &["seeds macro_f1 95% interval ", " dev_macro_f1\n"],
    );
}

#[test]
fn without_a_test_set_validation_is_shown_and_never_called_a_test_score() {
    let mut variants = vec![create_variant("A", &[30, 40]), create_variant("B", &[30])];
    variants
        .iter_mut()
        .for_each(|variant| variant.test_sets.clear());
    let results = create_results(variants, Some("A"));
    let text = format_report(&results);
    assert_contains(
        &text,
        &[
            "Validation\n",
            "variant seeds dev_accuracy ",
            "A 2 0.125 ± 0.000",
        ],
    );
    assert!(!text.contains("interval"), "{text}");
    for file in ["summary.csv", "runs.csv"] {
        let expected = "test_set= accuracy= dev_accuracy=0.125";
        assert_fields(&read_report(&results, file), 1, expected);
    }
    assert_contains(
        &read_report(&results, "plots/scores-validation.svg"),
        &["1 s.d. over seeds"],
    );
}

#[test]
fn inconsistent_records_are_reported_without_a_panic() {
    let mut inconsistent = create_variant("Odd", &[10, 20, 30, 40]);
    inconsistent.runs[0].record.outcome.labels.clear();
    inconsistent.runs[1]
        .record
        .outcome
        .labels
        .push("extra".into());
    inconsistent.runs[1].record.outcome.training.best_epoch = 99;
    inconsistent.runs[2].record.outcome.tests.clear();
    inconsistent.runs[3].record.outcome.training.curve[0].loss = f64::NAN;
    let results = create_results(
        vec![inconsistent, create_variant("Valid", &[30])],
        Some("Valid"),
    );
    assert_contains(
        &format_report(&results),
        &["Odd 3 0.389 ", "conversations cannot be resampled: Odd."],
    );
    assert!(!read_report(&results, "plots/curves-loss.svg").contains("NaN"));
}

#[test]
fn one_huge_cell_does_not_widen_every_line() {
    let line = |first: &str| vec![first.to_owned(), "end".to_owned()];
    let text = erc_report::align_columns(&[line(&"x".repeat(9000)), line("y")]);
    assert!(text.lines().last().unwrap().len() < 1000);
}
