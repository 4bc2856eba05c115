//! Finds an object's owner, or becomes it, and remembers the way.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use edge_calls::{LocalBoxFuture, Name, Peers};
use edge_sql::{Database, Delta, Limits};
use futures::FutureExt;
use futures::future::Shared;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};

use super::lease::Lease;
use super::{Error, Ownership, Runtime};
use crate::messages::{Roll, Ruling, TO_SERVER, ToCore, ToServer, invite, pack, send, unpack};
use crate::protocol::{Claim, HEARTBEAT, LEASE, Verdict};
use crate::{Address, ObjectId, PopMap};

/// How long a call waits for its object to have an owner: enough for a lease to run out and the core to restart.
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(50);
/// While an owner does not answer a ping, the core is asked again this often.
const PING: Duration = Duration::from_millis(400);

#[derive(Clone)]
pub enum Owner {
    Here(Rc<Ownership>),
    At(Name),
}

struct Route {
    server: Name,
    confirmed: Instant,
}

type Search = Shared<LocalBoxFuture<'static, Result<Owner, Error>>>;

pub struct Finder {
    peers: Peers,
    pop_map: PopMap,
    runtime: Rc<dyn Runtime>,
    idle_after: Duration,
    lease: Rc<Lease>,
    /// Only guesses. Being wrong costs time, and never correctness.
    routes: RefCell<HashMap<ObjectId, Route>>,
    /// When each server last answered.
    heard: RefCell<HashMap<Name, Instant>>,
    searches: RefCell<HashMap<ObjectId, Search>>,
    is_beating: Cell<bool>,
}

impl Finder {
    pub fn new(peers: Peers, pop_map: PopMap, runtime: Rc<dyn Runtime>, idle_after: Duration) -> Rc<Self> {
        let (lease, (routes, heard, searches, is_beating)) = (Lease::new(peers.clone()), Default::default());
        Rc::new(Self { peers, pop_map, runtime, idle_after, lease, routes, heard, searches, is_beating })
    }

    pub fn known(&self, object: &ObjectId) -> Option<Owner> {
        self.held(object).or_else(|| Some(Owner::At(self.routes.borrow().get(object)?.server.clone())))
    }

    fn held(&self, object: &ObjectId) -> Option<Owner> {
        self.lease.ownerships.borrow().get(object).cloned().map(Owner::Here)
    }

    /// A call to `server` has failed. The route may have changed while it waited.
    pub fn doubt(&self, object: &ObjectId, server: &Name) {
        let mut routes = self.routes.borrow_mut();
        if routes.get(object).is_some_and(|route| route.server == *server) {
            routes.remove(object);
        }
    }

    /// `server` has just answered for an object.
    pub fn learn(self: &Rc<Self>, object: &ObjectId, server: &Name) {
        if server == self.peers.own() {
            self.routes.borrow_mut().remove(object);
            return;
        }
        self.heard.borrow_mut().insert(server.clone(), Instant::now());
        self.routes.borrow_mut().insert(object.clone(), Route { server: server.clone(), confirmed: Instant::now() });
        self.start_beating();
    }

    /// Asks the core, unless the object is here. With `insist`, an object without an owner stays here, whatever
    /// its home. Calls share one search, which goes on even if they all give up.
    pub async fn find(self: &Rc<Self>, address: &Address, insist: bool) -> Result<Owner, Error> {
        if let Some(owner) = self.held(&address.object) {
            return Ok(owner);
        }
        let start = || {
            let (finder, address) = (self.clone(), address.clone());
            let task = spawn_local(async move {
                let found = finder.search(&address, insist).await;
                finder.searches.borrow_mut().remove(&address.object);
                match &found {
                    Ok(Owner::At(server)) => finder.learn(&address.object, server),
                    _ => drop(finder.routes.borrow_mut().remove(&address.object)),
                }
                found
            });
            task.map(|done| done.unwrap_or_else(|error| Err(Error::Unavailable(error.to_string())))).boxed_local()
        };
        let search =
            self.searches.borrow_mut().entry(address.object.clone()).or_insert_with(|| start().shared()).clone();
        self.start_beating();
        search.await
    }

