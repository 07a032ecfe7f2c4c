//! Runs that reuse another run's weights. The mock's second note is the id of that run.

use std::{fs, thread};

use erc_runs::Results;
use erc_sweep::{Device, LocalExecutor, RerunPolicy};

use crate::common::{Fixture, wait_until};
use crate::{
    create_executor, get_run_file, load_dev_only, read_attempts, run_sweep, run_sweep_with,
};

fn format_study(test_set: &str, extra_settings: &str) -> String {
    format!("data = {{ train = 'corpus.txt', test = ['{test_set}'] }}\n{extra_settings}")
}

fn sweep_test_set(fixture: &Fixture, test_set: &str) -> Results {
    run_sweep(fixture, &format_study(test_set, ""), &[]).results
}

fn get_run_id(results: &Results) -> &String {
    &results.variants[0].runs[0].record.id
}

fn get_reused_id(results: &Results) -> Option<&String> {
    results.variants[0].runs[0].record.outcome.notes.get(1)
}

#[test]
fn other_test_sets_or_none_share_one_training() {
    let fixture = Fixture::new();
    let tuning = load_dev_only(&fixture, &format_study("chats", ""));
    let tuned = run_sweep_with(&fixture, &tuning, RerunPolicy::Stale, &create_executor()).results;
    assert_eq!(get_reused_id(&tuned), None);

    let full = sweep_test_set(&fixture, "chats");
    assert_eq!(get_reused_id(&full), Some(get_run_id(&tuned)));
    assert!(get_run_file(&fixture, &full, "reused").exists());
    assert_eq!(
        get_reused_id(&sweep_test_set(&fixture, "mails")),
        Some(get_run_id(&full))
    );
}

#[test]
fn any_change_that_affects_the_weights_prevents_reuse() {
    let (cpu, gpu) = (&[Device::Cpu], &[Device::Gpu(0)]);
    for (extra_settings, corpus, version, devices, core_count, rerun, is_reused) in [
        ("", "first", 1, cpu, 9, RerunPolicy::Stale, true),
        ("seeds = [2]", "first", 1, cpu, 9, RerunPolicy::Stale, false),
        (
            "model.size = 1",
            "first",
            1,
            cpu,
            9,
            RerunPolicy::Stale,
            false,
        ),
        ("", "edited", 1, cpu, 9, RerunPolicy::Stale, false),
        ("", "first", 2, cpu, 9, RerunPolicy::Stale, false),
        ("", "first", 1, gpu, 9, RerunPolicy::Stale, false),
        ("", "first", 1, cpu, 2, RerunPolicy::Stale, false),
        ("", "first", 1, cpu, 9, RerunPolicy::Always, false),
    ] {
        let fixture = Fixture::new();
        sweep_test_set(&fixture, "chats");
        fixture.write("corpus.txt", corpus);
        let mut experiment = fixture
            .load(&format_study("mails", extra_settings), &[], &[])
            .unwrap();
        experiment.scoring_version = version;
        let executor = LocalExecutor {
            devices,
            core_count,
            create_worker: &|| {
                let mut command = crate::create_worker();
                command.env("CUDA_VISIBLE_DEVICES", "0");
                command
            },
            ..create_executor()
        };
        let results = run_sweep_with(&fixture, &experiment, rerun, &executor).results;
        let case = (extra_settings, corpus, version, devices, core_count, rerun);
        assert_eq!(get_reused_id(&results).is_some(), is_reused, "{case:?}");
    }
}

#[test]
fn deleted_or_corrupt_source_run_causes_retraining() {
    for (file, contents) in [
        ("weights", None),
        ("record.json", None),
        ("record.json", Some("{")),
    ] {
        let fixture = Fixture::new();
        let path = get_run_file(&fixture, &sweep_test_set(&fixture, "chats"), file);
        match contents {
            Some(contents) => fs::write(path, contents).unwrap(),
            None => fs::remove_file(path).unwrap(),
        }
        let second = sweep_test_set(&fixture, "mails");
        assert_eq!(get_reused_id(&second), None, "{file}");
        assert_eq!(
            get_reused_id(&sweep_test_set(&fixture, "calls")),
            Some(get_run_id(&second))
        );
    }
}

#[test]
fn run_fails_if_its_source_run_is_replaced_concurrently() {
    let fixture = Fixture::new();
    let sweep_hanging = |test_set| {
        run_sweep(
            &fixture,
            &format_study(test_set, "model.fault = 'hang'"),
            &[],
        )
    };
    fixture.write("go", "");
    let record = get_run_file(&fixture, &sweep_hanging("chats").results, "record.json");
    fs::remove_file(fixture.path("go")).unwrap();
    let failures = thread::scope(|scope| {
        let second = scope.spawn(|| sweep_hanging("mails"));
        wait_until(|| read_attempts(&fixture).len() == 2);
        let json = fs::read_to_string(&record).unwrap();
        let json = json.replace("\"scoring_version\":1", "\"scoring_version\":2");
        fs::write(&record, json.replace("content_crc32", "unused")).unwrap();
        fixture.write("go", "");
        second.join().unwrap().failures
    });
    assert!(failures[0].cause.contains("retrained"), "{failures:?}");
    assert_eq!(get_reused_id(&sweep_hanging("mails").results), None);
}
