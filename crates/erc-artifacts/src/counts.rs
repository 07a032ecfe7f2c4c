//! Counts the utterances with each kind of artifact.

use crate::{Artifact, Lexicon};

/// Utterance counts. An utterance with several artifacts of a kind counts once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ArtifactCounts {
    /// The total number of utterances.
    pub utterance_count: usize,
    /// The number of utterances with an artifact of any kind.
    pub any_kind_count: usize,
    by_kind: [usize; Artifact::ALL.len()],
}

impl ArtifactCounts {
    /// Counts the artifacts that `lexicon` finds in `utterances`.
    pub fn new<'a>(lexicon: &Lexicon, utterances: impl IntoIterator<Item = &'a str>) -> Self {
        let mut counts = Self::default();
        for utterance in utterances {
            let spans = lexicon.find_artifacts(utterance);
            counts.utterance_count += 1;
            counts.any_kind_count += usize::from(!spans.is_empty());
            for kind in Artifact::ALL {
                let found = spans.iter().any(|span| span.kind == kind);
                counts.by_kind[kind as usize] += usize::from(found);
            }
        }
        counts
    }

    /// The number of utterances with an artifact of this kind.
    pub fn kind_count(&self, kind: Artifact) -> usize {
        self.by_kind[kind as usize]
    }
}
