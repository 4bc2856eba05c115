//! `edgelab routes`

use std::net::IpAddr;
use std::process::ExitCode;

use anyhow::Result;
use edgelab_control::message::InitRequest;
use serde_json::json;

use crate::context::{Context, bad_input, find_node};

#[derive(clap::Args)]
pub struct Args {
    /// A transit router, a PoP router or a server
    node: String,
    /// Only the routes that this address would take
    address: Option<IpAddr>,
    /// With every BGP attribute
    #[arg(long)]
    all: bool,
}

pub async fn run(args: Args, context: &mut Context) -> Result<ExitCode> {
    let lab = context.lab()?;
    let node = find_node(&lab, &args.node)?;
    let name = &lab.plan[node].name;
    if lab.plan.sessions_of(node).next().is_none() {
        return Err(bad_input(format!("`{name}` speaks no BGP; `edgelab exec {name} -- ip route` shows its routes")));
    }
    let routes =
        lab.call(node, InitRequest::Routes { to: args.address, all: args.all }).await?.routes.unwrap_or_default();
    context.print(&json!({ "node": name, "routes": routes }), || routes.clone())?;
    Ok(ExitCode::SUCCESS)
}
