//! Calendar periods.

use chrono::{Datelike, Days, Months, NaiveDate};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Period {
    Day,
    /// From Monday to Sunday.
    Week,
    Month,
}

impl Period {
    pub fn from_name(name: &str) -> Option<Self> {
        let mut periods = [Self::Day, Self::Week, Self::Month].into_iter();
        periods.find(|period| period.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
        }
    }

    /// The first day of the period that contains `date`.
    pub fn find_start(self, date: NaiveDate) -> NaiveDate {
        let elapsed_days = match self {
            Self::Day => 0,
            Self::Week => date.weekday().num_days_from_monday(),
            Self::Month => date.day0(),
        };
        date - Days::new(elapsed_days.into())
    }

    /// The first day of the period after the one that starts on `start`.
    pub fn find_next(self, start: NaiveDate) -> NaiveDate {
        match self {
            Self::Day => start + Days::new(1),
            Self::Week => start + Days::new(7),
            Self::Month => start + Months::new(1),
        }
    }

    /// The period that contains `date`, in a form that sorts chronologically.
    pub fn format_key(self, date: NaiveDate) -> String {
        match self {
            Self::Day | Self::Week => self.find_start(date).to_string(),
            Self::Month => date.format("%Y-%m").to_string(),
        }
    }
}
