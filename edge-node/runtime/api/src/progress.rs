//! How far a request has come, and its answer: what passes between the ops and the runtime.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use deno_core::v8;
use futures::future::LocalBoxFuture;
use http::{Request, Response};
use tokio::sync::Notify;

use crate::body::Body;
use crate::host::Caller;

/// Settles a promise. It is the work of a turn.
pub type Settle = Box<dyn FnOnce(&mut v8::PinScope)>;

/// Work outside the isolate, for which a promise inside it is waiting.
pub type Wait = LocalBoxFuture<'static, Settle>;

/// Names a request within an isolate. A later request has a greater one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ExchangeId(pub u32);

/// Keeps a request going after its response, until this is dropped.
pub(crate) struct Hold(Rc<Progress>);

impl Hold {
    pub fn new(progress: Rc<Progress>) -> Self {
        progress.holds.update(|holds| holds + 1);
        Self(progress)
    }
}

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
    pub(crate) cpu_renewed: Cell<bool>,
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
