//! One version of a Worker, whether or not it has an isolate at the moment.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use edge_workers_api::objects::Storage;
use edge_workers_api::{Answer, Body, Target};
use edgelab_bundle::feed::Refusal;
use edgelab_bundle::tail::What;
use edgelab_bundle::{Bundle, Version};
use http::{Request, Response};

use crate::failure::Failure;
use crate::instance::Instance;
use crate::object::{Identity, Object};
use crate::pool::Shared;
use crate::request::{self, Begun, Call};
use crate::scheduler::Share;

/// How long a script that did not start is refused without another try, which could take a second.
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// A handle to a Worker. Its isolate outlives the last one until its requests have ended.
#[derive(Clone)]
pub struct Worker(Rc<Tenant>);

pub(crate) struct Tenant {
    pool: Rc<Shared>,
    bundle: Arc<Bundle>,
    version: Version,
    share: Rc<Share>,
    state: RefCell<State>,
}

enum State {
    Cold,
    Warm(Rc<Instance>),
    Refused { why: (Failure, Refusal), at: Instant },
}

impl Worker {
    pub(crate) fn new(pool: Rc<Shared>, bundle: Arc<Bundle>, version: Version) -> Self {
        Self(Rc::new(Tenant { pool, bundle, version, share: Rc::default(), state: RefCell::new(State::Cold) }))
    }

    /// Gives the Worker an isolate and runs its top level, unless that has been done.
    pub fn warm(&self) -> Result<(), Refusal> {
        self.0.instance().map(drop).map_err(|(_, refusal)| refusal)
    }

    pub fn bundle(&self) -> &Arc<Bundle> {
        &self.0.bundle
    }

    /// Makes an object of one of the Worker's classes. It lives, and keeps its isolate, until `storage` has ended.
    pub fn object(&self, identity: Identity, storage: Rc<dyn Storage>) -> Result<Object, Refusal> {
        let instance = self.0.instance().map_err(|(_, refusal)| refusal)?;
        Ok(Object::start(instance, identity, storage))
    }

    /// Hands the Worker a request, whose URI must be absolute. The answer is error 1101 if it throws or
    /// gives no Response, and 1102 if it passes a limit. Dropping the future, or the response's body,
    /// cancels all of the request's work but what it gave to `waitUntil`.
    pub async fn fetch(&self, request: Request<Body>, call: Call) -> Response<Body> {
        let (tenant, pool) = (self.0.clone(), &self.0.pool);
        let first_turn = move || match tenant.instance() {
            Ok(instance) => request::begin(instance, request, call),
            Err((failure, refusal)) => {
                let what = What::Exception { message: refusal.to_string() };
                tenant.pool.host.tail(&tenant.bundle.name, tenant.version, what);
                Begun::Ended(Err(failure))
            }
        };
        let outcome = match pool.scheduler.run(&self.0.share, None, first_turn).await {
            Begun::Ended(outcome) => outcome,
            Begun::Waiting(outcome) => outcome.await.unwrap_or(Err(Failure::Exception)),
        };
        match outcome {
            Ok(Answer::Whole(response) | Answer::Streamed(response)) => response,
            Ok(Answer::PassThrough(caller, request)) => {
                pool.host.fetch(caller, Target::Network, *request).await.unwrap_or_else(|error| {
                    let message = format!("The request was left to the origin, which did not answer: {error}");
                    pool.host.tail(&self.0.bundle.name, self.0.version, What::Exception { message });
                    Failure::Exception.response()
                })
            }
            Ok(Answer::Exception(thrown)) => {
                let mut response = Failure::Exception.response();
                response.extensions_mut().insert(thrown);
                response
            }
            Err(failure) => failure.response(),
        }
    }
}

impl Tenant {
    fn instance(self: &Rc<Self>) -> Result<Rc<Instance>, (Failure, Refusal)> {
        match &*self.state.borrow() {
            State::Warm(instance) if instance.takes_requests() => return Ok(instance.clone()),
            State::Refused { why, at } if at.elapsed() < RETRY_AFTER => return Err(why.clone()),
            _ => {}
        }
        self.evict();
        let started = Instance::start(&self.pool, &self.bundle, self.version, &self.share);
        self.state.replace(match &started {
            Ok(instance) => State::Warm(instance.clone()),
            Err(why) => State::Refused { why: why.clone(), at: Instant::now() },
        });
        self.pool.admit(self);
        started
    }

    pub fn warm_instance(&self) -> Option<Rc<Instance>> {
        match &*self.state.borrow() {
            State::Warm(instance) => Some(instance.clone()),
            _ => None,
        }
    }

    /// Lets go of the isolate. The next request gets a new one.
    pub fn evict(&self) {
        self.state.replace(State::Cold);
    }
}
