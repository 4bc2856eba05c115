//! Where a Worker's end of a WebSocket meets a connection: a client's, or one that the Worker opened.

use std::time::Duration;

use bytes::Bytes;
use edge_channel::{Allowance, End, LARGEST_MESSAGE, Message, Parcel};
use edge_ingress::{Body, BoxError, Duplex, Tunnel, text};
use futures::{SinkExt, StreamExt};
use http::header::{
    CONNECTION, CONTENT_LENGTH, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_EXTENSIONS, SEC_WEBSOCKET_KEY,
    SEC_WEBSOCKET_VERSION, UPGRADE,
};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Version};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message as Frame};

const VERSION: HeaderValue = HeaderValue::from_static("13");

/// How far a connection is read ahead of its Worker.
const READ_AHEAD: u32 = 256 << 10;
/// Without traffic, TCP would never find out that the other end has vanished.
const PING_AFTER: Duration = Duration::from_secs(60);
/// For the last messages and the closing handshake, once the Worker has let go of its end.
const LINGER: Duration = Duration::from_secs(30);

/// A client's valid request for a WebSocket.
pub struct Upgrade {
    accept: HeaderValue,
}

/// Notes what [`finish`] will need of a client's request.
pub fn take_upgrade(request: &mut Request<Body>) -> Option<Upgrade> {
    let headers = request.headers();
    let valid = is_wanted(headers)
        && (request.method(), request.version()) == (&Method::GET, Version::HTTP_11)
        && headers.get(SEC_WEBSOCKET_VERSION) == Some(&VERSION);
    valid.then(|| headers.get(SEC_WEBSOCKET_KEY))?.map(|key| Upgrade { accept: accept_key(key) })
}

/// Completes the handshake if a Worker has answered with a WebSocket. Any other response is unchanged.
pub fn finish(upgrade: Option<Upgrade>, mut response: Response<Body>) -> Response<Body> {
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        return response;
    }
    let end = response.extensions().get().and_then(Parcel::take);
    let (Some(Upgrade { accept }), Some(end)) = (upgrade, end) else {
        let reason = "The Worker answered with a WebSocket. Ask for one over HTTP/1.1, in version 13.\n";
        let mut refusal = text(StatusCode::UPGRADE_REQUIRED, reason);
        refusal.headers_mut().insert(SEC_WEBSOCKET_VERSION, VERSION);
        return refusal;
    };
    switch(response.headers_mut());
    response.headers_mut().insert(SEC_WEBSOCKET_ACCEPT, accept);
    let tunnel = Tunnel::new(|stream, stop| bridge(stream, Role::Server, end, stop.cancelled_owned()));
    response.extensions_mut().insert(tunnel);
    response.map(|_| Body::default())
}

pub(crate) fn is_wanted(headers: &HeaderMap) -> bool {
    headers.get(UPGRADE).is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

/// Makes a request into a client's handshake, and returns its key.
pub(crate) fn offer(headers: &mut HeaderMap) -> HeaderValue {
    let key = HeaderValue::try_from(generate_key()).expect("Base64 is printable");
    switch(headers);
    headers.insert(SEC_WEBSOCKET_VERSION, VERSION);
    headers.insert(SEC_WEBSOCKET_KEY, key.clone());
    key
}

/// Takes over the connection of a server that has answered an [`offer`] with 101.
pub(crate) async fn join(mut response: Response<Incoming>, key: &HeaderValue) -> Result<Response<Body>, BoxError> {
    if !is_wanted(response.headers()) || response.headers().get(SEC_WEBSOCKET_ACCEPT) != Some(&accept_key(key)) {
        return Err("the server's WebSocket handshake is invalid".into());
    }
    let stream = TokioIo::new(hyper::upgrade::on(&mut response).await?);
    let (ours, workers) = edge_channel::pair();
    tokio::spawn(bridge(stream, Role::Client, ours, std::future::pending()));
    response.extensions_mut().insert(Parcel::new(workers));
    Ok(response.map(|_| Body::default()))
}

fn accept_key(key: &HeaderValue) -> HeaderValue {
    derive_accept_key(key.as_bytes()).try_into().expect("Base64 is printable")
}

fn switch(headers: &mut HeaderMap) {
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    // A proxying Worker passes these on, but each hop has its own handshake, and ours has no compression.
    headers.remove(SEC_WEBSOCKET_EXTENSIONS);
    headers.remove(CONTENT_LENGTH);
}

/// Copies messages both ways. If either side vanishes without a Close, so does the other.
async fn bridge(stream: impl Duplex, role: Role, end: End, stop: impl Future<Output = ()>) {
    let config = WebSocketConfig::default()
        .read_buffer_size(8 << 10)
        .max_message_size(Some(LARGEST_MESSAGE))
        .max_frame_size(Some(LARGEST_MESSAGE))
        // Pongs are queued whether or not the peer reads them.
        .max_write_buffer_size(LARGEST_MESSAGE + (1 << 20));
    let (mut outgoing, mut incoming) = WebSocketStream::from_raw_socket(stream, role, Some(config)).await.split();
    let End { sender, mut receiver } = end;

    let inward = async {
        let allowance = Allowance::new(READ_AHEAD);
        loop {
            let message = match incoming.next().await? {
                Ok(Frame::Text(text)) => Message::Text(text.as_str().into()),
                Ok(Frame::Binary(bytes)) => Message::Binary(bytes),
                Ok(Frame::Close(frame)) => {
                    let status = frame.map(|frame| (frame.code.into(), frame.reason.as_str().into()));
                    sender.send(Message::Close(status), &allowance).await;
                    return None;
                }
                Ok(Frame::Ping(_) | Frame::Pong(_) | Frame::Frame(_)) => continue,
                Err(Error::Capacity(_)) => return Some((CloseCode::Size, "The message is larger than 32 MiB.")),
                Err(Error::Utf8(_)) => return Some((CloseCode::Invalid, "The text is not UTF-8.")),
                Err(_) => return None,
            };
            sender.send(message, &allowance).await;
        }
    };
    let outward = async {
        loop {
            let frame = match timeout(PING_AFTER, receiver.receive()).await {
                Ok(Some(Message::Text(text))) => Frame::Text(text.into()),
                Ok(Some(Message::Binary(bytes))) => Frame::Binary(bytes),
                Ok(Some(Message::Close(status))) => close_frame(status),
                Ok(None) => return,
                Err(_) => Frame::Ping(Bytes::new()),
            };
            let is_last = frame.is_close();
            if outgoing.send(frame).await.is_err() || is_last {
                // `inward` ends the bridge, when it has passed on what the peer said last.
                return sleep(LINGER).await;
            }
        }
    };
    let abandoned = async {
        sender.unheard().await;
        sleep(LINGER).await;
    };
    let complaint = tokio::select! {
        complaint = inward => complaint,
        () = outward => return,
        () = abandoned => return,
        () = stop => Some((CloseCode::Away, "The server is stopping.")),
    };
    if let Some((code, reason)) = complaint {
        let status = Some((code.into(), reason.to_owned()));
        sender.close(status.clone());
        timeout(LINGER, outgoing.send(close_frame(status))).await.ok();
    } else {
        drop(sender);
        // tungstenite has queued its answer to the peer's Close.
        timeout(LINGER, outgoing.flush()).await.ok();
    }
}

fn close_frame(status: Option<(u16, String)>) -> Frame {
    Frame::Close(status.map(|(code, reason)| CloseFrame { code: code.into(), reason: reason.into() }))
}
