//! Everything that a Worker runs is a *turn*: one synchronous entry into its isolate, with the
//! microtasks that follow, on behalf of one request.
//!
//! CPU is charged to that request, the clock moves only between turns, and a request's I/O is cancelled
//! when it ends. So deno's event loop never runs and no op is `async`: an op calls [`wait`].

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use deno_core::error::to_v8_error;
use deno_core::{OpState, ToV8, op2, v8};
use deno_error::JsErrorBox;
use edgelab_bundle::{Bundle, Version, tail};
use http::Request;
use http_body::Body as _;

use crate::body::{Body, Slot};
use crate::exchange::Exchange;
use crate::host::{Cf, Host};
use crate::objects::{GatedHost, OUTSIDE, Object};
use crate::progress::{ExchangeId, Progress};
pub use crate::progress::{Settle, Wait};
use crate::quota::Quota;

/// What a wait gives if it has nothing to tell: `undefined`.
pub(crate) struct Done;

impl<'a> ToV8<'a> for Done {
    type Error = std::convert::Infallible;

    fn to_v8<'i>(self, scope: &mut v8::PinScope<'a, 'i>) -> Result<v8::Local<'a, v8::Value>, Self::Error> {
        Ok(v8::undefined(scope).into())
    }
}

/// An isolate's requests, and whose turn it is. It lives in the `OpState`.
pub struct Turns {
    context: v8::Global<v8::Context>,
    pub(crate) host: Rc<dyn Host>,
    pub(crate) bundle: Arc<Bundle>,
    version: Version,
    pub(crate) quota: Quota,
    exchanges: BTreeMap<ExchangeId, Box<Exchange>>,
    last_id: u32,
    turn: Option<ExchangeId>,
    now_ms: f64,
    /// The objects whose storage this turn has written to.
    pub(crate) written: Vec<Rc<Object>>,
}

/// What JavaScript and the runtime need of a new request.
pub struct Opened {
    pub id: ExchangeId,
    /// The id of its body, or 0.
    pub body: u32,
    pub progress: Rc<Progress>,
}

impl Turns {
    /// `buffered` bounds the bytes of bodies that wait outside the isolate.
    pub fn new(
        context: v8::Global<v8::Context>,
        host: Rc<dyn Host>,
        bundle: Arc<Bundle>,
        version: Version,
        buffered: usize,
    ) -> Self {
        let quota = Quota::new(buffered);
        Self {
            context,
            host,
            bundle,
            version,
            quota,
            exchanges: BTreeMap::new(),
            last_id: 0,
            turn: None,
            now_ms: 0.0,
            written: Vec::new(),
        }
    }

    /// An isolate is replaced long before these run out.
    pub(crate) fn next_id(&mut self) -> u32 {
        self.last_id = self.last_id.checked_add(1).unwrap_or(1);
        self.last_id
    }

    pub fn open(&mut self, request: Request<Body>, cf: Cf, depth: u8) -> Opened {
        let (head, content) = request.into_parts();
        let id = ExchangeId(self.next_id());
        let (mut body, mut bodies) = (0, BTreeMap::new());
        if !content.is_end_stream() {
            body = self.next_id();
            bodies.insert(body, Slot::new(content));
        }
        let progress = Rc::<Progress>::default();
        let exchange = Exchange {
            bundle: self.bundle.clone(),
            head,
            body,
            cf,
            depth,
            subrequests: 0,
            bodies,
            writers: BTreeMap::new(),
            owned: Vec::new(),
            progress: progress.clone(),
            object: None,
        };
        self.exchanges.insert(id, Box::new(exchange));
        Opened { id, body, progress }
    }

    /// Ends a request. The caller drops what it owned, once the `OpState` is free again.
    pub fn close(&mut self, id: ExchangeId) -> Option<impl Sized + use<>> {
        self.exchanges.remove(&id)
    }

    /// Begins a turn. One with no request is in global scope.
    pub fn begin(&mut self, turn: Option<ExchangeId>, now_ms: f64) {
        (self.turn, self.now_ms) = (turn, now_ms);
    }

