//! `[grid.random]`.

use crate::common::{Fixture, assert_contains};

const BASE: &str = "data.train = 'corpus.txt'\n[grid.random]\n";

/// The formatted values of each cell.
fn draw_cells(random: &str) -> Vec<Vec<String>> {
    let experiment = Fixture::new().load(&format!("{BASE}{random}"), &[], &[]);
    let cells = experiment.unwrap().variants.into_iter();
    Vec::from_iter(cells.map(|cell| cell.grid.into_iter().map(|(_, value)| value).collect()))
}

fn draw_numbers(distribution: &str, count: usize) -> Vec<f64> {
    let cells = draw_cells(&format!(
        "cells = {count}\nmodel.rate = {{ {distribution} }}\nmodel.head.width = {{ integer = [0, 1000000] }}"
    ));
    Vec::from_iter(cells.iter().map(|cell| cell[0].parse().unwrap()))
}

#[test]
fn samples_follow_their_distributions_within_the_bounds() {
    for (distribution, quartiles) in [
        ("uniform = [-1, 3]", [-1.0, 0.0, 1.0, 2.0, 3.0]),
        (
            "uniform = [0.9990, 0.9994]",
            [0.9990, 0.9991, 0.9992, 0.9993, 0.9994],
        ),
        ("log_uniform = [1e-5, 0.1]", [1e-5, 1e-4, 1e-3, 1e-2, 0.1]),
        ("integer = [-1, 2]", [-1.0, -0.5, 0.5, 1.5, 2.0]),
        ("choice = [8, 1, 4, 2]", [1.0, 1.5, 3.0, 6.0, 8.0]),
    ] {
        let samples = draw_numbers(distribution, 400);
        assert!(
            samples
                .iter()
                .all(|sample| (quartiles[0]..=quartiles[4]).contains(sample))
        );
        for bounds in quartiles.windows(2) {
            let count = samples
                .iter()
                .filter(|sample| (bounds[0]..=bounds[1]).contains(*sample))
                .count();
            // The binomial standard deviation is 8.7.
            assert!(
                count.abs_diff(100) < 30,
                "{distribution}: {count} in {bounds:?}"
            );
        }
    }
}

/// Run ids depend on the samples, so a change of the generator would retrain every search.
#[test]
fn samples_never_change() {
    assert_eq!(
        draw_numbers("log_uniform = [1e-5, 0.1]", 3),
        [0.0453, 0.0338, 0.021]
    );
}

#[test]
fn more_cells_or_another_key_keep_the_earlier_samples_and_a_seed_changes_them() {
    let key = "model.size = { integer = [0, 29] }";
    let (few, all) = (
        draw_cells(&format!("cells = 12\n{key}")),
        draw_cells(&format!("cells = 30\n{key}")),
    );
    assert_eq!((all.len(), &all[..12]), (30, &few[..]));
    assert_ne!(draw_cells(&format!("cells = 12\nseed = 1\n{key}")), few);
    let wider = draw_cells(&format!(
        "cells = 2\nmodel.rate = {{ uniform = [0, 1] }}\n{key}"
    ));
    assert_eq!([&wider[0][1], &wider[1][1]], [&few[0][0], &few[1][0]]);
}

#[test]
fn random_cells_are_inherited_and_crossed_with_lists() {
    let fixture = Fixture::new();
    let keys = "model.rate = { uniform = [0, 1] }\nmodel.size = { integer = [1, 9] }";
    fixture.write("base.toml", &format!("{BASE}cells = 2\n{keys}"));
    let text = "extends = 'base.toml'\n[grid]\nmodel.size = [5, 6]\nrandom.cells = 3";
    let cells = fixture.load(text, &[], &[]).unwrap().variants;
    assert_eq!(cells.len(), 6);
    for pair in cells.chunks(2) {
        assert_eq!(pair[0].grid[0], pair[1].grid[0]);
        assert_eq!([&pair[0].grid[1].1, &pair[1].grid[1].1], ["5", "6"]);
        assert_eq!(
            pair[0].config["model"]["rate"].to_string(),
            pair[0].grid[0].1
        );
    }
}

#[test]
fn an_invalid_random_grid_is_rejected_with_its_line() {
    for (random, line, expected) in [
        (
            "model.size = { integer = [1, 3] }",
            3,
            "`grid.random.cells` is missing",
        ),
        ("cells = 0", 3, "from 1 to 10000"),
        ("cells = 2", 2, "a distribution to draw from"),
        ("cels = 2", 3, "did you mean `cells`?"),
        (
            "cells = 4\nmodel.size = { integer = [1, 3] }",
            3,
            "only 3 distinct",
        ),
        ("cells = 2\nmodel.size = [1, 2]", 4, "names no distribution"),
        (
            "cells = 2\nmodel.rate = { loguniform = [1, 2] }",
            4,
            "did you mean `log_uniform`?",
        ),
        (
            "cells = 2\nmodel.rate = { log_uniform = [0, 2] }",
            4,
            "positive",
        ),
        (
            "cells = 2\nmodel.rate = { uniform = [2, 1] }",
            4,
            "increasing",
        ),
        (
            "cells = 2\nmodel.rate = { uniform = [-1e308, 1e308] }",
            4,
            "increasing",
        ),
        (
            "cells = 2\nmodel.size = { integer = [1, 2.5] }",
            4,
            "whole numbers",
        ),
        (
            "cells = 2\nmodel.size = { uniform = [1, 9] }",
            4,
            "expected a whole number",
        ),
        (
            "cells = 2\nmodel.size = { choice = [] }",
            4,
            "a list of the values",
        ),
        (
            "cells = 2\ndata.roles.Ann = { choice = ['a', 'b'] }",
            4,
            "cannot set `data.roles`",
        ),
        (
            "cells = 2\ndata = { choice = [{ roles.Ann = 'a' }] }",
            4,
            "cannot set `data.roles`",
        ),
        (
            "cells = 1\nmodel.size.choice = [1]\n[grid]\nmodel.size = [1]",
            6,
            "twice",
        ),
        (
            "cells = 1\nmodel.size.choice = [1]\n[grid]\nzip = ['model.size']",
            6,
            "drawn at random",
        ),
    ] {
        let error = Fixture::new()
            .load(&format!("{BASE}{random}"), &[], &[])
            .unwrap_err();
        let error = format!("{error:#}");
        assert_contains(&error, &[&format!("line {line}: "), expected]);
        assert!(!error.contains("Ann"), "{error}");
    }
}
