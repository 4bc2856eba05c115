//! What all figures share: the frame, the axes, the legend and the colours.
//!
//! Marks carry classes and no colours, so that one drawing serves the light page and the dark.

use edgelab_experiment::analysis::Estimate;
use edgelab_experiment::{DEFAULT_VARIANT, Key};
use maud::{Markup, PreEscaped, Render, html};

use crate::scale::Scale;

pub(crate) const WIDTH: i32 = 900;
const TITLE_HEIGHT: i32 = 26;
const RULES: &str = include_str!("figure.css");

/// Each colour in the light and in the dark. The series' are Okabe and Ito's and Paul Tol's, which stay distinct
/// under the common colour blindnesses.
const COLOURS: [(&str, [&str; 2]); 17] = [
    ("page", ["#fff", "#12161b"]),
    ("ink", ["#1b1f24", "#e6e9ed"]),
    ("faint", ["#59636e", "#9aa4af"]),
    ("rule", ["#dde1e6", "#2d343c"]),
    ("band", ["#f3f5f7", "#1a2027"]),
    ("land", ["#dfe3e8", "#2f3842"]),
    ("idle", ["#8c959f", "#6e7a87"]),
    ("good", ["#00704f", "#3ccf9f"]),
    ("bad", ["#b8300b", "#ff7f57"]),
    ("c0", ["#0072b2", "#56b4e9"]),
    ("c1", ["#d18f00", "#e69f00"]),
    ("c2", ["#009e73", "#2fc495"]),
    ("c3", ["#c2629a", "#e08fbd"]),
    ("c4", ["#5b3fb0", "#a595f5"]),
    ("c5", ["#7d8420", "#f0e442"]),
    ("c6", ["#3d9fd6", "#99ddff"]),
    ("c7", ["#6b4a35", "#c9ab94"]),
];
pub(crate) const SERIES_COLOURS: usize = 8;

/// A sheet with its colours written out, for the light and the dark. The programs that put SVG on paper know no
/// CSS variables.
pub(crate) fn themed(sheet: &str) -> String {
    let resolve = |sheet: String, theme: usize| {
        COLOURS.iter().fold(sheet, |sheet, (name, values)| sheet.replace(&format!("var(--{name})"), values[theme]))
    };
    format!("{}@media (prefers-color-scheme: dark) {{\n{}}}\n", resolve(sheet.into(), 0), resolve(sheet.into(), 1))
}

pub(crate) fn page_style() -> String {
    themed(&[RULES, include_str!("page.css")].concat())
}

pub(crate) struct Figure {
    /// The parts of its file's name.
    pub name: Vec<String>,
    pub title: String,
    pub height: i32,
    pub body: Markup,
}

impl Figure {
    pub fn new(name: &[&str], title: String, height: i32, body: Markup) -> Self {
        Self { name: name.iter().map(|&part| part.into()).collect(), title, height, body }
    }

    /// Its name and contents. Names from a folder are not trusted to be safe in a path.
    pub fn file(&self) -> (String, String) {
        let safe = |part: &String| part.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let stem = Vec::from_iter(self.name.iter().map(safe)).join(".");
        (format!("{stem:.240}.svg"), self.svg(html! { style { (PreEscaped(themed(RULES))) } }).into_string() + "\n")
    }

    fn svg(&self, style: Markup) -> Markup {
        let height = TITLE_HEIGHT + self.height;
        html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(WIDTH) height=(height)
                viewBox={ "0 " (-TITLE_HEIGHT) " " (WIDTH) " " (height) } role="img" aria-label=(self.title)
            {
                (style)
                rect.paper y=(-TITLE_HEIGHT) width=(WIDTH) height=(height) {}
                text.title x="4" y="-9" { (shortened(&self.title, 110)) }
                (self.body)
            }
        }
    }
}

impl Render for Figure {
    fn render(&self) -> Markup {
        html! { figure { (self.svg(html! {})) } }
    }
}

/// A colour for each PoP, the same in every figure.
pub(crate) struct Palette(pub Vec<String>);

impl Palette {
    pub fn class(&self, pop: &str) -> String {
        colour(self.0.iter().position(|known| known == pop).unwrap_or_default())
    }
}

pub(crate) fn colour(index: usize) -> String {
    format!("c{}", index % SERIES_COLOURS)
}

