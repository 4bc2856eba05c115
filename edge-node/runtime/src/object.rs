//! The life of a Durable Object in an isolate: it takes the turns of all its calls, one at a time.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use deno_core::v8::{self, Local, PinScope};
use edge_workers_api::objects::{self, Event, Storage, Visit};
use edge_workers_api::turn::{self, Opened};
use edge_workers_api::{Answer, Body, ExchangeId, full, modules};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use tokio::time::{Instant, sleep_until};

use crate::failure::Limit;
use crate::instance::Instance;
use crate::request::Call;

/// The first message of an RPC session: 32 MiB of arguments, and their wrapping.
const LARGEST_CALL: usize = 33 << 20;

/// For this long after its last event, a timer or a subrequest keeps an object from being idle.
const LINGERING: Duration = Duration::from_secs(70);

/// Which object it is.
pub struct Identity {
    pub class: String,
    /// In hexadecimal.
    pub id: String,
    pub name: Option<String>,
}

/// A handle to a live object. An error is a message for whoever called it.
#[derive(Clone)]
pub struct Object(Rc<Life>);

struct Life {
    instance: Rc<Instance>,
    object: Rc<objects::Object>,
    /// Its side in JavaScript: the function that `create` of js/objects/events.js gave.
    deliver: RefCell<Option<v8::Global<v8::Function>>>,
    calls: Cell<u32>,
    cpu_left: Cell<Duration>,
    last_event: Cell<Instant>,
}

/// Dropping it ends a call, but not what the object does for it.
struct Visitor<'a> {
    life: &'a Life,
    id: ExchangeId,
}

impl Object {
    pub(crate) fn start(instance: Rc<Instance>, identity: Identity, storage: Rc<dyn Storage>) -> Self {
        let account = instance.isolate.account.clone();
        storage.set_interrupt(Arc::new(move || account.is_stopping()));
        let object = objects::Object::open(&mut instance.turns(), storage);
        instance.objects.borrow_mut().insert(object.id, object.storage.clone());
        let life = Rc::new(Life {
            cpu_left: Cell::new(instance.bundle.limits.cpu),
            instance,
            object,
            deliver: RefCell::default(),
            calls: Cell::new(0),
            last_event: Cell::new(Instant::now()),
        });
        let newborn = Rc::downgrade(&life);
        life.object.post(Box::new(move |scope| _ = newborn.upgrade().and_then(|life| life.create(scope, &identity))));
        tokio::task::spawn_local(life.clone().live());
        Self(life)
    }

    /// Delivers a request that a stub made.
    pub async fn fetch(&self, mut request: Request<Body>, call: Call) -> Result<Response<Body>, String> {
        let visit = Visit::take(request.headers_mut()).ok_or("The request did not come from a stub.")?;
        let mut message = None;
        if visit.is_rpc {
            let body = Limited::new(std::mem::replace(request.body_mut(), full("")), LARGEST_CALL).collect().await;
            message = Some(body.map_err(|error| format!("The call was cut short: {error}."))?.to_bytes());
        }
        self.0.object.await_place(&visit).await?;
        let (method, url) = (request.method().to_string(), request.uri().to_string());
        let event = self.0.event(request, call, move |scope, body| match message {
            Some(message) => {
                let store = v8::ArrayBuffer::new_backing_store_from_vec(message.into()).make_shared();
                vec![text(scope, "rpc"), v8::ArrayBuffer::with_backing_store(scope, &store).into()]
            }
            None => vec![text(scope, "fetch"), text(scope, &method), text(scope, &url), number(scope, body)],
        });
        event.await
    }

    /// Whether the alarm's handler ran to its end.
    pub async fn alarm(&self, retries: u32) -> bool {
        let call = Call { cf: Rc::new(|| "{}".into()), depth: 0, entrypoint: None };
        let event =
            self.0.event(Request::default(), call, move |scope, _| vec![text(scope, "alarm"), number(scope, retries)]);
        event.await.is_ok_and(|response| response.status() == StatusCode::NO_CONTENT)
    }
}

type Value<'s> = Local<'s, v8::Value>;

fn text<'s>(scope: &PinScope<'s, '_>, text: &str) -> Value<'s> {
    v8::String::new(scope, text).map_or_else(|| v8::undefined(scope).into(), Into::into)
}

fn number<'s>(scope: &PinScope<'s, '_>, number: u32) -> Value<'s> {
    v8::Integer::new_from_unsigned(scope, number).into()
}

