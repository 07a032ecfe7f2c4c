//! Chooses the default devices of a local sweep, and the number of concurrent runs on each.

use std::num::NonZeroUsize;

use anyhow::Result;
use erc_kernels::Gpu;
use erc_sweep::{Device, Plan};
use erc_train::{Config, Runner};
use itertools::Itertools;

use crate::devices::find_default_gpus;

/// The devices for the pending runs of `plan`, and how many runs share each.
pub fn place_runs(
    plan: &Plan<'_>,
    runner: &Runner,
    requested_gpus: Option<Vec<Gpu>>,
    requested_jobs: Option<NonZeroUsize>,
) -> Result<(Vec<Device>, NonZeroUsize)> {
    let list_configs = || {
        let variants = plan.pending_runs().map(|run| run.variant);
        let variants = variants.unique_by(|variant| &variant.settings_hash);
        variants.map(|variant| variant.parse_config::<Config>())
    };
    let benefits_from_gpu = || {
        let benefits = list_configs().map(|config| runner.benefits_from_gpu(&config?));
        benefits.process_results(|mut benefits| benefits.contains(&true))
    };
    let gpus = requested_gpus.map_or_else(|| find_default_gpus(benefits_from_gpu), Ok)?;
    if gpus.is_empty() {
        let jobs = requested_jobs.unwrap_or(NonZeroUsize::MIN);
        return Ok((vec![Device::Cpu], jobs));
    }
    let devices = gpus.iter().map(|gpu| Device::Gpu(gpu.index)).collect();
    if let Some(jobs) = requested_jobs {
        return Ok((devices, jobs));
    }
    let memories = list_configs().map(|config| runner.estimate_gpu_memory(&config?));
    let run_memory = memories
        .process_results(|memories| memories.max())?
        .unwrap_or(1);
    let free_memories = Vec::from_iter(gpus.iter().map(Gpu::query_free_memory));
    let (run_count, core_count) = (plan.pending_runs().count(), erc_infer::count_cores());
    let jobs = count_jobs(&free_memories, run_memory, run_count, core_count);
    Ok((devices, jobs))
}

/// The runs per GPU, limited by the least free memory, `core_count` and `run_count`.
fn count_jobs(
    free_memories: &[usize],
    run_memory: usize,
    run_count: usize,
    core_count: usize,
) -> NonZeroUsize {
    let gpu_count = free_memories.len();
    let by_memory = free_memories.iter().map(|free| free / run_memory);
    let limits = by_memory.chain([core_count / gpu_count, run_count.div_ceil(gpu_count)]);
    limits
        .min()
        .and_then(NonZeroUsize::new)
        .unwrap_or(NonZeroUsize::MIN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_are_limited_by_memory_cores_and_runs() {
        for (free_memories, run_memory, run_count, core_count, expected) in [
            (&[80][..], 3, 24, 16, 16),
            (&[80], 17, 24, 16, 4),
            (&[80], 3, 8, 16, 8),
            (&[80, 80], 3, 24, 16, 8),
            (&[80, 7], 3, 24, 16, 2),
            (&[80, 80], 3, 3, 16, 2),
            (&[8], 17, 24, 16, 1),
            (&[80, 80], 3, 24, 1, 1),
        ] {
            let jobs = count_jobs(free_memories, run_memory, run_count, core_count);
            assert_eq!(jobs.get(), expected, "{free_memories:?}, {run_memory}");
        }
    }
}
