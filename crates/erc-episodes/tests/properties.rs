//! Invariants that hold for any corpus and shape.

use std::collections::{BTreeMap, BTreeSet};

use erc_episodes::{Episode, EpisodeSampler, EpisodeShape, Error};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const LABEL_COUNT: usize = 6;

struct Case {
    corpus: Vec<Vec<usize>>,
    shape: EpisodeShape,
    sampler: EpisodeSampler,
}

impl Case {
    fn sample_episodes(&self) -> impl Iterator<Item = Episode> {
        (0..10).filter_map(|index| self.sampler.sample_episode(index).ok())
    }

    fn find_pool(&self, class: usize) -> BTreeSet<usize> {
        (0..self.corpus.len())
            .filter(|&index| self.corpus[index].contains(&class))
            .collect()
    }

    fn find_pools(&self, episode: &Episode) -> Vec<BTreeSet<usize>> {
        let classes = episode.classes.iter();
        classes.map(|&class| self.find_pool(class)).collect()
    }
}

/// Skewed corpora, from too small for their shape to large, with some unlabelled conversations.
fn generate_cases(overlap: bool) -> Vec<Case> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut cases = Vec::new();
    for seed in 0..300 {
        let corpus: Vec<Vec<usize>> = (0..rng.random_range(2..[12, 200][seed as usize % 2]))
            .map(|_| {
                (0..rng.random_range(0..5))
                    .map(|_| (rng.random::<u32>().leading_zeros() as usize).min(LABEL_COUNT - 1))
                    .collect()
            })
            .collect();
        let shape = EpisodeShape {
            ways: rng.random_bool(0.5).then(|| rng.random_range(2..5)),
            shots: rng.random_range(1..4),
            queries: rng.random_range(1..6),
            overlap,
        };
        if let Ok(sampler) = EpisodeSampler::new(&corpus, LABEL_COUNT, shape, seed) {
            cases.push(Case {
                corpus,
                shape,
                sampler,
            });
        }
    }
    assert!(cases.len() > 150, "too few of the cases are feasible");
    cases
}

#[test]
fn classes_are_ascending_and_each_has_a_support_turn() {
    for case in [false, true].into_iter().flat_map(generate_cases) {
        let present: BTreeSet<_> = case.corpus.iter().flatten().collect();
        for episode in case.sample_episodes() {
            let expected_ways = case.shape.ways.unwrap_or(present.len());
            assert_eq!(episode.classes.len(), expected_ways);
            assert!(episode.classes.is_sorted_by(|a, b| a < b));
            for class in &episode.classes {
                let mut support = episode.support.iter();
                assert!(support.any(|&index| case.corpus[index].contains(class)));
            }
            assert!(!episode.query.is_empty());
        }
    }
}

#[test]
fn conversations_belong_to_the_classes_and_appear_once() {
    for case in generate_cases(false) {
        for episode in case.sample_episodes() {
            let mut unused: BTreeSet<_> = case.find_pools(&episode).into_iter().flatten().collect();
            let mut sampled = episode.support.iter().chain(&episode.query);
            assert!(sampled.all(|index| unused.remove(index)));
        }
    }
}

#[test]
fn sampling_is_greedy_with_rarest_class_first_and_support_before_query() {
    for case in generate_cases(false) {
        for episode in case.sample_episodes() {
            let mut pools = case.find_pools(&episode);
            pools.sort_by_key(BTreeSet::len);
            let mut used = BTreeSet::new();
            for (set, expected_count) in [
                (episode.support, case.shape.shots),
                (episode.query, case.shape.queries),
            ] {
                let mut sampled = set.into_iter();
                for pool in &pools {
                    for _ in 0..pool.difference(&used).count().min(expected_count) {
                        let conversation = sampled.next().unwrap();
                        assert!(pool.contains(&conversation));
                        used.insert(conversation);
                    }
                }
                assert_eq!(sampled.next(), None);
            }
        }
    }
}

