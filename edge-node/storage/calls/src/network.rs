//! Calls over the backplane: which connection leads to each node, and dialling when none does.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::rc::Rc;
use std::time::Duration;

use edge_backplane::{Connection, Endpoint, Identity, Protocol};
use edgelab_base::Name;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use http::Request;
use quinn::{RecvStream, SendStream};
use tokio::sync::Notify;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep_until, timeout};

use crate::link::Link;
use crate::peers::{Carrier, Outcome, Services};
use crate::{Body, Peers, Place, Unreachable};

const PROTOCOL: &str = "edgelab-calls/1";
/// A connection is given up after four of these without a packet.
const HEARTBEAT: Duration = Duration::from_millis(500);
/// How long a call waits for a connection.
const PATIENCE: Duration = Duration::from_secs(2);
/// For how long after the last call a lost connection is dialled again, so that the next call finds it ready.
const KEPT_WARM: Duration = Duration::from_secs(30);

/// What a node needs to join the backplane.
pub struct Backplane {
    pub socket: UdpSocket,
    pub identity: Identity,
    /// Of the nodes that it may call.
    pub addresses: HashMap<Name, SocketAddr>,
    /// The Plan's: a large lab tests its connections less often.
    pub slowdown: u32,
}

impl Peers {
    /// It dials no node before it has a call for it.
    pub fn over(Backplane { socket, identity, addresses, slowdown }: Backplane, place: Place) -> io::Result<Self> {
        let heartbeat = HEARTBEAT * slowdown;
        let endpoint = Endpoint::on(socket, &identity, Protocol { name: PROTOCOL, heartbeat })?;
        let (services, routes) = Default::default();
        let network = Rc::new(Network { endpoint, heartbeat, addresses, services, routes });
        spawn_local(network.clone().accept());
        Ok(Self::new(place, network.services.clone(), Rc::new(network)))
    }
}

struct Network {
    endpoint: Endpoint,
    heartbeat: Duration,
    addresses: HashMap<Name, SocketAddr>,
    services: Rc<Services>,
    routes: RefCell<HashMap<Name, Rc<Route>>>,
}

/// The way to one node.
#[derive(Default)]
struct Route {
    /// The newest is last. There are two if both sides dialled at once, or the peer has restarted.
    links: RefCell<Vec<Rc<Link>>>,
    /// A link has come or gone.
    changed: Notify,
    /// Set for as long as a task sees to it that there is a link.
    wanted_until: Cell<Option<Instant>>,
}

impl Route {
    fn link(&self) -> Option<Rc<Link>> {
        self.links.borrow().iter().rfind(|link| link.is_open()).cloned()
    }

    /// Waits for a link, and for room on it.
    async fn open(&self) -> (Rc<Link>, (SendStream, RecvStream)) {
        loop {
            let changed = self.changed.notified();
            if let Some(link) = self.link()
                && let Some(streams) = link.open().await
            {
                return (link, streams);
            }
            changed.await;
        }
    }
}

impl Network {
    fn route(&self, node: &Name) -> Rc<Route> {
        self.routes.borrow_mut().entry(node.clone()).or_default().clone()
    }

    async fn accept(self: Rc<Self>) {
        while let Some(handshake) = self.endpoint.accept().await {
            let network = self.clone();
            spawn_local(async move {
                if let Some((peer, connection)) = handshake.await {
                    network.adopt(peer, connection);
                }
            });
        }
    }

    fn adopt(&self, peer: Name, connection: Connection) {
        let (route, link, services) = (self.route(&peer), Link::new(connection), self.services.clone());
        route.links.borrow_mut().push(link.clone());
        route.changed.notify_waiters();
        let heartbeat = self.heartbeat;
        spawn_local(async move {
            tokio::select! {
                () = link.clone().attend(&peer, &services) => {}
                () = link.watch(heartbeat) => {}
            }
            route.links.borrow_mut().retain(|link| link.is_open());
            route.changed.notify_waiters();
        });
    }

    async fn keep_warm(self: Rc<Self>, peer: Name, address: SocketAddr) {
        let route = self.route(&peer);
        while let Some(until) = route.wanted_until.get().filter(|&until| until > Instant::now()) {
            tokio::select! {
                connection = self.endpoint.dial(&peer, address), if route.link().is_none() => {
                    self.adopt(peer.clone(), connection);
                }
                () = route.changed.notified() => {}
                () = sleep_until(until) => {}
            }
        }
        route.wanted_until.set(None);
    }
}

impl Carrier for Rc<Network> {
    fn carry<'a>(&'a self, _: &'a Name, to: &'a Name, request: Request<Body>) -> LocalBoxFuture<'a, Outcome> {
        async move {
            let unreachable = |may_have_arrived| Unreachable { node: to.clone(), may_have_arrived };
            let address = *self.addresses.get(to).ok_or_else(|| unreachable(false))?;
            let route = self.route(to);
            if route.wanted_until.replace(Some(Instant::now() + KEPT_WARM)).is_none() {
                spawn_local(self.clone().keep_warm(to.clone(), address));
            }
            let (link, streams) = timeout(PATIENCE, route.open()).await.map_err(|_| unreachable(false))?;
            link.call(streams, request).await.map_err(|_| unreachable(true))
        }
        .boxed_local()
    }
}
