//! `init` and `completions`.

mod common;

use common::{Fixture, assert_contains};

#[test]
fn the_starter_is_a_valid_experiment_and_replaces_nothing() {
    let fixture = Fixture::new();
    fixture.run_ok("init");
    let plan = fixture.run_ok("sweep experiment.toml --dry-run").stdout;
    assert_eq!(plan.matches("ProtoSeq").count(), 2);

    let starter = fixture.read("experiment.toml");
    let with_examples = starter
        .replace("# columns =", "columns =")
        .replace("# background =", "background =");
    fixture.write("experiment.toml", &with_examples);
    fixture.run_ok("sweep experiment.toml --dry-run");

    fixture.assert_error("init", "--force");
    assert_eq!(fixture.read("experiment.toml"), with_examples);
    fixture.assert_error("init chats.csv", "end it in .toml");
    fixture.run_ok("init studies/first.toml");
    assert_eq!(fixture.read("studies/first.toml"), starter);
}

#[test]
fn completions_offer_the_flags_of_each_command() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Fixture::new()
            .run_ok(&format!("completions {shell}"))
            .stdout;
        for word in ["predict", "support-column", "keep-stale"] {
            assert_contains(&script, word);
        }
        assert!(!script.contains("slurm-task"));
    }
}
