//! The commands: a file for each, or for each small group.

mod apply;
mod capture;
mod catchment;
mod check;
mod compare;
mod completions;
mod contents;
mod d1;
mod dashboard;
mod deploy;
mod dev;
mod doctor;
mod down;
mod exec;
mod fault;
mod filter;
mod forward;
mod generate;
mod kv;
mod lesson;
mod load;
mod logs;
mod merge;
mod node;
mod objects;
mod plan;
mod predict;
mod r2;
mod render;
mod report;
mod request;
mod routes;
pub mod run;
mod secret;
mod slice;
mod status;
mod steering;
mod stores;
mod tail;
mod timing;
mod trace;
mod up;
mod workers;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use edgelab_base::Name;

use crate::context::Context;

/// An anycast edge network on one Linux machine, built to be broken and measured.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 done; 1 failed, an expectation unmet or a run invalid; 2 bad input.")]
pub struct Cli {
    /// Which lab, if there are several [env: EDGELAB_LAB]
    #[arg(long, global = true, value_name = "NAME")]
    pub lab: Option<Name>,
    /// Print JSON on standard output
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check this machine's kernel, programs and rights
    Doctor(doctor::Args),
    /// Check a topology, an experiment or a lesson's folder
    Check(check::Args),
    /// Work out each client's PoP and round trip from the model, with no lab
    Predict(predict::Args),
    /// Search for the routing changes that drop the least demand, or for the best new site
    Plan(plan::Args),
    /// Print the part of an Internet that matters to some of its users, as a topology that can run
    Slice(slice::Args),
    /// Print a plausible topology of any size
    Generate(generate::Args),
    /// Start a lab, and return once every client has had an answer (needs root)
    Up(up::Args),
    /// Change a running lab's policy, timers, prefixes and links to those of a file (needs root)
    Apply(apply::Args),
    /// Remove a lab (needs root)
    Down(down::Args),
    /// List the labs
    Status,
    /// Measure each client's PoP and round trip
    Catchment(catchment::Args),
    /// Serve a live map of the lab, on which a click breaks things; or replay a run on it
    Dashboard(dashboard::Args),
    /// Run a command in a node, with the lab's names and CA
    Exec(exec::Args),
    /// Let your own browser visit the lab as a client, through a proxy on loopback
    Forward(forward::Args),
    /// Make one request from a client, and time it
    Request(request::Args),
    /// Break a PoP, a server or a link, or restore it
    Fault(fault::Args),
    /// Measure each PoP's load against its capacity
    Load,
    /// Have a PoP's servers drop or limit some packets, or list its rules
    Mitigate(load::MitigateArgs),
    /// Put a Worker on every server, and return once it is live
    Deploy(deploy::DeployArgs),
    /// List the deployed Workers
    Workers,
    /// List a Worker's versions
    Versions(workers::VersionsArgs),
    /// Serve a Worker's canary at every PoP
    Promote(deploy::WorkerArgs),
    /// End a Worker's canary, or serve an earlier version again
    Rollback(deploy::RollbackArgs),
    /// Take a Worker off every server
    Delete(deploy::WorkerArgs),
    /// Set, list or delete a Worker's secrets
    Secret(secret::Args),
    /// Serve a Worker on loopback, and reload it on save; needs no lab
    Dev(dev::Args),
    /// Follow a Worker's requests, logs and exceptions on every server
    Tail(tail::Args),
    /// List D1 databases, run SQL on one, or migrate it
    D1(d1::Args),
    /// Read and seed a KV namespace
    Kv(kv::Args),
    /// Read and seed an R2 bucket
    R2(r2::Args),
    /// List Durable Objects, or read what one has stored
    Objects(objects::Args),
    /// Run an experiment in a lab of its own (needs root), or in virtual time
    Run(run::Args),
    /// Join the shards of a run into one run
    Merge(merge::Args),
    /// Say whether runs, or the variants of one, differ beyond their noise
    Compare(compare::Args),
    /// Draw the report and figures of one run again, or of several together
    Report(report::Args),
    /// Write a topology as files for a plain `containerlab deploy`
    Render(render::Args),
    /// Build the nodes' Docker image, unless it is current
    Image(render::ImageArgs),
    /// Run containerlab off the host's network, also on a kernel built without modules (needs root)
    Containerlab {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<std::ffi::OsString>,
    },
    /// Show a PoP's steering table and its servers' packet counters
    Steering(steering::ShowArgs),
    /// Set a server's share of its PoP's new flows
    Weight(steering::WeightArgs),
    /// Say which server one flow goes to, and why
    Explain(steering::ExplainArgs),
    /// Show a router's routes, and why the best one won
    Routes(routes::Args),
    /// Print or replace a router's own BIRD filters, while the lab runs
    Filter(filter::Args),
    /// Trace a client's packets, hop by hop
    Trace(trace::Args),
    /// Capture a link's frames for Wireshark, with the TLS keys
    Capture(capture::Args),
    /// Show what a node's processes have printed
    Logs(logs::Args),
    /// List the lessons, set the scene of one, or judge its task
    Lesson(lesson::Args),
    /// Print a script that completes these commands in a shell
    Completions(completions::Args),
    #[command(hide = true)]
    Probe,
    #[command(hide = true)]
    SendTrace(trace::SenderArgs),
    #[command(hide = true)]
    Proxy,
    #[command(flatten)]
    Node(node::Process),
}

