//! COSMIC's settings, and the commonsense vectors that it reads.

use serde::{Deserialize, Serialize};

/// COMET's relations, in the order in which their vectors follow an utterance's: the speaker's
/// intent, the effect on the speaker, the speaker's reaction, the effect on the listeners, and their reaction.
pub const COMMONSENSE_RELATIONS: [&str; 5] = ["xIntent", "xEffect", "xReact", "oEffect", "oReact"];

/// Five GRUs in each direction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CosmicConfig {
    /// The width that utterance vectors are projected to.
    pub projection: usize,
    /// The width of the conversation's context state.
    pub context: usize,
    /// The width of each participant's internal state.
    pub internal: usize,
    /// The width of each participant's external state.
    pub external: usize,
    /// The width of each participant's intent state.
    pub intent: usize,
    /// The width of the emotion's state.
    pub emotion: usize,
    /// Dropout on the emotion's states.
    pub dropout: f64,
}

impl Default for CosmicConfig {
    fn default() -> Self {
        Self {
            projection: 100,
            context: 150,
            internal: 150,
            external: 150,
            intent: 150,
            emotion: 450,
            dropout: 0.5,
        }
    }
}
