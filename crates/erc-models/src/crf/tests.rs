//! The CRF against enumeration of every path.

use erc_kernels::{Compute, Mode, Pass, Precision, Segments, Staging, download};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tch::{Kind, Tensor};

use super::*;
use crate::batch::ScoredTurns;
use crate::weights::Builder;

const LABELS: usize = 5;

fn list_paths(turns: usize, classes: usize) -> impl Iterator<Item = Vec<usize>> {
    let digit = move |code: usize, turn: usize| code / classes.pow(turn as u32) % classes;
    (0..classes.pow(turns as u32))
        .map(move |code| (0..turns).map(|index| digit(code, index)).collect())
}

/// Built from tensor operations alone, so that libtorch differentiates it.
fn score_path(crf: &Crf, emissions: &Tensor, classes: &[usize], path: &[usize]) -> Tensor {
    let labels = path.iter().map(|&class| classes[class]);
    let end = (!crf.is_causal).then_some(LABELS);
    let states: Vec<usize> = [LABELS].into_iter().chain(labels).chain(end).collect();
    let transitions = states
        .windows(2)
        .map(|pair| crf.transitions.get(pair[0] as i64).get(pair[1] as i64));
    let emitted = (0..)
        .zip(path)
        .map(|(turn, &class)| emissions.get(turn).get(class as i64));
    transitions
        .chain(emitted)
        .map(|term| term.to_kind(Kind::Double))
        .sum()
}

/// `[turns, classes]`: the share of each class among the paths that end at each turn.
fn enumerate_filtered(crf: &Crf, emissions: &Tensor, classes: &[usize]) -> Tensor {
    let filter_prefix = |turn_count| {
        let paths = list_paths(turn_count, classes.len());
        let scores = Vec::from_iter(paths.map(|path| score_path(crf, emissions, classes, &path)));
        // The last turn's class is the most significant digit.
        let by_last_class = Tensor::stack(&scores, 0).view([classes.len() as i64, -1]);
        by_last_class.logsumexp(1, false).softmax(0, Kind::Float)
    };
    let turn_count = emissions.size()[0] as usize;
    Tensor::stack(&Vec::from_iter((1..=turn_count).map(filter_prefix)), 0)
}

