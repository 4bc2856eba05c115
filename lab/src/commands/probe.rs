//! `edgelab probe`: the process that other commands start inside a client.

use std::process::ExitCode;

use anyhow::Result;

use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, _: &mut Context) -> Result<ExitCode> {
    tokio::task::spawn_blocking(edgelab_probe::serve).await??;
    Ok(ExitCode::SUCCESS)
}
