//! A node's view of the others: whom it can call, and what it answers.

use std::cell::RefCell;
use std::rc::Rc;

use edgelab_base::Name;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use http::{Request, Response, StatusCode};
use tokio::task::spawn_local;

use crate::{Body, refuse};

/// Answers calls. An answer runs to its end even if the caller stops waiting for it.
pub trait Answer {
    fn answer(&self, from: Name, request: Request<Body>) -> LocalBoxFuture<'static, Response<Body>>;
}

impl<F, A> Answer for F
where
    F: Fn(Name, Request<Body>) -> A,
    A: Future<Output = Response<Body>> + 'static,
{
    fn answer(&self, from: Name, request: Request<Body>) -> LocalBoxFuture<'static, Response<Body>> {
        self(from, request).boxed_local()
    }
}

/// A call got no response.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{node} {}", if *.may_have_arrived { "did not answer" } else { "cannot be reached" })]
pub struct Unreachable {
    pub node: Name,
    /// If not, the call is certain to have had no effect, and can be made again.
    pub may_have_arrived: bool,
}

impl From<Unreachable> for Response<Body> {
    fn from(unreachable: Unreachable) -> Self {
        refuse(StatusCode::SERVICE_UNAVAILABLE, unreachable)
    }
}

/// A node, and those that it depends on.
#[derive(Clone, Debug)]
pub struct Place {
    pub own: Name,
    pub core: Option<Name>,
    /// The router of a server's PoP.
    pub router: Option<Name>,
}

pub(crate) type Outcome = Result<Response<Body>, Unreachable>;

/// Carries calls to other nodes.
pub(crate) trait Carrier {
    fn carry<'a>(&'a self, from: &'a Name, to: &'a Name, request: Request<Body>) -> LocalBoxFuture<'a, Outcome>;
}

/// What a node answers, by the start of the path.
#[derive(Default)]
pub(crate) struct Services(RefCell<Vec<(&'static str, Rc<dyn Answer>)>>);

impl Services {
    pub fn answer(&self, from: Name, request: Request<Body>) -> LocalBoxFuture<'static, Response<Body>> {
        let path = request.uri().path();
        let services = self.0.borrow();
        let fitting = services.iter().filter(|(prefix, _)| path.starts_with(prefix));
        let service = fitting.max_by_key(|(prefix, _)| prefix.len()).map(|(_, service)| service.clone());
        drop(services);
        match service {
            Some(service) => service.answer(from, request),
            None => std::future::ready(refuse(StatusCode::NOT_IMPLEMENTED, format!("nothing serves {path}"))).boxed(),
        }
    }
}

#[derive(Clone)]
pub struct Peers {
    place: Rc<Place>,
    services: Rc<Services>,
    carrier: Rc<dyn Carrier>,
}

impl Peers {
    pub(crate) fn new(place: Place, services: Rc<Services>, carrier: Rc<dyn Carrier>) -> Self {
        Self { place: Rc::new(place), services, carrier }
    }

    pub fn own(&self) -> &Name {
        &self.place.own
    }

    pub fn core(&self) -> Option<&Name> {
        self.place.core.as_ref()
    }

    pub fn router(&self) -> Option<&Name> {
        self.place.router.as_ref()
    }

    /// Answers the calls whose path starts with `prefix`, which stays in the path. The longest prefix wins.
    pub fn serve(&self, prefix: &'static str, answer: Rc<dyn Answer>) {
        self.services.0.borrow_mut().push((prefix, answer));
    }

    /// Fails if `to` falls silent, but waits as long as it likes to think. Calls may overtake each other.
    ///
    /// Of the extensions, only an `edge_channel::Parcel` is sure to cross.
    pub async fn call(&self, to: &Name, request: Request<Body>) -> Result<Response<Body>, Unreachable> {
        if to != self.own() {
            return self.carrier.carry(self.own(), to, request).await;
        }
        let answer = spawn_local(self.services.answer(to.clone(), request));
        answer.await.map_err(|_| Unreachable { node: to.clone(), may_have_arrived: true })
    }
}
