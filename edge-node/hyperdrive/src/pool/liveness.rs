//! Tells a database that has stopped from one that is working on a long statement.
//!
//! Both are silent, but only the second answers a new connection's request for TLS. That needs no login and none of
//! the database's `max_connections`.

use std::io;

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::failure::Failure;
use super::{Database, Settings};

/// The last finding, and when it was made. All who wait at one time share one probe.
#[derive(Default)]
pub struct Liveness(Mutex<Option<(Instant, bool)>>);

impl Liveness {
    /// Waits for `work` for as long as the database lives.
    pub async fn watch<T>(&self, settings: &Settings, work: impl Future<Output = T>) -> Result<T, Failure> {
        tokio::select! {
            biased;
            done = work => Ok(done),
            () = self.stopped(settings) => Err(Failure::Silent),
        }
    }

    async fn stopped(&self, settings: &Settings) {
        loop {
            let since = Instant::now();
            sleep(settings.patience / 2).await;
            let mut finding = self.0.lock().await;
            if finding.is_none_or(|(made, _)| made < since) {
                let alive = matches!(timeout(settings.patience, probe(&settings.database)).await, Ok(Ok(_)));
                *finding = Some((Instant::now(), alive));
            }
            if matches!(*finding, Some((_, false))) {
                return;
            }
        }
    }
}

async fn probe(database: &Database) -> io::Result<u8> {
    let mut request = BytesMut::new();
    frontend::ssl_request(&mut request);
    let mut stream = TcpStream::connect((&*database.host, database.port)).await?;
    stream.write_all(&request).await?;
    stream.read_u8().await
}
