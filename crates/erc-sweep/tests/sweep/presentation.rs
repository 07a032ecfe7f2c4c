//! The validation of the keys of `[tables]` that change how tables look.

use erc_sweep::{Experiment, Overrides};

use crate::common::{Fixture, MockTrainer, assert_contains};

const BASE: &str = "data = { train = 'corpus.txt', test = ['chats'] }
variant = [{ name = 'A', published.chats = { system = 'SPCL', mcc = 0.5 } }, { name = 'B' }]
[tables]
";

#[test]
fn presentation_changes_no_run_and_stays_valid_without_test_sets() {
    let fixture = Fixture::new();
    let plain = fixture.load(BASE, &[], &[]).unwrap();
    assert_eq!(plain.tables.latex_label.as_deref(), Some("tab:study"));
    let tables = "percent = true\ndigits = 0\ncolumns = ['mcc', 'interval', 'seeds']\ncaption = 'C'
        labels = { A = 'Ours', chats = 'Chats', mcc = 'M', SPCL = 'S' }\ncitations.SPCL = 'a, b'";
    let styled = fixture.load(&format!("{BASE}{tables}"), &[], &[]).unwrap();
    for (plain, styled) in plain.variants.iter().zip(&styled.variants) {
        assert_eq!(plain.settings_hash, styled.settings_hash);
        assert_eq!(plain.description, styled.description);
    }
    let overrides = Overrides {
        dev_only: true,
        ..Overrides::default()
    };
    let dev_only = Experiment::load(&fixture.path("study.toml"), &overrides, &MockTrainer(1));
    assert_eq!(dev_only.unwrap().tables.labels, styled.tables.labels);
}

#[test]
fn the_label_of_a_grid_value_stays_valid_when_set_replaces_the_value() {
    let text = format!("{BASE}labels.5 = 'Small'\n[grid]\nmodel.size = [5, 9]");
    let cell_counts = [&[][..], &["model.size=9"]]
        .map(|set| Fixture::new().load(&text, &[], set).unwrap().variants.len());
    assert_eq!(cell_counts, [4, 2]);
}

#[test]
fn an_invalid_or_ineffective_key_is_rejected_with_its_line() {
    for (tables, expected) in [
        ("digits = 7", "from 0 to 6"),
        ("digits = 0", "set percent = true"),
        ("columns = ['mc']", "did you mean `mcc`?"),
        ("columns = ['seeds']", "has no metric"),
        ("columns = ['mcc', 'mcc']", "`mcc` twice"),
        ("columns = ['interval', 'mcc']", "directly follow"),
        ("columns = ['mcc', 'grid']", "has no [grid]"),
        ("columns = ['mcc']\nmetric = 'accuracy'", "lacks `accuracy`"),
        ("labels.chat = 'C'", "did you mean `chats`?"),
        ("labels.A = ' '", "1 to 120 characters"),
        ("labels.A = 'B'", "both shown as `B`"),
        ("citations.SPC = 'a'", "did you mean `SPCL`?"),
        ("citations.A = 'a}\\input{b'", "not a LaTeX key"),
        ("latex_label = 'a b'", "not a LaTeX key"),
        ("latex_width = 'page'", "cannot be `page`"),
        ("latex_tables = []", "is empty"),
        ("latex_tables = ['pivot']", "needs `tables.pivot`"),
        ("latex_tables = ['comparisons']", "needs `tables.baseline`"),
        ("search = 1", "unknown key `tables.search`"),
    ] {
        let error = Fixture::new()
            .load(&format!("{BASE}{tables}"), &[], &[])
            .unwrap_err();
        assert_contains(&format!("{error:#}"), &["line 4: ", expected]);
    }
}
