//! Recurrent layers with the weights of libtorch's own, which they are on a GPU.

use erc_kernels::ops::{self, RecurrentLinear};
use erc_kernels::{Direction, Pass, PlannedLayer, Ragged, Staging};
use tch::{Kind, Tensor};

use super::packed::Packed;
use super::stock_rnn::{Cell, StockRnn};
use crate::weights::Builder;

/// One direction's weights, under PyTorch's names and in its order.
fn create_weights(
    builder: &mut Builder,
    name: &str,
    suffix: &str,
    [inputs, hidden]: [usize; 2],
    gates: usize,
) -> [Tensor; 4] {
    let rows = gates * hidden;
    [
        ("weight_ih", &[rows, inputs][..]),
        ("weight_hh", &[rows, hidden]),
        ("bias_ih", &[rows]),
        ("bias_hh", &[rows]),
    ]
    .map(|(part, shape)| {
        let values = builder.draw_for_fan_in(shape, hidden);
        builder.add_weight(format!("{name}.{part}{suffix}"), values, Kind::Float)
    })
}

/// One direction on a CPU, where libtorch's own backward pass takes time in the square of the
/// sequences' length. `[rows, inputs]` → `[rows, hidden]`
fn run_unrolled(
    cell: Cell,
    [input, recurrent, input_bias, recurrent_bias]: &[Tensor; 4],
    x: &Tensor,
    packed: &Packed,
    pass: &Pass,
) -> Tensor {
    let of_inputs = packed.split(&ops::linear(x, input, Some(input_bias), pass), pass);
    let mut state = create_zero_state(of_inputs[0].size()[0], recurrent);
    let recurrent = RecurrentLinear::new(recurrent, recurrent_bias);
    let mut cell_state = state.shallow_clone();
    let step = |of_input: &Tensor| {
        let running = |all: &Tensor| all.narrow(0, 0, of_input.size()[0]);
        let last = running(&state);
        let of_state = recurrent.forward(&last);
        state = match cell {
            Cell::Gru => ops::compute_gru_gates(of_input, &of_state, &last),
            Cell::Lstm => {
                let gates = (of_input + of_state).chunk(4, 1);
                let kept = gates[1].sigmoid() * running(&cell_state);
                cell_state = kept.addcmul(&gates[0].sigmoid(), &gates[2].tanh());
                gates[3].sigmoid() * cell_state.tanh()
            }
        };
        state.shallow_clone()
    };
    packed.join(&Vec::from_iter(of_inputs.iter().map(step)), pass)
}

/// `[rows, hidden]` initial states for these `recurrent` weights.
fn create_zero_state(rows: i64, recurrent: &Tensor) -> Tensor {
    Tensor::zeros(
        [rows, recurrent.size()[1]],
        (Kind::Float, recurrent.device()),
    )
}

/// A layer with weights for one direction, or for two.
fn plan_layer<'a>(
    cell: Cell,
    weights: &'a [[Tensor; 4]],
    sequences: &Ragged,
    staging: &mut Staging,
) -> PlannedLayer<'a> {
    if !staging.is_fused() {
        let stock = StockRnn::plan(sequences, weights.len(), staging);
        let weights = Vec::from_iter(weights.iter().map(<[Tensor; 4]>::each_ref));
        return Box::new(move |x, pass| stock.forward(cell, &weights, x, pass));
    }
    let plan = |&direction| Packed::plan(sequences, direction, staging);
    let directions = Vec::from_iter(Direction::BOTH[..weights.len()].iter().map(plan));
    Box::new(move |x, pass| {
        let states = weights.iter().zip(&directions);
        let states = states.map(|(weights, packed)| run_unrolled(cell, weights, x, packed, pass));
        Tensor::cat(&Vec::from_iter(states), 1)
    })
}

