//! `edgelab exec`

use std::ffi::OsString;
use std::io::{stderr, stdin, stdout};
use std::os::fd::AsFd;
use std::process::ExitCode;

use anyhow::Result;
use futures::{StreamExt, stream};
use nix::sys::signal::Signal;
use tokio::signal::unix::{SignalKind, signal};

use crate::context::{Context, find_node};

/// The command is not in the terminal's process group, so these are passed on to it.
const PASSED_ON: [Signal; 5] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT, Signal::SIGWINCH];
/// What a shell gives for a command that it cannot run.
const CANNOT_RUN: u8 = 127;

#[derive(clap::Args)]
pub struct Args {
    /// A client, a router, a server or any other node
    node: String,
    /// The command and its arguments. It runs as you, with your files
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    command: Vec<OsString>,
}

pub async fn run(args: Args, context: &mut Context) -> Result<ExitCode> {
    let lab = context.lab()?;
    let node = find_node(&lab, &args.node)?;
    let mut signals = stream::SelectAll::new();
    for kind in PASSED_ON {
        let mut caught = signal(SignalKind::from_raw(kind as i32))?;
        signals.push(stream::poll_fn(move |cx| caught.poll_recv(cx).map(|_| Some(kind))).boxed());
    }
    let mut child = match lab.spawn(node, args.command, [stdin().as_fd(), stdout().as_fd(), stderr().as_fd()]).await {
        Err(refusal @ edgelab_control::Error::Refused { .. }) => {
            eprintln!("error: {refusal}");
            return Ok(CANNOT_RUN.into());
        }
        child => child?,
    };
    loop {
        tokio::select! {
            status = child.wait() => return Ok(status?.into()),
            Some(kind) = signals.next() => child.signal(kind as u8).await,
        }
    }
}