impl Life {
    fn create(&self, scope: &mut PinScope, Identity { class, id, name }: &Identity) -> Option<()> {
        let undefined = v8::undefined(scope).into();
        let has_sql = self.instance.bundle.classes.get(class).is_some_and(|class| class.sql);
        let arguments = [
            number(scope, self.object.id.0),
            text(scope, class),
            text(scope, id),
            name.as_deref().map_or(undefined, |name| text(scope, name)),
            v8::Boolean::new(scope, has_sql).into(),
        ];
        let events = modules::exports(scope, "ext:objects/events.js")?;
        let create = events.get(scope, text(scope, "create"))?.try_cast::<v8::Function>().ok()?;
        let deliver = create.call(scope, undefined, &arguments)?.try_cast::<v8::Function>().ok()?;
        self.deliver.replace(Some(v8::Global::new(scope, deliver)));
        Some(())
    }

    /// `describe` is given the id of the request's body.
    async fn event(
        self: &Rc<Self>,
        request: Request<Body>,
        call: Call,
        describe: impl for<'s> FnOnce(&PinScope<'s, '_>, u32) -> Vec<Value<'s>> + 'static,
    ) -> Result<Response<Body>, String> {
        let Opened { id, body, progress } =
            self.object.receive(&mut self.instance.turns(), request, call.cf, call.depth);
        self.calls.update(|calls| calls + 1);
        let _visitor = Visitor { life: self, id };
        let life = Rc::downgrade(self);
        self.object.post(Box::new(move |scope| {
            let Some(life) = life.upgrade() else { return };
            let Some(deliver) = life.deliver.borrow().as_ref().map(|deliver| Local::new(scope, deliver)) else {
                return life.object.abort("The Durable Object could not be made.");
            };
            let arguments = [vec![number(scope, id.0)], describe(scope, body)].concat();
            deliver.call(scope, v8::undefined(scope).into(), &arguments);
        }));
        let answer = async {
            loop {
                match progress.take_answer() {
                    Some(answer) => break answer,
                    None => progress.changed.notified().await,
                }
            }
        };
        let answer: Answer = tokio::select! {
            biased;
            answer = answer => answer,
            why = self.object.storage.ended() => return Err(why),
        };
        self.object.release(answer).await
    }

    /// Each event gives the object its subrequests and its CPU time again: the limit for each call in hand.
    fn renew(&self) {
        self.cpu_left.set(self.instance.bundle.limits.cpu * self.calls.get().max(1));
        self.object.renew_subrequests(&mut self.instance.turns());
        self.last_event.set(Instant::now());
    }

    fn turn(&self, Event { settle, is_call }: Event) -> Result<(), Limit> {
        if self.object.is_aborted() {
            return Ok(());
        }
        if is_call {
            self.renew();
        }
        // Only the turn itself shows whether it is a message's, so each may take the whole limit.
        let cpu = self.instance.bundle.limits.cpu;
        let ((), spent) = self.instance.turn(Some(self.object.id), cpu, |scope| {
            turn::mark(scope, self.object.id);
            settle(scope);
        })?;
        if self.object.progress.take_cpu_renewal() {
            self.renew();
        }
        self.cpu_left.set(self.cpu_left.get().checked_sub(spent).ok_or(Limit::Cpu)?);
        Ok(())
    }

    async fn live(self: Rc<Self>) {
        let (instance, object) = (&self.instance, &self.object);
        tokio::select! {
            biased;
            why = object.storage.ended() => object.abort(&why),
            limit = self.take_turns() => {
                instance.report(limit);
                object.abort(limit.of_object());
            }
        }
        instance.objects.borrow_mut().remove(&object.id);
        let _owned = instance.turns().close(object.id);
        instance.settled_down.notify_waiters();
    }

    async fn take_turns(self: &Rc<Self>) -> Limit {
        let (instance, object, progress) = (&self.instance, &self.object, &self.object.progress);
        let mut waits = FuturesUnordered::new();
        loop {
            // An object that is always ready must not keep the thread.
            tokio::task::coop::consume_budget().await;
            if instance.is_dead() {
                return Limit::Memory;
            }
            waits.extend(progress.take_started());
            let forgotten_at = self.last_event.get() + LINGERING;
            let lingers = progress.is_waiting() && Instant::now() < forgotten_at;
            object.storage.set_busy(lingers || progress.is_held() || progress.has_background());
            let event = match object.next_event() {
                Some(event) => event,
                None => tokio::select! {
                    biased;
                    Some(settle) = waits.next() => Event { settle, is_call: false },
                    () = progress.changed.notified() => continue,
                    () = sleep_until(forgotten_at), if lingers => continue,
                },
            };
            let life = self.clone();
            if let Err(limit) = instance.schedule(move || life.turn(event)).await {
                return limit;
            }
        }
    }
}

impl Drop for Visitor<'_> {
    fn drop(&mut self) {
        let Life { instance, object, calls, .. } = self.life;
        calls.update(|calls| calls - 1);
        object.call_ended(&mut instance.turns(), calls.get() == 0);
        let _owned = instance.turns().close(self.id);
    }
}
