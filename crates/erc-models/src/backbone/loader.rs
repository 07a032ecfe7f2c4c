//! Registers a pretrained model's tensors under their published names.

use anyhow::Result;
use erc_kernels::ops::{Norm, PreNorm};
use tch::{Kind, Tensor};

use super::adapter::Adapter;
use super::weight_file::WeightSource;
use crate::layers::Dense;
use crate::weights::Builder;

pub(crate) struct Loader<'a> {
    pub(super) weights: &'a WeightSource,
    /// Merged into each dense layer, in this order.
    pub(super) adapters: &'a [Adapter],
    pub(super) builder: &'a mut Builder,
}

impl Loader<'_> {
    /// The format of the dense layers' weights and outputs.
    pub(super) fn get_token_kind(&self) -> Kind {
        self.builder.compute.token_kind
    }

    pub(super) fn load_weight(
        &mut self,
        name: &str,
        shape: &[usize],
        kind: Kind,
    ) -> Result<Tensor> {
        let values = self.weights.read_weight(name, shape)?;
        Ok((self.builder).add_weight(format!("utterance.{name}"), values, kind))
    }

    pub(super) fn load_norm(
        &mut self,
        name: &str,
        width: usize,
        epsilon: f64,
        input_kind: Kind,
    ) -> Result<Norm> {
        let kind = Norm::choose_weight_kind(self.builder.compute, input_kind);
        Ok(Norm {
            gain: self.load_weight(&format!("{name}.weight"), &[width], kind)?,
            shift: self.load_weight(&format!("{name}.bias"), &[width], kind)?,
            epsilon,
        })
    }

    pub(super) fn load_pre_norm(
        &mut self,
        name: &str,
        settings: PreNormSettings,
    ) -> Result<PreNorm> {
        let mut load =
            |suffix| self.load_weight(&format!("{name}.{suffix}"), &[settings.width], Kind::Float);
        Ok(PreNorm {
            gain: load("weight")?,
            shift: settings.has_shift.then(|| load("bias")).transpose()?,
            epsilon: settings.epsilon,
            is_centred: settings.is_centred,
        })
    }

    /// One layer from the `parts` under `parent`, each a name and a number of outputs. They are
    /// stacked so that they take one product.
    pub(super) fn load_dense(
        &mut self,
        parent: &str,
        parts: &[(&str, usize)],
        input_count: usize,
        has_bias: bool,
    ) -> Result<Dense> {
        let (names, output_counts): (Vec<&str>, Vec<usize>) = parts.iter().copied().unzip();
        let joined = format!("{parent}.{}", names.join("+"));
        let read_stacked = |suffix: &str, row_shape: &[usize]| {
            let read_part = |name: &str, row_count: usize| {
                (self.weights).read_weight(name, &[&[row_count], row_shape].concat())
            };
            // A model that was fine-tuned here has them stacked already.
            let whole = format!("{joined}.{suffix}");
            if parts.len() == 1 || self.weights.contains(&whole) {
                return read_part(&whole, output_counts.iter().sum());
            }
            let values = (parts.iter())
                .map(|(part, count)| read_part(&format!("{parent}.{part}.{suffix}"), *count));
            Ok(Tensor::cat(&values.collect::<Result<Vec<_>>>()?, 0))
        };
        let mut weight = read_stacked("weight", &[input_count])?;
        let bias = has_bias.then(|| read_stacked("bias", &[])).transpose()?;
        let (name, kind) = (format!("utterance.{joined}"), self.get_token_kind());
        for adapter in self.adapters {
            adapter.merge_into(&name, &mut weight)?;
        }
        Ok(Dense::from_values(self.builder, &name, weight, bias, kind))
    }
}

/// What all of a model's [`PreNorm`]s share.
#[derive(Clone, Copy)]
pub(super) struct PreNormSettings {
    pub(super) width: usize,
    pub(super) epsilon: f64,
    pub(super) is_centred: bool,
    pub(super) has_shift: bool,
}
