//! Runs the shell blocks of the guide to comparing systems.

use std::env;
use std::path::Path;
use std::process::Command;

use crate::common::{assert_contains, run_command};
use crate::experiment::create_project;

const GUIDE: &str = include_str!("../../../../docs/comparing.md");
const EMBEDDINGS: &str = "hf:sentence-transformers/all-MiniLM-L6-v2";

fn list_blocks(language: &str) -> Vec<&'static str> {
    let fence = format!("```{language}\n");
    let blocks = GUIDE.split(&fence).skip(1);
    blocks
        .map(|rest| rest.split("```").next().unwrap())
        .collect()
}

#[test]
fn the_guides_commands_give_its_output() {
    // Tiny word vectors replace the guide's only download.
    let script = list_blocks("sh").concat().replace(EMBEDDINGS, "tiny.vec");
    let fixture = create_project("");
    let binaries = Path::new(env!("CARGO_BIN_EXE_erc")).parent().unwrap();
    let mut command = Command::new("bash");
    command
        .args([
            "-euo",
            "pipefail",
            "-c",
            &format!("erc() {{ command erc --offline \"$@\"; }}\n{script}"),
        ])
        .env(
            "PATH",
            format!("{}:{}", binaries.display(), env::var("PATH").unwrap()),
        )
        .current_dir(fixture.get_path(""));
    let stdout = run_command(&mut command, 0).stdout;
    assert_contains(&stdout, "By emotion shift");

    let output = stdout + &fixture.read("test.csv") + &fixture.read("episodes.jsonl");
    for block in [list_blocks("text"), list_blocks("json")].concat() {
        assert_contains(&output, block);
    }
    for experiment in ["study", "fewshot"] {
        let p_values = fixture.read_column(&format!("results/{experiment}/comparisons.csv"), "p");
        assert!(
            p_values.len() == 7 && p_values.iter().all(|p| !p.is_empty()),
            "{p_values:?}"
        );
    }
}
