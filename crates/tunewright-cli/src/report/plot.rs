//! The area of a chart, with its grid and labels.

use itertools::Itertools;
use maud::{Markup, html};
use tunewright_engine::store::Scale;

use super::axis::{Axis, label};

/// The plot's edges within a picture of 520 by 290.
pub const LEFT: f64 = 62.0;
pub const RIGHT: f64 = 504.0;
pub const TOP: f64 = 26.0;
pub const BOTTOM: f64 = 262.0;

pub struct Plot {
    pub across: Axis,
    pub up: Axis,
}

fn tenth(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

impl Plot {
    pub fn x(&self, value: f64) -> f64 {
        tenth(LEFT + (RIGHT - LEFT) * self.across.place(value))
    }

    pub fn y(&self, value: f64) -> f64 {
        tenth(BOTTOM - (BOTTOM - TOP) * self.up.place(value))
    }

    /// Along the bottom, it has the ticks for which `is_marked` holds.
    pub fn frame(&self, across: &Scale, up: &Scale, is_marked: impl Fn(&f64) -> bool) -> Markup {
        html! {
            @for tick in self.up.ticks() {
                @let y = self.y(tick);
                path.grid d={ "M" (LEFT) " " (y) "H" (RIGHT) } {}
                text x=(LEFT - 8.0) y=(y + 4.0) text-anchor="end" { (label(up, tick)) }
            }
            path.axis d={ "M" (LEFT) " " (BOTTOM) "H" (RIGHT) } {}
            @for tick in self.across.ticks().into_iter().filter(&is_marked) {
                path.axis d={ "M" (self.x(tick)) " " (BOTTOM) "v5" } {}
                text x=(self.x(tick)) y=(BOTTOM + 20.0) text-anchor="middle" { (label(across, tick)) }
            }
        }
    }
}

/// One path for any number of marks, with each place once.
pub fn marks(places: impl Iterator<Item = (f64, f64)>, stroke: &str) -> String {
    let pixels = places.map(|(x, y)| (x.round() as i32, y.round() as i32));
    let pixels = pixels.sorted().dedup();
    pixels.map(|(x, y)| format!("M{x} {y}{stroke}")).collect()
}
