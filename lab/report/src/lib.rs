//! Runs as one HTML page that needs nothing else, no script, font or network, and as SVG figures.

mod canvas;
mod cdf;
mod data;
mod map;
mod medians;
mod outage_cdf;
mod over_time;
mod page;
mod paths;
mod scale;
mod tables;
pub mod terminal;
mod timeline;
mod workers;

use std::collections::BTreeSet;

use edgelab_experiment::analysis::SiteKind;
use edgelab_experiment::record::Record;

use canvas::{Figure, Palette};
pub use data::{excess_table, staleness_table, total_table};
pub use map::LAND;
pub use tables::{Table, comparison_table, failover_table, latency_table, tally_table};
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

struct Figures<'a> {
    outages: Option<Figure>,
    outage_cdfs: Vec<Figure>,
    moves: Option<Figure>,
    split: Option<Figure>,
    latency: Option<Figure>,
    rollout: Option<Figure>,
    labels: Option<Figure>,
    staleness: Option<Figure>,
    maps: Vec<Figure>,
    timelines: Vec<(Figure, timeline::Events<'a>)>,
    cdfs: Vec<Figure>,
    over_time: Vec<Figure>,
}

impl<'a> Figures<'a> {
    fn of(record: &'a Record) -> Self {
        let summary = &record.summary;
        // There are only a few colours, so labels have the first pick, and then the PoPs that clients leave and join.
        let moves = summary.failovers.iter().filter(|row| row.moves());
        let pops = moves
            .flat_map(|row| [&row.from_pop, &row.to_pop])
            .chain(summary.latency.iter().map(|row| &row.answered_by));
        let sites = summary.settings.iter().flat_map(|setting| &setting.sites);
        let idle = sites.filter(|site| site.kind != SiteKind::Client).map(|site| &site.name);
        let mut seen = BTreeSet::new();
        let labels = summary.labels.iter().map(|row| &row.value);
        let palette =
            Palette(labels.chain(pops.flatten()).chain(idle).filter(|&pop| seen.insert(pop)).cloned().collect());
        Self {
            outages: medians::outages(summary),
            outage_cdfs: outage_cdf::figures(summary),
            moves: medians::moves(summary),
            split: medians::split(summary),
            latency: medians::latency(summary),
            rollout: workers::rollout(summary),
            labels: workers::labels(summary),
            staleness: data::staleness(summary),
            maps: map::figures(summary, &palette),
            timelines: timeline::figures(record, &palette),
            cdfs: cdf::figures(record),
            over_time: over_time::figures(record, &palette),
        }
    }

    fn all(&self) -> impl Iterator<Item = &Figure> {
        let single =
            [&self.outages, &self.moves, &self.split, &self.latency, &self.rollout, &self.labels, &self.staleness]
                .into_iter()
                .flatten();
        let timelines = self.timelines.iter().map(|(figure, _)| figure);
        single.chain(&self.outage_cdfs).chain(&self.maps).chain(timelines).chain(&self.cdfs).chain(&self.over_time)
    }
}
