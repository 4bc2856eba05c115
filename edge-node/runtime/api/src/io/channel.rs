//! The ends of channels that a request holds. JavaScript knows each by an id.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use deno_core::convert::Uint8Array;
use deno_core::{JsRuntime, OpState, ToV8, op2, serde_v8, v8};
use deno_error::JsErrorBox;
use edge_channel::{Allowance, End, LARGEST_MESSAGE, Message, Parcel, Receiver, Sender};
use http::Response;
use tokio::sync::{Mutex, watch};

use crate::body::Body;
use crate::body_ops::bytes_of;
use crate::progress::Hold;
use crate::turn::{self, Turns};

/// What one isolate may have sent that nobody has read. V8 cannot count it.
const UNREAD_MIB: u32 = 64;
/// For one request.
const MOST_CHANNELS: usize = 2000;
const MOST_IN_OBJECT: usize = 32_768;

/// Stands for a Close that has no code (RFC 6455, section 7.4.1).
const NO_STATUS: u16 = 1005;

#[derive(Default)]
struct Channels {
    open: BTreeMap<u32, Channel>,
    /// What the request's 101 response is about to carry.
    leaving: Option<End>,
}

struct Channel {
    /// `None` after a Close.
    sender: Option<Sender>,
    receiver: Rc<Mutex<Receiver>>,
    /// The id of the other end, if the request made both.
    twin: Option<u32>,
    /// Whether each message renews the CPU limit. A request cannot earn that by writing to itself.
    renews_cpu: Rc<Cell<bool>>,
    hold: Option<Hold>,
    /// Dropping it ends a receive that is waiting.
    is_open: watch::Sender<()>,
}

fn channels(state: &mut OpState) -> Result<&mut Channels, JsErrorBox> {
    Ok(turn::current(state)?.own())
}

fn channel(state: &mut OpState, id: u32) -> Result<&mut Channel, JsErrorBox> {
    channels(state)?.open.get_mut(&id).ok_or_else(|| {
        JsErrorBox::generic(
            "Cannot perform I/O on behalf of a different request. \
             A WebSocket or an RPC stub can be used only by the request that made it.",
        )
    })
}

/// Gives the current request an end, and returns its id.
pub(super) fn put(state: &mut OpState, End { sender, receiver }: End, renews_cpu: bool) -> Result<u32, JsErrorBox> {
    let id = state.borrow_mut::<Turns>().next_id();
    let most = if turn::current(state)?.object.is_some() { MOST_IN_OBJECT } else { MOST_CHANNELS };
    let open = &mut channels(state)?.open;
    if open.len() >= most {
        return Err(JsErrorBox::generic("Too many open WebSockets and RPC sessions."));
    }
    let (receiver, renews_cpu) = (Rc::new(receiver.into()), Rc::new(renews_cpu.into()));
    let is_open = watch::Sender::new(());
    open.insert(id, Channel { sender: Some(sender), receiver, twin: None, renews_cpu, hold: None, is_open });
    Ok(id)
}

#[op2]
#[serde]
pub fn op_channel_pair(state: &mut OpState) -> Result<(u32, u32), JsErrorBox> {
    let (first, second) = edge_channel::pair();
    let (first, second) = (put(state, first, false)?, put(state, second, false)?);
    channel(state, first)?.twin = Some(second);
    channel(state, second)?.twin = Some(first);
    Ok((first, second))
}

/// Sends a string or a view's bytes.
#[op2(fast)]
pub fn op_channel_send<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    id: u32,
    data: v8::Local<'s, v8::Value>,
) -> Result<(), JsErrorBox> {
    let message = match data.try_cast::<v8::ArrayBufferView>() {
        Ok(view) => Message::Binary(bytes_of(view).into()),
        Err(_) => {
            let text = data.try_cast::<v8::String>().map_err(|_| JsErrorBox::type_error("Expected text or bytes."))?;
            Message::Text(text.to_rust_string_lossy(scope))
        }
    };
    if message.size() > LARGEST_MESSAGE {
        return Err(JsErrorBox::range_error(format!("A message may have {} MiB at most.", LARGEST_MESSAGE >> 20)));
    }
    if !state.has::<Allowance>() {
        state.put(Allowance::new(UNREAD_MIB << 20));
    }
    let allowance = state.borrow::<Allowance>().clone();
    let Some(sender) = &channel(state, id)?.sender else { return Ok(()) };
    sender
        .try_send(message, &allowance)
        .map_err(|_| JsErrorBox::generic(format!("Too much is waiting to be sent: the limit is {UNREAD_MIB} MiB.")))
}

