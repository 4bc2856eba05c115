//! `edgelab dev`
//!
//! ```text
//! a task for each path ── builds ──▶ the loop in `serve` ── orders ──▶ edge-node dev
//!                                          ▲ ───────────── events ─────────┘
//! ```

mod process;
mod server;
pub mod state;
mod watch;

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use edgelab_project::{Built, Error, Options};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use self::process::{Listener, News};
use self::server::Server;
use self::watch::Project;
use super::deploy::project_error;
use super::tail::line;
use crate::context::Context;

/// As in `wrangler dev`.
const DEFAULT_PORT: u16 = 8787;

#[derive(clap::Args)]
pub struct Args {
    /// A script, a wrangler project's folder or its config. Further paths are Workers for its service bindings
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// An address and port, or a port of 127.0.0.1. Port 0 is any free one [default: 127.0.0.1:8787]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// A folder in which to keep what the Workers store [default: .edgelab/state in the first project]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    #[command(flatten)]
    project: Options,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text).parse().map(loopback);
    port.or_else(|_| text.parse()).map_err(|_| "write it as 127.0.0.1:8787, [::1]:8787 or 8787")
}

fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    if let Some(state) = &args.state {
        state::prepare(state).await?;
    }
    let (sender, news) = mpsc::channel(64);
    let mut server =
        Server::new(loopback(DEFAULT_PORT), args.state.clone(), Listener { news: sender, wants_json: context.json });
    let outcome = tokio::select! {
        outcome = serve(&args, &mut server, news, context.json) => outcome,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    };
    server.stop().await;
    outcome
}

async fn serve(args: &Args, server: &mut Server, mut news: mpsc::Receiver<News>, json: bool) -> Result<()> {
    let mut said = Said::default();
    let mut builds = start(args, server, &mut said).await?;
    let (address, url) = (server.address, format!("http://{}/", server.address));
    let ready = json!({ "kind": "ready", "address": address, "url": url, "workers": server.names() });
    line::print(json, &ready, || format!("Serving `{}` at {url}", server.names()[0]))?;
    loop {
        tokio::select! {
            Some(news) = news.recv() => match news {
                News::Event(mut event) => {
                    server.map_stacks(&mut event);
                    line::print(json, &event, || line::describe(&event.worker, &event.what))?;
                }
                News::Requests(lines) => std::io::stdout().write_all(line::harmless(&lines).as_bytes())?,
            },
            Some((index, built)) = builds.recv() => reload(server, index, built, &mut said, json).await?,
            status = server.ended() => {
                eprintln!("The serving process ended ({}); starting another", status?);
                server.restart().await?;
            }
        }
    }
}

/// Builds and serves every path, and gives the builds that later saves will cause.
async fn start(
    args: &Args,
    server: &mut Server,
    said: &mut Said,
) -> Result<mpsc::Receiver<(usize, Result<Built, Error>)>> {
    let (sender, builds) = mpsc::channel(1);
    let mut first_builds = Vec::new();
    for (index, path) in args.paths.iter().enumerate() {
        let name = args.project.name.clone().filter(|_| index == 0);
        let mut project = Project::new(path.clone(), Options { name, dev: true, ..args.project.clone() });
        let built = project.build().await.map_err(project_error)?;
        said.warn(&built.warnings);
        first_builds.push(built);
        let sender = sender.clone();
        tokio::spawn(async move {
            loop {
                project.saved().await;
                if sender.send((index, project.build().await)).await.is_err() {
                    return;
                }
            }
        });
    }
    let address = args.listen.unwrap_or(loopback(first_builds[0].dev_port.unwrap_or(DEFAULT_PORT)));
    TcpListener::bind(address).with_context(|| format!("cannot listen on {address} (--listen picks another)"))?;
    (server.address, server.project) = (address, first_builds[0].root.clone());
    // The last to be loaded takes the requests.
    for (index, built) in first_builds.into_iter().enumerate().rev() {
        server.load(index, built).await?;
    }
    said.warn(&server.loose_bindings());
    server.serve().await?;
    Ok(builds)
}

async fn reload(
    server: &mut Server,
    index: usize,
    built: Result<Built, Error>,
    said: &mut Said,
    json: bool,
) -> Result<()> {
    let loaded = match built {
        Ok(built) => {
            said.warn(&built.warnings);
            server.load(index, built).await
        }
        Err(error) => Err(error.into()),
    };
    match loaded {
        Ok((name, version)) => {
            said.error = None;
            said.warn(&server.loose_bindings());
            let reloaded = json!({ "kind": "reloaded", "worker": name, "version": version });
            line::print(json, &reloaded, || format!("Reloaded `{name}`"))?;
        }
        Err(error) => {
            let message = format!("{error:#}");
            if said.error.replace(message.clone()).as_ref() != Some(&message) {
                eprintln!("error: {}\nThe previous version is still serving", line::harmless(&message));
                line::print(json, &json!({ "kind": "refused", "message": message }), String::new)?;
            }
        }
    }
    Ok(())
}

/// What the user has been told, and need not be told again at every save.
#[derive(Default)]
struct Said {
    warnings: std::collections::HashSet<String>,
    error: Option<String>,
}

impl Said {
    fn warn(&mut self, warnings: &[String]) {
        for warning in warnings.iter().filter(|warning| self.warnings.insert(warning.to_string())) {
            eprintln!("warning: {}", line::harmless(warning));
        }
    }
}
