//! `edgelab completions`

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;
use serde_json::json;

use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub async fn run(args: Args, all: Command, context: &mut Context) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut public_commands(all), "edgelab", &mut script);
    let script = String::from_utf8(script)?;
    context.print(&json!({ "shell": args.shell.to_string(), "script": script }), || script.clone())
}

/// clap_complete offers hidden commands too, and clap cannot remove one, so the rest are copied.
fn public_commands(all: Command) -> Command {
    Command::new("edgelab")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()))
}
