//! Replaces a baseline, unless that would hide a change of code under the same scoring version.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use erc_metrics::Metric;

use super::baseline::Baseline;
use super::cause::Cause;
use super::comparison::BaselineComparison;

impl Baseline {
    /// The baseline to store in place of `previous`.
    ///
    /// Under one scoring version, the same runs keep their previous scores, so that repeated small
    /// changes cannot add up unnoticed. It is an error if they differ by more than `tolerances`.
    pub fn bless_over(
        mut self,
        previous: &Self,
        tolerances: &BTreeMap<Metric, f64>,
    ) -> Result<Self> {
        let Some(version) =
            (previous.scoring_version).filter(|&version| Some(version) == self.scoring_version)
        else {
            return Ok(self);
        };
        let mut comparison = BaselineComparison::default();
        for new in &mut self.entries {
            let mut old_entries = previous.entries.iter();
            if let Some(old) = old_entries.find(|old| old.has_same_runs(new)) {
                comparison.compare_entries(old, new, tolerances);
                new.scores = old.scores;
            }
        }
        ensure!(
            comparison.count_differences() == 0,
            "{} figures of unchanged runs differ. {}\n{}",
            comparison.count_differences(),
            Cause::UnversionedCode { version },
            comparison.to_text().trim_end()
        );
        Ok(self)
    }
}
