//! A dropout mask that is a hash of each value's position, so that it is never stored.

use crate::pass::Pass;

/// One draw of which values to drop.
#[derive(Clone, Copy)]
pub(crate) struct Mask {
    keys: [u32; 2],
    drop_below: u32,
    scale: f32,
}

impl Mask {
    /// Keeps everything unless the pass is training.
    pub(crate) fn draw(rate: f64, pass: &mut Pass) -> Self {
        let rate = pass.get_dropout_rate(rate);
        Self {
            keys: [pass.draw_key(), pass.draw_key()],
            drop_below: (rate * f64::from(u32::MAX)) as u32,
            scale: (1.0 / (1.0 - rate)) as f32,
        }
    }

    /// Drops and rescales `values`, which start at position `first` of the masked tensor.
    #[inline(always)]
    pub(crate) fn apply(self, values: &mut [f32], first: usize) {
        if self.drop_below > 0 {
            for (offset, value) in values.iter_mut().enumerate() {
                *value *= self.compute_factor((first as u32).wrapping_add(offset as u32));
            }
        }
    }

    #[inline(always)]
    pub(crate) fn compute_factor(self, position: u32) -> f32 {
        let mut hash = position.wrapping_add(self.keys[0]);
        hash = (hash ^ (hash >> 16)).wrapping_mul(0x85EB_CA6B) ^ self.keys[1];
        hash = (hash ^ (hash >> 13)).wrapping_mul(0xC2B2_AE35);
        if hash < self.drop_below {
            0.0
        } else {
            self.scale
        }
    }
}
