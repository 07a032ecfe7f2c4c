//! A model's trainable tensors, in a fixed order.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use erc_kernels::{Compute, Precision, Weight};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tch::{Device, Kind, TchError, Tensor};

/// Every trainable tensor of a model.
pub struct Weights {
    pub(crate) all: Vec<Weight>,
}

/// Named tensors.
#[derive(Default)]
pub struct Snapshot(pub Vec<(String, Tensor)>);

impl Snapshot {
    /// Reads a safetensors file.
    pub fn read(path: &Path) -> Result<Self> {
        let tensors = Tensor::read_safetensors(path).map_err(convert_file_error);
        Ok(Self(tensors.with_context(|| {
            format!("cannot read the weights in {}", path.display())
        })?))
    }

    /// Fills every tensor of `targets` from the one of its name, or none if one does not fit.
    pub(crate) fn copy_into(&self, targets: Self) -> Result<()> {
        let by_name: HashMap<_, _> = self.0.iter().map(|(name, x)| (name, x)).collect();
        for (name, target) in &targets.0 {
            let Some(source) = by_name.get(name) else {
                bail!("the weight `{name}` is missing");
            };
            let (actual, expected) = (source.size(), target.size());
            ensure!(
                actual == expected,
                "the weight `{name}` is {actual:?}, not {expected:?}"
            );
        }
        for (name, mut target) in targets.0 {
            target.copy_(by_name[&name]);
        }
        Ok(())
    }

    /// Writes a safetensors file.
    pub fn write(&self, path: &Path) -> Result<()> {
        Tensor::write_safetensors(&self.0, path)
            .map_err(convert_file_error)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

/// tch's version of safetensors displays its errors in their `Debug` form, and tch does not export
/// their type, so an operating system's error code can only be taken from that text.
fn convert_file_error(error: TchError) -> anyhow::Error {
    let TchError::SafeTensorError { err, .. } = error else {
        return error.into();
    };
    let text = err.to_string();
    let parse_code = |rest: &str| rest.split(',').next()?.parse().ok();
    match text
        .strip_prefix("IoError(Os { code: ")
        .and_then(parse_code)
    {
        Some(code) => io::Error::from_raw_os_error(code).into(),
        None if text.starts_with("IoError") => anyhow!("the file system reported an error"),
        None => anyhow!("it is truncated, or is not a valid safetensors file"),
    }
}

impl Weights {
    /// The weights' names, in the order of [`Weights::compute_gradients`].
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|weight| weight.name.as_str())
    }

    /// The gradient of `loss` for each weight; undefined where it does not depend on one.
    pub fn compute_gradients(&self, loss: &Tensor) -> Vec<Tensor> {
        let inputs: Vec<&Tensor> = self.all.iter().map(|weight| &weight.working).collect();
        Tensor::run_backward(&[loss], &inputs, false, false)
    }

    /// The current values without a copy, so that they change with the next step.
    pub fn share_tensors(&self) -> Snapshot {
        Snapshot(
            self.all
                .iter()
                .map(|weight| (weight.name.clone(), weight.master.shallow_clone()))
                .collect(),
        )
    }

    /// Copies the current values to the CPU.
    pub fn take_snapshot(&self) -> Snapshot {
        let copy = |(name, x): (String, Tensor)| {
            (name, x.to_device_(Device::Cpu, Kind::Float, false, true))
        };
        Snapshot(self.share_tensors().0.into_iter().map(copy).collect())
    }

    /// Moves `average`, which is empty or came from this model, the fraction `rate` of the way to the current values.
    pub fn update_average(&self, average: &mut Snapshot, rate: f64) {
        if average.0.is_empty() {
            *average = self.take_snapshot();
        }
        let mut by_name: HashMap<_, _> =
            average.0.iter_mut().map(|(name, x)| (&*name, x)).collect();
        for Weight { name, master, .. } in &self.all {
            let mean = by_name
                .get_mut(name)
                .expect("an average holds every weight");
            **mean = mean.to_device(master.device()).lerp_(master, rate);
        }
    }