#[test]
fn overlapping_classes_are_sampled_independently() {
    let mut shared_count = 0;
    for case in generate_cases(true) {
        let EpisodeShape { shots, queries, .. } = case.shape;
        for episode in case.sample_episodes() {
            let Episode { support, query, .. } = &episode;
            let sizes = || case.find_pools(&episode).into_iter().map(|pool| pool.len());
            assert_eq!(support.len(), sizes().map(|size| size.min(shots)).sum());
            let query_counts = sizes().map(|size| size.saturating_sub(shots).min(queries));
            assert_eq!(query.len(), query_counts.sum());
            shared_count += query.iter().filter(|index| support.contains(index)).count();
        }
    }
    assert!(shared_count > 0);
}

#[test]
fn undersized_classes_are_those_below_shots_plus_queries() {
    for case in generate_cases(false) {
        let expected: Vec<_> = (0..LABEL_COUNT)
            .map(|class| (class, case.find_pool(class).len()))
            .filter(|&(_, size)| size < case.shape.shots + case.shape.queries)
            .collect();
        let classes = case.sampler.find_undersized_classes().into_iter();
        let actual = classes.map(|entry| (entry.class, entry.conversation_count));
        assert_eq!(Vec::from_iter(actual), expected);
    }
}

#[test]
fn an_episode_does_not_depend_on_order_or_thread() {
    for Case { sampler, .. } in generate_cases(false) {
        let sample = |index| sampler.sample_episode(index);
        let forwards: Vec<Result<Episode, Error>> = (0..10).map(sample).collect();
        let mut backwards: Vec<_> = std::thread::scope(|scope| {
            scope
                .spawn(|| (0..10).rev().map(sample).collect())
                .join()
                .unwrap()
        });
        backwards.reverse();
        assert_eq!(forwards, backwards);
    }
}

const SAMPLE_COUNT: u64 = 12_000;

/// Checks that `outcome_count` values are equally frequent, within five standard deviations.
#[track_caller]
fn assert_uniform<T: Ord>(outcome_count: usize, sample: impl Fn(u64) -> T) {
    let mut counts = BTreeMap::new();
    for index in 0..SAMPLE_COUNT {
        *counts.entry(sample(index)).or_insert(0.0) += 1.0;
    }
    assert_eq!(counts.len(), outcome_count);
    let expected = SAMPLE_COUNT as f64 / outcome_count as f64;
    for count in counts.into_values() {
        assert!(
            f64::abs(count - expected) < 5.0 * expected.sqrt(),
            "{count}, expected {expected}"
        );
    }
}

fn build_sampler(class_count: usize, pool_size: usize, overlap: bool, seed: u64) -> EpisodeSampler {
    let corpus: Vec<_> = (0..class_count * pool_size)
        .map(|index| vec![index % class_count])
        .collect();
    let shape = EpisodeShape {
        ways: Some(2),
        shots: 1,
        queries: 1,
        overlap,
    };
    EpisodeSampler::new(&corpus, class_count, shape, seed).unwrap()
}

#[test]
fn every_set_of_classes_is_equally_likely() {
    let sampler = build_sampler(5, 2, false, 1);
    assert_uniform(10, |index| sampler.sample_episode(index).unwrap().classes);
}

#[test]
fn every_support_and_query_pair_is_equally_likely() {
    // A small pool is shuffled and a large one uses rejection sampling.
    for pool_size in [3, 10] {
        for overlap in [false, true] {
            let sampler = build_sampler(2, pool_size, overlap, 2);
            assert_uniform(pool_size * (pool_size - 1), |index| {
                let episode = sampler.sample_episode(index).unwrap();
                (episode.support[1], episode.query[1])
            });
        }
    }
}

#[test]
fn neighbouring_seeds_and_indices_are_independent() {
    let sample_first = |seed, index| {
        let sampler = build_sampler(2, 4, false, seed);
        sampler.sample_episode(index).unwrap().support[0]
    };
    assert_uniform(16, |index| (sample_first(1, index), sample_first(2, index)));
    assert_uniform(16, |index| {
        (sample_first(1, index + 1), sample_first(2, index))
    });
    assert_uniform(16, |seed| (sample_first(seed, 0), sample_first(seed, 1)));
}
