//! Stored results record only their seed, so its episodes must never change.

use erc_episodes::{Episode, EpisodeSampler, EpisodeShape};

fn sample_episode(ways: Option<usize>, overlap: bool, seed: u64, index: u64) -> Episode {
    let corpus: Vec<_> = (0..100)
        .map(|i| vec![0, if i % 25 == 0 { 3 } else { 1 + i % 2 }])
        .collect();
    let shape = EpisodeShape {
        ways,
        shots: 2,
        queries: 1,
        overlap,
    };
    let sampler = EpisodeSampler::new(&corpus, 4, shape, seed).unwrap();
    sampler.sample_episode(index).unwrap()
}

#[test]
fn episodes_are_the_same_on_every_platform_and_version() {
    let expected = |classes: &[usize], support: &[usize], query: &[usize]| Episode {
        classes: classes.to_vec(),
        support: support.to_vec(),
        query: query.to_vec(),
    };
    assert_eq!(
        sample_episode(None, false, 1, 0),
        expected(
            &[0, 1, 2, 3],
            &[75, 0, 74, 78, 41, 47, 84, 21],
            &[25, 76, 17, 70]
        )
    );
    assert_eq!(
        sample_episode(Some(2), false, u64::MAX, u64::MAX),
        expected(&[1, 3], &[0, 50, 88, 10], &[75, 12])
    );
    assert_eq!(
        sample_episode(Some(3), true, 7, 999),
        expected(&[0, 1, 3], &[50, 25, 24, 16, 21, 94], &[0, 20, 47])
    );
}