#[test]
fn loss_gradients_and_decoding_match_enumeration() {
    let compute = Compute::cpu(Precision::Fp32);
    for seed in 0..60 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut builder = Builder::new(compute, seed);
        let transitions = builder
            .draw_uniform(&[LABELS + 1, LABELS + 1], 3.0)
            .set_requires_grad(true);
        let crf = Crf {
            transitions,
            is_causal: seed >= 40,
        };
        let classes = [&[0, 1, 2][..], &[1, 4], &[0, 3, 4]][seed as usize % 3];
        let conversations: Segments = (0..2).map(|_| rng.random_range(1..=4)).collect();
        // Scores a thousand apart would underflow a careless implementation.
        let spread = if seed % 4 == 0 { 1000.0 } else { 3.0 };
        let size = [conversations.total(), classes.len()];
        let emissions = builder.draw_uniform(&size, spread).set_requires_grad(true);
        let label = |_| {
            rng.random_bool(0.8)
                .then(|| rng.random_range(0..classes.len()))
        };
        let gold: Vec<Option<usize>> = (0..conversations.total()).map(label).collect();

        let mut expected = Tensor::from(0.0);
        for span in conversations.iter() {
            let own = emissions.narrow(0, span.start as i64, span.len() as i64);
            let paths: Vec<_> = list_paths(span.len(), classes.len()).collect();
            let scores: Vec<_> = paths
                .iter()
                .map(|path| score_path(&crf, &own, classes, path))
                .collect();
            let scores = Tensor::stack(&scores, 0);
            let agrees = |path: &Vec<usize>| {
                path.iter()
                    .zip(&gold[span.clone()])
                    .all(|(&index, gold)| gold.is_none_or(|g| g == index))
            };
            let agreeing = Tensor::from_slice(&paths.iter().map(agrees).collect::<Vec<_>>());
            expected = expected + scores.logsumexp(0, false)
                - scores.masked_select(&agreeing).logsumexp(0, false);

            let best = if crf.is_causal {
                let best = enumerate_filtered(&crf, &own, classes).argmax(1, false);
                Vec::from_iter(best.iter::<i64>().unwrap().map(|class| class as usize))
            } else {
                paths[scores.argmax(0, false).int64_value(&[]) as usize].clone()
            };
            let best: Vec<usize> = best.iter().map(|&class| classes[class]).collect();
            assert_eq!(
                crf.get_transitions().decode(&download(&own), classes),
                best,
                "seed {seed}"
            );
        }

        let whole = builder
            .draw_uniform(&[3, LABELS], spread)
            .set_requires_grad(true);
        let all = Vec::from_iter(0..LABELS);
        let expected_marginals = if crf.is_causal {
            enumerate_filtered(&crf, &whole, &all)
        } else {
            let scores: Vec<_> = list_paths(3, LABELS)
                .map(|path| score_path(&crf, &whole, &all, &path))
                .collect();
            // The gradient of the log of the sum over paths is each label's marginal.
            let log_sum = Tensor::stack(&scores, 0).logsumexp(0, false);
            Tensor::run_backward(&[log_sum], &[&whole], false, false).remove(0)
        };
        let marginals =
            Tensor::from_slice(&crf.get_transitions().compute_marginals(&download(&whole)));
        assert!(
            marginals.allclose(&expected_marginals.view([-1]), 1e-4, 1e-4, false),
            "seed {seed}"
        );

        let inputs = [&emissions, &crf.transitions];
        let expected_gradients = Tensor::run_backward(&[&expected], &inputs, false, false);
        for mut staging in [
            Staging::new(compute),
            Staging::new_padded(compute.without_fused_kernels()),
        ] {
            let turns = ScoredTurns {
                first_row: 0,
                classes,
                gold: &gold,
                conversations: conversations.clone(),
            };
            let planned = crf.plan_loss(turns, &mut staging);
            let loss = planned(&emissions, &mut Pass::start(&staging, Mode::Train { seed }));
            assert!(
                loss.to_kind(Kind::Double)
                    .allclose(&expected, 1e-5, 1e-5, false),
                "seed {seed}"
            );
            let gradients = Tensor::run_backward(&[loss], &inputs, false, false);
            for (actual, expected) in gradients.iter().zip(&expected_gradients) {
                assert!(actual.allclose(expected, 1e-4, 1e-4, false), "seed {seed}");
            }
        }
    }
}

#[test]
fn the_device_loss_survives_long_conversations_and_large_scores() {
    let compute = Compute::cpu(Precision::Fp32);
    let mut builder = Builder::new(compute, 0);
    let crf = Crf {
        transitions: builder.draw_uniform(&[LABELS + 1, LABELS + 1], 30.0),
        is_causal: false,
    };
    let conversations = Segments::from_iter([1000, 1, 31, 32]);
    let emissions = builder.draw_uniform(&[conversations.total(), LABELS], 100.0);
    let gold = Vec::from_iter((0..conversations.total()).map(|turn| Some(turn * turn % LABELS)));
    let [expected, actual] = [compute, compute.without_fused_kernels()].map(|compute| {
        let turns = ScoredTurns {
            first_row: 0,
            classes: &[0, 1, 2, 3, 4],
            gold: &gold,
            conversations: conversations.clone(),
        };
        let staging = &mut Staging::new(compute);
        let planned = crf.plan_loss(turns, staging);
        planned(&emissions, &mut Pass::start(staging, Mode::Evaluate))
    });
    assert!(actual.allclose(&expected, 1e-6, 0.0, false));
}

#[test]
fn uniform_transitions_give_each_turn_its_best_label() {
    let emissions = [0.1, 0.9, -3.0, -4.0, 2.0, 2.5];
    assert_eq!(
        Transitions::create_uniform(4).decode(&emissions, &[1, 3]),
        [3, 1, 3]
    );
}

#[test]
fn a_new_label_has_the_mean_transitions_of_its_sources() {
    let known = Transitions {
        labels: 2,
        transitions: (0..9).map(|score| (score * score) as f32).collect(),
        is_causal: true,
    };
    assert_eq!(known.remap_labels(&[vec![0], vec![1]]), known);
    let mixed = known.remap_labels(&[vec![0], vec![0, 1]]);
    assert_eq!(
        mixed.transitions,
        [0.0, 1.0, 4.0, 9.0, 8.0, 14.5, 36.0, 42.5, 64.0]
    );
}
