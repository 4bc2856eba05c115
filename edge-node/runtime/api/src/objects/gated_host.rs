//! An object's subrequests and sockets, behind its output gate.

use std::io;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use edgelab_base::Name;
use edgelab_bundle::{Version, tail};
use futures::FutureExt;
use futures::future::{self, LocalBoxFuture, MaybeDone};
use http::Request;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::output::OutputGate;
use super::storage::Storage;
use crate::body::Body;
use crate::host::{Caller, Connecting, Connection, Fetching, Host, RpcCall, Target};

struct GatedSocket {
    connection: Connection,
    gate: OutputGate,
    /// The wait of the bytes at hand. Later writes to storage do not hold them up again.
    passing: Option<MaybeDone<LocalBoxFuture<'static, Result<(), String>>>>,
}

impl GatedSocket {
    pub fn new(connection: Connection, gate: OutputGate) -> Self {
        Self { connection, gate, passing: None }
    }

    fn after_gate<T>(
        &mut self,
        cx: &mut Context,
        send: impl FnOnce(Pin<&mut Connection>, &mut Context) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let passing = self.passing.get_or_insert_with(|| {
            let gate = self.gate.clone();
            future::maybe_done(async move { gate.pass().await }.boxed_local())
        });
        ready!(passing.poll_unpin(cx));
        if let MaybeDone::Done(Err(why)) = passing {
            return Poll::Ready(Err(io::Error::other(why.clone())));
        }
        let sent = ready!(send(Pin::new(&mut self.connection), cx));
        self.passing = None;
        Poll::Ready(sent)
    }
}

impl AsyncRead for GatedSocket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.connection).poll_read(cx, buffer)
    }
}

impl AsyncWrite for GatedSocket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.after_gate(cx, |connection, cx| connection.poll_write(cx, bytes))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.connection).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.after_gate(cx, |connection, cx| connection.poll_shutdown(cx))
    }
}

/// The host, as an object's subrequests see it.
pub(crate) struct GatedHost {
    pub host: Rc<dyn Host>,
    pub storage: Rc<dyn Storage>,
}

impl Host for GatedHost {
    fn fetch(&self, from: Caller, to: Target, request: Request<Body>) -> Fetching {
        let (host, gate) = (self.host.clone(), OutputGate(self.storage.clone()));
        Box::pin(async move {
            let mut request = request.map(|body| gate.body(body));
            if let Some(parcel) = request.extensions().get().and_then(|RpcCall(parcel)| gate.given(parcel)) {
                request.extensions_mut().insert(RpcCall(parcel));
            }
            gate.pass().await?;
            let mut response = host.fetch(from, to, request).await?;
            if let Some(parcel) = response.extensions().get().and_then(|parcel| gate.taken(parcel)) {
                response.extensions_mut().insert(parcel);
            }
            Ok(response)
        })
    }

    fn connect(&self, from: Caller, name: &str, port: u16) -> Connecting {
        let (host, gate, name) = (self.host.clone(), OutputGate(self.storage.clone()), name.to_owned());
        Box::pin(async move {
            gate.pass().await?;
            Ok(Box::new(GatedSocket::new(host.connect(from, &name, port).await?, gate)) as Connection)
        })
    }

    fn tail(&self, worker: &Name, version: Version, what: tail::What) {
        self.host.tail(worker, version, what);
    }
}
