//! `edgelab dashboard`

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context as _, Result};
use edgelab_dashboard::Dashboard;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::context::Context;

const DEFAULT_PORT: u16 = 8790;

#[derive(clap::Args)]
pub struct Args {
    /// A loopback address and port, or a port of 127.0.0.1. Port 0 is any free one [default: 8790, or any if it is taken]
    #[arg(long, value_name = "ADDR", value_parser = loopback)]
    listen: Option<SocketAddr>,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let lab = context.lab()?;
    let name = lab.plan.name.clone();
    let address = args.listen.unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into());
    let listener = match TcpListener::bind(address).await {
        Err(_) if args.listen.is_none() => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await,
        listener => listener,
    };
    let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let serve = async {
        let dashboard = Dashboard::start(lab, listener).await?;
        let url = dashboard.url()?;
        context.print(&json!({ "lab": name, "url": url }), || {
            format!(
                "Lab `{name}` is at {url}\nWhoever has the whole of that address can break the lab. Ctrl-C ends this."
            )
        })?;
        Err(dashboard.serve().await)
    };
    tokio::select! {
        failure = serve => failure,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}

fn loopback(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
    match port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse::<SocketAddr>()) {
        Ok(address) if address.ip().is_loopback() => Ok(address),
        Ok(_) => Err("the dashboard listens on loopback only; from another machine, reach it with `ssh -L`"),
        Err(_) => Err("write a port, or an address and a port such as 127.0.0.1:8790"),
    }
}
