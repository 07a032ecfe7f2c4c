//! A stack of bidirectional LSTM layers, over words or over turns.

use erc_kernels::ops::{self, Bags};
use erc_kernels::{Pass, PlannedLayer, Ragged, Staging};
use tch::{Kind, Tensor};

use super::linear::Linear;
use super::stock_rnn::{Cell, StockRnn};
use crate::weights::Builder;

pub(crate) struct BiLstm {
    layers: Vec<Layer>,
    /// Between layers, as in PyTorch.
    dropout: f64,
}

struct Layer {
    /// To both directions' gates. One bias replaces PyTorch's two, which only ever add up.
    input: Linear,
    /// `[2, 4 × hidden, hidden]`, always `f32`.
    recurrent: Tensor,
}

impl BiLstm {
    pub(crate) fn new(
        builder: &mut Builder,
        name: &str,
        [inputs, hidden]: [usize; 2],
        layers: usize,
        dropout: f64,
        kind: Kind,
    ) -> Self {
        let layer = |index| {
            let inputs = if index == 0 { inputs } else { 2 * hidden };
            let input = [&[8 * hidden, inputs][..], &[8 * hidden]];
            let input = input.map(|shape| builder.draw_for_fan_in(shape, hidden));
            let recurrent = builder.draw_for_fan_in(&[2, 4 * hidden, hidden], hidden);
            Layer {
                input: Linear::from_values(builder, &format!("{name}.{index}.input"), input, kind),
                recurrent: builder.add_weight(
                    format!("{name}.{index}.recurrent"),
                    recurrent,
                    Kind::Float,
                ),
            }
        };
        Self {
            layers: (0..layers).map(layer).collect(),
            dropout,
        }
    }

    /// `[rows, inputs]` → `[rows, 2 × hidden]`. With `tokens`, the input has a row for
    /// each distinct token, and they are its rows in order.
    pub(crate) fn plan(
        &self,
        sequences: &Ragged,
        tokens: Option<&[u32]>,
        staging: &mut Staging,
    ) -> PlannedLayer<'_> {
        let stock = (!staging.is_fused()).then(|| StockRnn::plan(sequences, 2, staging));
        let tokens = tokens.filter(|_| staging.is_fused());
        let mut gather = tokens.map(|tokens| Bags::from_rows(tokens.to_vec()).plan_sums(staging));
        let segments = sequences.segments.clone();
        Box::new(move |x, pass| {
            let mut states = x.shallow_clone();
            for (index, layer) in self.layers.iter().enumerate() {
                if index > 0 {
                    states = ops::dropout(&states, self.dropout, pass);
                }
                states = if let Some(stock) = &stock {
                    layer.forward_stock(stock, &states, pass)
                } else {
                    let mut gates = layer.input.forward(&states, pass);
                    if let Some(gather) = gather.take() {
                        gates = gather(&gates, pass);
                    }
                    ops::compute_bilstm(&gates, &layer.recurrent, &segments)
                };
            }
            states
        })
    }
}

impl Layer {
    fn forward_stock(&self, stock: &StockRnn, x: &Tensor, pass: &Pass) -> Tensor {
        let [weight, bias] = [&self.input.weight, &self.input.bias];
        let [weight, bias] = [weight, bias].map(|both| both.to_kind(Kind::Float).chunk(2, 0));
        let recurrent = self.recurrent.unbind(0);
        let no_bias = bias[0].zeros_like();
        let weights = [0, 1].map(|direction| {
            [
                &weight[direction],
                &recurrent[direction],
                &bias[direction],
                &no_bias,
            ]
        });
        stock.forward(Cell::Lstm, &weights, x, pass)
    }
}
