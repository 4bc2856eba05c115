//! `edgelab generate`

use anyhow::Result;
use clap::value_parser;
use edgelab_topology::Source;
use edgelab_topology::generate::{Size, generate};
use serde_json::json;

use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=512))]
    pops: u16,
    /// In each PoP
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=32))]
    servers: u16,
    /// [default: in proportion to the PoPs]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=500))]
    transits: Option<u16>,
    /// [default: in proportion to the PoPs]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(..=15_000))]
    clients: Option<u16>,
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let usual = Size::for_pops(args.pops.into());
    let size = Size {
        servers: args.servers.into(),
        transits: args.transits.map_or(usual.transits, usize::from),
        clients: args.clients.map_or(usual.clients, usize::from),
        ..usual
    };
    let text = generate(size, args.seed);
    // The sizes together can pass a limit that none passes alone.
    edgelab_model::load(&Source::new("the generated topology", text.clone().into()))?;
    context.print(&json!({ "topology": text }), || text.clone())
}
