//! `edge-node`: the program on a lab's servers and origins. A node's init starts it, or a server's agent.

mod core;
mod database;
mod serve;
mod stores;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use edgelab_state::{Error, StateDir};

#[derive(Parser)]
#[command(version)]
enum Role {
    /// The core: the primary of the log of deployments, and the stores
    Core(InNode),
    /// The stores of the core, which starts them
    #[command(hide = true)]
    CoreStores(InNode),
    /// The serving process of a server, which its agent starts
    #[command(hide = true)]
    Serve(InNode),
    /// A PoP's replica of D1, which its router starts with a UDP socket for standard input
    #[command(hide = true)]
    Replica(InNode),
    /// An origin
    Origin(InNode),
    /// A PostgreSQL origin: the server, and Hyperdrive's pools beside it
    Database(InNode),
    /// The serving process alone, which `edgelab dev` starts
    Dev(serve::alone::Dev),
    /// The stores of a data folder, for a command with --state, until standard input ends
    Stores {
        #[arg(long)]
        state: PathBuf,
    },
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
        Role::CoreStores(args) => stores::core(StateDir::new(args.state), &args.node),

        Role::Serve(args) | Role::Origin(args) => serve::run(&StateDir::new(args.state), &args.node),
        Role::Database(args) => database::run(StateDir::new(args.state), &args.node),
        Role::Dev(args) => serve::alone::dev(args),
        Role::Replica(args) => stores::replica(&StateDir::new(args.state), &args.node),
        Role::Stores { state } => stores::for_commands(state),
        Role::Check => serve::alone::check(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            let is_bad_folder = matches!(error.downcast_ref(), Some(Error::DataVersion { .. } | Error::Format { .. }));
            ExitCode::from(if is_bad_folder { 2 } else { 1 })
        }
    }
}
