//! `edgelab load` and `edgelab mitigate`

use std::time::Duration;

use anyhow::{Result, ensure};
use edgelab_base::Timestamp;
use edgelab_control::fault::in_force;
use edgelab_control::load::Level;
use edgelab_control::message::ConductorRequest;
use edgelab_model::{Scenario, Subject};
use edgelab_report::amount;
use edgelab_topology::demand::{Governor, Strain};
use serde_json::json;

use super::predict::load::{cells, dropped};
use super::steering::find_pop;
use crate::context::{Context, bad_input, table, wide_table};

const MEASURED_FOR: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(
    after_help = "A rule is `drop`, `limit N` or `remove`, and then any of: udp, tcp or icmp; from NET; port N; \
                        source-port N; length N. A number can be a range, such as 1000-1500."
)]
pub struct MitigateArgs {
    pop: String,
    /// Such as `drop udp port 123`. With none, the PoP's rules are listed
    rule: Vec<String>,
}

pub async fn show(context: &mut Context) -> Result<()> {
    let lab = context.lab()?;
    if !lab.plan.has_capacity() {
        return Err(bad_input(format!("nothing in lab `{}` has a `capacity`, so no demand is sent", lab.plan.name)));
    }
    // The first reading after now began before it.
    let since = Timestamp::now() + Governor::INTERVAL * lab.plan.slowdown();
    tokio::time::sleep((since + MEASURED_FOR * lab.plan.slowdown()).since(Timestamp::now())).await;
    let levels = lab.levels_since(since).await?;
    ensure!(!levels.is_empty(), "no PoP has read its load; see `edgelab logs`");
    let scenario = Scenario { in_force: in_force(&lab.state)?, ..Scenario::default() };
    let model = Subject::Plan(&lab.plan).outlook(&scenario).ok();
    let row = |Level { gauge, shedding }: &Level| {
        let predicted = model.iter().flat_map(|it| &it.loads).find(|it| it.name == gauge.name);
        let remarks = [predicted.map_or("-".into(), |it| amount(it.load)), if *shedding { "yes" } else { "" }.into()];
        cells(gauge).into_iter().chain(remarks).collect()
    };
    context.print(&json!({ "loads": levels, "model": model }), || {
        let headings = ["POP OR UPLINK", "LOAD", "CAPACITY", "FULL", "DROPPED", "MODEL'S LOAD", "SHEDDING"];
        let of_users =
            model.iter().map(|it| format!("\n\nBy the model, {} of the users' demand is dropped.", dropped(it)));
        wide_table(headings.map(String::from), levels.iter().map(row)) + &String::from_iter(of_users)
    })
}

pub async fn mitigate(MitigateArgs { pop, rule }: MitigateArgs, context: &mut Context) -> Result<()> {
    let lab = context.lab()?;
    if !rule.is_empty() {
        return super::fault::apply(&lab, &format!("mitigate {pop} {}", rule.join(" ")), context).await;
    }
    let pop = find_pop(&lab, &pop)?;
    let (strain, status) = (Strain::of(&in_force(&lab.state)?), lab.call(pop.router, ConductorRequest::Count).await?);
    let count = |rule: &String| status.servers.iter().filter_map(|server| server.counters.get(rule)).sum::<u64>();
    let rules = Vec::from_iter(strain.rules(pop).iter().map(ToString::to_string));
    let rows = Vec::from_iter(rules.iter().map(|rule| json!({ "rule": rule, "dropped": count(rule) })));
    context.print(&rows, || match rules.len() {
        0 => format!("{} has no rule.", pop.name),
        _ => table(["RULE", "PACKETS DROPPED"], rules.iter().map(|rule| [rule.clone(), count(rule).to_string()])),
    })
}
