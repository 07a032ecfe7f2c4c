//! Under a limit of 2 GB, work either fits or ends in an error with a remedy.

#![cfg(target_os = "linux")]

mod common;

use common::{Fixture, assert_contains, run_command};

/// Runs `erc` with a data limit of 2 GiB, and returns its standard error.
fn run_limited(fixture: &Fixture, expected_code: i32, arguments: &str) -> String {
    let mut command = fixture.create_wrapped_command("prlimit --data=2147483648", arguments);
    // Each thread's stack counts against the limit.
    command.envs(["OMP_NUM_THREADS", "RAYON_NUM_THREADS"].map(|name| (name, "1")));
    let stderr = run_command(&mut command, expected_code).stderr;
    assert!(!stderr.contains("panicked"), "{stderr}");
    stderr
}

#[test]
fn a_failure_of_either_allocator_is_reported() {
    let fixture = Fixture::with_file("words.vec", "the 1 0\nyou 0 1\n");
    let format_chat = |id| format!("{id},you {id},anger\n{id},{},joy\n", "the ".repeat(4000));
    let rows = String::from_iter((0..60).map(format_chat));
    fixture.write("long.csv", format!("conversation,text,label\n{rows}"));
    let weights_in_rust = "context = { kind = 'bigru', hidden = 8192 }\nutterance = { kind = 'cnn', filters = 8192, widths = [1, 2, 3, 4] }";
    let activations_in_libtorch =
        "utterance = { kind = 'transformer', width = 2048, feed_forward = 8, layers = 1 }";
    for layers in [weights_in_rust, activations_in_libtorch] {
        let data = "data.train = 'long.csv'\ntrain.batch_size = 60";
        fixture.write(
            "large.toml",
            format!("{data}\n[model]\nembeddings = 'words.vec'\nhead.kind = 'linear'\n{layers}"),
        );
        let stderr = run_limited(&fixture, 1, "train large.toml --out model");
        assert_contains(&stderr, "error: out of memory; give erc more memory");
        assert!(!fixture.get_path("model").exists());
        let stderr = run_limited(&fixture, 1, "sweep large.toml");
        assert_contains(&stderr, "crashed: out of memory (exit status: 80)");
    }
}

#[test]
fn dialogue_rnn_trains_on_a_very_long_conversation() {
    let fixture = Fixture::with_file("words.vec", "the 1 0\nyou 0 1\n");
    let training = "a,the,joy,train\na,you,anger,train\n".repeat(1000);
    fixture.write(
        "long.csv",
        format!("conversation,text,label,split\n{training}b,you,anger,dev\nc,the,joy,test\n"),
    );
    let model =
        "[model]\nembeddings = 'words.vec'\ncontext.kind = 'dialoguernn'\nhead.kind = 'linear'";
    fixture.write(
        "long.toml",
        format!("data.train = 'long.csv'\ntrain.max_steps = 1\n{model}"),
    );
    assert_contains(&run_limited(&fixture, 0, "sweep long.toml"), "finished");
}
