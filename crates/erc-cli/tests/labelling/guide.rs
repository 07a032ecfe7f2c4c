//! Runs the shell blocks of the labelling guide.

use std::env;
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::common::{Fixture, assert_contains};

const GUIDE: &str = include_str!("../../../../docs/labelling.md");

#[test]
#[ignore = "downloads the default encoder from the hub, 1.1 GB"]
fn the_guides_commands_work() {
    let blocks = GUIDE
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    let free_port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let script = blocks
        .collect::<String>()
        .replace("8080", &free_port.to_string());
    // A server that outlived a failed script would keep the output open.
    let script = format!("trap 'jobs -p | xargs -r kill 2>/dev/null || true' EXIT\n{script}");
    let fixture = Fixture::new();
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    symlink(docs, fixture.get_path("docs")).unwrap();
    let binaries = Path::new(env!("CARGO_BIN_EXE_erc"))
        .parent()
        .unwrap()
        .display();
    let output = Command::new("bash")
        .args(["-euo", "pipefail", "-c", &script])
        .env("PATH", format!("{binaries}:{}", env::var("PATH").unwrap()))
        .env("no_proxy", "127.0.0.1")
        .current_dir(fixture.get_path(""))
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{stderr}");
    assert_contains(&stderr, "with built-in knowledge of relief");

    let json = fixture.run_ok("score held-out.xlsx --json").stdout;
    let scores: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert!(scores["emotion_micro_f1"].as_f64().unwrap() > 0.5, "{json}");
    assert_contains(
        &String::from_utf8_lossy(&output.stdout),
        r#""predicted":"anger""#,
    );
    assert_contains(&fixture.read("report.html"), "T-20");
    let [shareable, labelled] =
        ["shareable.csv", "labelled.csv"].map(|file| fixture.read_column(file, "predicted"));
    assert_eq!(shareable, labelled);
    assert!(!fixture.read("shareable.csv").contains("order 40112"));
}