    /// Returns the objects that it wrote to, whose writes the caller must commit or discard.
    pub fn end(&mut self) -> Vec<Rc<Object>> {
        self.turn = None;
        std::mem::take(&mut self.written)
    }

    /// The open requests, oldest first.
    pub fn requests(&self) -> impl DoubleEndedIterator<Item = (ExchangeId, &Progress)> {
        self.exchanges.iter().map(|(&id, exchange)| (id, &*exchange.progress))
    }

    /// How many more bytes of bodies may wait outside the isolate.
    pub fn quota_left(&self) -> usize {
        self.quota.left()
    }

    pub fn tail(&self, what: tail::What) {
        self.host.tail(&self.bundle.name, self.version, what);
    }

    pub(crate) fn get(&mut self, id: ExchangeId) -> Result<&mut Exchange, JsErrorBox> {
        match self.exchanges.get_mut(&id) {
            Some(exchange) => Ok(exchange),
            None => Err(JsErrorBox::type_error("This request has already ended.")),
        }
    }
}

/// Marks the code that runs from here on as a request's, with no stores of `AsyncLocalStorage`.
///
/// V8 carries the mark across each `await`. Where there are stores, it carries the pair of the mark and the
/// stores instead: see js/web/async_context.js.
pub fn mark(scope: &mut v8::PinScope, ExchangeId(id): ExchangeId) {
    scope.set_continuation_preserved_embedder_data(v8::Integer::new_from_unsigned(scope, id).into());
}

/// Marks it as that of one section of an object's code, whose number goes above the id's 32 bits.
/// It keeps its stores.
pub(crate) fn mark_section(scope: &mut v8::PinScope, ExchangeId(id): ExchangeId, section: u32) {
    let mark = (u64::from(section) << 32 | u64::from(id)) as f64;
    let mark = v8::Number::new(scope, mark).into();
    let context = match mark_and_stores(scope) {
        (_, Some(stores)) => v8::Array::new_with_elements(scope, &[mark, stores]).into(),
        (_, None) => mark,
    };
    scope.set_continuation_preserved_embedder_data(context);
}

/// Leaves neither mark nor stores for the next turn, even if this one was stopped halfway.
pub fn unmark(scope: &mut v8::PinScope) {
    scope.set_continuation_preserved_embedder_data(v8::undefined(scope).into());
}

type MaybeValue<'s> = Option<v8::Local<'s, v8::Value>>;

fn mark_and_stores<'s>(scope: &v8::PinScope<'s, '_>) -> (MaybeValue<'s>, MaybeValue<'s>) {
    let context = scope.get_continuation_preserved_embedder_data();
    match context.try_cast::<v8::Array>() {
        Ok(pair) => (pair.get_index(scope, 0), pair.get_index(scope, 1)),
        Err(_) => (Some(context), None),
    }
}

#[allow(unsafe_code)]
fn marked(state: &OpState) -> Option<(ExchangeId, u32)> {
    // SAFETY: this is called only during a turn, when the state's own isolate is alive and entered.
    let mut isolate = unsafe { v8::Isolate::from_raw_isolate_ptr(*state.borrow::<v8::UnsafeRawIsolatePtr>()) };
    v8::scope_with_context!(scope, &mut isolate, &state.borrow::<Turns>().context);
    let mark = mark_and_stores(scope).0?.try_cast::<v8::Number>().ok()?.value() as u64;
    Some((ExchangeId(mark as u32), (mark >> 32) as u32))
}

/// The object whose code is running, if any.
fn object(state: &OpState) -> Option<Rc<Object>> {
    let id = current_id(state).ok()?;
    state.borrow::<Turns>().exchanges.get(&id)?.object.clone()
}

/// The open section that the running code is in: see [`crate::objects`].
pub(crate) fn section(state: &OpState) -> u32 {
    object(state).and_then(|object| Some(object.standing(marked(state)?.1))).unwrap_or(OUTSIDE)
}

