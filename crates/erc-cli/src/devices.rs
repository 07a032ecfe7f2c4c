//! The value of `--devices`, and the devices that are chosen without it.

use std::str::FromStr;

use anyhow::{Result, ensure};
use erc_kernels::{Driver, Gpu, open_gpu};
use erc_sweep::Device;
use tracing::{info, warn};

/// The CPU, or at least one GPU with none twice.
#[derive(Clone, Debug)]
pub struct DeviceList(Vec<Device>);

impl DeviceList {
    pub fn cpu() -> Self {
        Self(vec![Device::Cpu])
    }

    pub fn is_cpu(&self) -> bool {
        self.0 == [Device::Cpu]
    }

    /// Opens the listed GPUs. An unusable one is an error, never a fallback to the CPU.
    pub fn open_gpus(&self) -> Result<Vec<Gpu>> {
        let gpus = self.0.iter().filter_map(|device| match *device {
            Device::Cpu => None,
            Device::Gpu(index) => Some(open_gpu(index)),
        });
        gpus.collect()
    }
}

impl FromStr for DeviceList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("cpu") {
            return Ok(Self::cpu());
        }
        let mut devices = Vec::new();
        for index in text.split(',') {
            let index = index
                .trim()
                .parse()
                .map_err(|_| "expected cpu, or GPU indices such as 0,1")?;
            if devices.contains(&Device::Gpu(index)) {
                return Err(format!(
                    "GPU {index} is named twice; use --jobs to share it"
                ));
            }
            devices.push(Device::Gpu(index));
        }
        Ok(Self(devices))
    }
}

/// Every usable GPU, unless the work is too short to benefit. An empty list means the CPU.
pub fn find_default_gpus(benefits_from_gpu: impl FnOnce() -> Result<bool>) -> Result<Vec<Gpu>> {
    if !Driver::is_installed() {
        return Ok(Vec::new());
    }
    if !benefits_from_gpu()? {
        info!(
            "note: the CPU is likely to finish before a GPU has started; --devices 0 overrides this"
        );
        return Ok(Vec::new());
    }
    let find_gpus = || {
        let Some(mut driver) = Driver::find()? else {
            return Ok(Vec::new());
        };
        let warn_unusable = |error: &anyhow::Error| warn!("{error:#}");
        let mut gpus = std::mem::take(&mut driver.gpus);
        gpus.retain(|gpu| gpu.check_capability().inspect_err(warn_unusable).is_ok());
        if !gpus.is_empty() {
            driver.load_operations()?;
        }
        anyhow::Ok(gpus)
    };
    let gpus = find_gpus().inspect_err(|error| warn!("the CPU is used, since {error:#}"));
    Ok(gpus.unwrap_or_default())
}

/// The GPU for a command that uses one device: the one requested, or else the first default one.
pub fn select_gpu(
    requested: Option<&DeviceList>,
    benefits_from_gpu: impl FnOnce() -> Result<bool>,
) -> Result<Option<usize>> {
    ensure!(
        requested.is_none_or(|list| list.0.len() == 1),
        "this command uses one device; give --devices cpu or one GPU number"
    );
    let gpus = match requested {
        Some(list) => list.open_gpus()?,
        None => find_default_gpus(benefits_from_gpu)?,
    };
    Ok(gpus.first().map(|gpu| gpu.index))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn malformed_lists_are_rejected() {
        for text in ["", "gpu", "cpu,0", "0,0", "-1"] {
            assert!(text.parse::<DeviceList>().is_err(), "{text}");
        }
    }
}
