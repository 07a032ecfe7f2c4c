//! The selection of a search's best cells, and the note that states it.

use erc_metrics::Metric;
use erc_report::select_best_cells;
use erc_runs::{Results, SearchSummary, VariantSearch};

use crate::synthetic::*;

/// The test scores rank the cells of `A` in the opposite order to the validation scores.
fn create_search() -> Results {
    let mut failed = wrap_runs("B", Vec::new(), &[1]);
    failed.grid = vec![("train.rate".into(), "9".into())];
    let cells = vec![
        create_cell("A", "1", 60, 0.1),
        create_cell("A", "2", 40, 0.5),
        create_cell("A", "3", 10, 0.9),
        create_cell("A", "4", 50, 0.5),
        failed,
        create_cell("B", "1", 60, 0.0),
    ];
    create_results(cells, None)
}

#[test]
fn each_variant_keeps_its_best_finished_cells_on_validation() {
    let search = create_search();
    let best = select_best_cells(&search, 2.try_into().unwrap());
    let names = best
        .cells
        .iter()
        .map(|cell| format!("{}{}", cell.name, cell.grid[0].1));
    assert_eq!(Vec::from_iter(names), ["A2", "A3", "B1"]);
    assert_eq!(best.metric, Metric::Accuracy);
    assert_eq!(best.complete_counts, [("A", 4), ("B", 1)].into());
}

#[test]
fn every_table_and_the_plot_state_the_selection() {
    let mut results = create_search();
    set_pivot(&mut results, "variant", "train.rate");
    results.tables.baseline = Some("B".into());
    let create_summary = |name: &str, incomplete_count| VariantSearch {
        name: name.into(),
        seed_count: 1,
        cell_count: 20,
        selected_count: 3,
        incomplete_count,
    };
    results.tables.search = Some(SearchSummary {
        metric: Metric::Mcc,
        variants: vec![create_summary("A", 0), create_summary("B", 2)],
    });
    let note = "Selected by mean validation mcc: 3 of 20 grid cells (searched with 1 seed) for A; \
                3 of 20 grid cells (searched with 1 seed, 2 of them incomplete) for B.";
    assert_eq!(format_report(&results).matches(note).count(), 3);
    assert_contains(
        &read_report(&results, "plots/scores-chats.svg"),
        &[&note[..40]],
    );
}
