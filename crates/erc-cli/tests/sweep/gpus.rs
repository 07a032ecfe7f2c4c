//! The messages for an unusable GPU, tested with a mock of NVIDIA's driver.

use std::process::Command;

use crate::common::{Fixture, assert_contains};
use crate::experiment::{EXPERIMENT, create_project};

/// The mock driver's CUDA version, compute capability, and the status of `cuInit`.
type Driver = (u32, [u32; 2], u32);

const UNUSABLE_DRIVERS: [(Driver, [&str; 2]); 4] = [
    (
        (13_000, [7, 0], 0),
        [
            "Mock card, compute capability 7.0",
            "needs compute capability 7.5",
        ],
    ),
    (
        (12_040, [8, 0], 0),
        ["supports CUDA 12.4", "install version 580"],
    ),
    ((13_000, [8, 0], 803), ["error 803", "nvidia-smi"]),
    (
        (13_000, [8, 0], 0),
        [
            "libtorch_cuda.so: file too short",
            "cargo xtask setup --cuda",
        ],
    ),
];

/// Puts the mock driver, and a CUDA library that fails to load, in `fixture`.
fn install_driver(fixture: &Fixture, (version, [major, minor], status): Driver) {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/cuda_driver.c");
    let definitions = [
        ("CUDA_VERSION", version),
        ("MAJOR", major),
        ("MINOR", minor),
        ("INIT_STATUS", status),
    ];
    let status = Command::new("cc")
        .args(["-shared", "-fPIC", source, "-o"])
        .arg(fixture.get_path("libcuda.so.1"))
        .args(definitions.map(|(name, value)| format!("-D{name}={value}")))
        .status();
    assert!(status.unwrap().success());
    fixture.write("libtorch_cuda.so", "corrupt");
}

/// Returns whether `erc` succeeded, and its combined output.
fn run_with_driver(fixture: &Fixture, arguments: &str) -> (bool, String) {
    let mut command = fixture.create_command(arguments);
    let output = command
        .env("LD_LIBRARY_PATH", fixture.get_path(""))
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), text)
}

#[test]
fn a_requested_gpu_that_cannot_be_used_is_an_error_with_its_remedy() {
    let fixture = create_project(EXPERIMENT);
    for (driver, expected) in UNUSABLE_DRIVERS {
        install_driver(&fixture, driver);
        let (is_success, text) = run_with_driver(&fixture, "sweep study.toml --devices 0");
        assert!(!is_success, "{text}");
        expected
            .iter()
            .for_each(|part| assert_contains(&text, part));
    }
    let (_, text) = run_with_driver(&fixture, "sweep study.toml --devices 1");
    assert_contains(&text, "there is no GPU 1; choose from 0 to 0");
}

#[test]
fn the_default_falls_back_to_the_cpu_with_a_warning() {
    let fixture = create_project(EXPERIMENT);
    // So many episodes would benefit from a GPU. The first step diverges, which ends the run.
    let arguments = "sweep study.toml --only Full --set seeds=[1] \
                     --set episodes.train=100000 --set train.learning_rate=1e30";
    for (driver, expected) in UNUSABLE_DRIVERS {
        install_driver(&fixture, driver);
        let (_, text) = run_with_driver(&fixture, arguments);
        assert_contains(&text, "devices: cpu");
        expected
            .iter()
            .for_each(|part| assert_contains(&text, part));
    }
}

#[test]
fn a_short_run_does_not_start_a_gpu() {
    let fixture = create_project(EXPERIMENT);
    install_driver(&fixture, UNUSABLE_DRIVERS[2].0);
    let (is_success, text) = run_with_driver(&fixture, "sweep study.toml");
    assert!(is_success && !text.contains("error 803"), "{text}");
    assert_contains(
        &text,
        "the CPU is likely to finish before a GPU has started",
    );
}

#[test]
fn doctor_tests_every_family_and_fails_on_an_unusable_gpu() {
    let fixture = Fixture::new();
    let output = fixture.run_ok("doctor").stdout;
    assert_contains(&output, "libtorch 2.11.0");
    let results = output
        .lines()
        .filter(|line| line.starts_with("cpu") && line.contains("fp32"));
    assert_eq!(
        results.filter(|line| line.ends_with("ok")).count(),
        erc_models::diagnostics::list_families().len() + 1,
        "{output}"
    );
    assert_contains(&output, "int8       Frozen encoder");

    let (driver, expected) = UNUSABLE_DRIVERS[0];
    install_driver(&fixture, driver);
    let (is_success, text) = run_with_driver(&fixture, "doctor");
    assert!(!is_success, "{text}");
    expected
        .iter()
        .for_each(|part| assert_contains(&text, part));
}
