//! Frozen token vectors, which are an input of a model and no part of its weights.

use std::cell::RefCell;
use std::rc::Rc;

use erc_kernels::ops::{Bags, Neighbour};
use erc_kernels::{Compute, Mode, Pass, Precision, Staging};
use tch::Tensor;

/// One vector per token id. A trained model works with any table drawn from the same source,
/// whatever words that table holds. Clones share their memory.
#[derive(Clone, Debug)]
pub struct TokenTable {
    /// `[tokens, width]`, on the CPU.
    vectors: Rc<Tensor>,
    /// The same on the device that last read it, followed by a row of zeros.
    device_vectors: Rc<RefCell<Option<Tensor>>>,
    pub(crate) neighbours: Rc<[Vec<Neighbour>]>,
}

impl From<Tensor> for TokenTable {
    fn from(vectors: Tensor) -> Self {
        Self {
            vectors: Rc::new(vectors),
            device_vectors: Rc::default(),
            neighbours: Rc::default(),
        }
    }
}

impl TokenTable {
    /// `values` holds one vector after another.
    pub fn new(values: &[f32], width: usize) -> Self {
        Tensor::from_slice(values).view([-1, width as i64]).into()
    }

    /// Adds each token's neighbours in a knowledge graph, which KET reads.
    pub fn with_neighbours(self, neighbours: Vec<Vec<Neighbour>>) -> Self {
        Self {
            neighbours: neighbours.into(),
            ..self
        }
    }

    /// A table with one row for each list of tokens: their mean, or zeros for none.
    pub fn pool_rows<'a>(&self, phrases: impl Iterator<Item = &'a [u32]>) -> Self {
        let staging = &mut Staging::new(Compute::cpu(Precision::Fp32));
        let means =
            Bags::from_lists(phrases.map(|tokens| tokens.iter().copied())).plan_means(staging);
        means(&self.vectors, &mut Pass::start(staging, Mode::Evaluate)).into()
    }

    /// The number of values in each vector.
    pub fn width(&self) -> usize {
        self.vectors.size()[1] as usize
    }

    /// The vectors on the pass's device. Unless the pass is fused, a last row of zeros follows.
    pub(crate) fn get_vectors(&self, staging: &mut Staging) -> Tensor {
        if staging.is_fused() {
            return self.vectors.shallow_clone();
        }
        let (mut vectors, device) = (self.device_vectors.borrow_mut(), staging.compute.device);
        vectors.take_if(|vectors| vectors.device() != device);
        let vectors = vectors
            .get_or_insert_with(|| self.vectors.to_device(device).constant_pad_nd([0, 0, 0, 1]));
        // A graph refers to the table by its address.
        staging.depend_on(vectors.data_ptr().addr());
        staging.depend_on(vectors.numel());
        vectors.shallow_clone()
    }
}
