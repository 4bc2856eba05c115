//! The built-in service: the serving process, and the replica of the log that gives it its Workers.

use std::future::pending;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use edge_deployments::Catalogue;
use edgelab_bundle::Version;
use edgelab_bundle::feed::{Feed, Order, Receipt};
use edgelab_control::event::What;
use edgelab_topology::plan::Addresses;
use edgelab_topology::service::Service;
use nix::sys::signal::Signal;
use tokio::process::{Child, Command};
use tokio::sync::watch;

use super::check::Checker;
use super::monitor::{Watch, shut_down};
use super::{Server, feed};
use crate::crash_marker::CrashMarker;
use crate::replica;

pub async fn run<'a>(
    server: &Server<'a>,
    service: &'a Service,
    fresh: &watch::Sender<bool>,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let (catalogue_sender, catalogue) = watch::channel(Arc::default());
    let (live_sender, live) = watch::channel(Version::default());
    let channels = replica::Channels { catalogue: catalogue_sender, live, fresh: fresh.clone() };
    tokio::select! {
        biased;
        result = replica::run(server.lab.clone(), server.id, channels) => result,
        result = supervise(server, service, stop, catalogue, &live_sender) => result,
    }
}

/// Restarts the serving process whenever it ends or sticks. One that never served is an error.
///
/// It keeps the process's Workers in step with `catalogue`, and says in `live` how far it has got.
async fn supervise<'a>(
    server: &Server<'a>,
    service: &'a Service,
    stop: impl Future<Output = ()>,
    mut catalogue: watch::Receiver<Arc<Catalogue>>,
    live: &watch::Sender<Version>,
) -> Result<()> {
    let (marker, mut quarantined) = (CrashMarker::of(&server.lab.state, server.name()), Vec::new());
    // A server that is full still admits what comes from these.
    let checker = Checker { from: Addresses { v4: Ipv4Addr::LOCALHOST, v6: Ipv6Addr::LOCALHOST }, sandbox: None };
    let (mut watch, mut stop) = (Watch::new(server, service), pin!(stop));
    loop {
        let (mut process, feed) = start(server).context("cannot start the serving process")?;
        watch.last_pass = None;
        let mut feeding = Box::pin(async {
            // A feed fails when its process ends, and that is seen below.
            feed::keep_in_step(feed, &quarantined, &mut catalogue, live).await.ok();
            pending().await
        });
        let exit = tokio::select! {
            exit = process.wait() => Some(exit?),
            // Large Workers can take long to arrive.
            failure = watch.until_stuck(Duration::MAX, &checker) => failure.map(|_| None)?,
            never = &mut feeding => never,
            () = &mut stop => return shut_down(process, Signal::SIGTERM).await.context("the serving process"),
        };
        drop(feeding);
        let ending = exit.map_or("is stuck".to_owned(), |exit| format!("ended: {exit}"));
        watch.fell()?;
        // It has to let go of the ports first. One that has ended already gives an error.
        process.kill().await.ok();

        // SIGKILL comes from outside, and finds whichever Worker happens to run.
        let killed = exit.is_some_and(|exit| exit.signal() == Some(Signal::SIGKILL as i32));
        if let Some(culprit) = marker.take().filter(|_| !killed) {
            let workers = &catalogue.borrow().workers;
            let worker =
                workers.iter().find(|(_, (version, _))| *version == culprit).map_or("a Worker", |(name, _)| name);
            tracing::warn!("version {culprit} of {worker} brought down the serving process, and is now in quarantine");
            server.events.record(What::Quarantined { worker: worker.into(), version: culprit.0 });
            quarantined.push(culprit);
            // The cause is gone, so the server need not earn trust again.
            watch.health.forgive();
        } else {
            server.events.record(What::Restart { cause: format!("the serving process {ending}") });
            ensure!(watch.last_pass.is_some(), "the serving process never served, and {ending}");
        }
        tracing::warn!("the serving process {ending}; starting another");
    }
}

fn start(server: &Server) -> io::Result<(Child, Feed<Order, Receipt>)> {
    let (feed, input) = Feed::new()?;
    let mut command = Command::new(edgelab_base::this_program()?.with_file_name("edge-node"));
    command.arg("serve").arg("--state").arg(server.lab.state.path()).args(["--node", server.name()]);
    Ok((command.stdin(input).kill_on_drop(true).spawn()?, feed))
}
