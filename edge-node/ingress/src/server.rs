//! Starting the listeners, and stopping them.

use std::rc::Rc;

use prometheus_client::registry::Registry;

use crate::front::{self, Identity};
use crate::limits::Limits;
use crate::sockets::{self, Ports, Sockets};
use crate::tls::{Certificate, Resumption};
use crate::{Error, Handler, echo, metrics, quic, tcp};

pub struct Config {
    pub identity: Identity,
    pub certificate: Certificate,
    pub resumption: Resumption,
    /// Whether to end the QUIC connections that belong to a server which no longer gets their packets.
    pub stateless_reset: bool,
    pub limits: Limits,
    /// The caller's own metrics, which are served along with the ingress's.
    pub registry: Registry,
}

/// The descriptors that a server needs beyond one for each of [`Limits::connections`].
pub const SPARE_DESCRIPTORS: usize = tcp::BEING_REFUSED + 256;

/// Serves until `stop` comes, and then finishes what is in flight. It must run in a `LocalSet`.
pub async fn serve(sockets: Sockets, config: Config, handler: impl Handler, stop: impl Future) -> Result<(), Error> {
    let Config { identity, certificate, resumption, stateless_reset, limits, mut registry } = config;
    let metrics = metrics::Metrics::new(&mut registry);
    let front = Rc::new(front::Front::new(identity.clone(), sockets.ports()?.quic, limits, metrics, handler)?);
    let endpoint = quic::endpoint(sockets.quic, identity.id, stateless_reset.then(|| certificate.reset_key()))?;
    let (tcp_tls, quic_tls) = certificate.configure(resumption, &limits)?;

    let until_stopped = async {
        // Leaving this closes the TCP listeners.
        tokio::select! {
            Err(error) = tcp::serve(sockets.http, None, front.clone()) => return Err(error),
            Err(error) = tcp::serve(sockets.https, Some(tcp_tls), front.clone()) => return Err(error),
            _ = stop => {}
        }
        front.finish().await;
        Ok(())
    };
    tokio::select! {
        outcome = until_stopped => outcome,
        Err(error) = quic::serve(&endpoint, quic_tls, front.clone()) => Err(error),
        Err(error) = echo::serve(sockets.echo, &identity.server) => Err(error),
        Err(error) = metrics::serve(sockets.metrics, registry, limits.head) => Err(error),
    }?;
    quic::close(&endpoint, limits.parting).await;
    Ok(())
}

/// Like [`serve`], but only plain HTTP, on one socket.
pub async fn serve_plain(
    listener: std::net::TcpListener,
    identity: Identity,
    limits: Limits,
    handler: impl Handler,
    stop: impl Future,
) -> Result<(), Error> {
    listener.set_nonblocking(true)?;
    socket2::SockRef::from(&listener).set_tcp_nodelay(true)?;
    let metrics = metrics::Metrics::new(&mut Registry::default());
    let front = Rc::new(front::Front::new(identity, Ports::STANDARD.quic, limits, metrics, handler)?);
    tokio::select! {
        Err(error) = tcp::serve(listener, None, front.clone()) => return Err(error.into()),
        _ = stop => front.finish().await,
    }
    Ok(())
}

/// The UDP echo alone, for a server that has no Workers.
pub async fn echo_alone(server: &str) -> Result<std::convert::Infallible, Error> {
    Ok(echo::serve(sockets::echo()?, server).await?)
}
