//! One connection to PostgreSQL.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::task::{Poll, ready};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use edge_http::Duplex;
use pgwire::messages::data::DataRow;
use postgres_protocol::message::frontend;
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;

use super::Database;
use super::failure::Failure;
use crate::protocol::Frame;

/// How much is read at once, and how much may wait to be written before the client is held back.
const WINDOW: usize = 64 << 10;
/// A cancellation does nothing if it arrives between two statements, so it is repeated.
const CANCEL_EVERY: Duration = Duration::from_millis(100);

pub struct Connection {
    stream: Box<dyn Duplex>,
    address: SocketAddr,
    incoming: BytesMut,
    pub outgoing: BytesMut,
    /// Those that came for the borrower's `LISTEN` during a statement of the pool's own.
    pub notifications: BytesMut,
    /// The process id and the secret that cancel a statement.
    pub key: (i32, i32),
}

impl Connection {
    pub async fn dial(database: &Database) -> io::Result<Self> {
        let stream = TcpStream::connect((&*database.host, database.port)).await?;
        stream.set_nodelay(true)?;
        let address = stream.peer_addr()?;
        let stream = database.tls.begin(stream, &database.host).await?;
        let [incoming, outgoing, notifications] = Default::default();
        Ok(Self { stream, address, incoming, outgoing, notifications, key: (0, 0) })
    }

    pub fn has_room(&self) -> bool {
        self.outgoing.len() < WINDOW
    }

    /// Reads or writes a little. To finish writing first could deadlock with a database that does the same.
    pub async fn exchange(&mut self) -> io::Result<()> {
        self.incoming.reserve(WINDOW);
        poll_fn(|context| {
            if let Poll::Ready(read) = pin!(self.stream.read_buf(&mut self.incoming)).poll(context) {
                let closed = || io::Error::new(io::ErrorKind::UnexpectedEof, "the database closed it");
                return Poll::Ready(if read? == 0 { Err(closed()) } else { Ok(()) });
            }
            // TLS may have kept some of what was written before.
            ready!(Pin::new(&mut self.stream).poll_flush(context))?;
            if self.outgoing.is_empty() {
                return Poll::Pending;
            }
            pin!(self.stream.write_buf(&mut self.outgoing)).poll(context).map_ok(drop)
        })
        .await
    }

    /// Ends the statement that is running, if any.
    pub async fn cancel(&self) -> io::Result<()> {
        cancel(self.address, self.key).await
    }

    pub fn buffered(&mut self) -> Result<Option<Frame>, Failure> {
        Ok(Frame::take(&mut self.incoming)?)
    }

    /// The next frame of an exchange that is the pool's own, in which any error is a failure.
    pub async fn receive(&mut self) -> Result<Frame, Failure> {
        loop {
            match self.buffered()? {
                Some(frame) if frame.tag() == b'E' => return Err(Failure::Refused(frame)),
                Some(frame) => return Ok(frame),
                None => self.exchange().await?,
            }
        }
    }

    /// Runs one statement, which has to complete as `command` and leave no transaction open. That also proves that
    /// no answer to an earlier borrower is still on its way.
    pub async fn run(&mut self, sql: &str, command: &str) -> Result<Vec<Vec<String>>, Failure> {
        frontend::query(sql, &mut self.outgoing)?;
        let (mut rows, mut completed) = (Vec::new(), false);
        loop {
            let frame = self.receive().await?;
            match frame.tag() {
                b'A' => self.notifications.extend_from_slice(frame.bytes()),
                b'D' => rows.push(values(frame.decode()?)),
                b'C' => completed = frame.body().starts_with(command.as_bytes()),
                b'Z' if completed && frame.body() == b"I" => return Ok(rows),
                b'Z' => return Err(Failure::Protocol("the database's answers are out of step".into())),
                _ => {}
            }
        }
    }

    /// Waits for the database to be ready again, after it has refused a statement of [`Self::run`].
    pub async fn recover(&mut self) -> Result<(), Failure> {
        while self.receive().await?.tag() != b'Z' {}
        Ok(())
    }

    /// Hangs up, and returns once the database's process has ended, which it does not while a statement runs.
    pub async fn close(mut self) {
        _ = self.stream.shutdown().await;
        let cancelling = async {
            loop {
                sleep(CANCEL_EVERY).await;
                _ = cancel(self.address, self.key).await;
            }
        };
        let mut nowhere = tokio::io::sink();
        tokio::select! {
            _ = tokio::io::copy(&mut self.stream, &mut nowhere) => {}
            () = cancelling => {}
        }
    }
}

/// A null is empty.
fn values(DataRow { mut data, .. }: DataRow) -> Vec<String> {
    let next = || {
        let length = usize::try_from(data.try_get_i32().ok()?).unwrap_or(0).min(data.len());
        Some(String::from_utf8_lossy(&data.split_to(length)).into_owned())
    };
    std::iter::from_fn(next).collect()
}

async fn cancel(address: SocketAddr, (process, secret): (i32, i32)) -> io::Result<()> {
    let mut request = BytesMut::new();
    frontend::cancel_request(process, secret, &mut request);
    let mut stream = TcpStream::connect(address).await?;
    stream.write_all(&request).await?;
    // The only answer is the end of the stream.
    stream.read(&mut [0]).await.map(drop)
}
