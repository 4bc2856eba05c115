//! The reads that never leave a PoP, for which a whole subrequest would be much of the cost.

use deno_core::convert::Uint8Array;
use deno_core::{OpState, op2, v8};
use deno_error::JsErrorBox;
use edgelab_base::StoreKind;
use http::Request;

use super::subrequest;
use crate::body::{self, Slot};
use crate::body_ops;
use crate::host::Target;
use crate::turn::{self, Turns};

/// A longer value is read as a body, which can be streamed and counts against the quota.
const LONGEST: usize = 64 << 10;
/// One read in this many waits for a later turn, so that a Worker that polls a key sees its timers fire.
const BETWEEN_TURNS: u32 = 16;

/// A hot value and its metadata, within this turn. Null if the Worker has to send a subrequest.
#[op2]
pub fn op_kv_cached(
    state: &mut OpState,
    #[string] namespace: String,
    #[string] key: String,
    #[serde] cache_ttl: Option<i64>,
) -> Result<Option<(Uint8Array, Option<String>)>, JsErrorBox> {
    let cached = turn::host(state).cached(namespace, key, cache_ttl);
    let exchange = turn::current(state)?;
    let is_due_a_turn = (exchange.subrequests + 1) % BETWEEN_TURNS == 0;
    let Some(cached) = cached.filter(|cached| cached.value.len() <= LONGEST && !is_due_a_turn) else { return Ok(None) };
    exchange.count_subrequest()?;
    Ok(Some((cached.value.to_vec().into(), cached.metadata)))
}

/// Sends a batch. It gives whether there is a reply, and then either that or the reason.
#[op2]
pub fn op_d1_send<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    #[string] database: String,
    #[string] path: String,
    batch: v8::Local<'s, v8::Value>,
) -> Result<v8::Local<'s, v8::Promise>, JsErrorBox> {
    let request = Request::post(path).body(body::full(body_ops::copy(scope, state, batch)?));
    let request = request.map_err(|_| JsErrorBox::type_error("The bookmark is too long."))?;
    let response = subrequest::send(state, Target::Store { kind: StoreKind::D1, id: database }, request)?;
    let room = state.borrow::<Turns>().quota.empty();
    turn::wait(scope, state, async move {
        let (head, body) = response.await?.into_parts();
        let text = String::from_utf8(Slot::new(body).read_into(room).await?);
        Ok((head.status.is_success(), text.map_err(|_| JsErrorBox::generic("D1's reply is not text."))?))
    })
}
