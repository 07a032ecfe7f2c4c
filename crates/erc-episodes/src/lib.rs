//! Seeded N-way K-shot episodes over conversations, as indices.
//!
//! Shots and queries count conversations, and a conversation belongs to the class of each of its
//! turns. An episode depends only on the seed and its index, so models can be compared on the same
//! episodes, and threads can sample them in any order.
//!
//! ```
//! use erc_episodes::{EpisodeSampler, EpisodeShape};
//!
//! let labels = [vec![0, 0], vec![0, 1], vec![1], vec![0], vec![1, 1, 0], vec![0]];
//! let shape = EpisodeShape { ways: None, shots: 1, queries: 1, overlap: false };
//! let sampler = EpisodeSampler::new(&labels, 2, shape, 42)?;
//!
//! let episode = sampler.sample_episode(0)?;
//! assert_eq!(episode.classes, [0, 1]);
//! assert_eq!((episode.support.len(), episode.query.len()), (2, 2));
//! assert_eq!(sampler.sample_episode(0)?, episode);
//! # Ok::<(), erc_episodes::Error>(())
//! ```

mod error;
mod random;
mod sampler;
mod shape;

pub use error::Error;
pub use sampler::{Episode, EpisodeSampler, UndersizedClass};
pub use shape::EpisodeShape;