#[op2(fast)]
pub fn op_channel_close(state: &mut OpState, id: u32, code: u32, #[string] reason: String) -> Result<(), JsErrorBox> {
    if let Some(sender) = channel(state, id)?.sender.take() {
        sender.close(u16::try_from(code).ok().filter(|&code| code != NO_STATUS).map(|code| (code, reason)));
    }
    Ok(())
}

#[op2(fast)]
pub fn op_channel_drop(state: &mut OpState, id: u32) {
    if let Ok(channels) = channels(state) {
        channels.open.remove(&id);
    }
}

/// A string, bytes, `[code, reason]` for a Close, or null once either end has been dropped.
struct Received {
    message: Option<Message>,
    renews_cpu: bool,
}

impl<'a> ToV8<'a> for Received {
    type Error = JsErrorBox;

    fn to_v8<'i>(self, scope: &mut v8::PinScope<'a, 'i>) -> Result<v8::Local<'a, v8::Value>, JsErrorBox> {
        if self.renews_cpu {
            turn::current(&mut JsRuntime::op_state_from(scope).borrow_mut())?.renew_cpu();
        }
        match self.message {
            Some(Message::Binary(bytes)) => {
                return Uint8Array::from(Vec::from(bytes)).to_v8(scope).map_err(JsErrorBox::from_err);
            }
            Some(Message::Text(text)) => serde_v8::to_v8(scope, text),
            Some(Message::Close(status)) => serde_v8::to_v8(scope, status.unwrap_or((NO_STATUS, String::new()))),
            None => Ok(v8::null(scope).into()),
        }
        .map_err(JsErrorBox::from_err)
    }
}

#[op2]
pub fn op_channel_receive<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    id: u32,
) -> Result<v8::Local<'s, v8::Promise>, JsErrorBox> {
    let Channel { receiver, renews_cpu, is_open, .. } = channel(state, id)?;
    let (receiver, renews_cpu, mut is_open) = (receiver.clone(), renews_cpu.clone(), is_open.subscribe());
    turn::wait(scope, state, async move {
        let mut receiver = receiver.lock().await;
        let message = tokio::select! {
            message = receiver.receive() => message,
            _ = is_open.changed() => None,
        };
        Ok(Received { message, renews_cpu: renews_cpu.get() })
    })
}

/// Settles once either end has been dropped, so that nothing more could be heard.
#[op2]
pub fn op_channel_unheard<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    id: u32,
) -> Result<v8::Local<'s, v8::Promise>, JsErrorBox> {
    let Channel { sender, is_open, .. } = channel(state, id)?;
    let (sender, mut is_open) = (sender.clone(), is_open.subscribe());
    turn::wait(scope, state, async move {
        if let Some(sender) = sender {
            tokio::select! {
                () = sender.unheard() => {}
                _ = is_open.changed() => {}
            }
        }
        Ok(turn::Done)
    })
}

/// Sets an end aside for [`upgraded`]. If the request has the other, it goes on until that is dropped.
#[op2(fast)]
pub fn op_channel_hand_over(state: &mut OpState, id: u32) -> Result<(), JsErrorBox> {
    channel(state, id)?;
    let hold = turn::current(state)?.hold();
    let Channels { open, leaving } = channels(state)?;
    let Channel { sender, receiver, twin, .. } = open.remove(&id).expect("it was just found");
    let end = sender.zip(Rc::into_inner(receiver));
    *leaving = end.map(|(sender, receiver)| End { sender, receiver: receiver.into_inner() });
    if let Some(twin) = twin.and_then(|twin| open.get_mut(&twin)) {
        twin.renews_cpu.set(true);
        twin.hold = Some(hold);
    }
    Ok(())
}

/// Gives a 101 response its WebSocket.
pub(crate) fn upgraded(state: &mut OpState, response: &mut Response<Body>) -> Result<(), JsErrorBox> {
    let end = channels(state)?.leaving.take().ok_or_else(|| JsErrorBox::type_error("The WebSocket is in use."))?;
    response.extensions_mut().insert(Parcel::new(end));
    Ok(())
}
