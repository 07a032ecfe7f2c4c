//! A frozen encoder's word embeddings, read from its file as they are needed.

use std::cell::RefCell;

use anyhow::Result;
use erc_kernels::{Compute, Planned, Staging};
use tch::{Kind, Tensor};

use crate::backbone::PretrainedModel;

/// A multilingual vocabulary is most of its model, and a corpus uses a small part of it.
pub(super) struct WordCache {
    model: PretrainedModel,
    /// On a GPU, `[vocabulary, width]` and whether each row has been filled. A CPU reads the file's
    /// cached pages each time, and holds no copy.
    table: Option<(Tensor, RefCell<Vec<bool>>)>,
}

impl WordCache {
    pub(super) fn new(model: PretrainedModel, compute: Compute) -> Self {
        let dimensions = model.get_dimensions();
        let (row_count, width) = (dimensions.vocabulary_size, dimensions.width);
        let table = (!compute.is_fused()).then(|| {
            let rows = Tensor::empty(
                [row_count as i64, width as i64],
                (Kind::Float, compute.device),
            );
            (rows, RefCell::new(vec![false; row_count]))
        });
        Self { model, table }
    }

    /// The pass gives `[tokens, width]`, and must run before the next one is planned.
    pub(super) fn plan_lookup(
        &self,
        tokens: Vec<usize>,
        staging: &mut Staging,
    ) -> Result<Planned<'_>> {
        let Some((table, is_filled)) = &self.table else {
            let vectors = self.model.read_word_embeddings(Some(&tokens))?;
            return Ok(Box::new(|_| vectors));
        };
        let mut is_filled = is_filled.borrow_mut();
        let mut new_tokens =
            Vec::from_iter(tokens.iter().copied().filter(|&token| !is_filled[token]));
        new_tokens.sort_unstable();
        new_tokens.dedup();
        let vectors = self.model.read_word_embeddings(Some(&new_tokens))?;
        new_tokens.iter().for_each(|&token| is_filled[token] = true);
        let vectors = staging.push_floats(Vec::<f32>::try_from(vectors.view([-1]))?);
        let [new_tokens, tokens] = [new_tokens, tokens].map(|rows| staging.push_indices(rows));
        Ok(Box::new(move |pass| {
            let vectors = pass.get_input(vectors).view([-1, table.size()[1]]);
            let table = table
                .shallow_clone()
                .index_copy_(0, &pass.get_input(new_tokens), &vectors);
            pass.select_rows(&table, tokens)
        }))
    }
}
