//! The hidden commands: this program as one of a lab's own processes.

mod replica;

use std::path::PathBuf;

use anyhow::Result;
use edgelab_base::Name;
use edgelab_control::Lab;
use edgelab_state::StateDir;
use edgelab_topology::plan::NodeId;

use crate::context::find_node;

#[derive(clap::Subcommand)]
pub enum Process {
    #[command(hide = true)]
    Keeper(InLab),
    #[command(hide = true)]
    Watchdog { name: Name },
    #[command(hide = true)]
    Init(InNode),
    #[command(hide = true)]
    Wire(InNode),
    #[command(hide = true)]
    Conductor(InNode),
    #[command(hide = true)]
    Agent(InNode),
}

#[derive(clap::Args)]
pub struct InLab {
    #[arg(long)]
    state: PathBuf,
}

#[derive(clap::Args)]
pub struct InNode {
    #[command(flatten)]
    in_lab: InLab,
    #[arg(long)]
    node: String,
}

pub async fn run(process: Process) -> Result<()> {
    match process {
        Process::Keeper(args) => edgelab_backends::netns::keep(args.open()?).await?,
        Process::Watchdog { name } => crate::watchdog::watch(&name).await?,
        Process::Wire(args) => edgelab_wire::run(args.in_lab.open()?).await?,
        Process::Init(args) => {
            let (lab, node) = args.open()?;
            edgelab_init::run(lab, node).await?;
        }
        Process::Agent(args) => {
            let (lab, server) = args.open()?;
            edge_agent::run(lab, server).await?;
        }
        Process::Conductor(args) => {
            let (lab, router) = args.open()?;
            // One process for all, since each costs a large lab hundreds of megabytes.
            tokio::select! {
                end = edgelab_conductor::run(&lab, router) => end?,
                end = edge_deployments::relay::run(&lab, router) => end?,
                end = replica::supervise(&lab, router) => end?,
            }
        }
    }
    Ok(())
}

impl InLab {
    fn open(self) -> Result<Lab> {
        Ok(Lab::open(StateDir::new(self.state))?)
    }
}

impl InNode {
    fn open(self) -> Result<(Lab, NodeId)> {
        let lab = Lab::open_in(StateDir::new(self.in_lab.state), &self.node)?;
        edgelab_base::give_back_freed_memory();
        let node = find_node(&lab, &self.node)?;
        Ok((lab, node))
    }
}
