//! Training steps and test sets of every model, timed by real runs.
//!
//! The encoder has roberta-base's sizes and all weights are random, so nothing is downloaded. It
//! uses the first GPU if there is one.

mod common;

use std::path::Path;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use erc_data::ResourceStore;
use erc_models::{Compute, FrozenConfig, FrozenEncoder, Precision, PretrainedModel};
use erc_runs::{Outcome, RunContext, Trainer};
use erc_train::Runner;
use serde_json::json;

use crate::common::list_models;
use crate::common::synthetic::Shape;

/// Each sample has several steps, since the first step allocates memory and compiles kernels.
const STEPS: u32 = 10;

fn benchmark_runs(criterion: &mut Criterion) {
    let inputs = tempfile::tempdir().expect("a temporary directory");
    let directory = inputs.path();
    let write = || {
        Shape::DEFAULT.write_corpus(&directory.join("large.csv"))?;
        Shape {
            messages: 1600,
            ..Shape::DEFAULT
        }
        .write_corpus(&directory.join("small.csv"))?;
        Shape::DEFAULT.write_resources(directory, 12, 768)
    };
    write().expect("disk space for the synthetic inputs");
    let runner = Runner::new(ResourceStore::new(directory).offline(true));
    let thread_count = erc_infer::count_cores();
    erc_kernels::retain_freed_memory!();
    erc_infer::configure_thread_pools(thread_count);
    let context = RunContext {
        reusable_run: None,
        event_directory: None,
        seed: 1,
        gpu_index: erc_kernels::open_gpu(0).ok().map(|gpu| gpu.index),
        thread_count,
        output_directory: directory.to_owned(),
        checkpoint_path: directory.join("checkpoint"),
    };

    // A frozen encoder runs before the first step, so it has its own benchmark.
    benchmark_frozen_encoder(criterion, &directory.join("encoder"));
    let is_trainable = |(_, model): &(_, serde_json::Value)| model["utterance"]["kind"] != "frozen";
    for (name, model) in list_models().into_iter().filter(is_trainable) {
        let is_episodic = model["head"]["kind"] == "prototypes";
        let execute_run = |steps: u32, test_episodes: u32| -> Outcome {
            let mut settings = json!({ "data": { "train": "small.csv" }, "model": model, "train": { "max_steps": steps } });
            if is_episodic {
                settings["data"]["train"] = json!("large.csv");
                settings["episodes"] = json!({ "dev": 1, "test": test_episodes });
            }
            let mut config = serde_json::from_value(settings).expect("valid settings");
            runner.resolve_paths(&mut config, &|_| directory.to_owned());
            let outcome = runner.execute_run(&config, &context, &mut |_| {});
            std::fs::remove_file(&context.checkpoint_path).expect("a run leaves its checkpoint");
            outcome.expect("a finished run")
        };
        let time_step = || execute_run(STEPS, 1).training.seconds / f64::from(STEPS);
        let time_test = || execute_run(1, 1000).tests[0].seconds;
        let test_name = if is_episodic {
            "1000 test episodes"
        } else {
            "40 test conversations"
        };

        let mut group = criterion.benchmark_group(name);
        group
            .sample_size(10)
            .sampling_mode(SamplingMode::Flat)
            .warm_up_time(Duration::from_millis(1))
            .measurement_time(Duration::from_secs(1));
        for (measure, seconds) in [
            ("training step", &time_step as &dyn Fn() -> f64),
            (test_name, &time_test),
        ] {
            group.bench_function(measure, |bencher| {
                bencher.iter_custom(|count| {
                    Duration::from_secs_f64((0..count).map(|_| seconds()).sum())
                });
            });
        }
        group.finish();
    }
}

fn benchmark_frozen_encoder(criterion: &mut Criterion, directory: &Path) {
    let [config, weights] = ["config.json", "model.safetensors"].map(|name| directory.join(name));
    let model = PretrainedModel::open(&config, &weights).expect("a valid model");
    let text = Vec::from_iter(1..=15);
    let mut group = criterion.benchmark_group("Frozen encoder");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for precision in [Precision::Fp32, Precision::Int8] {
        let encoder = FrozenEncoder::new(
            &FrozenConfig::default(),
            model.clone(),
            Compute::cpu(precision),
        )
        .expect("a loaded encoder");
        for text_count in [1, 100] {
            let (name, texts) = (precision.name(), vec![&text[..]; text_count]);
            group.bench_function(format!("{name}, {text_count} × 15 tokens"), |bencher| {
                bencher.iter(|| encoder.encode(&texts).expect("vectors"));
            });
        }
    }
    group.finish();
}

criterion_group!(benches, benchmark_runs);
criterion_main!(benches);
