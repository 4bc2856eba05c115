//! A request that an isolate is working on. JavaScript holds only its id, and asks for its parts as
//! the Worker touches them.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use deno_error::JsErrorBox;
use edgelab_bundle::Bundle;
use http::request::Parts;
use http::{Request, Response};
use tokio::sync::Notify;

use crate::body::{Body, Slot};
use crate::host::{Caller, Cf};
use crate::objects::Object;
use crate::streamed::Writer;
use crate::turn::{Settle, Wait};

/// Names a request within an isolate. A later request has a greater one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ExchangeId(pub u32);

/// All that a request owns. Dropping it cancels what the request was doing.
pub struct Exchange {
    pub(crate) bundle: Arc<Bundle>,
    pub(crate) head: Parts,
    /// The id of the request's own body, or 0.
    pub(crate) body: u32,
    pub(crate) cf: Cf,
    pub(crate) depth: u8,
    pub(crate) subrequests: u32,
    pub(crate) bodies: BTreeMap<u32, Slot>,
    pub(crate) writers: BTreeMap<u32, Writer>,
    pub(crate) owned: Vec<Box<dyn Any>>,
    pub(crate) progress: Rc<Progress>,
    /// Set if this is the whole life of a Durable Object.
    pub(crate) object: Option<Rc<Object>>,
}

impl Exchange {
    pub(crate) fn count_subrequest(&mut self) -> Result<(), JsErrorBox> {
        if self.subrequests >= self.bundle.limits.subrequests {
            return Err(JsErrorBox::generic("Too many subrequests."));
        }
        self.subrequests += 1;
        Ok(())
    }

    pub(crate) fn caller(&self) -> Caller {
        Caller { worker: self.bundle.name.clone(), depth: self.depth, cf: self.cf.clone() }
    }

    /// What some module keeps for this request.
    pub(crate) fn own<T: Default + 'static>(&mut self) -> &mut T {
        let place = self.owned.iter().position(|owned| owned.is::<T>()).unwrap_or_else(|| {
            self.owned.push(Box::<T>::default());
            self.owned.len() - 1
        });
        self.owned[place].downcast_mut().expect("it was found by its type")
    }

    /// Keeps the request going after its response, with no limit in time, as a WebSocket does.
    pub(crate) fn hold(&self) -> Hold {
        self.progress.holds.update(|holds| holds + 1);
        Hold(self.progress.clone())
    }

    /// Gives the request its whole CPU limit again, from the next turn.
    pub(crate) fn renew_cpu(&self) {
        self.progress.cpu_renewed.set(true);
    }

    /// The request as it came, unless the Worker has used its body.
    pub(crate) fn untouched_request(&mut self) -> Option<Request<Body>> {
        let body = match self.body {
            0 => Body::default(),
            id => self.bodies.remove(&id).filter(Slot::is_unread)?.take(),
        };
        Some(Request::from_parts(self.head.clone(), body))
    }
}

/// See [`Exchange::hold`].
pub(crate) struct Hold(Rc<Progress>);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.holds.update(|holds| holds - 1);
        self.0.changed.notify_one();
    }
}

/// What a handler made of its request.
pub enum Answer {
    /// A response whose body is in memory.
    Whole(Response<Body>),
    Streamed(Response<Body>),
    /// The origin is to answer.
    PassThrough(Caller, Box<Request<Body>>),
    Exception(Thrown),
}

/// The extension of a response that stands for a Worker's failure. It holds the exception, if there was one, as
/// js/io/rpc/thrown.js encodes it. Only a caller with a binding is shown it: no client gets an extension.
#[derive(Clone, Default)]
pub struct Thrown(pub String);

/// How far a request has come. Ops write it during turns, and the runtime acts on it between them.
#[derive(Default)]
pub struct Progress {
    answer: Cell<Option<Answer>>,
    started: RefCell<Vec<Wait>>,
    waits: Cell<u32>,
    holds: Cell<u32>,
    background: Cell<u32>,
    cpu_renewed: Cell<bool>,
    is_client_gone: Cell<bool>,
    on_client_gone: Cell<Option<Settle>>,
    /// Any request's turn may move this one on, since promises are shared.
    pub changed: Notify,
}

impl Progress {
    pub(crate) fn answer(&self, answer: Answer) {
        self.answer.set(Some(answer));
        self.changed.notify_one();
    }

    pub(crate) fn start(&self, wait: Wait, counts: bool) {
        self.waits.update(|waits| waits + u32::from(counts));
        self.started.borrow_mut().push(wait);
        self.changed.notify_one();
    }

    pub(crate) fn end_wait(&self) {
        self.waits.update(|waits| waits - 1);
    }

    pub(crate) fn begin_background(&self) {
        self.background.update(|tasks| tasks + 1);
    }

    pub(crate) fn end_background(&self) {
        self.background.update(|tasks| tasks.saturating_sub(1));
        self.changed.notify_one();
    }

    /// Returns whether the client has gone already, in which case `tell` is never run.
    pub(crate) fn on_client_gone(&self, tell: Settle) -> bool {
        self.on_client_gone.set(Some(tell));
        self.is_client_gone.get()
    }

    /// Notes that the client went before it had the whole response. Gives the turn that tells the Worker, if it cares.
    pub fn lose_client(&self) -> Option<Settle> {
        self.is_client_gone.set(true);
        self.on_client_gone.take()
    }

    pub fn take_answer(&self) -> Option<Answer> {
        self.answer.take()
    }

    /// The waits that were started since the last call, for the runtime to poll.
    pub fn take_started(&self) -> Vec<Wait> {
        self.started.take()
    }

    pub fn take_cpu_renewal(&self) -> bool {
        self.cpu_renewed.take()
    }

    /// Whether something outside the isolate is yet to give the request a turn.
    pub fn is_waiting(&self) -> bool {
        self.waits.get() > 0
    }

    pub fn is_held(&self) -> bool {
        self.holds.get() > 0
    }

    /// Whether a promise given to `waitUntil`, or a body that the Worker writes, is unfinished.
    pub fn has_background(&self) -> bool {
        self.background.get() > 0
    }
}
