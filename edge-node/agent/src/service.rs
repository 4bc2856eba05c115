//! Running a server's services, and checking that they serve. The server is healthy on an address while all of them are.

mod check;
mod command;
mod feed;
mod monitor;
mod sandbox;
mod workers;

use anyhow::Result;
use edgelab_control::event::What;
use edgelab_topology::service::Program;
use futures::future::try_join_all;
use futures::{FutureExt, TryFutureExt};
use tokio::sync::watch;

pub use monitor::Server;

impl Server<'_> {
    /// Keeps every service running. Once `stop` completes, it lets them finish their work, and returns.
    /// `fresh` says whether the server has the newest Workers, as one that runs none always does.
    pub async fn supervise(&self, stop: impl Future<Output = ()>, fresh: &watch::Sender<bool>) -> Result<()> {
        let stop = stop.shared();
        let own = self.lab.plan.commands().enumerate();
        let own =
            own.map(|(index, (service, command))| command::supervise(self, service, command, index, stop.clone()));
        let built_in = async {
            if let Some(service) = self.lab.plan.services.iter().find(|service| service.program == Program::Workers) {
                return workers::run(self, service, fresh, stop.clone()).await;
            }
            fresh.send_replace(true);
            stop.clone().await;
            Ok(())
        };
        // `up` looks for this event, since BIRD soon pushes the error out of the end of the log.
        let failed = |error: &anyhow::Error| self.events.record(What::ServiceFailed { error: format!("{error:#}") });
        tokio::try_join!(built_in, try_join_all(own).inspect_err(failed)).map(drop)
    }
}