/// The request whose code is running. That is the one whose turn it is, unless this turn has
/// resolved a promise that another was waiting for.
pub(crate) fn current_id(state: &OpState) -> Result<ExchangeId, JsErrorBox> {
    let Some((turns, turn)) = state.try_borrow::<Turns>().and_then(|turns| Some((turns, turns.turn?))) else {
        return Err(JsErrorBox::generic(
            "Disallowed operation called within global scope. Asynchronous I/O (ex: fetch() or connect()), \
             setting a timeout, and generating random values are not allowed within global scope. \
             To fix this error, perform this operation within a handler.",
        ));
    };
    if turns.exchanges.len() == 1 {
        return Ok(turn);
    }
    Ok(marked(state).map(|(id, _)| id).filter(|id| turns.exchanges.contains_key(id)).unwrap_or(turn))
}

#[op2(fast)]
pub(crate) fn op_current_request(state: &mut OpState) -> u32 {
    current_id(state).map_or(0, |ExchangeId(id)| id)
}

/// The current request. There is none in global scope.
pub(crate) fn current(state: &mut OpState) -> Result<&mut Exchange, JsErrorBox> {
    let id = current_id(state)?;
    state.borrow_mut::<Turns>().get(id)
}

/// The frozen clock, in Unix milliseconds. It reads 0 in global scope.
pub(crate) fn now_ms(state: &OpState) -> f64 {
    state.try_borrow::<Turns>().map_or(0.0, |turns| turns.now_ms)
}

/// The running code's way out. An object's is through its output gate.
pub(crate) fn host(state: &OpState) -> Rc<dyn Host> {
    let host = state.borrow::<Turns>().host.clone();
    match object(state) {
        Some(object) => Rc::new(GatedHost { host, storage: object.storage.clone() }),
        None => host,
    }
}

/// Starts `work` for the current request, once this turn is over. The promise settles in a later turn.
pub(crate) fn wait<'s, T: for<'a> ToV8<'a> + 'static>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    work: impl Future<Output = Result<T, JsErrorBox>> + 'static,
) -> Result<v8::Local<'s, v8::Promise>, JsErrorBox> {
    start(scope, state, work, true)
}

/// As [`wait`], for something that may never happen. A request that waits for nothing else is hung.
pub(crate) fn wait_passively<'s, T: for<'a> ToV8<'a> + 'static>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    work: impl Future<Output = Result<T, JsErrorBox>> + 'static,
) -> Result<v8::Local<'s, v8::Promise>, JsErrorBox> {
    start(scope, state, work, false)
}

fn start<'s, T: for<'a> ToV8<'a> + 'static>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    work: impl Future<Output = Result<T, JsErrorBox>> + 'static,
    counts: bool,
) -> Result<v8::Local<'s, v8::Promise>, JsErrorBox> {
    let Exchange { progress, object, .. } = current(state)?;
    let (progress, object) = (progress.clone(), object.as_ref().map(Rc::downgrade));
    let gate = object.map(|object| (object, marked(state).map_or(OUTSIDE, |(_, section)| section)));
    let resolver = v8::PromiseResolver::new(scope).ok_or_else(|| JsErrorBox::generic("The Worker is stopping."))?;
    let promise = resolver.get_promise(scope);
    let resolver = v8::Global::new(scope, resolver);
    let counted = counts.then(|| Rc::downgrade(&progress));
    let wait = async move {
        let result = work.await;
        let settle: Settle = Box::new(move |scope| {
            if let Some(progress) = counted.and_then(|progress| progress.upgrade()) {
                progress.end_wait();
            }
            settle(scope, &resolver, result);
        });
        match gate {
            Some((object, section)) => Object::guard(object, section, settle),
            None => settle,
        }
    };
    progress.start(Box::pin(wait), counts);
    Ok(promise)
}

fn settle<T: for<'a> ToV8<'a>>(
    scope: &mut v8::PinScope,
    resolver: &v8::Global<v8::PromiseResolver>,
    result: Result<T, JsErrorBox>,
) {
    let resolver = v8::Local::new(scope, resolver);
    let error = match result.map(|value| value.to_v8(scope)) {
        Ok(Ok(value)) => {
            resolver.resolve(scope, value);
            return;
        }
        Ok(Err(error)) => to_v8_error(scope, &error),
        Err(error) => to_v8_error(scope, &error),
    };
    resolver.reject(scope, error);
}
