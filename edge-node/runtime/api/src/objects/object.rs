//! One live object, as its ops and the runtime share it.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use deno_core::{OpState, op2};
use deno_error::JsErrorBox;
use http::{Request, Response};

use super::input::{InputGate, OUTSIDE};
use super::order::{Order, Visit};
use super::output::OutputGate;
use super::storage::Storage;
use crate::body::{Body, Slot};
use crate::exchange::{Answer, ExchangeId, Progress};
use crate::host::Cf;
use crate::turn::{self, Opened, Settle, Turns};

/// Beyond this many bodies, the oldest that was never read is dropped. A request's go when it ends.
const MOST_BODIES: usize = 1024;

/// What waits at the input gate.
pub struct Event {
    pub settle: Settle,
    /// Whether it is a call or an alarm, and not the end of one of the object's own waits.
    pub is_call: bool,
}

pub struct Object {
    /// The request that owns all that the object does.
    pub id: ExchangeId,
    pub progress: Rc<Progress>,
    pub storage: Rc<dyn Storage>,
    pub(super) gate: RefCell<InputGate<Event>>,
    order: Order,
    is_aborted: Cell<bool>,
}

impl Object {
    pub fn open(turns: &mut Turns, storage: Rc<dyn Storage>) -> Rc<Self> {
        let Opened { id, progress, .. } = turns.open(Request::default(), Rc::new(|| "{}".into()), 0);
        let (gate, order) = (InputGate::new().into(), Order::default());
        let object = Rc::new(Self { id, progress, storage, gate, order, is_aborted: Cell::new(false) });
        turns.get(id).expect("it was just opened").object = Some(object.clone());
        object
    }

    /// Waits until the calls that its stub made before this one have been posted.
    pub async fn await_place(&self, visit: &Visit) -> Result<(), String> {
        self.order.admit(visit).await
    }

    /// Opens a call as a request of its own, whose body is the object's.
    pub fn receive(&self, turns: &mut Turns, request: Request<Body>, cf: Cf, depth: u8) -> Opened {
        let call = turns.open(request, cf.clone(), depth);
        let mut body = turns.get(call.id).map(|call| std::mem::take(&mut call.bodies)).unwrap_or_default();
        if let Ok(object) = turns.get(self.id) {
            (object.depth, object.cf) = (depth, cf);
            object.bodies.append(&mut body);
        }
        call
    }

    pub fn renew_subrequests(&self, turns: &mut Turns) {
        if let Ok(object) = turns.get(self.id) {
            object.subrequests = 0;
        }
    }

    /// Tidies up after a call. What the object does with no call in hand starts a new chain of Workers.
    pub fn call_ended(&self, turns: &mut Turns, was_last: bool) {
        let Ok(object) = turns.get(self.id) else { return };
        if was_last {
            object.depth = 0;
        }
        let mut excess = object.bodies.len().saturating_sub(MOST_BODIES);
        if excess > 0 {
            object.bodies.retain(|_, body| {
                let goes = excess > 0 && Slot::is_unread(body);
                excess -= usize::from(goes);
                !goes
            });
        }
    }

    /// Queues an event from outside at the input gate.
    pub fn post(&self, settle: Settle) {
        self.gate.borrow_mut().push(OUTSIDE, Event { settle, is_call: true });
        self.progress.changed.notify_one();
    }

    /// The oldest queued event that the input gate now admits.
    pub fn next_event(&self) -> Option<Event> {
        self.gate.borrow_mut().pop()
    }

    /// The section that code with this mark is in.
    pub(crate) fn standing(&self, section: u32) -> u32 {
        self.gate.borrow().standing(section)
    }

    /// Makes the outcome of a section's wait stop at the input gate, if that is closed to it.
    pub(crate) fn guard(object: Weak<Self>, section: u32, settle: Settle) -> Settle {
        Box::new(move |scope| {
            let Some(object) = object.upgrade() else { return };
            if object.gate.borrow().admits(section) {
                settle(scope);
            } else {
                object.gate.borrow_mut().push(section, Event { settle, is_call: false });
            }
        })
    }

    /// Takes a call's answer through the output gate.
    pub async fn release(&self, answer: Answer) -> Result<Response<Body>, String> {
        let gate = OutputGate(self.storage.clone());
        let mut response = match answer {
            Answer::Whole(response) => response,
            Answer::Streamed(response) => response.map(|body| gate.body(body)),
            Answer::PassThrough(..) | Answer::Exception(_) => return Err("The Durable Object gave no answer.".into()),
        };
        if let Some(parcel) = response.extensions().get().and_then(|parcel| gate.given(parcel)) {
            response.extensions_mut().insert(parcel);
        }
        gate.pass().await.map(|()| response)
    }

    /// Ends the object, and discards what it has written in this turn.
    pub fn abort(&self, why: &str) {
        self.is_aborted.set(true);
        self.storage.end(why);
    }

    pub fn is_aborted(&self) -> bool {
        self.is_aborted.get()
    }
}

/// The object with this id, if it is the one whose code is running.
pub(super) fn own(state: &mut OpState, id: u32) -> Result<Rc<Object>, JsErrorBox> {
    match turn::current(state)?.object.clone().filter(|object| object.id.0 == id) {
        Some(object) if object.is_aborted() => Err(JsErrorBox::generic("This Durable Object has been reset.")),
        Some(object) => Ok(object),
        None => Err(JsErrorBox::generic(
            "Cannot perform I/O on behalf of a different Durable Object. Only an object can use its own state.",
        )),
    }
}

#[op2(fast)]
pub fn op_object_abort(state: &mut OpState, object: u32, #[string] why: &str) {
    if let Ok(object) = own(state, object) {
        object.abort(why);
    }
}
