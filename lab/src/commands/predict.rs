//! `edgelab predict`

mod given;
mod internet;
pub mod load;
mod playbook;

use std::path::PathBuf;

use anyhow::Result;
use edgelab_base::Name;
use edgelab_model::{Row, Subject, Tie, TieBreak};

pub use self::given::{Given, with_subject};
use crate::context::{Context, bad_input, table};
use crate::progress::Progress;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    given: Given,
    /// Lose each PoP, uplink and transit in turn, and list the losses that overload something
    #[arg(long, conflicts_with_all = ["playbook", "explain", "out"])]
    failures: bool,
    /// Say who moves where, and at what latency, for each withdrawal and each prepend
    #[arg(long)]
    playbook: bool,
    /// Only this PoP's part of the playbook, client by client
    #[arg(long, requires = "playbook")]
    pop: Option<Name>,
    /// On the Internet: the routes that this AS hears, and why it takes those that it does
    #[arg(long, value_name = "AS", conflicts_with_all = ["playbook", "out"])]
    explain: Option<String>,
    /// On the Internet: also write CSV files, and a page with a map, into this folder
    #[arg(long, value_name = "DIR", conflicts_with = "playbook")]
    out: Option<PathBuf>,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let ((input, scenario), progress) = (args.given.read()?, Progress::start());
    with_subject(&input, scenario, progress, |subject, scenario, progress| match subject {
        _ if args.failures => load::print_failures(subject, scenario, progress, context),
        _ if args.playbook => playbook::print(subject, scenario, args.pop.as_ref(), progress, context),
        Subject::World(world) => internet::print(world, &args, scenario, progress, context),
        Subject::Plan(_) if args.explain.is_some() || args.out.is_some() => {
            Err(bad_input("--explain and --out are for a topology with an `internet`"))
        }
        Subject::Plan(plan) => {
            let rows = edgelab_model::catchment(plan, scenario).map_err(bad_input)?;
            let outlook = load::outlook(subject, scenario)?;
            drop(progress);
            let paragraphs = || [catchment(&rows)].into_iter().chain(outlook.iter().map(load::describe));
            let rows = load::beside(&rows, |row| row, outlook.as_ref());
            context.print(&rows, || Vec::from_iter(paragraphs()).join("\n\n"))
        }
    })
}

fn catchment(rows: &[Row]) -> String {
    let cells = |row: &Row| {
        let pop = if row.lost.is_some() { "no answer".into() } else { pop_name(row.pop.as_ref(), &row.unknown) };
        [row.client.to_string(), pop, if row.unknown.is_some() { "unknown".into() } else { millis(row.rtt_ms) }]
    };
    let remark = |row: &Row| {
        let reasons = row.unknown.iter().chain(&row.lost).cloned();
        reasons.chain(row.ties.iter().map(tie)).collect::<Vec<_>>().join("\n")
    };
    let heading = if rows.iter().any(|row| row.unknown.is_some() || row.lost.is_some()) {
        "WHY"
    } else if rows.iter().any(|row| !row.ties.is_empty()) {
        "RESTS ON A TIE-BREAK"
    } else {
        return table(["CLIENT", "POP", "ROUND TRIP"], rows.iter().map(cells));
    };
    let with_remark = |row: &Row| {
        let [client, pop, rtt] = cells(row);
        [client, pop, rtt, remark(row)]
    };
    table(["CLIENT", "POP", "ROUND TRIP", heading], rows.iter().map(with_remark))
}

fn tie(Tie { router, chosen, alternative, alternative_pop, decided_by }: &Tie) -> String {
    let rule = match decided_by {
        TieBreak::ProviderOrder => "listed first",
        TieBreak::RouterId => "lower router id",
    };
    format!("{router} takes {chosen} ({rule}); {alternative} would lead to {alternative_pop}")
}

fn pop_name(pop: Option<&Name>, unknown: &Option<String>) -> String {
    pop.map_or(if unknown.is_some() { "unknown" } else { "no route" }, |pop| pop).to_owned()
}

pub fn millis(ms: Option<f64>) -> String {
    ms.map_or("-".into(), |ms| format!("{ms:.1} ms"))
}
