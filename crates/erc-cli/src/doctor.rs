//! The command `doctor`, which lists what is installed and compares each device with the CPU.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow, ensure};
use erc_kernels::Driver;
use erc_models::diagnostics::{Family, Results, list_families};
use erc_models::{Compute, Precision};
use erc_sweep::Device;

use crate::{console, executor};

const HEADER: [&str; 8] = [
    "device",
    "precision",
    "model",
    "outputs",
    "gradients",
    "losses",
    "graphs",
    "result",
];

pub fn run_doctor() -> Result<()> {
    let directory = executor::find_libtorch_directory();
    let directory = directory.map(|path| format!(" in {}", path.display()));
    console::write_stdout(&format!(
        "libtorch {}{}\n",
        env!("ERC_LIBTORCH_VERSION"),
        directory.unwrap_or_default()
    ))?;
    let native_precision = Compute::cpu(Precision::Auto).precision();
    console::write_stdout(&format!(
        "CPU: {} cores, on which `auto` means {}, and {} for a frozen encoder\n",
        erc_infer::count_cores(),
        native_precision.name(),
        Precision::select_for_frozen_on_cpu().name()
    ))?;
    let mut problems = Vec::new();
    let gpu_indices = list_gpus(&mut problems)?;

    // The reference is the CPU's own kernels, so in fp32 the CPU is tested through libtorch's.
    let mut targets = vec![(
        Device::Cpu,
        Compute::cpu(Precision::Fp32).without_fused_kernels(),
    )];
    targets.extend(
        (native_precision == Precision::Bf16)
            .then(|| (Device::Cpu, Compute::cpu(native_precision))),
    );
    targets.push((Device::Cpu, Compute::cpu(Precision::Int8)));
    let families = list_families();
    for index in gpu_indices {
        let native_precision = Compute::open(Some(index), Precision::Auto)?.precision();
        for precision in [Precision::Fp32]
            .into_iter()
            .chain(Some(native_precision).filter(|&native| native != Precision::Fp32))
        {
            let mut compute = Compute::open(Some(index), precision)?;
            problems.extend(compute.verify_graphs());
            for family in &families {
                problems.extend(family.architecture.verify_attention(&mut compute));
            }
            targets.push((Device::Gpu(index), compute));
        }
    }

    let mut lines = vec![HEADER.map(String::from).to_vec()];
    for family in families.iter().map(Some).chain([None]) {
        let name = family.map_or("Frozen encoder", |family| family.name);
        let expected = compute_results(family, Compute::cpu(Precision::Fp32))?;
        for &(device, compute) in &targets {
            let precision = compute.precision();
            if precision == Precision::Int8 && family.is_some() {
                continue;
            }
            let mut line = vec![device.to_string(), precision.name().into(), name.into()];
            let comparison = compute_results(family, compute).and_then(|actual| {
                let errors = actual.compare_with(&expected);
                let format_error =
                    |error: Option<f64>| error.map_or("-".into(), |error| format!("{error:.1e}"));
                line.extend(
                    [Some(errors.outputs), errors.gradients, errors.losses].map(format_error),
                );
                line.push(actual.graph_count.to_string());
                ensure!(
                    errors.are_acceptable(precision),
                    "its results differ from the CPU's"
                );
                Ok(())
            });
            line.resize(HEADER.len() - 1, "-".into());
            line.push(if comparison.is_ok() { "ok" } else { "FAILED" }.into());
            lines.push(line);
            problems.extend(
                comparison
                    .err()
                    .map(|error| format!("{name} on {device} in {}: {error:#}", precision.name())),
            );
        }
    }
    console::write_stdout("\nRelative errors against the CPU in fp32:\n")?;
    console::write_stdout(&erc_report::align_columns(&lines))?;
    ensure!(
        problems.is_empty(),
        "not every check passed:\n  {}",
        problems.join("\n  ")
    );
    Ok(())
}

/// Prints the driver and its GPUs, and returns the indices of the usable ones.
fn list_gpus(problems: &mut Vec<String>) -> Result<Vec<usize>> {
    let mut record_check = |check: Result<()>| {
        check
            .map_err(|error| problems.push(format!("{error:#}")))
            .is_ok()
    };
    let driver = match Driver::find() {
        Ok(Some(driver)) => driver,
        Ok(None) if Driver::is_installed() => {
            return console::write_stdout("No GPU is visible\n").map(|()| Vec::new());
        }
        Ok(None) => {
            return console::write_stdout("No NVIDIA driver is installed\n").map(|()| Vec::new());
        }
        Err(error) => {
            record_check(Err(error));
            return Ok(Vec::new());
        }
    };
    console::write_stdout(&format!("{driver}\n"))?;
    let (has_operations, mut indices) = (record_check(driver.load_operations()), Vec::new());
    for gpu in &driver.gpus {
        console::write_stdout(&format!("{gpu}\n"))?;
        indices
            .extend((record_check(gpu.check_capability()) && has_operations).then_some(gpu.index));
    }
    Ok(indices)
}

/// Computes the results of `family`, or with `None` of a frozen encoder. A panic becomes an error.
fn compute_results(family: Option<&Family>, compute: Compute) -> Result<Results> {
    let results = catch_unwind(AssertUnwindSafe(|| match family {
        Some(family) => Results::of_family(family, compute),
        None => Results::of_frozen_encoder(compute),
    }));
    results.unwrap_or_else(|_| Err(anyhow!("libtorch failed with the message above")))
}
