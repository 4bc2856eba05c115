//! The life of a request in an isolate, from its first turn until nothing is left for it to do.

use std::cell::Cell;
use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use deno_core::v8::{self, Local, PinScope};
use edge_workers_api::turn::{self, Opened, Settle};
use edge_workers_api::{Body, Cf, ExchangeId, Progress, RpcCall};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use http::{Method, Request, Uri};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use crate::client::{Client, Outcome};
use crate::failure::{Failure, Limit};
use crate::instance::Instance;

/// What a Worker is told, besides the request.
pub struct Call {
    pub cf: Cf,
    /// The Workers that the request has passed through.
    pub depth: u8,
    /// The export that is to answer, if not the default one.
    pub entrypoint: Option<String>,
}

/// How long a request that waits for nothing of its own may hope for another to resolve its promise.
const LONGEST_STALL: Duration = Duration::from_secs(30);

const HUNG: &str = "The script will never generate a response.";
const HUNG_LATER: &str = "A response's stream or a waitUntil() promise will never finish, and was cancelled.";
const OUT_OF_TIME: &str = "waitUntil() tasks did not complete within the allowed time, and have been cancelled.";

/// What a request's first turn gave.
pub enum Begun {
    Ended(Outcome),
    Waiting(oneshot::Receiver<Outcome>),
}

/// Dropping it ends the request.
struct Open {
    instance: Rc<Instance>,
    id: ExchangeId,
    progress: Rc<Progress>,
    cpu_left: Cell<Duration>,
}

/// Takes a request's first turn. Only a request that outlasts it gets a task.
pub fn begin(instance: Rc<Instance>, request: Request<Body>, call: Call) -> Begun {
    let (method, url) = (request.method().clone(), url(request.uri()));
    let is_rpc = request.extensions().get::<RpcCall>().is_some();
    let Opened { id, body, progress } = instance.turns().open(request, call.cf, call.depth);
    let open = Open { cpu_left: Cell::new(instance.bundle.limits.cpu), instance, id, progress };

    let dispatched = open.turn(|scope| {
        let undefined = v8::undefined(scope).into();
        let text = |text: &str| v8::String::new(scope, text).map_or(undefined, Local::<v8::Value>::from);
        let arguments = [
            v8::Integer::new_from_unsigned(scope, id.0).into(),
            text(&url),
            v8::Integer::new_from_unsigned(scope, body).into(),
            if method == Method::GET { undefined } else { text(method.as_str()) },
            call.entrypoint.as_deref().map_or(undefined, text),
            v8::Boolean::new(scope, is_rpc).into(),
        ];
        Local::new(scope, &open.instance.isolate.functions.dispatch).call(scope, undefined, &arguments);
    });
    if dispatched.is_err() {
        return Begun::Ended(Err(Failure::Limit));
    }
    let answer = match open.progress.take_answer() {
        Some(answer) if !open.is_unfinished() && !open.progress.is_waiting() => return Begun::Ended(Ok(answer)),
        answer => answer,
    };
    let (reply, outcome) = oneshot::channel();
    let mut client = Client::Waiting(reply);
    if let Some(answer) = answer {
        client.answer(Ok(answer));
    }
    tokio::task::spawn_local(Rc::new(open).carry_on(client));
    Begun::Waiting(outcome)
}

/// As `to_string`, which is slow enough to show in a profile.
fn url(uri: &Uri) -> String {
    match (uri.scheme_str(), uri.authority()) {
        (Some(scheme), Some(authority)) => {
            let (mark, query) = uri.query().map_or(("", ""), |query| ("?", query));
            [scheme, "://", authority.as_str(), uri.path(), mark, query].concat()
        }
        _ => uri.to_string(),
    }
}

impl Open {
    fn turn(&self, work: impl FnOnce(&mut PinScope)) -> Result<(), Limit> {
        let taken = self.instance.turn(Some(self.id), self.cpu_left.get(), |scope| {
            turn::mark(scope, self.id);
            work(scope);
        });
        let ((), spent) = taken.inspect_err(|limit| self.instance.report(limit))?;
        let renewed = self.progress.take_cpu_renewal();
        self.cpu_left.update(|left| if renewed { self.instance.bundle.limits.cpu } else { left - spent });
        Ok(())
    }

    async fn later_turn(self: &Rc<Self>, work: Settle) -> Result<(), Failure> {
        let (open, instance) = (self.clone(), &self.instance);
        instance.schedule(move || open.turn(work)).await.map_err(|_| Failure::Limit)
    }

    fn is_unfinished(&self) -> bool {
        self.progress.has_background() || self.progress.is_held()
    }

    async fn carry_on(self: Rc<Self>, mut client: Client) {
        let failure = self.take_turns(&mut client).await.err().unwrap_or(Failure::Exception);
        client.answer(Err(failure));
    }

    async fn take_turns(self: &Rc<Self>, client: &mut Client) -> Result<(), Failure> {
        let (instance, progress) = (&self.instance, &self.progress);
        let mut waits = FuturesUnordered::new();
        let (mut alone_since, mut stall) = (None, None);
        loop {
            if instance.is_dead() {
                instance.report(Limit::Memory);
                return Err(Failure::Limit);
            }
            waits.extend(progress.take_started());
            if let Some(answer) = progress.take_answer() {
                client.answer(Ok(answer));
            }

            let owes_answer = matches!(client, Client::Waiting(_));
            let streams = matches!(client, Client::Reading(_)) && progress.is_waiting();
            if !owes_answer && !streams && !self.is_unfinished() {
                return Ok(());
            }
            let is_alone = matches!(client, Client::Gone) && !progress.is_held();
            alone_since = is_alone.then(|| alone_since.unwrap_or_else(Instant::now));
            stall = (!progress.is_waiting()).then(|| stall.unwrap_or_else(|| self.stall()));
            let out_of_time = alone_since.map(|since| since + instance.pool.settings.wait_until);
            let hung = async {
                match stall {
                    Some(stall) => self.lose_hope(stall).await,
                    None => pending().await,
                }
            };

            let ending = tokio::select! {
                biased;
                () = at(out_of_time) => OUT_OF_TIME,
                had_all = client.leave() => {
                    if !had_all && let Some(tell) = progress.lose_client() {
                        self.later_turn(tell).await?;
                    }
                    continue;
                }
                Some(settle) = waits.next() => {
                    self.later_turn(settle).await?;
                    stall = None;
                    continue;
                }
                () = progress.changed.notified() => continue,
                () = hung => if owes_answer { HUNG } else { HUNG_LATER },
            };
            instance.report(ending);
            return Ok(());
        }
    }

    /// Notes the time, and the newest request, as this one runs out of things to wait for.
    fn stall(&self) -> (Instant, ExchangeId) {
        self.instance.settled_down.notify_waiters();
        (Instant::now(), self.instance.turns().requests().next_back().map_or(self.id, |(newest, _)| newest))
    }

    /// Requests share promises, as when the first fills a cache and the others await it. So a stalled one
    /// is hung only when all those that were there at the time have ended or stalled too.
    async fn lose_hope(&self, (since, newest): (Instant, ExchangeId)) {
        let has_hope = || self.instance.turns().requests().any(|(id, other)| id <= newest && other.is_waiting());
        let hope = async {
            while has_hope() {
                self.instance.settled_down.notified().await;
            }
        };
        _ = tokio::time::timeout_at(since + LONGEST_STALL, hope).await;
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let _owned = self.instance.turns().close(self.id);
        self.instance.settled_down.notify_waiters();
    }
}

async fn at(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => pending().await,
    }
}
