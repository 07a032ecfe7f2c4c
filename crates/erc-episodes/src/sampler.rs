//! Sampling episodes from a corpus's labels.

use std::collections::HashSet;

use crate::random::RandomStream;
use crate::{EpisodeShape, Error};

/// The support and query conversations, as indices into the corpus.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Episode {
    /// The episode's classes, ascending. Each has at least one turn in the support set.
    pub classes: Vec<usize>,
    /// The conversations whose labels are given.
    pub support: Vec<usize>,
    /// The conversations to label. Never empty.
    pub query: Vec<usize>,
}

/// A class with fewer than `shots + queries` conversations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UndersizedClass {
    /// The class's label.
    pub class: usize,
    /// The number of conversations with that label. If 0, the class is in no episode.
    pub conversation_count: usize,
}

/// An infinite, seeded sequence of episodes over one corpus.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EpisodeSampler {
    /// The conversations of each class, ascending.
    pools: Vec<Vec<usize>>,
    /// The classes with at least one conversation.
    present_classes: Vec<usize>,
    shape: EpisodeShape,
    seed: u64,
}

impl EpisodeSampler {
    /// Indexes a corpus, given the labels of each conversation's turns, all below `label_count`.
    ///
    /// Classes with no conversation are excluded; [`Self::find_undersized_classes`] lists them.
    pub fn new(
        labels_by_conversation: &[Vec<usize>],
        label_count: usize,
        shape: EpisodeShape,
        seed: u64,
    ) -> Result<Self, Error> {
        shape.validate()?;
        let pools = build_class_pools(labels_by_conversation, label_count)?;
        let present_classes: Vec<usize> = (0..label_count)
            .filter(|&class| !pools[class].is_empty())
            .collect();
        let sampler = Self {
            pools,
            present_classes,
            shape,
            seed,
        };

        let (ways, class_count) = (sampler.way_count(), sampler.present_classes.len());
        if class_count < 2 {
            Err(Error::TooFewClasses { class_count })
        } else if ways > class_count {
            Err(Error::TooManyWays { ways, class_count })
        } else if sampler.is_query_infeasible(labels_by_conversation) {
            Err(Error::NoQuery { shots: shape.shots })
        } else {
            Ok(sampler)
        }
    }

    /// Samples the episode at `index`, which depends only on the seed and `index`.
    ///
    /// It fails if the support set contains every conversation of the episode's classes.
    pub fn sample_episode(&self, index: u64) -> Result<Episode, Error> {
        let EpisodeShape { shots, queries, .. } = self.shape;
        let mut stream = RandomStream::new(self.seed, index);
        let mut classes = stream.sample_items(self.present_classes.clone(), self.way_count());
        classes.sort_unstable();

        // The rarest class is sampled first, before a frequent one can exhaust its pool.
        let mut pools: Vec<&[usize]> = classes.iter().map(|&class| &*self.pools[class]).collect();
        pools.sort_by_key(|pool| pool.len());

        let (mut support, mut query) = (Vec::new(), Vec::new());
        let mut used = HashSet::new();
        if self.shape.overlap {
            for pool in pools {
                used.clear();
                support.extend(stream.sample_unused(pool, shots, &mut used));
                query.extend(stream.sample_unused(pool, queries, &mut used));
            }
        } else {
            // Support is sampled first, so a class with an exhausted pool is already in that set.
            for pool in &pools {
                support.extend(stream.sample_unused(pool, shots, &mut used));
            }
            for pool in &pools {
                query.extend(stream.sample_unused(pool, queries, &mut used));
            }
        }
        if query.is_empty() {
            return Err(Error::NoQuery { shots });
        }
        Ok(Episode {
            classes,
            support,
            query,
        })
    }

    /// The classes with fewer than `shots + queries` conversations, ascending.
    pub fn find_undersized_classes(&self) -> Vec<UndersizedClass> {
        let required_count = self.shape.shots.saturating_add(self.shape.queries);
        let sizes = self.pools.iter().map(Vec::len).enumerate();
        sizes
            .filter(|&(_, size)| size < required_count)
            .map(|(class, conversation_count)| UndersizedClass {
                class,
                conversation_count,
            })
            .collect()
    }

    fn way_count(&self) -> usize {
        self.shape.ways.unwrap_or(self.present_classes.len())
    }

    /// Whether the pool sizes prove that no episode has a query.
    fn is_query_infeasible(&self, labels_by_conversation: &[Vec<usize>]) -> bool {
        let EpisodeShape { shots, overlap, .. } = self.shape;
        let has_surplus = |class: usize| self.pools[class].len() > shots;
        if overlap {
            return !self.present_classes.iter().any(|&class| has_surplus(class));
        }
        // A conversation is available as a query only if each of its classes in the episode fills
        // its shots from other conversations.
        let mut labelled = labels_by_conversation
            .iter()
            .filter(|labels| !labels.is_empty());
        let corpus_size = labelled.clone().count();
        let excluded_count = self.present_classes.len() - self.way_count();
        !labelled.any(|labels| {
            let classes: HashSet<usize> = labels.iter().copied().collect();
            let included_count = classes.len().saturating_sub(excluded_count).max(1);
            let surplus_count = classes.iter().filter(|&&class| has_surplus(class)).count();
            surplus_count >= included_count && corpus_size > shots * included_count
        })
    }
}

fn build_class_pools(
    labels_by_conversation: &[Vec<usize>],
    label_count: usize,
) -> Result<Vec<Vec<usize>>, Error> {
    let mut pools = vec![Vec::new(); label_count];
    for (conversation_index, labels) in labels_by_conversation.iter().enumerate() {
        for &label in labels {
            let pool = pools.get_mut(label).ok_or(Error::UnknownLabel {
                conversation_index,
                label,
                label_count,
            })?;
            if pool.last() != Some(&conversation_index) {
                pool.push(conversation_index);
            }
        }
    }
    Ok(pools)
}
