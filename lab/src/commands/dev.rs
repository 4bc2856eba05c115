//! `edgelab dev`

use std::process::ExitCode;

use anyhow::Result;

use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, _: &mut Context) -> Result<ExitCode> {
    anyhow::bail!("not built yet")
}
