//! How formatted tables and plots write names and scores. CSV and Parquet do not use it.

use std::collections::BTreeMap;

use erc_metrics::Metric;
use erc_runs::TableSettings;

use crate::format::format_metric;

const FRACTION_DIGITS: usize = 3;
const PERCENT_DIGITS: usize = 1;

#[derive(Clone, Copy, Default)]
pub(crate) struct Style<'a> {
    labels: Option<&'a BTreeMap<String, String>>,
    pub is_percent: bool,
    digits: Option<usize>,
}

impl<'a> Style<'a> {
    pub fn new(tables: &'a TableSettings) -> Self {
        Self {
            labels: Some(&tables.labels),
            is_percent: tables.percent,
            digits: tables.digits,
        }
    }

    /// The entry of `tables.labels` for `name`.
    pub fn find_label(self, name: &str) -> Option<&'a str> {
        self.labels?.get(name).map(String::as_str)
    }

    /// The entry of `tables.labels` for `name`, or else `name`.
    pub fn get_display_name(self, name: &'a str) -> &'a str {
        self.find_label(name).unwrap_or(name)
    }

    /// A metric's label, or else its name at the start of a sentence.
    pub fn format_metric(self, metric: Metric) -> String {
        (self.find_label(metric.name())).map_or_else(|| format_metric(metric), String::from)
    }

    /// A variant's name followed by `settings`, all with their display names.
    pub fn format_label(self, name: &str, settings: &[(String, String)]) -> String {
        let rename = |name: &str| self.find_label(name).unwrap_or(name).to_owned();
        let settings = settings
            .iter()
            .map(|(key, value)| (rename(key), rename(value)));
        erc_runs::format_label(&rename(name), &Vec::from_iter(settings))
    }

    /// Converts a fraction to the unit that is shown.
    pub fn scale_score(self, fraction: f64) -> f64 {
        if self.is_percent {
            100.0 * fraction
        } else {
            fraction
        }
    }

    /// The suffix of a plot's title that names the unit.
    pub fn get_unit_suffix(self) -> &'static str {
        if self.is_percent { " (%)" } else { "" }
    }

    pub fn format_score(self, fraction: f64) -> String {
        format!("{:.*}", self.get_digits(), self.scale_score(fraction))
    }

    /// A difference of two scores, with its sign.
    pub fn format_difference(self, fraction: f64) -> String {
        format!("{:+.*}", self.get_digits(), self.scale_score(fraction))
    }

    fn get_digits(self) -> usize {
        let default = if self.is_percent {
            PERCENT_DIGITS
        } else {
            FRACTION_DIGITS
        };
        self.digits.unwrap_or(default)
    }
}
