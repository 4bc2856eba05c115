//! `edgelab`: an anycast edge network on one machine.

mod commands;
mod context;
mod inputs;
mod installation;
mod lifecycle;
mod progress;
mod rights;
mod virtual_lab;
mod watchdog;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::Parser;
use edgelab_report::terminal;
use edgelab_topology::Diagnostics;

use crate::commands::Cli;
use crate::context::{BadInput, Context};

fn main() -> ExitCode {
    let cli = Cli::parse();
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
    let mut context = Context::new(cli.lab, cli.json);
    // One thread: a lab runs this program in every node, and none of its work needs more.
    let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => return report(&error.into()),
    };
    let outcome = runtime.block_on(cli.command.run(&mut context));
    // A thread that is blocked for good, such as the wire's, must not hold up the exit.
    runtime.shutdown_background();
    outcome.unwrap_or_else(|error| report(&error))
}

fn report(error: &anyhow::Error) -> ExitCode {
    if let Some(diagnostics) = error.chain().find_map(|cause| cause.downcast_ref::<Diagnostics>()) {
        eprintln!("{}", terminal::lines(&diagnostics.to_string()));
        return ExitCode::from(2);
    }
    // `edgelab routes lhr | head` is no failure worth a message.
    if error.chain().count() > 1
        || error.downcast_ref::<std::io::Error>().is_none_or(|e| e.kind() != ErrorKind::BrokenPipe)
    {
        eprintln!("error: {}", terminal::lines(&format!("{error:#}")));
    }
    ExitCode::from(if error.is::<BadInput>() { 2 } else { 1 })
}
