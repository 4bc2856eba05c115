//! An HTTP/1.1 connection that goes on in another protocol.
//!
//! hyper's own upgrades need a connection that is `Send`, and would take it out of the task that
//! holds its seat. A tunnel runs in that task, so it counts against the limit and is waited for.

use std::sync::{Arc, Mutex};

use edge_http::Duplex;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use tokio_util::sync::CancellationToken;

type Speak = Box<dyn FnOnce(Box<dyn Duplex>, CancellationToken) -> LocalBoxFuture<'static, ()> + Send>;

/// An extension of a 101 response: what speaks to the client from then on.
#[derive(Clone)]
pub struct Tunnel(Arc<Mutex<Option<Speak>>>);

impl Tunnel {
    /// `speak` is given the connection, after TLS, and a token that is cancelled when the server stops.
    pub fn new<F>(speak: impl FnOnce(Box<dyn Duplex>, CancellationToken) -> F + Send + 'static) -> Self
    where
        F: Future<Output = ()> + 'static,
    {
        Self(Arc::new(Mutex::new(Some(Box::new(|stream, stop| speak(stream, stop).boxed_local())))))
    }

    pub(crate) async fn run(self, stream: Box<dyn Duplex>, stop: CancellationToken) {
        if let Some(speak) = self.0.lock().ok().and_then(|mut speak| speak.take()) {
            speak(stream, stop).await;
        }
    }
}