/// Grid lines from `top` to `bottom`, with the ticks and the caption below them.
pub(crate) fn x_axis(x: &Scale, top: i32, bottom: i32, caption: &str) -> Markup {
    html! {
        path.grid d=(String::from_iter(x.ticks.iter().map(|&tick| format!("M{} {top}V{bottom}", x.pixel(tick))))) {}
        @for &tick in &x.ticks { text.middle x=(x.pixel(tick)) y=(bottom + 15) { (tick) } }
        text.middle x=(x.middle()) y=(bottom + 32) { (caption) @if x.is_logarithmic() { ", logarithmic" } }
    }
}

/// Room for the ticks and the caption of [`x_axis`].
pub(crate) const AXIS_HEIGHT: i32 = 40;

/// Marks, each drawn about its own origin, with their meanings. Returns the height that they take.
pub(crate) fn legend(left: i32, entries: impl IntoIterator<Item = (Markup, String)>) -> (Markup, i32) {
    let (mut x, mut y) = (left, 8);
    let mut place = |text: &str| {
        let width = text_width(text) * 6 / 7 + 44;
        if x + width > WIDTH && x > left {
            (x, y) = (left, y + 18);
        }
        x += width;
        format!("translate({} {y})", x - width + 9)
    };
    let markup =
        html! { @for (mark, text) in entries { g transform=(place(&text)) { (mark) text x="14" y="4" { (text) } } } };
    (markup, y + 16)
}

pub(crate) fn swatch(class: &str) -> Markup {
    html! { path class={ "solid " (class) } d="M-8 -5h16v10h-16z" {} }
}

/// Roughly, in pixels.
pub(crate) fn text_width(text: &str) -> i32 {
    text.chars().count() as i32 * 7
}

/// Without its middle, if it is too long: similar names differ at their ends.
pub(crate) fn shortened(text: &str, limit: usize) -> String {
    let letters = Vec::from_iter(text.chars());
    if letters.len() <= limit {
        return text.into();
    }
    letters[..limit / 2].iter().chain(&['…']).chain(&letters[letters.len() - limit / 2..]).collect()
}

/// To three significant figures, or to the whole millisecond.
pub(crate) fn number(ms: f64) -> String {
    let decimals = [100.0, 10.0].iter().filter(|&&limit| ms != 0.0 && ms.abs() < limit).count();
    format!("{ms:.decimals$}")
}

/// A title, which names the variant if the experiment has any.
pub(crate) fn titled(variant: &str, title: &str) -> String {
    if variant == DEFAULT_VARIANT { title.into() } else { format!("{variant}: {title}") }
}

pub(crate) fn series_name(key: &Key) -> String {
    format!("{} from {}", key.probe, key.client)
}

/// The items by key, in the order in which the keys first appear.
pub(crate) fn grouped<T, K: PartialEq>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        match groups.iter_mut().rev().find(|group| key(&group[0]) == key(&item)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// A label for each row of parts, without the parts that all rows share; and those parts, for a title.
pub(crate) fn labels<const N: usize>(rows: &[[String; N]]) -> (Vec<String>, String) {
    let varies = |column: usize| rows.iter().any(|row| row[column] != rows[0][column]);
    let varying: [bool; N] = std::array::from_fn(|column| varies(column) || (rows.len() == 1 && column == N - 1));
    let pick = |row: &[String; N], wanted: bool| {
        let parts = row.iter().zip(varying).filter(|&(part, varies)| varies == wanted && part != DEFAULT_VARIANT);
        Vec::from_iter(parts.map(|(part, _)| &**part).filter(|part| !part.is_empty())).join(" · ")
    };
    let shared = rows.first().map(|row| pick(row, false)).filter(|shared| !shared.is_empty());
    (rows.iter().map(|row| pick(row, true)).collect(), shared.map_or(String::new(), |shared| format!(": {shared}")))
}

/// The median, and its interval if there is more than one trial.
pub(crate) fn interval(estimate: &Estimate, never: &str) -> String {
    let [median, low, high] = [estimate.median, estimate.low, estimate.high].map(|ms| ms.map_or(never.into(), number));
    if estimate.trials.len() < 2 || estimate.low.is_none() { median } else { format!("{median} ({low}–{high})") }
}
