//! `edgelab render`, `image` and `containerlab`: for those who deploy by hand.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};

use anyhow::Result;
use edgelab_backends::Owner;
use edgelab_backends::containerlab::{self, Docker, IMAGE};
use edgelab_topology::containerlab::{guest_sheets, render};
use serde_json::json;

use super::check::describe_guests;
use crate::context::{Context, bad_input};
use crate::inputs::{Input, TOPOLOGIES};
use crate::lifecycle::require_root;
use crate::progress::Progress;

#[derive(clap::Args)]
pub struct Args {
    /// A topology file, or the name of a shipped one
    file: PathBuf,
    /// The folder for NAME.clab.yml and NAME.state
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace a NAME.clab.yml that differs
    #[arg(long)]
    force: bool,
}

pub async fn run(args: Args, context: &mut Context) -> Result<ExitCode> {
    let mut blueprint = Input::find(&args.file, &[&TOPOLOGIES])?.blueprint()?;
    if let Some(name) = &context.lab_flag {
        blueprint.plan.name = name.clone();
    }
    let plan = &blueprint.plan;
    let file = containerlab::file_in(&args.out, &plan.name);
    if !args.force && std::fs::read(&file).is_ok_and(|old| old != render(plan, IMAGE).as_bytes()) {
        return Err(bad_input(format!("{} is there and differs: --force replaces it", file.display())));
    }
    containerlab::render_into(&args.out, &blueprint, Owner::of_this_process())?;
    context.print(&json!({ "file": file, "image": IMAGE, "guests": guest_sheets(plan) }), || {
        let file = file.display();
        format!(
            "Wrote {file}. Run `sudo edgelab image`, then `containerlab deploy -t {file}`.{}",
            describe_guests(plan)
        )
    })?;
    Ok(ExitCode::SUCCESS)
}

pub fn image(context: &mut Context) -> Result<ExitCode> {
    let progress = Progress::start();
    containerlab::ensure_image(&Docker::from_env(), || progress.step(format!("Building {IMAGE}")))?;
    drop(progress);
    context.print(&json!({ "image": IMAGE }), || format!("The image {IMAGE} is current."))?;
    Ok(ExitCode::SUCCESS)
}

pub fn containerlab(arguments: &[OsString]) -> Result<ExitCode> {
    require_root("containerlab")?;
    let docker = Docker::from_env();
    let mut command = docker.command(containerlab::usable(&docker)?);
    command.args(arguments).stdin(Stdio::inherit());
    let status = containerlab::launch(command)?.wait()?;
    Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}
