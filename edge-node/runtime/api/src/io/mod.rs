//! Subrequests, bindings, the Cache API and WebSockets.

use deno_core::OpState;
use deno_error::JsErrorBox;
use http::Response;

use crate::body::Body;

deno_core::extension!(io, esm_entry_point = "ext:io/globals.js", esm = [dir "js/io", "globals.js"]);

/// Marks a request as a call of a method. It is an extension, so that no client can forge it.
#[derive(Clone, Copy, Debug)]
pub struct RpcCall;

/// Joins a response with status 101 to its WebSocket.
pub(crate) fn upgraded(_: &mut OpState, _: &mut Response<Body>) -> Result<(), JsErrorBox> {
    Err(JsErrorBox::type_error("A response with status 101 needs a WebSocket."))
}
