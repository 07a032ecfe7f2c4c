//! A model's loss on a labelled batch.

use erc_kernels::ops::Prototypes;
use erc_kernels::{Mode, Pass, Planned, PlannedLayer, Staging};
use tch::{Reduction, Tensor};

use crate::batch::{LabelledBatch, ScoredTurns};
use crate::head::Head;
use crate::model::{Encoded, Model};

/// The stages of a training pass.
pub struct Forward {
    /// A row for every turn of the batch.
    pub encoded: Encoded,
    /// `[turns, classes]` for the turns that are scored.
    pub emissions: Tensor,
    /// The negative log-likelihood per labelled turn, plus the head's losses on stripped copies.
    pub loss: Tensor,
}

impl Model {
    /// The training pass of [`Adam::train`](crate::Adam::train), with dropout drawn from `seed`.
    pub fn compute_loss(&self, labelled: &LabelledBatch, seed: u64) -> Forward {
        let staging = &mut self.create_training_staging(&labelled.batch);
        let planned = self.plan_loss(labelled, staging);
        let forward = planned(&mut Pass::start(staging, Mode::Train { seed }));
        let drop_filler = |x: Tensor| x.narrow(0, 0, labelled.batch.turns.len() as i64);
        let scored_rows = [labelled.support_turn_count, labelled.gold.len()].map(|row| row as i64);
        Forward {
            encoded: Encoded {
                utterances: drop_filler(forward.encoded.utterances),
                contextual: drop_filler(forward.encoded.contextual),
                output: drop_filler(forward.encoded.output),
            },
            emissions: forward
                .emissions
                .slice(0, scored_rows[0], scored_rows[1], 1),
            loss: forward.loss,
        }
    }

    /// Here the result's tensors have a row for every turn, fillers included.
    pub(crate) fn plan_loss<'a>(
        &'a self,
        labelled: &'a LabelledBatch,
        staging: &mut Staging,
    ) -> Planned<'a, Forward> {
        let row_count = staging.round_turn_count(labelled.batch.turns.len());
        let turns = labelled.get_scored_turns();
        let encode = self.plan_stages(&labelled.batch, staging);
        let support = &labelled.gold[..labelled.support_turn_count];
        let (score, auxiliary_loss) = match &self.head {
            Head::Linear(head) => (None, head.plan_auxiliary_loss(labelled, row_count, staging)),
            Head::Prototypes(_) => {
                let score =
                    Prototypes::plan_emissions(support, turns.classes.len(), row_count, staging);
                (Some(score), None)
            }
            Head::None => (None, None),
        };
        let labelled_count =
            staging.push_floats([turns.gold.iter().flatten().count().max(1) as f32]);
        let total_loss = match &self.crf {
            Some(crf) => crf.plan_loss(turns, staging),
            None => plan_cross_entropy(&turns, labelled, row_count, staging),
        };
        Box::new(move |pass| {
            let encoded = encode(pass);
            let emissions = match score {
                Some(score) => score(&encoded.output, pass),
                None => encoded.output.shallow_clone(),
            };
            let mut loss = total_loss(&emissions, pass) / pass.get_input(labelled_count).squeeze();
            if let Some(auxiliary_loss) = auxiliary_loss {
                loss += auxiliary_loss(&encoded.contextual, pass);
            }
            Forward {
                encoded,
                emissions,
                loss,
            }
        })
    }
}

/// `[row_count, classes]` emissions → the weighted and smoothed cross-entropy, summed over `turns`.
fn plan_cross_entropy(
    turns: &ScoredTurns<'_>,
    labelled: &LabelledBatch,
    row_count: usize,
    staging: &mut Staging,
) -> PlannedLayer<'static> {
    let (ignored, smoothing) = (turns.classes.len(), labelled.label_smoothing);
    let label_weights = &labelled.label_weights;
    let weights = staging.push_floats(turns.classes.iter().map(|&label| label_weights[label]));
    let class_of = |row: usize| *turns.gold.get(row.checked_sub(turns.first_row)?)?;
    let gold = staging.push_indices((0..row_count).map(|row| class_of(row).unwrap_or(ignored)));
    Box::new(move |emissions, pass| {
        let (gold, weights) = (pass.get_input(gold), Some(pass.get_input(weights)));
        emissions.cross_entropy_loss(&gold, weights, Reduction::Sum, ignored as i64, smoothing)
    })
}
