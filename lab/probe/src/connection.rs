//! One HTTP connection of any version, and what became of it.

use std::cell::{Cell, RefCell};
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use edgelab_base::Timestamp;
use futures::future::{BoxFuture, OptionFuture, Shared};
use http_body_util::Full;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use quinn::ConnectionError;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{Failure, FailureKind, Protocol};

pub(crate) struct Connection {
    pub sender: Sender,
    /// The last server to answer on it.
    pub server: RefCell<Option<String>>,
    /// The changes of source port since its last answer.
    pub rebinds: Cell<u32>,
    /// Whether a probe has failed on it, so that it takes no more and is counted as broken only once.
    pub given_up: Cell<bool>,
    /// The end of its handshake, if it was opened for early data.
    pub greeting: Option<Greeting>,
    /// The address that was dialled.
    pub peer: Option<SocketAddr>,
    transport: Transport,
}

pub(crate) enum Sender {
    /// Locked for as long as it has a request.
    H1(tokio::sync::Mutex<http1::SendRequest<Full<Bytes>>>),
    H2(http2::SendRequest<Full<Bytes>>),
    H3(h3::client::SendRequest<h3_quinn::OpenStreams, Bytes>),
}

enum Transport {
    /// Set by the task that drives the connection, as it ends.
    Tcp(Arc<OnceLock<Result<(), Failure>>>),
    Quic(quinn::Endpoint, quinn::Connection),
}

impl Connection {
    pub async fn over_tcp(
        protocol: Protocol,
        io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> hyper::Result<Self> {
        let ending = Arc::new(OnceLock::new());
        let transport = Transport::Tcp(ending.clone());
        let record = move |outcome: hyper::Result<()>| {
            ending.get_or_init(|| outcome.map_err(|error| Failure::new(FailureKind::Reset, &error)));
        };
        let sender = if protocol == Protocol::H1 {
            let (sender, driver) = http1::handshake(TokioIo::new(io)).await?;
            tokio::spawn(async move { record(driver.await) });
            Sender::H1(sender.into())
        } else {
            let (sender, driver) = http2::handshake(TokioExecutor::new(), TokioIo::new(io)).await?;
            tokio::spawn(async move { record(driver.await) });
            Sender::H2(sender)
        };
        Ok(Self::new(sender, transport))
    }

    pub async fn over_quic(
        endpoint: quinn::Endpoint,
        quic: quinn::Connection,
        greeting: Option<Greeting>,
    ) -> Result<Self, Failure> {
        let started = h3::client::new(h3_quinn::Connection::new(quic.clone())).await;
        let (mut driver, sender) = started.map_err(|error| Failure::new(FailureKind::Reset, &error))?;
        let early = greeting.clone();
        tokio::spawn(async move {
            // Refused early data takes the control stream with it, for which the driver would close the connection.
            if OptionFuture::from(early).await.is_none_or(|greeted| greeted.took_early_data) {
                driver.wait_idle().await;
            }
        });
        Ok(Self { greeting, ..Self::new(Sender::H3(sender), Transport::Quic(endpoint, quic)) })
    }

    /// HTTP/3 begun anew on this connection, if the server refused its early data. Over TCP, TLS sends that again itself.
    pub async fn after_refusal(&self) -> Option<Result<Self, Failure>> {
        let Transport::Quic(endpoint, quic) = &self.transport else { return None };
        let is_refused = !self.greeting.clone()?.await.took_early_data && quic.close_reason().is_none();
        OptionFuture::from(is_refused.then(|| Self::over_quic(endpoint.clone(), quic.clone(), None))).await
    }

    fn new(sender: Sender, transport: Transport) -> Self {
        Self {
            sender,
            server: RefCell::default(),
            rebinds: Cell::default(),
            given_up: Cell::default(),
            greeting: None,
            peer: None,
            transport,
        }
    }

    /// Whether it can carry several requests at once.
    pub fn is_shared(&self) -> bool {
        !matches!(self.sender, Sender::H1(_))
    }

    /// `None` while it is open, and `Ok` if it was closed in good order.
    pub fn ending(&self) -> Option<Result<(), Failure>> {
        match &self.transport {
            Transport::Tcp(ending) => ending.get().cloned(),
            Transport::Quic(_, quic) => Some(match quic.close_reason()? {
                ConnectionError::ApplicationClosed(close)
                    if close.error_code.into_inner() == h3::error::Code::H3_NO_ERROR.value() =>
                {
                    Ok(())
                }
                error => Err(quic_failure(FailureKind::Reset, &error)),
            }),
        }
    }

    /// Moves a QUIC connection to a new socket on `source`, as a phone does when it changes network.
    pub fn rebind(&self, source: SocketAddr) -> io::Result<()> {
        if let Transport::Quic(endpoint, _) = &self.transport {
            endpoint.rebind(UdpSocket::bind(source)?)?;
            self.rebinds.update(|count| count + 1);
        }
        Ok(())
    }
}

pub(crate) fn quic_failure(otherwise: FailureKind, error: &ConnectionError) -> Failure {
    let kind = match error {
        ConnectionError::TimedOut => FailureKind::Timeout,
        ConnectionError::Reset => FailureKind::StatelessReset,
        _ => otherwise,
    };
    Failure::new(kind, error)
}

/// The end of a handshake that a request did not wait for.
#[derive(Clone, Copy)]
pub(crate) struct Greeted {
    pub at: Timestamp,
    pub took_early_data: bool,
}

impl Greeted {
    pub fn now(took_early_data: bool) -> Self {
        Self { at: Timestamp::now(), took_early_data }
    }
}

pub(crate) type Greeting = Shared<BoxFuture<'static, Greeted>>;
