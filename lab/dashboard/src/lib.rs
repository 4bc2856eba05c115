//! The server behind `edgelab dashboard`. `page/api.d.ts` says what passes between it and the page.
//!
//! ```text
//! a probe in each client ── samples ───┐
//! each router's kernel ──── next hops ─┤
//! each node's events ──────────────────┼─▶ Watcher ── View ──▶ a stream to each page
//! the journal of faults ───────────────┘
//!        ▲── Lab::apply ◀── a page's POST, or `edgelab fault`
//! ```
//!
//! A click reaches the view only through the journal, so it is shown and measured like a fault from anywhere else.

mod actions;
mod faults;
mod forecast;
mod guard;
mod live;
mod page;
mod panels;
mod paths;
mod replay;
mod server;
mod track;
mod view;
mod watcher;
mod world;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use edgelab_control::Lab;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::guard::Secret;
use crate::live::Live;
pub use crate::replay::Replay;
use crate::server::{Server, Subject};
use crate::view::View;
use crate::watcher::Watcher;

/// How long open pages are given to hear that the lab has gone.
const FAREWELL: Duration = Duration::from_secs(1);

pub struct Dashboard {
    listener: TcpListener,
    secret: Arc<Secret>,
}

impl Dashboard {
    pub fn new(listener: TcpListener) -> Self {
        Self { listener, secret: Arc::new(Secret::new()) }
    }

    /// The secret is in the fragment, which a browser sends to no server.
    pub fn url(&self) -> Result<String> {
        Ok(format!("http://{}/#{}", self.listener.local_addr()?, self.secret.reveal()))
    }

    /// Serves a saved run, for ever.
    pub async fn replay(self, replay: Replay) {
        let server = Server { secret: self.secret, subject: Subject::Run(replay.into()) };
        Server::accept(watch::channel(server.into()).1, self.listener).await;
    }

    /// Serves until the lab can no longer be watched. `ready` is called once every client is probing.
    pub async fn watch(self, lab: Lab, ready: impl FnOnce() -> Result<()>) -> Result<()> {
        let server =
            |live: &Arc<Live>| Arc::new(Server { secret: self.secret.clone(), subject: Subject::Lab(live.clone()) });
        let (mut live, mut watcher) = watch_lab(lab).await?;
        // Each new Plan gets another, and another watcher.
        let current = watch::Sender::new(server(&live));
        tokio::spawn(Server::accept(current.subscribe(), self.listener));
        ready()?;
        let cause = loop {
            match async { watch_lab(watcher.run().await?).await }.await {
                Ok(next) => {
                    current.send_replace(server(&next.0));
                    live.views.send_modify(|view| view.revised = true);
                    (live, watcher) = next;
                }
                Err(cause) => break cause,
            }
        };
        live.views.send_modify(|view| view.gone = Some(format!("{cause:#}")));
        tokio::time::timeout(FAREWELL, live.views.closed()).await.ok();
        Err(cause)
    }
}

async fn watch_lab(lab: Lab) -> Result<(Arc<Live>, Watcher)> {
    let (lab, views) = (Arc::new(lab), watch::Sender::new(View::default()));
    let watcher = Watcher::start(lab.clone(), views.clone()).await?;
    let (address, every) = (watcher.address, watcher.every);
    let world = world::describe(&lab.plan, address, every).to_string().into();
    Ok((Arc::new(Live { lab, address, world, views }), watcher))
}
