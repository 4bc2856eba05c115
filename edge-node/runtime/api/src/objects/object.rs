//! One live object, as its ops and the runtime share it.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use http::Response;

use super::input::{InputGate, OUTSIDE};
use super::order::{Order, Visit};
use super::output::OutputGate;
use super::storage::Storage;
use crate::body::Body;
use crate::progress::{Answer, ExchangeId, Progress, Settle};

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
    pub(super) order: Order,
    pub(super) is_aborted: Cell<bool>,
}

impl Object {
    /// Waits until the calls that its stub made before this one have been posted.
    pub async fn await_place(&self, visit: &Visit) -> Result<(), String> {
        self.order.admit(visit).await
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
