//! An object among its isolate's requests: opening it, taking its calls, and finding it from an op.

use std::cell::Cell;
use std::rc::Rc;

use deno_core::{OpState, op2};
use deno_error::JsErrorBox;
use http::Request;

use super::input::InputGate;
use super::object::Object;
use super::order::Order;
use super::storage::Storage;
use crate::body::{Body, Slot};
use crate::host::Cf;
use crate::turn::{self, Opened, Turns};

/// Beyond this many bodies, the oldest that was never read is dropped. A request's go when it ends.
const MOST_BODIES: usize = 1024;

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

impl Object {
    pub fn open(turns: &mut Turns, storage: Rc<dyn Storage>) -> Rc<Self> {
        let Opened { id, progress, .. } = turns.open(Request::default(), Rc::new(|| "{}".into()), 0);
        let (gate, order) = (InputGate::new().into(), Order::default());
        let object = Rc::new(Self { id, progress, storage, gate, order, is_aborted: Cell::new(false) });
        turns.get(id).expect("it was just opened").object = Some(object.clone());
        object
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
}
