//! `edgelab tail`

pub mod line;

use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use edge_deployments::client;
use edgelab_base::Name;
use edgelab_base::lines::{self, Lines};
use edgelab_base::suggest::did_you_mean;
use edgelab_bundle::tail::{Event, SOCKET};
use edgelab_control::{Lab, socket};
use edgelab_topology::plan::Role;
use futures::future::{join_all, try_join_all};
use serde::Serialize;
use tokio::io::BufReader;
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout};

use crate::context::Context;

const RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// A frozen server takes the connection, and says nothing.
const GREETING_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// The Worker's name. It need not be deployed yet
    worker: Name,
}

type Events = Lines<UnixStream>;

#[derive(Serialize)]
struct Heard<'a> {
    /// When it was heard, in Unix milliseconds.
    time_ms: u64,
    server: &'a Name,
    #[serde(flatten)]
    event: &'a Event,
}

struct Tail {
    lab: Lab,
    worker: Name,
    json: bool,
    /// Of the longest name of a server.
    width: usize,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let lab = context.lab()?;
    let servers = lab.plan.nodes.iter().filter(|node| matches!(node.role, Role::Server { .. }));
    let servers: Vec<Name> = servers.map(|node| node.name.clone()).collect();
    let width = servers.iter().map(|name| name.len()).max().unwrap_or_default();
    let tail = Tail { lab, worker: args.worker, json: context.json, width };

    tail.warn_if_not_deployed().await;
    let connections = join_all(servers.iter().map(|server| tail.connect(server))).await;
    let reached = connections.iter().flatten().count();
    eprintln!("Following `{}` on {reached} of {} servers", tail.worker, servers.len());
    try_join_all(servers.iter().zip(connections).map(|(server, events)| tail.follow(server, events))).await?;
    eprintln!("Lab `{}` is down", tail.lab.plan.name);
    Ok(())
}

impl Tail {
    async fn warn_if_not_deployed(&self) {
        // The servers are worth following without the core.
        let Ok(Ok(history)) = timeout(GREETING_TIMEOUT, client::history(&self.lab)).await else { return };
        if !history.is_served(&self.worker) {
            let hint = did_you_mean(&self.worker, history.served().map(|(name, _)| &**name));
            eprintln!("warning: no Worker `{}` is deployed yet{hint}", self.worker);
        }
    }

    async fn connect(&self, server: &Name) -> Option<Events> {
        let greet = async {
            let mut stream = socket::connect(&self.lab.state, server, SOCKET).await.ok()?;
            lines::send(&mut stream, &self.worker).await.ok()?;
            let mut events = Lines::new(BufReader::new(stream));
            events.receive::<()>().await.ok()?;
            Some(events)
        };
        timeout(GREETING_TIMEOUT, greet).await.ok()?
    }

    /// Prints a server's events through all of its restarts, until the lab is removed.
    async fn follow(&self, server: &Name, mut connection: Option<Events>) -> io::Result<()> {
        loop {
            if let Some(mut events) = connection {
                loop {
                    match events.receive().await {
                        Ok(event) => self.print(server, &event)?,
                        Err(error) if error.kind() == io::ErrorKind::InvalidData => {}
                        Err(_) => break,
                    }
                }
                eprintln!("{server} has stopped serving");
            }
            sleep(RETRY_INTERVAL).await;
            if !self.lab.state.plan_file().exists() {
                return Ok(());
            }
            connection = self.connect(server).await.inspect(|_| eprintln!("{server} is serving again"));
        }
    }

    fn print(&self, server: &Name, event: &Event) -> io::Result<()> {
        let time_ms = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        line::print(self.json, &Heard { time_ms, server, event }, || {
            let (seconds, width) = (time_ms / 1000, self.width);
            let time = format!(
                "{:02}:{:02}:{:02}.{:03}Z",
                seconds / 3600 % 24,
                seconds / 60 % 60,
                seconds % 60,
                time_ms % 1000
            );
            line::describe(&format!("{time}  {:<width$}  v{}", &**server, event.version), &event.what)
        })
    }
}
