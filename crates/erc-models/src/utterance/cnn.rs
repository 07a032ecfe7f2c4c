//! Kim's (2014) convolutional sentence encoder.

use erc_kernels::{Level, Planned, Staging, ops};
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::interface::{BuildResult, EncoderFactory, EncoderSource, UtteranceEncoder};
use super::lookup::Embedded;
use crate::batch::Batch;
use crate::layers::Linear;
use crate::settings::{CheckResult, check_count, check_dropout, check_that, check_width};
use crate::weights::Builder;

/// Filters of several widths, max-pooled over the utterance, then ReLU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CnnConfig {
    /// Filters of each width.
    pub filters: usize,
    /// Window widths, in tokens.
    pub widths: Vec<usize>,
    /// Dropout on the pooled filters.
    pub dropout: f64,
    /// The width of a dense layer with a ReLU after that.
    pub projection: Option<usize>,
}

impl Default for CnnConfig {
    fn default() -> Self {
        Self {
            filters: 50,
            widths: vec![3, 4, 5],
            dropout: 0.0,
            projection: None,
        }
    }
}

struct Cnn {
    banks: Vec<FilterBank>,
    dropout: f64,
    projection: Option<Linear>,
    width: usize,
}

struct FilterBank {
    width: usize,
    /// `[width × filters, token width]`, tap after tap.
    taps: Tensor,
    bias: Tensor,
}

impl EncoderFactory for CnnConfig {
    fn check(&self) -> CheckResult {
        check_width("utterance.filters", self.filters)?;
        check_width("utterance.projection", self.projection.unwrap_or(1))?;
        check_dropout("utterance.dropout", self.dropout)?;
        check_that(
            !self.widths.is_empty(),
            "utterance.widths",
            "needs at least one width",
        )?;
        self.widths
            .iter()
            .try_for_each(|&width| check_count("utterance.widths", width))
    }

    fn build(&self, builder: &mut Builder, source: &EncoderSource) -> BuildResult {
        let inputs = source.get_table_width()?;
        let bank = |(index, &width): (usize, &usize)| {
            let taps = builder.draw_for_fan_in(&[width * self.filters, inputs], width * inputs);
            let bias = builder.draw_for_fan_in(&[self.filters], width * inputs);
            FilterBank {
                width,
                taps: builder.add_weight(format!("utterance.{index}.weight"), taps, Kind::Float),
                bias: builder.add_weight(format!("utterance.{index}.bias"), bias, Kind::Float),
            }
        };
        let banks = self.widths.iter().enumerate().map(bank).collect();
        let pooled = self.widths.len() * self.filters;
        let projection = |width| Linear::new(builder, "utterance.projection", [pooled, width]);
        Ok(Box::new(Cnn {
            banks,
            dropout: self.dropout,
            projection: self.projection.map(projection),
            width: self.projection.unwrap_or(pooled),
        }))
    }
}

impl UtteranceEncoder for Cnn {
    fn width(&self) -> usize {
        self.width
    }

    fn plan<'a>(&'a self, batch: &'a Batch, staging: &mut Staging) -> Planned<'a> {
        let maxima = match staging.is_fused() {
            true => self.plan_fused_maxima(batch, staging),
            false => self.plan_device_maxima(batch, staging),
        };
        Box::new(move |pass| {
            let biases = Vec::from_iter(self.banks.iter().map(|bank| &bank.bias));
            let x = (maxima(pass) + Tensor::cat(&biases, 0)).relu();
            let x = ops::dropout(&x, self.dropout, pass);
            match &self.projection {
                Some(projection) => projection.forward(&x, pass).relu(),
                None => x,
            }
        })
    }
}

/// Both give each filter's largest response in each utterance: `[utterances, banks × filters]`.
impl Cnn {
    /// The vectors are frozen, so a token meets each tap once however often it occurs.
    fn plan_fused_maxima(&self, batch: &Batch, staging: &mut Staging) -> Planned<'_> {
        let embedded = Embedded::plan(batch, staging);
        Box::new(move |pass| {
            let vectors = embedded.gather_vectors(pass);
            let maxima = self.banks.iter().map(|bank| {
                let taps = ops::linear(&vectors, &bank.taps, None, pass);
                ops::compute_window_maxima(
                    &taps,
                    bank.width,
                    &embedded.tokens,
                    &embedded.utterances.segments,
                )
            });
            Tensor::cat(&Vec::from_iter(maxima), 1)
        })
    }

    /// One product of every window with every filter, each widened with zeros to the widest.
    fn plan_device_maxima(&self, batch: &Batch, staging: &mut Staging) -> Planned<'_> {
        let utterances = staging
            .pad_segments(&batch.utterances, Level::Tokens)
            .segments;
        let max_width = self.banks.iter().map(|bank| bank.width).max().unwrap_or(1);
        let table = batch.get_table().get_vectors(staging);
        let (zero_row, inputs) = (table.size()[0] as usize - 1, table.size()[1]);
        let mut windows = vec![zero_row; utterances.total() * max_width];
        let mut pending = windows.chunks_mut(max_width);
        for tokens in batch.utterances.split(&batch.tokens, 1) {
            for (start, window) in (0..tokens.len()).zip(&mut pending) {
                for (row, &token) in window.iter_mut().zip(&tokens[start..]) {
                    *row = token as usize;
                }
            }
        }
        let windows = staging.push_indices(windows);
        let maxima = ops::plan_segment_maxima(&utterances, staging);
        Box::new(move |pass| {
            // [filters, max_width, inputs]
            let filters = self.banks.iter().map(|bank| {
                let taps = bank
                    .taps
                    .view([bank.width as i64, -1, inputs])
                    .transpose(0, 1);
                taps.constant_pad_nd([0, 0, 0, (max_width - bank.width) as i64])
            });
            let filters = Tensor::cat(&Vec::from_iter(filters), 0).flatten(1, 2);
            let windows = pass.select_rows(&table, windows);
            let responses = windows
                .view([-1, max_width as i64 * inputs])
                .linear::<Tensor>(&filters, None);
            maxima(&responses, pass)
        })
    }
}
