//! A server's connection to its conductor.

use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::time::Duration;

use edgelab_control::steering::{Channel, Order, Report};
use tokio::net::TcpSocket;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::{Error, Steering, busy_buckets, failed_to};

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
    /// Tells the conductor whether this server wants buckets, installs each table that it sends, and
    /// publishes the table's number. It returns only if it cannot go on.
    ///
    /// The number stays while the conductor is dead, since no newer table can exist. It is `None` while
    /// the router is out of reach: the table is then out of date, and must not attract packets.
    pub async fn follow(mut self, mut serving: watch::Receiver<bool>, table: watch::Sender<Option<u64>>) -> Error {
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
        &mut self,
        serving: &mut watch::Receiver<bool>,
        mut on_table: impl FnMut(u64),
    ) -> Result<Infallible, End> {
        let mut conductor = self.connect().await?;
        let wanted = *serving.borrow_and_update();
        conductor.send(Report::Serving(wanted)).await?;
        loop {
            let report = tokio::select! {
                Ok(()) = serving.changed() => Report::Serving(*serving.borrow_and_update()),
                order = conductor.receive() => match order? {
                    Order::Install(table) => {
                        self.program.install(&table).map_err(End::Fatal)?;
                        on_table(table.number);
                        Report::Installed(table.number)
                    }
                    Order::Survey { table } => {
                        let buckets = busy_buckets(&self.service_addresses);
                        let buckets = buckets.map_err(failed_to("list the TCP connections")).map_err(End::Fatal)?;
                        Report::Busy { table, buckets }
                    }
                },
            };
            conductor.send(report).await?;
        }
    }

    async fn connect(&self) -> io::Result<Channel<Order, Report>> {
        let socket = TcpSocket::new_v4()?;
        socket.bind((self.lan_address, 0).into())?;
        Channel::new(timeout(CONNECT_TIMEOUT, socket.connect(self.conductor)).await??)
    }
}
