//! What the training loop needs of episodic and of supervised training alike.

use anyhow::Result;
use erc_models::LabelledBatch;

pub(super) trait BatchSampler {
    fn steps_per_epoch(&self) -> usize;

    /// The batch of `step`, which does not depend on earlier calls.
    fn draw_batch(&mut self, step: usize) -> Result<LabelledBatch>;
}
