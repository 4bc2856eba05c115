//! `edgelab routes`

use std::net::IpAddr;

use anyhow::Result;
use edgelab_control::choice::{Choice, Route};
use edgelab_control::message::InitRequest;
use serde_json::json;

use crate::context::{Context, bad_input, find_node, table};
use crate::virtual_lab;

#[derive(clap::Args)]
pub struct Args {
    /// A transit router, a PoP router or a server
    node: String,
    /// Only the routes that this address would take
    address: Option<IpAddr>,
    /// With every BGP attribute
    #[arg(long)]
    all: bool,
    /// Say why the best route won, and at which step each of the others lost
    #[arg(long, conflicts_with = "all")]
    why: bool,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let (lab, is_virtual) = context.any_lab()?;
    let node = find_node(&lab, &args.node)?;
    let name = &lab.plan[node].name;
    if lab.plan.sessions_of(node).next().is_none() {
        return Err(bad_input(format!("`{name}` speaks no BGP; `edgelab exec {name} -- ip route` shows its routes")));
    }
    // A virtual lab has no daemon whose listing could be shown.
    if args.why || is_virtual {
        let choices = if is_virtual {
            virtual_lab::choices(&lab, node, args.address)?
        } else {
            lab.choices(node, args.address).await?
        };
        context.print(&json!({ "node": name, "choices": choices }), || match (&choices[..], args.address) {
            ([], Some(address)) => format!("{name} has no route to {address}."),
            _ => choices.iter().map(describe).collect::<Vec<_>>().join("\n\n"),
        })?;
        return Ok(());
    }
    let routes =
        lab.call(node, InitRequest::Routes { to: args.address, all: args.all }).await?.routes.unwrap_or_default();
    context.print(&json!({ "node": name, "routes": routes }), || routes.clone())
}

fn describe(choice: &Choice) -> String {
    let number = |value: Option<u32>| value.map_or("-".into(), |value| value.to_string());
    let row = |route: &Route| {
        let path = route.as_path.iter().map(u32::to_string).collect::<Vec<_>>().join(" ");
        let outcome = match &route.lost {
            Some(_) if route.shares => "shares the flows",
            Some(loss) => &loss.reason,
            None if route.best => "best",
            None => "unusable",
        };
        let path = if path.is_empty() { "-".into() } else { path };
        [route.from.clone(), number(route.local_pref), path, number(route.med), route.cost.to_string(), outcome.into()]
    };
    let rows = table(["FROM", "LOCAL PREF", "AS PATH", "MED", "COST", "OUTCOME"], choice.routes.iter().map(row));
    let stated = choice.stated.as_ref().map(|reason| format!(" FRR's own reason: {reason}.")).unwrap_or_default();
    format!("{}: {}{stated}\n{rows}", choice.net, choice.why)
}
