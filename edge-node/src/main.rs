//! `edge-node`: the program on a lab's servers and origins. A node's init starts it.

mod agent;
mod beacon;
mod core;
mod serve;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use edgelab_control::StateDir;

#[derive(Parser)]
#[command(version)]
enum Role {
    /// The agent of a server: its XDP program, its BIRD and its services
    Server(InNode),
    /// The core: the primary of the log of deployments
    Core(InNode),
    /// The serving process of a server, which its agent starts
    #[command(hide = true)]
    Serve(InNode),
    /// An origin
    Origin(InNode),
    /// The serving process alone, which `edgelab dev` starts
    Dev(serve::alone::Dev),
    /// Try whether scripts start, for `edgelab deploy`
    Check,
}

#[derive(clap::Args)]
struct InNode {
    /// The lab's state folder
    #[arg(long)]
    state: PathBuf,
    #[arg(long)]
    node: String,
}

fn main() -> ExitCode {
    let role = Role::parse();
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
    let outcome = match role {
        Role::Core(args) => core::run(StateDir::new(args.state), &args.node),
        Role::Server(args) => agent::run(StateDir::new(args.state), &args.node),
        Role::Serve(args) | Role::Origin(args) => serve::run(&StateDir::new(args.state), &args.node),
        Role::Dev(args) => serve::alone::dev(args),
        Role::Check => serve::alone::check(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
