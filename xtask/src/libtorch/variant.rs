//! Which wheels, and which of their libraries, each platform needs.

use std::env::consts::{ARCH, OS};
use std::path::Path;

use anyhow::{Result, bail};

use super::external::EXTERNAL_HINT;
use super::version::VERSION;

/// The NVIDIA wheels that `libtorch_cpu` links to, with or without a GPU.
const CPU_WHEELS: &[&str] = &["nvidia-cuda-cupti==13.0.85", "nvidia-cuda-runtime==13.0.96"];

/// The rest of the NVIDIA wheels that torch's own requires, at the versions that it requires.
const GPU_WHEELS: &[&str] = &[
    "nvidia-cublas==13.1.0.3",
    "nvidia-cuda-nvrtc==13.0.88",
    "nvidia-cudnn-cu13==9.19.0.56",
    "nvidia-cufft==12.0.0.61",
    "nvidia-cufile==1.15.1.6",
    "nvidia-curand==10.4.0.35",
    "nvidia-cusolver==12.0.4.66",
    "nvidia-cusparse==12.6.3.3",
    "nvidia-cusparselt-cu13==0.8.0",
    "nvidia-nccl-cu13==2.28.9",
    "nvidia-nvjitlink==13.0.88",
    "nvidia-nvshmem-cu13==3.4.5",
    "nvidia-nvtx==13.0.85",
];

/// The libraries that a CPU run loads.
pub const CPU_LIBRARIES: &[&str] = &[
    "libtorch_cpu.so",
    "libc10.so",
    "libgomp.so.1",
    "libcudart.so.13",
    "libcupti.so.13",
];

/// NVIDIA's libraries load each other by name at run time, so all of them are kept.
const GPU_LIBRARIES: &[&str] = &[
    "libtorch.so",
    "libtorch_cpu.so",
    "libtorch_cuda*.so",
    "libtorch_nvshmem.so",
    "libc10*.so",
    "libcaffe2_nvrtc.so",
    "libgomp.so.1",
    "libcu*.so*",
    "libnccl.so*",
    "libnv*.so*",
];

const APPLE_LIBRARIES: &[&str] = &[
    "libtorch.dylib",
    "libtorch_cpu.dylib",
    "libc10.dylib",
    "libomp.dylib",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variant {
    LinuxCpu,
    LinuxCuda,
    AppleCpu,
}

impl Variant {
    pub fn detect(cuda_flag: bool, cuda_cached: bool) -> Result<Self> {
        Self::select((OS, ARCH), cuda_flag, cuda_cached || has_nvidia_gpu())
    }

    fn select(platform: (&str, &str), require_cuda: bool, prefer_cuda: bool) -> Result<Self> {
        Ok(match platform {
            ("linux", "x86_64") if require_cuda || prefer_cuda => Self::LinuxCuda,
            ("linux", "x86_64") => Self::LinuxCpu,
            ("macos", "aarch64") if require_cuda => bail!("macOS has no CUDA: omit --cuda"),
            ("macos", "aarch64") => Self::AppleCpu,
            (os, arch) => bail!(
                "libtorch {VERSION} is provisioned for Linux x86-64 and Apple silicon, and this is \
                 {os} on {arch}. {EXTERNAL_HINT}"
            ),
        })
    }

    /// Names the platform too, since machines can share a home directory.
    pub fn name(self) -> &'static str {
        match self {
            Self::LinuxCpu => "linux-x86_64-cpu",
            Self::LinuxCuda => "linux-x86_64-cuda",
            Self::AppleCpu => "macos-arm64-cpu",
        }
    }

    /// The pip requirement specifiers.
    pub fn requirements(self) -> Vec<String> {
        let nvidia = match self {
            Self::LinuxCpu => CPU_WHEELS.to_vec(),
            Self::LinuxCuda => [CPU_WHEELS, GPU_WHEELS].concat(),
            Self::AppleCpu => Vec::new(),
        };
        // `==` would also accept builds such as `+cu128`, which need other libraries.
        let mut requirements = vec![format!("torch==={VERSION}")];
        requirements.extend(nvidia.into_iter().map(String::from));
        requirements
    }

    /// Glob patterns for the file names of the libraries to keep. Each must match.
    pub fn libraries(self) -> &'static [&'static str] {
        match self {
            Self::LinuxCpu => CPU_LIBRARIES,
            Self::LinuxCuda => GPU_LIBRARIES,
            Self::AppleCpu => APPLE_LIBRARIES,
        }
    }
}

fn has_nvidia_gpu() -> bool {
    // WSL has the driver's library but not its device.
    ["/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1"]
        .iter()
        .any(|path| Path::new(path).exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuda_is_selected_only_if_required_or_preferred() {
        let linux =
            |require, prefer| Variant::select(("linux", "x86_64"), require, prefer).unwrap();
        assert_eq!(linux(false, false), Variant::LinuxCpu);
        assert_eq!(linux(true, false), Variant::LinuxCuda);
        assert_eq!(linux(false, true), Variant::LinuxCuda);

        let apple = |require| Variant::select(("macos", "aarch64"), require, true).ok();
        assert_eq!(apple(false), Some(Variant::AppleCpu));
        assert_eq!(apple(true), None);
    }

    #[test]
    fn unsupported_platform_error_mentions_the_variable() {
        let error = Variant::select(("linux", "aarch64"), false, false).unwrap_err();
        assert!(error.to_string().contains("LIBTORCH"));
    }
}
