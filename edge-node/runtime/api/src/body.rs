//! The bodies that Rust holds for a request. JavaScript knows each by an id, so one that the Worker
//! only passes on is never copied into its isolate.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use deno_error::JsErrorBox;
pub use edge_http::{Body, BoxError, full};
use http_body::Body as _;

use crate::quota::Charged;

/// A body in a request's table, shared with the read that is waiting on it.
#[derive(Clone)]
pub(crate) struct Slot(Rc<RefCell<Reading>>);

struct Reading {
    body: Option<Body>,
    reader: Option<Waker>,
}

impl Slot {
    pub fn new(body: Body) -> Self {
        Self(Rc::new(RefCell::new(Reading { body: Some(body), reader: None })))
    }

    pub fn is_unread(&self) -> bool {
        self.0.borrow().reader.is_none()
    }

    /// Takes what is left of the body. A read that is waiting finds its end.
    pub fn take(&self) -> Body {
        let mut reading = self.0.borrow_mut();
        if let Some(reader) = reading.reader.take() {
            reader.wake();
        }
        reading.body.take().unwrap_or_default()
    }

    fn poll_chunk(&self, cx: &mut Context) -> Poll<Result<Option<Bytes>, JsErrorBox>> {
        let mut reading = self.0.borrow_mut();
        reading.reader = Some(cx.waker().clone());
        while let Some(body) = &mut reading.body {
            match ready!(Pin::new(body).poll_frame(cx)) {
                Some(Ok(frame)) => match frame.into_data() {
                    Ok(chunk) if !chunk.is_empty() => return Poll::Ready(Ok(Some(chunk))),
                    _ => {}
                },
                Some(Err(error)) => {
                    reading.body = None;
                    return Poll::Ready(Err(JsErrorBox::type_error(format!("The body was cut short: {error}."))));
                }
                None => reading.body = None,
            }
        }
        Poll::Ready(Ok(None))
    }

    pub async fn chunk(&self) -> Result<Option<Bytes>, JsErrorBox> {
        poll_fn(|cx| self.poll_chunk(cx)).await
    }

    pub async fn read_into(&self, mut all: Charged) -> Result<Vec<u8>, JsErrorBox> {
        while let Some(chunk) = self.chunk().await? {
            all.append(&chunk)?;
            // A body that is always ready must not keep the thread.
            tokio::task::coop::consume_budget().await;
        }
        Ok(all.release())
    }
}
