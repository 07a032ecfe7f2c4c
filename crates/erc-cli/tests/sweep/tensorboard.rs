//! The TensorBoard event files of sweeps and of `erc train`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Stdio;

use crate::common::list_files;
use crate::experiment::{EXPERIMENT, SWEEP, create_project, list_run_files, read_records};
use crate::processes::{BackgroundProcess, wait_until};

/// The steps and values of each tag.
type Scalars = BTreeMap<String, Vec<(u64, f32)>>;

fn take_varint(bytes: &mut &[u8]) -> u64 {
    let length = bytes.iter().position(|byte| *byte < 0x80).unwrap() + 1;
    let digits = bytes.split_off(..length).unwrap().iter().rev();
    digits.fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f))
}

/// The encoded values of the field with `number` in a Protocol Buffers `message`.
fn list_fields(mut message: &[u8], number: u64) -> Vec<&[u8]> {
    let mut values = Vec::new();
    while !message.is_empty() {
        let key = take_varint(&mut message);
        let length = match key & 7 {
            0 => message.iter().position(|byte| *byte < 0x80).unwrap() + 1,
            1 => 8,
            2 => take_varint(&mut message) as usize,
            _ => 4,
        };
        let value = message.split_off(..length).unwrap();
        values.extend((key >> 3 == number).then_some(value));
    }
    values
}

/// Reads the files in order. As in TensorBoard, a session's start discards the steps from its own.
fn read_scalars(directory: &Path) -> Scalars {
    let (mut scalars, mut paths) = (Scalars::new(), list_files(directory));
    paths.sort();
    for path in paths {
        let contents = fs::read(path).unwrap();
        let mut bytes = &contents[..];
        while let Some(header) = bytes.split_off(..12) {
            let length = usize::from_le_bytes(header[..8].try_into().unwrap());
            let event = &bytes.split_off(..length + 4).unwrap()[..length];
            let step = list_fields(event, 2).first_mut().map_or(0, take_varint);
            if !list_fields(event, 7).is_empty() {
                scalars
                    .values_mut()
                    .for_each(|points| points.retain(|point| point.0 < step));
            }
            for value in list_fields(event, 5)
                .into_iter()
                .flat_map(|summary| list_fields(summary, 1))
            {
                let tag = String::from_utf8(list_fields(value, 1)[0].into()).unwrap();
                let number = f32::from_le_bytes(list_fields(value, 2)[0].try_into().unwrap());
                scalars.entry(tag).or_default().push((step, number));
            }
        }
    }
    scalars
}

#[test]
fn a_resumed_run_has_each_step_once_and_agrees_with_its_record() {
    let training = "max_epochs = 30\npatience = 30\nwarmup_steps = 2";
    let experiment = EXPERIMENT
        .replace("[1, 2]", "[1]")
        .replace("max_epochs = 2", training);
    let (fixture, command) = (create_project(&experiment), format!("{SWEEP} --only Full"));
    let mut sweep = BackgroundProcess::start(&fixture, &command, &[], Stdio::null());
    wait_until("an epoch is saved", || {
        !list_run_files(&fixture, "bookmark").is_empty()
    });
    sweep.signal_group("KILL");
    sweep.wait_for_exit();
    fixture.run_ok(&command);

    let record = read_records(&fixture).remove(0);
    let path = format!("results/tensorboard/study/Full/seed-1-{}", &record.id[..8]);
    let directory = fixture.get_path(&path);
    assert!(directory.join("events.out.tfevents.000002").exists());
    assert_eq!(fixture.read("results/tensorboard/.gitignore"), "*\n");
    let scalars = read_scalars(&directory);
    let losses = &scalars["train/loss"];
    assert!(losses.iter().map(|point| point.0).eq(1..=90));
    assert_eq!(
        scalars["train/learning_rate"][..3],
        [(1, 0.0), (2, 5e-4), (3, 1e-3)]
    );
    let (curve, scores) = (
        &record.outcome.training.curve,
        &scalars["validation/emotion_micro_f1"],
    );
    assert_eq!(scores.len(), 30);
    for ((epoch, losses), score) in curve.iter().zip(losses.chunks(3)).zip(scores) {
        assert_eq!(*score, (losses[2].0, epoch.dev_score as f32));
        let loss_sum: f64 = losses.iter().map(|point| f64::from(point.1)).sum();
        assert_eq!(loss_sum / 3.0, epoch.loss);
    }
}

#[test]
fn train_keeps_its_events_in_the_model_directory() {
    let fixture = create_project(EXPERIMENT);
    fixture.run_ok("train study.toml --out model --devices cpu --seed 7");
    let scalars = read_scalars(&fixture.get_path("model/tensorboard/Full/seed-7"));
    assert_eq!(scalars["train/epoch"], [(3, 1.0), (6, 2.0)]);
    assert!(!scalars.contains_key("train/pretrained_learning_rate"));
}
