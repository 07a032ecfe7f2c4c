//! Where a model computes, and in which number format.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tch::{Device, Kind};

use crate::cpu::int8::kernel::TileKernel;
use crate::driver::open_gpu;

/// The number format of encoders that multiply matrices for every token. Everything else, and
/// the weights that the optimiser keeps, are always `fp32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// `bf16` where the hardware multiplies it natively, and otherwise `fp32`.
    #[default]
    Auto,
    /// 32 bits.
    Fp32,
    /// 16 bits, with the range of `fp32`.
    Bf16,
    /// 8-bit integer products in the dense layers of a frozen encoder on a CPU, and `fp32` elsewhere.
    Int8,
}

impl Precision {
    /// As experiment files and records write it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Fp32 => "fp32",
            Self::Bf16 => "bf16",
            Self::Int8 => "int8",
        }
    }

    /// What `auto` means for a frozen encoder on this CPU: `int8` if it has AVX2 or later.
    pub fn select_for_frozen_on_cpu() -> Self {
        if TileKernel::has_native() {
            Self::Int8
        } else {
            Compute::cpu(Self::Auto).precision()
        }
    }

    fn choose_kind(self, has_bf16: bool) -> Kind {
        if self == Self::Bf16 || self == Self::Auto && has_bf16 {
            Kind::BFloat16
        } else {
            Kind::Float
        }
    }
}

/// The calls that only a GPU can run, and that are in use. The plain path replaces the others.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GpuCalls {
    pub(crate) flash_attention: bool,
    pub(crate) efficient_attention: bool,
    pub(crate) graphs: bool,
}

/// A device and the way to use it.
#[derive(Clone, Copy, Debug)]
pub struct Compute {
    /// Where the tensors are.
    pub device: Device,
    /// The format of token-level activations.
    pub token_kind: Kind,
    pub(crate) is_int8: bool,
    pub(crate) fused: bool,
    pub(crate) calls: GpuCalls,
}

impl Compute {
    /// The CPU, with this crate's fused kernels.
    pub fn cpu(precision: Precision) -> Self {
        Self {
            device: Device::Cpu,
            token_kind: precision.choose_kind(cpu_has_bf16()),
            is_int8: precision == Precision::Int8,
            fused: true,
            calls: GpuCalls::default(),
        }
    }

    /// A GPU by its index, or else the CPU. A GPU that cannot be used is an error that says why.
    pub fn open(gpu_index: Option<usize>, precision: Precision) -> Result<Self> {
        let Some(index) = gpu_index else {
            return Ok(Self::cpu(precision));
        };
        ensure!(
            precision != Precision::Int8,
            "the precision int8 runs only on a CPU, and the device is GPU {index}: pass `--devices cpu`, or use the precision auto"
        );
        let is_ampere_or_later = open_gpu(index)?.is_ampere_or_later();
        Ok(Self {
            device: Device::Cuda(index),
            token_kind: precision.choose_kind(is_ampere_or_later),
            is_int8: false,
            fused: false,
            calls: GpuCalls {
                flash_attention: is_ampere_or_later,
                efficient_attention: true,
                graphs: true,
            },
        })
    }

    /// Whether the fused CPU kernels are used.
    pub fn is_fused(self) -> bool {
        self.fused
    }

    /// Whether the device is a GPU.
    pub fn is_gpu(self) -> bool {
        self.device.is_cuda()
    }

    pub(crate) fn uses_flash_attention(self) -> bool {
        self.calls.flash_attention && self.token_kind == Kind::BFloat16
    }

    /// Whether a training step may round the operands of its `f32` products to TF32.
    pub(crate) fn allows_tf32(self) -> bool {
        self.token_kind == Kind::BFloat16
    }

    /// The tokens of an evaluation batch. A CPU keeps their activations in cache, and a GPU needs
    /// many to be busy.
    pub fn evaluation_token_count(self, on_cpu: usize) -> usize {
        if self.is_gpu() { 32_768 } else { on_cpu }
    }

    /// The number format of token-level products: `int8`, `bf16` or `fp32`.
    pub fn precision(self) -> Precision {
        if self.is_int8 {
            Precision::Int8
        } else if self.token_kind == Kind::BFloat16 {
            Precision::Bf16
        } else {
            Precision::Fp32
        }
    }

    /// Takes the path of a GPU on any device, so that a CPU can check it.
    pub fn without_fused_kernels(self) -> Self {
        Self {
            fused: false,
            ..self
        }
    }
}

#[cfg(target_arch = "x86_64")]
fn cpu_has_bf16() -> bool {
    is_x86_feature_detected!("avx512bf16")
}

#[cfg(not(target_arch = "x86_64"))]
fn cpu_has_bf16() -> bool {
    false
}

#[test]
fn int8_on_a_gpu_is_an_error() {
    let error = Compute::open(Some(0), Precision::Int8).unwrap_err();
    assert!(error.to_string().contains("only on a CPU"), "{error}");
}
