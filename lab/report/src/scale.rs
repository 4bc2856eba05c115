//! Axes: from values to pixels, with ticks at round numbers.

pub(crate) struct Scale {
    low: f64,
    high: f64,
    logarithmic: bool,
    /// The pixels of `low` and `high`.
    pixels: (f64, f64),
    pub ticks: Vec<f64>,
}

impl Scale {
    /// From zero to `high`, with up to about `ticks` ticks.
    pub fn linear(high: f64, ticks: f64, pixels: (f64, f64)) -> Self {
        let high = high.max(0.001);
        let step = round_numbers().find(|step| step * ticks >= high).unwrap_or(high);
        let ticks = (0..).map(|index| (f64::from(index) * step * 1e3).round() / 1e3).take_while(|&tick| tick <= high);
        Self { low: 0.0, high, logarithmic: false, pixels, ticks: ticks.collect() }
    }

    /// From `low`, which may be below zero, to `high`.
    pub fn between(low: f64, high: f64, pixels: (f64, f64)) -> Self {
        let ticks = Self::linear(high, 10.0, pixels).ticks;
        Self { low, high, logarithmic: false, pixels, ticks }
    }

    /// For values that are compared, of which some may be zero. It is logarithmic if the small ones would otherwise
    /// be crushed, and zero is then drawn at its left edge.
    pub fn for_values(values: impl Iterator<Item = f64> + Clone, pixels: (f64, f64)) -> Self {
        let most = values.clone().fold(1.0, f64::max);
        let least = values.filter(|&value| value > 0.0).fold(most, f64::min).max(0.5);
        if most <= least * 60.0 {
            Self::linear(most * 1.05, 8.0, pixels)
        } else {
            Self::for_latency(least, most, pixels)
        }
    }

    pub fn is_logarithmic(&self) -> bool {
        self.logarithmic
    }

    pub fn middle(&self) -> f64 {
        (self.pixels.0 + self.pixels.1) / 2.0
    }

    /// Linear, unless a few retransmissions would then flatten everything else.
    pub fn for_latency(least: f64, most: f64, pixels: (f64, f64)) -> Self {
        if most <= least * 25.0 {
            return Self::linear(most * 1.15, 5.0, pixels);
        }
        Self::logarithmic(least, most, pixels)
    }

    /// Zero is drawn at its left edge.
    pub fn logarithmic(least: f64, most: f64, pixels: (f64, f64)) -> Self {
        let low = round_numbers().take_while(|&number| number < least).last().unwrap_or(0.001);
        let high = most * 1.3;
        let every = if high / low > 1000.0 { 3 } else { 1 };
        let ticks = round_numbers().step_by(every).filter(|tick| (low..=high).contains(tick)).collect();
        Self { low, high, logarithmic: true, pixels, ticks }
    }

    pub fn pixel(&self, value: f64) -> i32 {
        let warp = |value: f64| if self.logarithmic { value.ln() } else { value };
        let share = (warp(value.min(self.high).max(self.low)) - warp(self.low)) / (warp(self.high) - warp(self.low));
        (self.pixels.0 + share * (self.pixels.1 - self.pixels.0)).round() as i32
    }
}

/// 0.001, 0.002, 0.005, 0.01 and so on.
fn round_numbers() -> impl Iterator<Item = f64> {
    (0..9).flat_map(|power| [1, 2, 5].map(|digit| f64::from(digit * 10_i32.pow(power)) / 1e3))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_a_wide_range_is_logarithmic() {
        assert_eq!(Scale::linear(0.35, 5.0, (0.0, 1.0)).ticks, [0.0, 0.1, 0.2, 0.3]);
        assert_eq!(Scale::for_latency(10.0, 60.0, (100.0, 0.0)).ticks, [0.0, 20.0, 40.0, 60.0]);
        let wide = Scale::for_latency(11.0, 1000.0, (200.0, 0.0));
        assert_eq!(wide.ticks, [10.0, 20.0, 50.0, 100.0, 200.0, 500.0, 1000.0]);
        assert_eq!([10.0, 100.0, 1000.0].map(|ms| wide.pixel(ms)), [200, 105, 11]);
    }
}
