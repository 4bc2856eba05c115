//! The requests that an isolate is working on. JavaScript holds only an id, and asks for the parts
//! of a request as the Worker touches them.

use std::collections::HashMap;

use deno_error::JsErrorBox;
use http::{HeaderMap, Response};
use tokio::sync::oneshot;

use crate::body::{Body, Writer};

/// Makes the JSON of `request.cf`. It is called only if the Worker looks.
pub type Cf = Box<dyn Fn() -> String>;

/// Names one request and its response within an isolate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ExchangeId(pub u32);

pub(crate) struct Exchange {
    pub headers: HeaderMap,
    pub cf: Cf,
    /// `None` during a read, and after the last one.
    pub body: Option<Body>,
    pub reply: Option<oneshot::Sender<Response<Body>>>,
    pub writer: Option<Writer>,
}

/// An isolate's open exchanges, kept in its `OpState`.
#[derive(Default)]
pub struct Exchanges {
    open: HashMap<ExchangeId, Exchange>,
    last: ExchangeId,
}

impl Exchanges {
    /// Opens an exchange. The receiver fails if it closes with no response.
    pub fn open(&mut self, headers: HeaderMap, body: Body, cf: Cf) -> (ExchangeId, oneshot::Receiver<Response<Body>>) {
        let (reply, response) = oneshot::channel();
        self.last.0 = self.last.0.wrapping_add(1);
        self.open.insert(self.last, Exchange { headers, cf, body: Some(body), reply: Some(reply), writer: None });
        (self.last, response)
    }

    /// Closes every exchange, and counts those that had no response.
    pub fn close_all(&mut self) -> usize {
        self.open.drain().filter(|(_, exchange)| exchange.reply.is_some()).count()
    }

    pub(crate) fn close(&mut self, id: ExchangeId) {
        self.open.remove(&id);
    }

    pub(crate) fn get(&mut self, id: ExchangeId) -> Result<&mut Exchange, JsErrorBox> {
        self.open.get_mut(&id).ok_or_else(|| JsErrorBox::type_error("This request has already ended."))
    }
}
