//! One layer of libtorch's own LSTM or GRU, which is cuDNN's on a GPU.

use erc_kernels::{Direction, Pass, Ragged, Staged, Staging};
use tch::{Kind, Tensor};

use super::packed::Packed;

#[derive(Clone, Copy)]
pub(super) enum Cell {
    Gru,
    Lstm,
}

/// How the rows are laid out for the layer.
pub(super) enum StockRnn {
    Packed(Packed),
    /// Unlike a packed sequence, a `[steps, columns]` grid has a shape that recurs. Each direction
    /// has its own copy of every sequence, aligned so that it reads the padding last.
    Grid {
        shape: [i64; 2],
        /// For each cell, its flat row.
        cells: Staged,
        /// For each flat row and direction, its row of the `[cells × directions, hidden]` output.
        outputs: Staged,
    },
}

impl StockRnn {
    pub(super) fn plan(sequences: &Ragged, direction_count: usize, staging: &mut Staging) -> Self {
        if !staging.is_padded() {
            return Self::Packed(Packed::plan(sequences, Direction::Forward, staging));
        }
        let (segments, step_count) = (&sequences.segments, staging.depend_on(sequences.max_length));
        let column_count = direction_count * segments.len();
        let (mut cells, mut outputs) = (vec![None; step_count * column_count], Vec::new());
        for (sequence, span) in segments.iter().enumerate() {
            let first_steps = [0, step_count - span.len()];
            for (position, row) in span.enumerate() {
                for (direction, first_step) in first_steps[..direction_count].iter().enumerate() {
                    let column = direction * segments.len() + sequence;
                    let cell = (first_step + position) * column_count + column;
                    cells[cell] = Some(row);
                    outputs.push(cell * direction_count + direction);
                }
            }
        }
        Self::Grid {
            shape: [step_count as i64, column_count as i64],
            cells: staging.push_sparse_indices(cells, segments.total()),
            outputs: staging.push_indices(outputs),
        }
    }

    /// `[rows, inputs]` → `[rows, directions × hidden]`. Each direction has the input's and the
    /// state's matrix, and then their biases.
    pub(super) fn forward(
        &self,
        cell: Cell,
        weights: &[[&Tensor; 4]],
        x: &Tensor,
        pass: &Pass,
    ) -> Tensor {
        let (direction_count, hidden) = (weights.len() as i64, weights[0][1].size()[1]);
        let (trains, both) = (pass.is_training(), direction_count == 2);
        let weights = &flatten_weights(weights);
        let create_state = |sequence_count: i64| {
            let size = [direction_count, sequence_count, hidden];
            Tensor::zeros(size, (Kind::Float, x.device()))
        };
        match self {
            Self::Packed(packed) => {
                let (rows, sizes) = (&packed.pack(x, pass), &Tensor::from_slice(&packed.sizes));
                let state = create_state(packed.sizes[0]);
                let output = match cell {
                    Cell::Gru => {
                        Tensor::gru_data(rows, sizes, &state, weights, true, 1, 0.0, trains, both).0
                    }
                    Cell::Lstm => {
                        let state = &[state.shallow_clone(), state];
                        Tensor::lstm_data(rows, sizes, state, weights, true, 1, 0.0, trains, both).0
                    }
                };
                packed.unpack(&output, pass)
            }
            Self::Grid {
                shape,
                cells,
                outputs,
            } => {
                let grid = pass.select_rows(x, *cells).unflatten(0, shape);
                let state = create_state(shape[1]);
                let output = match cell {
                    Cell::Gru => {
                        grid.gru(&state, weights, true, 1, 0.0, trains, both, false)
                            .0
                    }
                    Cell::Lstm => {
                        let state = &[state.shallow_clone(), state];
                        grid.lstm(state, weights, true, 1, 0.0, trains, both, false)
                            .0
                    }
                };
                pass.select_rows(&output.reshape([-1, hidden]), *outputs)
                    .view([-1, direction_count * hidden])
            }
        }
    }
}

/// The same weights as views of one buffer in cuDNN's layout: all matrices, and then all biases.
fn flatten_weights(weights: &[[&Tensor; 4]]) -> Vec<Tensor> {
    let weights = weights.as_flattened();
    let mut order = Vec::from_iter(0..weights.len());
    order.sort_by_key(|&index| weights[index].dim() == 1);
    let parts = Vec::from_iter(order.iter().map(|&index| weights[index].reshape([-1])));
    let sizes = Vec::from_iter(parts.iter().map(|part| part.numel() as i64));
    let parts = Tensor::cat(&parts, 0).split_with_sizes(sizes, 0);
    let mut views = Vec::from_iter(order.into_iter().zip(parts));
    views.sort_by_key(|&(index, _)| index);
    let reshape = |(index, part): (usize, Tensor)| part.view_as(weights[index]);
    views.into_iter().map(reshape).collect()
}
