//! A value with its uncertainty, under Student's t distribution.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// A score or a difference of scores, with its standard error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The measured value.
    pub value: f64,
    /// Its standard deviation over repeats of the whole experiment.
    pub standard_error: f64,
    /// The degrees of freedom of `standard_error`, which are low with few seeds.
    pub degrees_of_freedom: f64,
}

/// The bounds of a 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The lower bound.
    pub low: f64,
    /// The upper bound.
    pub high: f64,
}

/// The contribution of one source of randomness to the variance of an estimate.
#[derive(Clone, Copy)]
pub(super) struct VarianceComponent {
    pub variance: f64,
    /// The number of independent samples behind `variance`; at least 2.
    pub size: usize,
}

impl Estimate {
    /// Sums independent components, with Welch–Satterthwaite degrees of freedom.
    pub(super) fn new(value: f64, components: impl Iterator<Item = VarianceComponent>) -> Self {
        let (mut total, mut denominator) = (0.0, 0.0);
        for VarianceComponent { variance, size } in components {
            total += variance;
            denominator += variance.powi(2) / (size - 1) as f64;
        }
        Self {
            value,
            standard_error: total.sqrt(),
            // With zero variance this is 0 / 0, which `max` turns into 1.
            degrees_of_freedom: (total.powi(2) / denominator).max(1.0),
        }
    }

    /// The 95% interval, centred on the value.
    pub fn compute_interval(&self) -> Interval {
        let half_width = self.build_distribution().inverse_cdf(0.975) * self.standard_error;
        Interval {
            low: self.value - half_width,
            high: self.value + half_width,
        }
    }

    /// The two-sided p-value of the hypothesis that the true value is 0.
    pub fn compute_p_value(&self) -> f64 {
        let t = self.value.abs() / self.standard_error;
        if t.is_nan() {
            return 1.0;
        }
        2.0 * self.build_distribution().sf(t)
    }

    fn build_distribution(&self) -> StudentsT {
        // Above 1e4 the distribution is practically normal, and its quantiles lose accuracy.
        let degrees = self.degrees_of_freedom.clamp(1.0, 1e4);
        StudentsT::new(0.0, 1.0, degrees).expect("the degrees of freedom are positive")
    }
}
