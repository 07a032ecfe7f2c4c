//! Shapes and corpora for which sampling is infeasible.

use erc_episodes::{EpisodeSampler, EpisodeShape, Error};

fn build_shape(ways: Option<usize>, shots: usize, queries: usize, overlap: bool) -> EpisodeShape {
    EpisodeShape {
        ways,
        shots,
        queries,
        overlap,
    }
}

fn build_sampler(corpus: &[&[usize]], shape: EpisodeShape) -> Result<EpisodeSampler, Error> {
    let corpus: Vec<_> = corpus.iter().map(|labels| labels.to_vec()).collect();
    EpisodeSampler::new(&corpus, 3, shape, 0)
}

#[test]
fn infeasible_shapes_are_rejected() {
    let too_many_ways = Error::TooManyWays {
        ways: 3,
        class_count: 2,
    };
    let no_query = |shots| Error::NoQuery { shots };
    for (ways, shots, queries, overlap, expected) in [
        (None, 0, 1, false, Error::ZeroShots),
        (None, 1, 0, false, Error::ZeroQueries),
        (Some(0), 1, 1, false, Error::TooFewWays),
        (Some(1), 1, 1, false, Error::TooFewWays),
        (Some(3), 1, 1, false, too_many_ways),
        (None, 2, 1, false, no_query(2)),
        (None, 2, 1, true, no_query(2)),
        (None, usize::MAX, 1, false, no_query(usize::MAX)),
    ] {
        let shape = build_shape(ways, shots, queries, overlap);
        let result = build_sampler(&[&[0], &[0], &[2], &[2]], shape);
        assert_eq!(result, Err(expected));
    }
}

#[test]
fn invalid_corpora_are_rejected() {
    let shape = build_shape(None, 1, 1, false);
    let too_few_classes = |class_count| Err(Error::TooFewClasses { class_count });
    assert_eq!(build_sampler(&[], shape), too_few_classes(0));
    assert_eq!(build_sampler(&[&[1], &[1]], shape), too_few_classes(1));
    let expected = Error::UnknownLabel {
        conversation_index: 1,
        label: 3,
        label_count: 3,
    };
    assert_eq!(build_sampler(&[&[0], &[1, 3]], shape), Err(expected));
}

#[test]
fn shared_conversations_leave_no_query_without_overlap() {
    let build = |overlap| build_sampler(&[&[0, 1], &[0, 1]], build_shape(None, 1, 1, overlap));
    assert_eq!(build(false), Err(Error::NoQuery { shots: 1 }));
    assert!(build(true).is_ok());
}

#[test]
fn only_the_episodes_without_a_query_fail() {
    let shape = build_shape(Some(2), 1, 1, false);
    let sampler = build_sampler(&[&[0], &[0], &[1], &[2]], shape).unwrap();
    let results: Vec<_> = (0..50).map(|index| sampler.sample_episode(index)).collect();
    assert!(results.contains(&Err(Error::NoQuery { shots: 1 })));
    assert!(results.iter().any(Result::is_ok));
    let mut episodes = results.iter().flatten();
    assert!(episodes.all(|episode| episode.classes.contains(&0)));
}

#[test]
fn more_queries_than_conversations_is_not_an_error() {
    let shape = build_shape(None, 1, usize::MAX, false);
    let sampler = build_sampler(&[&[0], &[0], &[0], &[1]], shape).unwrap();
    assert_eq!(sampler.sample_episode(0).unwrap().query.len(), 2);
}
