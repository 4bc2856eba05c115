//! HTTP/1.1 and HTTP/2, with TLS or without.

use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;

use http::Request;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::front::Front;
use crate::{BoxError, Handler, Peer, TlsVersion};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// With no descriptor left, `accept` fails at once for as long as a connection is waiting.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(50);

pub async fn serve(
    listener: std::net::TcpListener,
    tls: Option<TlsAcceptor>,
    front: Rc<Front<impl Handler>>,
) -> io::Result<Infallible> {
    let listener = TcpListener::from_std(listener)?;
    loop {
        match listener.accept().await {
            Ok((stream, client)) => {
                let served = connection(stream, client.ip().to_canonical(), tls.clone(), front.clone());
                spawn_local(async move { served.await.inspect_err(|error| tracing::debug!(%client, "TCP: {error}")) });
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(ACCEPT_BACKOFF).await;
            }
        }
    }
}

async fn connection(
    stream: TcpStream,
    address: IpAddr,
    tls: Option<TlsAcceptor>,
    front: Rc<Front<impl Handler>>,
) -> Result<(), BoxError> {
    let Some(tls) = tls else { return requests(stream, Peer { address, tls: None }, front).await };
    let stream = timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await??;
    let tls = Some(TlsVersion::of(stream.get_ref().1));
    requests(stream, Peer { address, tls }, front).await
}

async fn requests(
    stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
    peer: Peer,
    front: Rc<Front<impl Handler>>,
) -> Result<(), BoxError> {
    let service = service_fn(move |request: Request<Incoming>| {
        let front = front.clone();
        let request = request.map(|body| body.map_err(BoxError::from).boxed_unsync());
        async move { Ok::<_, Infallible>(front.answer(request, peer).await) }
    });
    auto::Builder::new(ThisThread).serve_connection(TokioIo::new(stream), service).await
}

/// Runs HTTP/2's streams where the handler lives.
#[derive(Clone)]
struct ThisThread;

impl<F: Future + 'static> hyper::rt::Executor<F> for ThisThread {
    fn execute(&self, future: F) {
        spawn_local(future);
    }
}