    async fn search(self: &Rc<Self>, address: &Address, mut insist: bool) -> Result<Owner, Error> {
        if self.peers.core().is_none() {
            return Err(Error::Unavailable("this lab has no core".into()));
        }
        let deadline = Instant::now() + PATIENCE;
        loop {
            let obstacle = match self.claim(address, insist).await {
                Ok(Verdict::Granted(_)) => match self.held(&address.object) {
                    Some(owner) => return Ok(owner),
                    None => "this server's lease was revoked".into(),
                },
                Ok(Verdict::Owned(server)) if self.answers(&server).await => return Ok(Owner::At(server)),
                Ok(Verdict::Owned(server)) => format!("its owner, {server}, cannot be reached"),
                Ok(Verdict::BelongsAt(pop)) => match invite(&self.peers, &self.pop_map, &pop, address).await {
                    Some(server) => return Ok(Owner::At(server)),
                    None => {
                        insist = true;
                        format!("its home, {pop}, cannot be reached")
                    }
                },
                Ok(Verdict::Wait) => "its former owner's lease has not run out".into(),
                Err(obstacle) => obstacle,
            };
            if Instant::now() > deadline {
                return Err(Error::Unavailable(obstacle));
            }
            sleep(PAUSE).await;
        }
    }

    /// Makes one claim. A grant starts an ownership.
    async fn claim(&self, address: &Address, insist: bool) -> Result<Verdict, String> {
        let server = self.peers.own().clone();
        let pop = self.pop_map.pop_of(&server).unwrap_or(&server).clone();
        let wish = address.hint.as_ref().and_then(|hint| self.pop_map.pop_for_hint(hint)).unwrap_or(&pop).clone();
        let session = self.lease.holder().session();
        let ticket = self.lease.holder().claim(&address.object);
        let message = ToCore::Claim(address.clone(), Claim { server, session, ticket, pop, wish, insist });

        let sent = Instant::now();
        let answer = async {
            let body = timeout(PATIENCE, self.lease.send(pack(&message, &[]))).await;
            let (ruling, pages) = unpack::<Ruling>(body.map_err(|_| "the core did not answer")??).await?;
            let limits = Limits { size: ruling.limit, ..Limits::default() };
            let load = || {
                let database = Database::from_delta(&Delta::from_bytes(&pages)?, limits)?;
                database.set_sole().map(|()| database)
            };
            let granted = match ruling.verdict {
                Verdict::Granted(grant) => Some((grant, load().map_err(|error| error.to_string())?)),
                _ => None,
            };
            Ok::<_, String>((ruling, granted))
        }
        .await;

        let grant = answer.as_ref().ok().and_then(|(_, granted)| Some(granted.as_ref()?.0));
        let is_held = self.lease.update(|holder| holder.answered(&address.object, ticket, sent, grant));
        let (ruling, granted) = answer?;
        if let Some((grant, database)) = granted.filter(|_| is_held) {
            let ownership = Ownership::begin(self.lease.clone(), address.clone(), grant.epoch, database, ruling.alarm);
            spawn_local(ownership.clone().ring(self.runtime.clone()));
            spawn_local(ownership.end_when_idle(self.idle_after));
        }
        Ok(ruling.verdict)
    }

    /// A call that is sent to a dead owner cannot be sent again, so a server that has been quiet is tried first.
    async fn answers(self: &Rc<Self>, server: &Name) -> bool {
        if self.heard.borrow().get(server).is_some_and(|heard| heard.elapsed() < 2 * PING) {
            return true;
        }
        let (finder, server) = (self.clone(), server.clone());
        let ping = spawn_local(async move {
            send(&finder.peers, &server, TO_SERVER, pack(&ToServer::Ping, &[])).await.ok()?;
            finder.heard.borrow_mut().insert(server, Instant::now());
            Some(())
        });
        matches!(timeout(PING, ping).await, Ok(Ok(Some(()))))
    }

    fn start_beating(self: &Rc<Self>) {
        if self.is_beating.replace(true) {
            return;
        }
        let finder = self.clone();
        spawn_local(async move {
            while finder.has_business() {
                // Heartbeats overlap, since the core can be further away than their interval.
                spawn_local(timeout(LEASE, finder.clone().beat()));
                sleep(HEARTBEAT).await;
                finder.lease.update(|holder| holder.tick(Instant::now()));
                finder.routes.borrow_mut().retain(|_, route| route.confirmed.elapsed() < finder.idle_after);
            }
            finder.is_beating.set(false);
        });
    }

    fn has_business(&self) -> bool {
        !(self.lease.ownerships.borrow().is_empty()
            && self.routes.borrow().is_empty()
            && self.searches.borrow().is_empty())
    }

    /// Renews the lease, and drops the routes to servers that have lost theirs, before any call has to find out.
    async fn beat(self: Rc<Self>) {
        let (sent, session) = (Instant::now(), self.lease.holder().session());
        if let Ok(Roll { term, present }) = self.lease.ask(pack(&ToCore::Heartbeat(session), &[])).await {
            self.lease.update(|holder| holder.renewed(sent, term));
            self.lease.wake_ownerships();
            self.routes.borrow_mut().retain(|_, route| route.confirmed > sent || present.contains(&route.server));
        }
    }
}
