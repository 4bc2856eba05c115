//! `edgelab dashboard`

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use edgelab_dashboard::{Dashboard, Replay};
use edgelab_experiment::record::Record;
use edgelab_experiment::unfinished;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::run::{experiment_of_run, open_unfinished};
use crate::context::{Context, bad_input};

const DEFAULT_PORT: u16 = 8790;

#[derive(clap::Args)]
pub struct Args {
    /// The folder of a run to replay, which needs no lab [default: show the lab that is up]
    #[arg(value_name = "DIR")]
    run: Option<PathBuf>,
    /// A loopback address and port, or a port of 127.0.0.1. Port 0 is any free one [default: 8790, or any if it is taken]
    #[arg(long, value_name = "ADDR", value_parser = loopback)]
    listen: Option<SocketAddr>,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let address = args.listen.unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into());
    let listener = match TcpListener::bind(address).await {
        Err(_) if args.listen.is_none() => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await,
        listener => listener,
    };
    let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let serve = async {
        let dashboard = Dashboard::new(listener);
        let url = dashboard.url()?;
        if let Some(folder) = &args.run {
            let replay =
                open(folder).with_context(|| format!("cannot replay {}", folder.display())).map_err(bad_input)?;
            context.print(&json!({ "run": folder, "url": url }), || {
                format!("The replay is at {url}\nCtrl-C ends this.")
            })?;
            dashboard.replay(replay).await;
            return Ok(());
        }
        let lab = context.lab()?;
        let name = lab.plan.name.clone();
        let text = || {
            format!(
                "Lab `{name}` is at {url}\nWhoever has the whole of that address can break the lab. Ctrl-C ends this."
            )
        };
        dashboard.watch(lab, || context.print(&json!({ "lab": name, "url": url }), text)).await
    };
    tokio::select! {
        failure = serve => failure,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}

fn open(folder: &Path) -> Result<Replay> {
    let record = open_unfinished(folder).unwrap_or_else(|| Record::open(folder))?;
    Replay::new(experiment_of_run(unfinished::find(folder).as_deref().unwrap_or(folder))?, record)
}

fn loopback(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
    match port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse::<SocketAddr>()) {
        Ok(address) if address.ip().is_loopback() => Ok(address),
        Ok(_) => Err("the dashboard listens on loopback only; from another machine, reach it with `ssh -L`"),
        Err(_) => Err("write a port, or an address and a port such as 127.0.0.1:8790"),
    }
}
