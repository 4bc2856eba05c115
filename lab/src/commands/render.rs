//! `edgelab render`, `image` and `containerlab`: for those who deploy by hand.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};

use anyhow::Result;
use edgelab_backends::Owner;
use edgelab_backends::containerlab::{self, Docker, IMAGE, image_of};
use edgelab_render::containerlab::{guest_sheets, render};
use edgelab_report::terminal;
use edgelab_topology::Plan;
use serde_json::json;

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

#[derive(clap::Args)]
pub struct ImageArgs {
    /// A topology, whose services and FRR the image is to hold too
    file: Option<PathBuf>,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let mut blueprint = Input::find(&args.file, &[&TOPOLOGIES])?.blueprint()?;
    if let Some(name) = &context.lab_flag {
        blueprint.plan.name = name.clone();
    }
    let plan = &blueprint.plan;
    let (file, image) = (containerlab::file_in(&args.out, &plan.name), image_of(plan));
    if !args.force && std::fs::read(&file).is_ok_and(|old| old != render(plan, &image).as_bytes()) {
        return Err(bad_input(format!("{} is there and differs: --force replaces it", file.display())));
    }
    containerlab::render_into(&args.out, &blueprint, Owner::of_this_process())?;
    context.print(&json!({ "file": file, "image": image, "guests": guest_sheets(plan) }), || {
        let file = file.display();
        let topology = if image == IMAGE { String::new() } else { format!(" {}", args.file.display()) };
        format!(
            "Wrote {file}. Run `sudo edgelab image{topology}`, then `containerlab deploy -t {file}`.{}",
            describe_guests(plan)
        )
    })
}

pub fn image(args: ImageArgs, context: &mut Context) -> Result<()> {
    let blueprint = args.file.map(|file| Input::find(&file, &[&TOPOLOGIES])?.blueprint()).transpose()?;
    let image = blueprint.as_ref().map_or(IMAGE.into(), |blueprint| image_of(&blueprint.plan));
    let (docker, progress) = (Docker::from_env(), Progress::start());
    let announce = || progress.step(format!("Building {image}"));
    match &blueprint {
        Some(blueprint) => containerlab::ensure_image(&docker, blueprint, announce)?,
        None => containerlab::ensure_base_image(&docker, announce).map(drop)?,
    }
    drop(progress);
    context.print(&json!({ "image": image }), || format!("The image {image} is current."))
}

pub fn containerlab(arguments: &[OsString]) -> Result<ExitCode> {
    require_root("containerlab")?;
    let docker = Docker::from_env();
    let mut command = docker.command(containerlab::usable(&docker)?);
    command.args(arguments).stdin(Stdio::inherit());
    let status = containerlab::launch(command)?.wait()?;
    Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}

/// What each of the user's own containers must be set up with, as paragraphs to add to a message.
pub fn describe_guests(plan: &Plan) -> String {
    guest_sheets(plan).iter().map(|sheet| terminal::lines(&format!("\n\n{sheet}"))).collect()
}
