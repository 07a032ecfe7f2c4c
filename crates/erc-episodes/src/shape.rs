//! The size of an episode.

use crate::Error;

/// The size of an episode, counted in conversations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EpisodeShape {
    /// Classes per episode, or `None` for every class that has a conversation.
    pub ways: Option<usize>,
    /// Support conversations per class.
    pub shots: usize,
    /// Query conversations per class. An undersized class gives fewer.
    pub queries: usize,
    /// Whether classes are sampled independently, as in ProtoSeq's reference code. A conversation
    /// can then appear once for each of its classes, in both support and query.
    pub overlap: bool,
}

impl EpisodeShape {
    /// Checks the constraints that do not depend on the corpus.
    pub fn validate(&self) -> Result<(), Error> {
        if self.shots == 0 {
            Err(Error::ZeroShots)
        } else if self.queries == 0 {
            Err(Error::ZeroQueries)
        } else if self.ways.is_some_and(|ways| ways < 2) {
            Err(Error::TooFewWays)
        } else {
            Ok(())
        }
    }
}
