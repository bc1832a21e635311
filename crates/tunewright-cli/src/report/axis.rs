//! Places numbers along a side of a chart, and picks round ones to mark.

use tunewright_engine::store::Scale;

use crate::show::number;

/// Past this ratio, an even scale would squeeze the good trials into a line.
const WIDE_RATIO: f64 = 8.0;

const MAX_TICKS: usize = 6;

/// The share of its length that is left free at an end.
const PADDING: f64 = 0.04;

#[derive(Clone, Copy)]
pub struct Axis {
    low: f64,
    high: f64,
    pub is_log: bool,
}

pub fn bounds(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let values = values.into_iter().map(|value| (value, value));
    let widest = values.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    widest.unwrap_or_default()
}

impl Axis {
    pub fn even(low: f64, high: f64) -> Self {
        let room = if low < high {
            0.0
        } else {
            low.abs().max(1e-9) / 10.0
        };
        Self {
            low: low - room,
            high: high + room,
            is_log: false,
        }
    }

    /// One that holds `values` with some room.
    pub fn around(values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = bounds(values);
        let is_log = low > 0.0 && high > low * WIDE_RATIO;
        let (low, high) = if is_log {
            (low.log10(), high.log10())
        } else {
            (low, high)
        };
        let room = (high - low) * PADDING;
        Self {
            is_log,
            ..Self::even(low - room, high + room)
        }
    }

    /// From 0 at the low end to 1 at the high one.
    pub fn place(&self, value: f64) -> f64 {
        let value = if self.is_log { value.log10() } else { value };
        let share = (value - self.low) / (self.high - self.low);
        if share.is_nan() {
            0.5
        } else {
            share.clamp(0.0, 1.0)
        }
    }

    pub fn ticks(&self) -> Vec<f64> {
        let whole = |low: f64, high: f64| {
            let from = (0..=8 * MAX_TICKS).map(move |step| low.ceil() + step as f64);
            from.take_while(move |number| *number <= high)
        };
        if self.is_log {
            let with = |factors: &[f64]| -> Vec<f64> {
                let powers = whole(self.low.floor(), self.high).map(|power| 10_f64.powf(power));
                let all = powers.flat_map(|power| factors.iter().map(move |it| it * power));
                all.filter(|it| (self.low..=self.high).contains(&it.log10()))
                    .collect()
            };
            let fine = Some(with(&[1.0, 2.0, 5.0])).filter(|it| it.len() <= MAX_TICKS + 1);
            let ticks = fine.unwrap_or_else(|| with(&[1.0]));
            let stride = ticks.len().div_ceil(MAX_TICKS + 1).max(1);
            return ticks.into_iter().step_by(stride).collect();
        }
        let least = (self.high - self.low) / MAX_TICKS as f64;
        let power = 10_f64.powf(least.log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|factor| factor * power);
        let step = steps
            .into_iter()
            .find(|it| *it >= least)
            .unwrap_or(10.0 * power);
        let multiples = whole(self.low / step, self.high / step);
        multiples.map(|multiple| multiple * step).collect()
    }
}

/// The user's `value`, with no more digits than a round number needs.
pub fn label(scale: &Scale, value: f64) -> String {
    if value == 0.0 {
        return "0".to_owned();
    }
    let text = number::scaled(scale, scale.oriented(value));
    let (digits, unit) = text.split_at(text.find([' ', 'e']).unwrap_or(text.len()));
    match digits.contains('.') {
        true => format!(
            "{}{unit}",
            digits.trim_end_matches('0').trim_end_matches('.')
        ),
        false => text,
    }
}

/// A share of a length, for a style.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_few_for_any_range() {
        assert_eq!(Axis::even(0.0, 43.0).ticks(), [0.0, 10.0, 20.0, 30.0, 40.0]);
        assert_eq!(
            Axis::around([1.5, 60.0]).ticks(),
            [2.0, 5.0, 10.0, 20.0, 50.0]
        );
        let extremes = [
            0.0,
            5e-324,
            1.0,
            1.0 + f64::EPSILON,
            -3.0,
            f64::MAX,
            f64::MIN,
        ];
        for (one, other) in extremes.iter().flat_map(|a| extremes.map(|b| (*a, b))) {
            let axis = Axis::around([one, other]);
            assert!(axis.ticks().len() <= 8 * MAX_TICKS + 1, "{one} {other}");
            assert!((0.0..=1.0).contains(&axis.place(one)), "{one} {other}");
        }
    }
}
