//! One run of `edge-node dev`.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result};
use edgelab_bundle::feed::{Feed, Order, Receipt};
use edgelab_bundle::tail::Event;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, oneshot};

/// A serving process. It ends when its feed closes, so it outlives no end of ours.
pub struct Process {
    pub child: Child,
    pub feed: Feed<Order, Receipt>,
    address: oneshot::Receiver<SocketAddr>,
}

impl Process {
    /// What its Workers do goes to `events`.
    pub fn start(listen: SocketAddr, state: Option<&Path>, events: mpsc::UnboundedSender<Event>) -> Result<Self> {
        let (feed, input) = Feed::new()?;
        let program = edgelab_project::edge_node()?;
        let mut command = Command::new(&program);
        command.args(["dev", "--listen", &listen.to_string()]);
        state.inspect(|state| _ = command.arg("--state").arg(state));
        // In a group of its own it is spared the terminal's Ctrl-C, which would look like a crash.
        command.stdin(input).stdout(Stdio::piped()).process_group(0).kill_on_drop(true);
        let mut child = command.spawn().with_context(|| format!("cannot start {}", program.display()))?;

        let mut lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let (bound, address) = oneshot::channel();
        tokio::spawn(async move {
            let mut bound = Some(bound);
            while let Ok(Some(line)) = lines.next_line().await {
                if let Ok(event) = serde_json::from_str(&line) {
                    events.send(event).ok();
                } else if let Ok(address) = line.parse()
                    && let Some(bound) = bound.take()
                {
                    bound.send(address).ok();
                }
            }
        });
        Ok(Self { child, feed, address })
    }

    /// Has it take connections, and gives the address.
    pub async fn serve(&mut self) -> Result<SocketAddr> {
        const ENDED: &str = "the serving process ended before it listened";
        self.feed.order(&Order::Serve).await.context(ENDED)??;
        (&mut self.address).await.ok().context(ENDED)
    }
}
