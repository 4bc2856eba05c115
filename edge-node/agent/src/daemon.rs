//! A server's BIRD, which a fault can stop while the rest of the server runs on.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use edge_bird::Bird;
use edgelab_control::event::{EventLog, What};
use tokio::process::{Child, Command};

const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct Daemon<'a> {
    bird: Bird,
    events: &'a EventLog,
    process: Option<Child>,
    has_run: bool,
    least_downtime: Duration,
}

impl<'a> Daemon<'a> {
    pub fn new(bird: Bird, events: &'a EventLog, least_downtime: Duration) -> Self {
        Self { bird, events, process: None, has_run: false, least_downtime }
    }

    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    /// Returns once BIRD is gone, or once it answers and has the `enabled` protocols on.
    pub async fn set_stopped(&mut self, is_stopped: bool, enabled: impl FnOnce() -> BTreeSet<String>) -> Result<()> {
        if is_stopped && let Some(mut process) = self.process.take() {
            self.events.record(What::RoutingStopped);
            process.kill().await.context("cannot stop bird")?;
            tokio::time::sleep(self.least_downtime).await;
        } else if !is_stopped && !self.is_running() {
            self.start(enabled()).await?;
        }
        Ok(())
    }

    async fn start(&mut self, enabled: BTreeSet<String>) -> Result<()> {
        // A new agent has kept nothing, so its router must forget what the old one announced.
        let command = if self.has_run { self.bird.recovering_daemon() } else { self.bird.daemon() };
        self.process = Some(Command::from(command).kill_on_drop(true).spawn().context("cannot start bird")?);
        while self.bird.show("status").await.is_err() {
            tokio::select! {
                Err(error) = self.watch() => return Err(error),
                () = tokio::time::sleep(POLL_INTERVAL) => {}
            }
        }
        // BIRD calls its router only after most of a second, so the session's first routes are all of them.
        for protocol in enabled {
            self.bird.command(&format!("enable {protocol}")).await?;
        }
        if std::mem::replace(&mut self.has_run, true) {
            self.events.record(What::RoutingStarted);
        }
        Ok(())
    }

    /// A BIRD that is stopped is told nothing, since it starts from the config and the routes of that time.
    pub async fn command(&self, command: &str) -> Result<()> {
        if self.is_running() {
            self.bird.command(command).await?;
        }
        Ok(())
    }

    /// Fails if BIRD ends unasked, and otherwise never returns.
    pub async fn watch(&mut self) -> Result<()> {
        let Some(process) = &mut self.process else { return std::future::pending().await };
        let cause = format!("bird ended: {}", process.wait().await?);
        self.events.record(What::Restart { cause: cause.clone() });
        bail!(cause)
    }
}
