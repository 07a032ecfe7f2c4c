//! Maps values to lengths, with round numbers for ticks.

pub(super) struct Axis {
    low: f64,
    step: f64,
    step_count: usize,
    length: f64,
}

impl Axis {
    /// Creates an axis of `length` that spans the finite `values` in about `step_count` steps, each
    /// of at least `min_step`.
    pub fn from_values(
        values: impl IntoIterator<Item = f64>,
        length: f64,
        step_count: usize,
        min_step: f64,
    ) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let (low, high) = finite
            .map(|value| (value, value))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
            .unwrap_or((0.0, 1.0));
        let raw_step = ((high - low) / step_count as f64).max(min_step);
        let power = 10_f64.powf(raw_step.log10().floor());
        let round_steps = [1.0, 2.0, 5.0].map(|factor| factor * power);
        let step = round_steps.into_iter().find(|&step| step >= raw_step);
        let step = step.unwrap_or(10.0 * power);
        let low = (low / step).floor() * step;
        Self {
            low,
            step,
            step_count: (((high - low) / step).ceil() as usize).clamp(1, step_count + 2),
            length,
        }
    }

    /// The distance of `value` from the start of the axis.
    pub fn get_offset(&self, value: f64) -> f64 {
        (value - self.low) / (self.step * self.step_count as f64) * self.length
    }

    /// The offset and the text of each tick, in ascending order.
    pub fn list_ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let decimals = (-self.step.log10() - 1e-9).ceil().max(0.0) as usize;
        let first = (self.low / self.step).round();
        (0..=self.step_count).map(move |tick| {
            let value = (first + tick as f64) * self.step;
            let text = if value.abs() < 1e5 {
                format!("{value:.decimals$}")
            } else {
                format!("{value:.1e}")
            };
            (self.get_offset(value), text.replace('-', "−"))
        })
    }
}
