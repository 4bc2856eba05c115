//! A running Worker.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use deno_core::v8;
use edge_workers_api::{Body, Cf, ExchangeId, Exchanges, full};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use crate::isolate::Isolate;
use crate::start::{Script, StartError};

/// A Worker in its isolate. Dropping it ends the isolate, and any response that is still streaming.
pub struct Worker {
    running: Rc<RefCell<Running>>,
    event_loop: AbortHandle,
}

struct Running {
    /// Declared before the isolate, so that it is dropped first.
    dispatch: v8::Global<v8::Function>,
    isolate: Isolate,
    event_loop: Waker,
}

impl Worker {
    /// Makes an isolate and runs the script's top level in it.
    pub fn start(script: &Script) -> Result<Self, StartError> {
        edge_libnode::check_version()?;
        let mut isolate = Isolate::new().map_err(|error| StartError::Isolate(error.to_string()))?;
        let dispatch = script.evaluate(&mut isolate.enter())?;
        let running = Rc::new(RefCell::new(Running { dispatch, isolate, event_loop: Waker::noop().clone() }));
        let shared = running.clone();
        let event_loop = tokio::task::spawn_local(poll_fn(move |cx| {
            shared.borrow_mut().turn(cx);
            Poll::<()>::Pending
        }));
        Ok(Self { running, event_loop: event_loop.abort_handle() })
    }

    /// Hands the Worker a request, whose URI must be absolute. If it throws, or gives no Response,
    /// the answer is error 1101.
    pub async fn fetch(&self, request: Request<Body>, cf: Cf) -> Response<Body> {
        let response = self.running.borrow_mut().dispatch(request, cf);
        response.await.unwrap_or_else(|_| uncaught_exception())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.event_loop.abort();
    }
}

impl Running {
    fn dispatch(&mut self, request: Request<Body>, cf: Cf) -> oneshot::Receiver<Response<Body>> {
        let (head, body) = request.into_parts();
        let has_body = !http_body::Body::is_end_stream(&body);
        let mut runtime = self.isolate.enter();
        let (ExchangeId(id), response) =
            runtime.op_state().borrow_mut().borrow_mut::<Exchanges>().open(head.headers, body, cf);

        deno_core::scope!(scope, runtime);
        let text = |text: &str| v8::String::new(scope, text).expect("a request line fits in a string").into();
        let arguments = [
            v8::Integer::new_from_unsigned(scope, id).into(),
            text(head.method.as_str()),
            text(&head.uri.to_string()),
            v8::Boolean::new(scope, has_body).into(),
        ];
        let this = v8::undefined(scope).into();
        // It catches what the Worker throws, and an exchange that it leaves open is closed by `turn`.
        v8::Local::new(scope, &self.dispatch).call(scope, this, &arguments);
        scope.perform_microtask_checkpoint();
        // Under load, one turn follows a whole batch of requests.
        self.event_loop.wake_by_ref();
        response
    }

    fn turn(&mut self, cx: &mut Context) {
        self.event_loop.clone_from(cx.waker());
        let mut runtime = self.isolate.enter();
        match runtime.poll_event_loop(cx, Default::default()) {
            Poll::Pending => {}
            Poll::Ready(Err(error)) => {
                tracing::error!(target: "worker", "{error}");
                cx.waker().wake_by_ref();
            }
            // Nothing is left that could settle a promise.
            Poll::Ready(Ok(())) => {
                if runtime.op_state().borrow_mut().borrow_mut::<Exchanges>().close_all() > 0 {
                    tracing::error!(target: "worker", "The script will never generate a response.");
                }
            }
        }
    }
}

/// The exception goes to the log and not to the client, since it may hold the Worker's secrets.
fn uncaught_exception() -> Response<Body> {
    let mut response = Response::new(full("error code: 1101\n"));
    *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain;charset=UTF-8"));
    response
}
