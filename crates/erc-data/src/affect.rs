//! A lexicon of affect.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::lines;

/// The valence and arousal of each term.
#[derive(Debug, Default)]
pub struct AffectLexicon(HashMap<String, [f32; 2]>);

impl AffectLexicon {
    /// Reads lines of a term, its valence and its arousal, as in the NRC-VAD lexicon. The scores
    /// run from 0 to 1, or from -1 to 1 if any is negative.
    pub fn read(path: &Path) -> Result<Self> {
        let mut scores = HashMap::new();
        lines::for_each_row(path, "a lexicon of affect", |line, fields, budget| {
            let parse_score = |index: usize| {
                let score: f32 = fields.get(index)?.trim().parse().ok()?;
                (score.abs() <= 1.0).then_some(score)
            };
            match parse_score(1).zip(parse_score(2)) {
                Some(pair) => {
                    budget.reserve(fields[0].len())?;
                    scores.insert(fields[0].trim().to_lowercase(), <[f32; 2]>::from(pair));
                }
                None if line == 1 => {}
                None => bail!(
                    "it needs a term, a valence and an arousal from -1 to 1, with tabs between them"
                ),
            }
            Ok(())
        })?;
        ensure!(
            !scores.is_empty(),
            "{} has no term with a valence and an arousal; put tabs between the three",
            path.display()
        );
        if scores.values().flatten().any(|&score| score < 0.0) {
            for score in scores.values_mut().flatten() {
                *score = (*score + 1.0) / 2.0;
            }
        }
        Ok(Self(scores))
    }

    /// The L2 norm of `(valence - 0.5, arousal / 2)`, or 0.5 for an unknown term.
    pub fn get_intensity(&self, term: &str) -> f32 {
        self.0.get(term).map_or(0.5, |[valence, arousal]| {
            (valence - 0.5).hypot(arousal / 2.0)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_fails, with_temp_file};

    #[test]
    fn both_scales_of_affect_agree() {
        for text in [
            "rage\t0.2\t0.8\t0.5",
            "term\tvalence\tarousal\nRage\t-0.6\t0.6\t0",
        ] {
            let affect = with_temp_file(text, AffectLexicon::read).unwrap();
            assert!(
                (affect.get_intensity("rage") - 0.5).abs() < 1e-6 && affect.0["rage"][0] < 0.21
            );
            assert_eq!(affect.get_intensity("table"), 0.5);
        }
        assert_fails(
            with_temp_file("calm\t0.5\t0\nrage\t7\t9", AffectLexicon::read),
            "line 2",
        );
    }
}
