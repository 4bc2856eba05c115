//! A request that an isolate is working on. JavaScript holds only its id, and asks for its parts as
//! the Worker touches them.

use std::any::Any;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use deno_error::JsErrorBox;
use edgelab_bundle::Bundle;
use http::Request;
use http::request::Parts;

use crate::body::{Body, Slot};
use crate::host::{Caller, Cf};
use crate::objects::Object;
use crate::progress::{Hold, Progress};
use crate::streamed::Writer;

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
        Hold::new(self.progress.clone())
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
