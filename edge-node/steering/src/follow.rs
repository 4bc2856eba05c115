//! A server's connection to its conductor.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::time::Duration;

use edgelab_control::steering::{BALANCE_INTERVAL, Channel, Counters, Order, Report};
use edgelab_topology::plan::{self, Balance};
use tokio::net::TcpSocket;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, timeout};

use crate::error::failed_to;
use crate::utilisation::Usage;
use crate::{Error, Steering, Verdict, busy_buckets};

/// A fresh attempt finds a mended link sooner than TCP's own retry, which takes a second.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(200);
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// Why a connection to the conductor ended.
enum End {
    Lost(io::Error),
    Fatal(Error),
}

impl From<io::Error> for End {
    fn from(error: io::Error) -> Self {
        Self::Lost(error)
    }
}

impl Steering {
    /// Tells the conductor for which addresses this server wants buckets, installs each table that it sends, and
    /// publishes the number of the first address's. It returns only if it cannot go on.
    ///
    /// The number stays while the conductor is dead, since no newer table can exist. It is `None` while
    /// the router is out of reach: the table is then out of date, and must not attract packets.
    pub async fn follow(
        &self,
        mut serving: watch::Receiver<BTreeSet<IpAddr>>,
        table: watch::Sender<Option<u64>>,
    ) -> Error {
        let mut installed = None;
        let publish = |number| {
            table.send_if_modified(|published| std::mem::replace(published, number) != number);
        };
        loop {
            let on_table = |number| {
                installed = Some(number);
                publish(installed);
            };
            let Err(end) = self.converse(&mut serving, on_table).await;
            match end {
                End::Fatal(error) => return error,
                End::Lost(error) => match error.kind() {
                    ErrorKind::ConnectionRefused => publish(installed),
                    ErrorKind::TimedOut | ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable => publish(None),
                    // The next attempt tells which of the two it is.
                    _ => {}
                },
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn converse(
        &self,
        serving: &mut watch::Receiver<BTreeSet<IpAddr>>,
        mut on_table: impl FnMut(u64),
    ) -> Result<Infallible, End> {
        let mut conductor = self.connect().await?;
        let wanted = serving.borrow_and_update().clone();
        conductor.send(Report::Serving(wanted)).await?;
        // Apart from this task, so that a survey never holds up the table that routes around a dead server.
        let (mut surveys, mut being_surveyed) = (JoinSet::new(), BTreeSet::new());
        let steers = self.edge.steering == plan::Steering::Xdp;
        let mut usage = (self.edge.balance == Balance::Load).then(|| self.usage()).transpose().map_err(End::Fatal)?;
        let mut ticks = interval_at(Instant::now() + BALANCE_INTERVAL, BALANCE_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let report = tokio::select! {
                _ = ticks.tick(), if usage.is_some() => {
                    let now = self.usage().map_err(End::Fatal)?;
                    Report::Utilisation(now.utilisation_since(usage.replace(now).unwrap_or(now), self.capacity()))
                }
                Ok(()) = serving.changed() => Report::Serving(serving.borrow_and_update().clone()),
                Some(Ok((addresses, table, buckets))) = surveys.join_next() => {
                    being_surveyed.remove(&addresses);
                    Report::Busy { addresses, table, buckets: Result::map_err(buckets, End::Fatal)? }
                }
                order = conductor.receive() => match order? {
                    Order::Install(table) => {
                        if let Some((program, _)) = self.program.borrow_mut().as_mut().filter(|_| steers) {
                            program.install(&table).map_err(End::Fatal)?;
                        }
                        if table.addresses.first() == self.service_addresses.borrow().first() {
                            on_table(table.number);
                        }
                        Report::Installed { addresses: table.addresses, table: table.number }
                    }
                    Order::Survey { addresses, table } if steers => {
                        // The conductor asks again, so a slow survey need not have others queue behind it.
                        if being_surveyed.insert(addresses.clone()) {
                            surveys.spawn_blocking(move || {
                                let buckets = busy_buckets(&addresses).map_err(failed_to("list the TCP connections"));
                                (addresses, table, buckets)
                            });
                        }
                        continue;
                    }
                    Order::Survey { addresses, table } => Report::Busy { addresses, table, buckets: Vec::new() },
                    Order::Count => Report::Counted(self.counters().map_err(End::Fatal)?),
                },
            };
            conductor.send(report).await?;
        }
    }

    fn counters(&self) -> Result<Counters, Error> {
        let Some((program, _)) = &*self.program.borrow() else { return Ok(Counters::new()) };
        let verdicts = program.counters().read()?.into_iter().map(|(name, count)| (name.to_owned(), count));
        Ok(verdicts.chain(program.guard.hits()?.into_iter().map(|(rule, count)| (rule.to_string(), count))).collect())
    }

    fn usage(&self) -> Result<Usage, Error> {
        let count =
            |verdict| self.program.borrow().as_ref().map_or(Ok(0), |(program, _)| program.counters().get(verdict));
        Ok(Usage::now(count(Verdict::LoadServed)? + count(Verdict::LoadDropped)?))
    }

    /// In packets a second.
    fn capacity(&self) -> Option<f64> {
        let rates = self.program.borrow().as_ref()?.0.guard.rates()?;
        Some(rates.capacity? * rates.scale)
    }

    async fn connect(&self) -> io::Result<Channel<Order, Report>> {
        let socket = TcpSocket::new_v4()?;
        socket.bind((self.lan_address, 0).into())?;
        Channel::new(timeout(CONNECT_TIMEOUT, socket.connect(self.conductor)).await??)
    }
}