    /// Takes the values of a snapshot, which must hold every weight in its shape.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        snapshot.copy_into(self.share_tensors())?;
        for weight in self.all.iter().filter(|weight| weight.is_narrowed()) {
            weight.working.detach().copy_(&weight.master);
        }
        Ok(())
    }
}

/// Creates weights. It draws from its own generator, so every device starts from the same values.
pub(crate) struct Builder {
    pub(crate) compute: Compute,
    rng: ChaCha8Rng,
    all: Vec<Weight>,
    is_frozen: bool,
    /// While it is set, new weights are frozen, and each dense layer gets an adapter of this rank.
    pub(crate) lora_rank: Option<usize>,
}

impl Builder {
    pub(crate) fn new(compute: Compute, seed: u64) -> Self {
        Self {
            compute,
            rng: ChaCha8Rng::seed_from_u64(seed),
            all: Vec::new(),
            is_frozen: false,
            lora_rank: None,
        }
    }

    /// For weights that are never trained, and so need no `f32` copy.
    pub(crate) fn new_frozen(compute: Compute) -> Self {
        Self {
            is_frozen: true,
            ..Self::new(compute, 0)
        }
    }

    /// Values drawn uniformly within `±bound`.
    pub(crate) fn draw_uniform(&mut self, shape: &[usize], bound: f32) -> Tensor {
        let draws = (0..shape.iter().product()).map(|_| self.rng.random_range(-bound..bound));
        let shape: Vec<i64> = shape.iter().map(|&size| size as i64).collect();
        Tensor::from_slice(&draws.collect::<Vec<f32>>()).view(&shape[..])
    }

    /// PyTorch's initial values for a layer whose units each read `fan_in` inputs.
    pub(crate) fn draw_for_fan_in(&mut self, shape: &[usize], fan_in: usize) -> Tensor {
        self.draw_uniform(shape, (fan_in as f32).sqrt().recip())
    }

    fn move_to_device(&self, values: Tensor) -> Tensor {
        let values = values.to_device(self.compute.device);
        values.to_kind(Kind::Float).contiguous()
    }

    /// Whether a transformer's dense layers are stored as int8.
    pub(crate) fn quantises_weights(&self) -> bool {
        self.is_frozen && self.compute.precision() == Precision::Int8
    }

    fn is_trainable(&self) -> bool {
        !self.is_frozen && self.lora_rank.is_none()
    }

    /// Gives the tensor that the forward pass reads as `kind`, which is trained unless it is frozen.
    pub(crate) fn add_weight(&mut self, name: String, values: Tensor, kind: Kind) -> Tensor {
        if self.is_trainable() {
            self.add_trainable_weight(name, values, kind)
        } else {
            self.move_to_device(values).to_kind(kind)
        }
    }

    pub(crate) fn add_trainable_weight(
        &mut self,
        name: String,
        values: Tensor,
        kind: Kind,
    ) -> Tensor {
        let master = self.move_to_device(values);
        let working = master.to_kind(kind).detach().set_requires_grad(true);
        let handle = working.shallow_clone();
        self.all.push(Weight {
            name,
            master,
            working,
            is_pretrained: false,
            decays: true,
        });
        handle
    }

    /// As [`Builder::add_weight`], for an `f32` table that is exempt from weight decay.
    pub(crate) fn add_word_embeddings(&mut self, name: String, values: Tensor) -> Tensor {
        let handle = self.add_weight(name, values, Kind::Float);
        if self.is_trainable()
            && let Some(weight) = self.all.last_mut()
        {
            weight.decays = false;
        }
        handle
    }

    /// Puts `scope` before the name of each weight that `add_weights` adds.
    pub(crate) fn add_scoped<T>(
        &mut self,
        scope: &str,
        add_weights: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let first_index = self.all.len();
        let result = add_weights(self);
        for weight in &mut self.all[first_index..] {
            weight.name = format!("{scope}.{}", weight.name);
        }
        result
    }

    /// Gives the weights added so far the learning rate of pretrained ones.
    pub(crate) fn mark_all_pretrained(&mut self) {
        self.all
            .iter_mut()
            .for_each(|weight| weight.is_pretrained = true);
    }

    pub(crate) fn finish(self) -> Weights {
        Weights { all: self.all }
    }
}
