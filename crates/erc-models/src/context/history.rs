//! The earlier states of a recurrence, which each step attends over.

use erc_kernels::attach_backward;
use tch::{Kind, Tensor};

/// The first `count` rows of `all`. Even a slice of everything would cost the backward pass a copy.
pub(super) fn take_rows(all: &Tensor, count: i64) -> Tensor {
    match count == all.size()[0] {
        true => all.shallow_clone(),
        false => all.narrow(0, 0, count),
    }
}

/// One state for each step so far of each running conversation.
pub(super) struct History {
    /// `[conversations, steps so far, width]`: the start of `buffer`, which has a slot for every step.
    states: Tensor,
    buffer: Tensor,
}

impl History {
    /// An empty history, with room for `step_count` states of the shape of `zero_state`.
    pub(super) fn new(zero_state: &Tensor, step_count: usize) -> Self {
        Self {
            states: zero_state.unsqueeze(1).narrow(1, 0, 0),
            buffer: zero_state.unsqueeze(1).repeat([1, step_count as i64, 1]),
        }
    }

    /// The history of the first `count` conversations.
    pub(super) fn take_conversations(&self, count: i64) -> Self {
        Self {
            states: take_rows(&self.states, count),
            buffer: self.buffer.shallow_clone(),
        }
    }

    /// The mean of the states, weighted by the softmax of the products of `keys` with `queries`,
    /// which are `[conversations, key width]`. With no earlier step it is zero.
    pub(super) fn attend(&self, keys: &Self, queries: &Tensor) -> Tensor {
        let weights = (&keys.states * queries.unsqueeze(1))
            .sum_dim_intlist(2, true, Kind::Float)
            .softmax(1, Kind::Float);
        (&self.states * weights).sum_dim_intlist(1, false, Kind::Float)
    }

    /// These states and then `state`, within the same buffer. The backward pass keeps every step's
    /// history, so copies of it would take memory in the square of a conversation's length.
    pub(super) fn append(&self, state: &Tensor) -> Self {
        let (running, steps) = (state.size()[0], self.states.size()[1]);
        let longer = self.buffer.narrow(0, 0, running).narrow(1, 0, steps + 1);
        // Through `data`, since autograd cannot tell that the write leaves earlier steps as they were.
        longer.data().select(1, steps).copy_(&state.detach());
        Self {
            states: attach_backward(&longer, [&self.states, state], move |upstream| {
                [upstream.narrow(1, 0, steps), upstream.select(1, steps)]
            }),
            buffer: self.buffer.shallow_clone(),
        }
    }
}
