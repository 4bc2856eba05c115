//! `edgelab load` and `edgelab mitigate`

use std::time::Duration;

use anyhow::{Result, ensure};
use edgelab_base::Timestamp;
use edgelab_control::Lab;
use edgelab_control::fault::in_force;
use edgelab_control::load::Level;
use edgelab_control::message::ConductorRequest;
use edgelab_model::Subject;
use edgelab_report::amount;
use edgelab_topology::demand::{Governor, Strain};
use serde_json::json;

use super::predict::load::{cells, dropped};
use super::steering::find_pop;
use crate::context::{Context, bad_input, table, wide_table};
use crate::virtual_lab;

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
    let (lab, is_virtual) = context.any_lab()?;
    if !lab.plan.has_capacity() {
        return Err(bad_input(format!("nothing in lab `{}` has a `capacity`, so no demand is sent", lab.plan.name)));
    }
    let model = Subject::Plan(&lab.plan).outlook(&virtual_lab::scenario(&lab)?).ok();
    let levels = match model.as_ref().filter(|_| is_virtual) {
        Some(model) => {
            let sheds = |name: &str| model.shedding.iter().any(|it| name.split(':').any(|end| end == &**it.pop));
            model.loads.iter().map(|gauge| Level { gauge: gauge.clone(), shedding: sheds(&gauge.name) }).collect()
        }
        None => measure(&lab).await?,
    };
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

async fn measure(lab: &Lab) -> Result<Vec<Level>> {
    // The first reading after now began before it.
    let since = Timestamp::now() + Governor::INTERVAL * lab.plan.slowdown();
    tokio::time::sleep((since + MEASURED_FOR * lab.plan.slowdown()).since(Timestamp::now())).await;
    let levels = lab.levels_since(since).await?;
    ensure!(!levels.is_empty(), "no PoP has read its load; see `edgelab logs`");
    Ok(levels)
}

pub async fn mitigate(MitigateArgs { pop, rule }: MitigateArgs, context: &mut Context) -> Result<()> {
    if !rule.is_empty() {
        return super::fault::apply(&format!("mitigate {pop} {}", rule.join(" ")), context).await;
    }
    let (lab, is_virtual) = context.any_lab()?;
    let (pop, strain) = (find_pop(&lab, &pop)?, Strain::of(&in_force(&lab.state)?));
    let servers = if is_virtual { None } else { Some(lab.call(pop.router, ConductorRequest::Count).await?.servers) };
    let count = |rule: &String| Some(servers.as_ref()?.iter().filter_map(|it| it.counters.get(rule)).sum::<u64>());
    let cells = |rule: &String| [rule.clone(), count(rule).map_or("-".into(), |packets| packets.to_string())];
    let rules = Vec::from_iter(strain.rules(pop).iter().map(ToString::to_string));
    let rows = Vec::from_iter(rules.iter().map(|rule| json!({ "rule": rule, "dropped": count(rule) })));
    context.print(&rows, || match rules.len() {
        0 => format!("{} has no rule.", pop.name),
        _ => table(["RULE", "PACKETS DROPPED"], rules.iter().map(cells)),
    })
}
