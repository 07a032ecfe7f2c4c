//! A CRF's weights and loss.

use erc_kernels::{PlannedLayer, Segments, Staging, attach_backward, download};
use tch::{Kind, Tensor};

use super::chain::Chain;
use super::device::plan_device_loss;
use super::transitions::Transitions;
use crate::batch::ScoredTurns;
use crate::weights::Builder;

/// As in saved models.
const WEIGHT_NAME: &str = "crf.moves";

/// The trainable scores of moving between labels.
pub(crate) struct Crf {
    /// `[labels + 1, labels + 1]`, from row to column. The last state is the conversation's
    /// boundary: its row scores the first label, and its column the last.
    pub(super) transitions: Tensor,
    /// Whether the last column is unused, since a live conversation's end is not known.
    pub(super) is_causal: bool,
}

impl Crf {
    pub(crate) fn new(builder: &mut Builder, labels: usize, is_causal: bool) -> Self {
        let transitions = builder.draw_uniform(&[labels + 1, labels + 1], 0.1);
        Self {
            transitions: builder.add_weight(WEIGHT_NAME.to_owned(), transitions, Kind::Float),
            is_causal,
        }
    }

    /// The flat indices of the transitions among `classes` and the boundary.
    fn list_pairs(&self, classes: &[usize]) -> Vec<usize> {
        let state_count = self.transitions.size()[0] as usize;
        let states = || classes.iter().copied().chain([state_count - 1]);
        let row = |from| states().map(move |to| from * state_count + to);
        states().flat_map(row).collect()
    }

    /// `[states, states]`: 1 for each transition among `label_count` labels and the boundary that
    /// adds to a path's score, and 0 for the others.
    fn build_mask(&self, label_count: usize) -> Vec<f32> {
        let is_scored = |from, to| to < label_count || from < label_count && !self.is_causal;
        let row = |from| (0..=label_count).map(move |to| f32::from(is_scored(from, to)));
        (0..=label_count).flat_map(row).collect()
    }

    /// The current scores of every transition.
    pub(crate) fn get_transitions(&self) -> Transitions {
        Transitions {
            labels: self.transitions.size()[0] as usize - 1,
            transitions: download(&self.transitions),
            is_causal: self.is_causal,
        }
    }

    /// `[rows, classes]` emissions → the negative log-likelihood of the gold labels of `turns`,
    /// summed over conversations. An unlabelled turn may take any label.
    pub(crate) fn plan_loss<'a>(
        &'a self,
        turns: ScoredTurns<'a>,
        staging: &mut Staging,
    ) -> PlannedLayer<'a> {
        if !staging.is_fused() {
            return plan_device_loss(
                &self.transitions,
                self.list_pairs(turns.classes),
                self.build_mask(turns.classes.len()),
                &turns,
                staging,
            );
        }
        Box::new(move |emissions, _| {
            let emissions = emissions.narrow(0, turns.first_row as i64, turns.gold.len() as i64);
            self.compute_host_loss(&emissions, turns.gold, &turns.conversations, turns.classes)
        })
    }

    fn compute_host_loss(
        &self,
        emissions: &Tensor,
        gold: &[Option<usize>],
        conversations: &Segments,
        classes: &[usize],
    ) -> Tensor {
        let emissions = emissions.contiguous();
        let pairs = Vec::from_iter(self.list_pairs(classes).into_iter().map(|pair| pair as i64));
        let transitions = self.transitions.take(&Tensor::from_slice(&pairs))
            * Tensor::from_slice(&self.build_mask(classes.len()));
        let chain = Chain::new(classes.len(), &download(&transitions));
        let mut to_emissions = vec![0.0; emissions.numel()];
        let mut to_transitions = vec![0.0; transitions.numel()];
        let (mut loss, values) = (0.0, download(&emissions));
        let scores = conversations.split(&values, classes.len());
        let targets = conversations.split_mut(&mut to_emissions, classes.len());
        for ((scores, gold), to_scores) in scores.zip(conversations.split(gold, 1)).zip(targets) {
            // All paths, against the paths that agree with the gold labels.
            loss += chain.compute_log_sum(
                scores,
                &vec![None; gold.len()],
                1.0,
                to_scores,
                &mut to_transitions,
            );
            loss -= chain.compute_log_sum(scores, gold, -1.0, to_scores, &mut to_transitions);
        }
        let gradients =
            [(to_emissions, &emissions), (to_transitions, &transitions)].map(|(gradient, of)| {
                Tensor::from_slice(&gradient)
                    .to_kind(Kind::Float)
                    .view_as(of)
            });
        attach_backward(
            &Tensor::from(loss as f32),
            [&emissions, &transitions],
            move |upstream| gradients.map(|gradient| gradient * upstream),
        )
    }
}
