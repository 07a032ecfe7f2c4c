//! The GPU's tensor code on a CPU: its results, its transfers, and what a graph assumes of it.

use std::collections::HashMap;

use erc_kernels::{Pass, TransferCount, take_transfer_count};

use super::*;

fn get_gpu_path(precision: Precision) -> Compute {
    Compute::cpu(precision).without_fused_kernels()
}

#[test]
fn padding_and_fused_adam_change_no_output_gradient_or_loss() -> Result<()> {
    let reference = Compute::cpu(Precision::Fp32);
    for family in list_families() {
        let expected = Results::of_family(&family, reference)?;
        for precision in [Precision::Fp32, Precision::Bf16] {
            let errors =
                Results::of_family(&family, get_gpu_path(precision))?.compare_with(&expected);
            let name = family.name;
            assert!(errors.are_acceptable(precision), "{name}: {errors:?}");
        }
    }
    let errors = Results::of_frozen_encoder(get_gpu_path(Precision::Fp32))?
        .compare_with(&Results::of_frozen_encoder(reference)?);
    assert!(errors.are_acceptable(Precision::Fp32), "{errors:?}");
    Ok(())
}

#[test]
fn a_wrong_result_is_not_acceptable() -> Result<()> {
    let (family, compute) = (&list_families()[0], Compute::cpu(Precision::Fp32));
    let expected = Results::of_family(family, compute)?;
    for (index, factor) in [(0, 1.2), (1, 1.05), (1, f64::NAN)] {
        let mut actual = Results::of_family(family, compute)?;
        actual.training.as_mut().unwrap()[index] *= factor;
        let errors = actual.compare_with(&expected);
        assert!(!errors.are_acceptable(Precision::Bf16));
    }
    Ok(())
}

#[test]
fn a_training_step_makes_one_upload_and_no_download() -> Result<()> {
    for family in list_families() {
        let mut model = family.create_model(get_gpu_path(Precision::Bf16))?;
        let mut adam = Adam::new(&model);
        take_transfer_count();
        let _ = adam.train(&mut model, &family.draw_batch(0), 0, STEP);
        let expected = TransferCount {
            uploads: 1,
            downloads: 0,
        };
        assert_eq!(take_transfer_count(), expected, "{}", family.name);
    }
    Ok(())
}

/// A graph runs the operations that were planned for one batch on the upload of another.
#[test]
fn a_plan_serves_any_batch_of_its_signature() -> Result<()> {
    for family in list_families() {
        let model = family.create_model(get_gpu_path(Precision::Fp32))?;
        let (mut first_seeds, mut replay_count) = (HashMap::new(), 0);
        for seed in 0..20 {
            let labelled = family.draw_batch(seed);
            let staging = &mut model.create_training_staging(&labelled.batch);
            let own_plan = model.plan_loss(&labelled, staging);
            let signature = staging.signature().clone();
            let first_seed = *first_seeds.entry(signature).or_insert(seed);
            if first_seed == seed || !staging.is_padded() {
                continue;
            }
            let captured = family.draw_batch(first_seed);
            let captured_staging = &mut model.create_training_staging(&captured.batch);
            let captured_plan = model.plan_loss(&captured, captured_staging);
            let [expected, actual] = [own_plan, captured_plan]
                .map(|plan| plan(&mut Pass::start(staging, Mode::Train { seed })).loss);
            assert!(actual.equal(&expected), "{}, seed {seed}", family.name);
            replay_count += 1;
        }
        let is_replayed = !["WarmProto-CRF", "KET", "CoMPM"].contains(&family.name);
        assert_eq!(replay_count >= 10, is_replayed, "{}", family.name);
    }
    Ok(())
}
