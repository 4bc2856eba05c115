//! One run of `edge-node dev`.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result};
use edgelab_bundle::feed::{Feed, Order, Receipt};
use edgelab_bundle::tail::Event;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::{mpsc, oneshot};

/// What the Workers have done.
pub enum News {
    Event(Event),
    /// Lines that are ready to print.
    Requests(String),
}

/// Where the news goes.
#[derive(Clone)]
pub struct Listener {
    pub news: mpsc::Sender<News>,
    /// If so, a request is an event like any other.
    pub wants_json: bool,
}

/// A serving process. It ends when its feed closes, so it outlives no end of ours.
pub struct Process {
    pub child: Child,
    pub feed: Feed<Order, Receipt>,
    address: oneshot::Receiver<SocketAddr>,
}

impl Process {
    pub fn start(listen: SocketAddr, state: Option<&Path>, listener: Listener) -> Result<Self> {
        let (feed, input) = Feed::new()?;
        let program = edgelab_project::edge_node()?;
        let mut command = Command::new(&program);
        command.args(["dev", "--listen", &listen.to_string()]).args((!listener.wants_json).then_some("--text"));
        state.inspect(|state| _ = command.arg("--state").arg(state));
        // In a group of its own it is spared the terminal's Ctrl-C, which would look like a crash.
        command.stdin(input).stdout(Stdio::piped()).process_group(0).kill_on_drop(true);
        let mut child = command.spawn().with_context(|| format!("cannot start {}", program.display()))?;

        let (bound, address) = oneshot::channel();
        tokio::spawn(pass_on(child.stdout.take().expect("it is piped"), bound, listener.news));
        Ok(Self { child, feed, address })
    }

    /// Has it take connections, and gives the address.
    pub async fn serve(&mut self) -> Result<SocketAddr> {
        const ENDED: &str = "the serving process ended before it listened";
        self.feed.order(&Order::Serve).await.context(ENDED)??;
        (&mut self.address).await.ok().context(ENDED)
    }
}

/// The first line is the address. A later one is an event in JSON, or a request.
async fn pass_on(output: ChildStdout, bound: oneshot::Sender<SocketAddr>, news: mpsc::Sender<News>) -> Result<()> {
    let (mut output, mut first) = (BufReader::new(output), String::new());
    output.read_line(&mut first).await?;
    bound.send(first.trim_end().parse()?).ok();
    let mut unread = Vec::with_capacity(1 << 16);
    while output.read_buf(&mut unread).await? > 0 {
        let whole = unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        let text = String::from_utf8_lossy(&unread[..whole]);
        let lines = Vec::from_iter(text.split_inclusive('\n'));
        let is_event = |line: &str| line.starts_with('{');
        for alike in lines.chunk_by(|one, next| !is_event(one) && !is_event(next)) {
            news.send(match alike {
                [line] if is_event(line) => News::Event(serde_json::from_str(line)?),
                requests => News::Requests(requests.concat()),
            })
            .await?;
        }
        unread.drain(..whole);
    }
    Ok(())
}
