//! Runs and predictions as one HTML page that needs nothing else, no script, font or network, and as SVG figures.

mod answer;
mod canvas;
pub mod catchment;
mod cdf;
mod data;
mod lines;
mod load;
mod loss;
mod map;
mod medians;
mod outage_cdf;
mod over_time;
mod page;
mod paths;
mod places;
mod scale;
mod sessions;
mod sweep;
mod tables;
pub mod terminal;
mod terms;
mod timeline;
mod users;
mod workers;

use edgelab_experiment::record::Record;

pub use answer::answer;
use canvas::Figure;
pub use data::{excess_table, staleness_table, total_table};
pub use load::{amount, demand_table};
pub use loss::loss_table;
pub use map::LAND;
use page::Figures;
pub use page::notes;
pub use sessions::session_table;
pub use tables::{Table, comparison_table, failover_table, latency_table, tally_table};
pub use users::user_tables;
pub use workers::{baseline_table, figure_table, label_table, rollout_table};

/// `report.html` and `figures/*.svg`, each by its path in the folder.
pub fn files(record: &Record) -> Vec<(String, String)> {
    let figures = Figures::of(record);
    let files = figures.all().map(Figure::file).map(|(name, svg)| (format!("figures/{name}"), svg));
    // XML has no way to write most control characters, and one of them would spoil a whole figure.
    let printable = |text: String| text.replace(|c: char| c.is_control() && !c.is_ascii_whitespace(), "\u{fffd}");
    let files = files.chain([("report.html".into(), page::render(record, &figures))]);
    files.map(|(path, text)| (path, printable(text))).collect()
}