/// Runs `layers` in order, with dropout between them.
pub(crate) fn stack_layers(layers: Vec<PlannedLayer<'_>>, dropout: f64) -> PlannedLayer<'_> {
    Box::new(move |x, pass| {
        let mut states = x.shallow_clone();
        for (index, run_layer) in layers.into_iter().enumerate() {
            if index > 0 {
                states = ops::dropout(&states, dropout, pass);
            }
            states = run_layer(&states, pass);
        }
        states
    })
}

/// One bidirectional GRU layer.
pub(crate) struct BiGru([[Tensor; 4]; 2]);

impl BiGru {
    pub(crate) fn new(builder: &mut Builder, name: &str, sizes: [usize; 2]) -> Self {
        Self(["_l0", "_l0_reverse"].map(|suffix| create_weights(builder, name, suffix, sizes, 3)))
    }

    /// `[rows, inputs]` → `[rows, 2 × hidden]`
    pub(crate) fn plan(&self, sequences: &Ragged, staging: &mut Staging) -> PlannedLayer<'_> {
        plan_layer(Cell::Gru, &self.0, sequences, staging)
    }
}

/// One GRU layer that reads forwards only.
pub(crate) struct Gru([[Tensor; 4]; 1]);

impl Gru {
    pub(crate) fn new(builder: &mut Builder, name: &str, sizes: [usize; 2]) -> Self {
        Self([create_weights(builder, name, "_l0", sizes, 3)])
    }

    /// `[rows, inputs]` → `[rows, hidden]`
    pub(crate) fn plan(&self, sequences: &Ragged, staging: &mut Staging) -> PlannedLayer<'_> {
        plan_layer(Cell::Gru, &self.0, sequences, staging)
    }
}

/// One LSTM layer that reads forwards only.
pub(crate) struct Lstm([Tensor; 4]);

impl Lstm {
    pub(crate) fn new(builder: &mut Builder, name: &str, sizes: [usize; 2]) -> Self {
        Self(create_weights(builder, name, "_l0", sizes, 4))
    }

    /// `[rows, inputs]` → `[rows, hidden]`
    pub(crate) fn plan(&self, sequences: &Ragged, staging: &mut Staging) -> PlannedLayer<'_> {
        plan_layer(
            Cell::Lstm,
            std::slice::from_ref(&self.0),
            sequences,
            staging,
        )
    }
}

/// One step of a GRU.
pub(crate) struct GruCell([Tensor; 4]);

impl GruCell {
    pub(crate) fn new(builder: &mut Builder, name: &str, sizes: [usize; 2]) -> Self {
        Self(create_weights(builder, name, "", sizes, 3))
    }

    /// `[rows, hidden]` zeros.
    pub(crate) fn create_zero_state(&self, rows: usize) -> Tensor {
        create_zero_state(rows as i64, &self.0[1])
    }

    /// The cell for all the steps of one pass.
    pub(crate) fn prepare_steps(&self, pass: &Pass) -> GruSteps<'_> {
        let [input, recurrent, input_bias, recurrent_bias] = &self.0;
        if !pass.is_fused() {
            return GruSteps::Stock(&self.0);
        }
        GruSteps::Fused(
            RecurrentLinear::new(input, input_bias),
            RecurrentLinear::new(recurrent, recurrent_bias),
        )
    }
}

pub(crate) enum GruSteps<'a> {
    Stock(&'a [Tensor; 4]),
    Fused(RecurrentLinear, RecurrentLinear),
}

impl GruSteps<'_> {
    /// As [`GruSteps::forward`], where `rows` gives each row of `state` its row of `x`. On a CPU an
    /// input that several states share is projected once.
    pub(crate) fn forward_shared(&self, x: &Tensor, rows: &Tensor, state: &Tensor) -> Tensor {
        let Self::Fused(input, recurrent) = self else {
            return self.forward(&x.index_select(0, rows), state);
        };
        let of_input = input.forward(x).index_select(0, rows);
        ops::compute_gru_gates(&of_input, &recurrent.forward(state), state)
    }

    /// `[rows, inputs]` and `[rows, hidden]` → `[rows, hidden]`
    pub(crate) fn forward(&self, x: &Tensor, state: &Tensor) -> Tensor {
        match self {
            Self::Stock([input, recurrent, input_bias, recurrent_bias]) => x.gru_cell(
                state,
                input,
                recurrent,
                Some(input_bias),
                Some(recurrent_bias),
            ),
            Self::Fused(input, recurrent) => {
                ops::compute_gru_gates(&input.forward(x), &recurrent.forward(state), state)
            }
        }
    }
}
