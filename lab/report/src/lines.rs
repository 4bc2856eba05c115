//! A plot of some lines over one axis.

use maud::{Markup, html};

use crate::canvas::{AXIS_HEIGHT, Figure, WIDTH, colour, legend};
use crate::scale::Scale;

const LEFT: i32 = 84;
const RIGHT: i32 = WIDTH - 16;
const HEIGHT: i32 = 220;
pub(crate) const PIXELS: (f64, f64) = (LEFT as f64, RIGHT as f64);

/// `axis` draws the x axis between a top and a bottom, and `line` the line at an index. `y` is the highest value and
/// its unit.
pub(crate) fn figure(
    (name, title): (&[&str], String),
    names: &[String],
    (highest, unit): (f64, &str),
    axis: impl Fn(i32, i32) -> Markup,
    line: impl Fn(usize, &Scale) -> Markup,
) -> Figure {
    let mark = |index| html! { path class={ "line " (colour(index)) } d="M-8 0h16" {} };
    let (legend, top) = legend(LEFT, names.iter().enumerate().map(|(index, name)| (mark(index), name.clone())));
    let (top, bottom) = (top + 18, top + 18 + HEIGHT);
    let y = Scale::linear(highest.max(1.0) * 1.05, 5.0, (bottom.into(), top.into()));
    let body = html! {
        (legend)
        (axis(top, bottom))
        @for &tick in &y.ticks {
            path.grid d={ "M" (LEFT) " " (y.pixel(tick)) "H" (RIGHT) } {}
            text.end x=(LEFT - 8) y=(y.pixel(tick) + 4) { (tick) (unit) }
        }
        @for index in 0..names.len() { g class=(colour(index)) { (line(index, &y)) } }
    };
    Figure::new(name, title, bottom + AXIS_HEIGHT, body)
}