impl Command {
    /// A command that has an exit status of its own returns it. Any other succeeds unless it gives an error.
    pub async fn run(self, context: &mut Context) -> Result<ExitCode> {
        let outcome = match self {
            Self::Doctor(args) => return doctor::run(args, context).await,
            Self::Check(args) => check::run(args, context).await,
            Self::Predict(args) => predict::run(args, context).await,
            Self::Plan(args) => plan::run(args, context),
            Self::Slice(args) => slice::run(args, context).await,
            Self::Generate(args) => generate::run(args, context).await,
            Self::Up(args) => up::run(args, context).await,
            Self::Apply(args) => apply::run(args, context).await,
            Self::Down(args) => down::run(args, context).await,
            Self::Status => status::run(context).await,
            Self::Catchment(args) => catchment::run(args, context).await,
            Self::Dashboard(args) => dashboard::run(args, context).await,
            Self::Exec(args) => return exec::run(args, context).await,
            Self::Forward(args) => forward::run(args, context).await,
            Self::Proxy => forward::proxy::run().await,
            Self::Request(args) => request::run(args, context).await,
            Self::Fault(args) => fault::run(args, context).await,
            Self::Load => load::show(context).await,
            Self::Mitigate(args) => load::mitigate(args, context).await,
            Self::Deploy(args) => return deploy::deploy(args, context).await,
            Self::Workers => workers::list(context).await,
            Self::Versions(args) => workers::versions(args, context).await,
            Self::Promote(args) => return deploy::promote(args, context).await,
            Self::Rollback(args) => return deploy::rollback(args, context).await,
            Self::Delete(args) => return deploy::delete(args, context).await,
            Self::Secret(args) => return secret::run(args, context).await,
            Self::Dev(args) => dev::run(args, context).await,
            Self::Tail(args) => tail::run(args, context).await,
            Self::D1(args) => d1::run(args, context).await,
            Self::Kv(args) => kv::run(args, context).await,
            Self::R2(args) => r2::run(args, context).await,
            Self::Objects(args) => objects::run(args, context).await,
            Self::Run(args) => return run::run(args, context).await,
            Self::Merge(args) => return merge::run(args, context),
            Self::Compare(args) => return compare::run(args, context),
            Self::Report(args) => report::run(args, context),
            Self::Render(args) => render::run(args, context).await,
            Self::Image(args) => render::image(args, context),
            Self::Containerlab { arguments } => return render::containerlab(&arguments),
            Self::Steering(args) => steering::show(args, context).await,
            Self::Weight(args) => steering::weight(args, context).await,
            Self::Explain(args) => steering::explain(args, context).await,
            Self::Routes(args) => routes::run(args, context).await,
            Self::Filter(args) => filter::run(args, context).await,
            Self::Trace(args) => trace::run(args, context).await,
            Self::SendTrace(args) => trace::send(args),
            Self::Capture(args) => capture::run(args, context).await,
            Self::Lesson(args) => return lesson::run(args, context).await,
            Self::Logs(args) => logs::run(args, context).await,
            Self::Completions(args) => completions::run(args, Cli::command(), context).await,
            Self::Probe => tokio::task::spawn_blocking(edgelab_probe::serve).await?,
            Self::Node(process) => node::run(process).await,
        };
        outcome.map(|()| ExitCode::SUCCESS)
    }
}
