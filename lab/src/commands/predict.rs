//! `edgelab predict`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use edgelab_topology::predict::{self, Scenario};

use crate::context::{Context, bad_input, table};
use crate::inputs::{Input, TOPOLOGIES};

#[derive(clap::Args)]
pub struct Args {
    /// A topology file, or the name of a shipped one
    file: PathBuf,
    /// As if this PoP had withdrawn (repeatable)
    #[arg(long, value_name = "POP", value_delimiter = ',')]
    without: Vec<String>,
    /// Which prefix [default: the first]
    #[arg(long, value_name = "NAME")]
    prefix: Option<String>,
}

pub async fn run(args: Args, context: &mut Context) -> Result<ExitCode> {
    let plan = edgelab_topology::load(&Input::find(&args.file, &[&TOPOLOGIES])?.source())?;
    let rows =
        predict::catchment(&plan, &Scenario { prefix: args.prefix, without: args.without }).map_err(bad_input)?;
    context.print(&rows, || {
        let cells = |row: &predict::Row| {
            let pop = row.pop.as_deref().unwrap_or("no route").to_owned();
            [row.client.to_string(), pop, row.rtt_ms.map_or("-".into(), |ms| format!("{ms:.1} ms"))]
        };
        table(["CLIENT", "POP", "ROUND TRIP"], rows.iter().map(cells))
    })?;
    Ok(ExitCode::SUCCESS)
}
