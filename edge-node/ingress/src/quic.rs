//! HTTP/3. quinn notes the address that each connection came to, and replies from it.

use std::convert::Infallible;
use std::io;
use std::net::UdpSocket;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures::{FutureExt, StreamExt, stream};
use h3::error::{Code, StreamError};
use h3::server::{RequestResolver, RequestStream};
use http::{Method, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use quinn::crypto::rustls::HandshakeData;
use quinn::{Connecting, Connection, Endpoint, EndpointConfig, ServerConfig, TokioRuntime, VarInt};
use ring::hmac;
use tokio::task::{spawn_local, unconstrained, yield_now};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::task::TaskTracker;

use crate::connection_ids::ConnectionIds;
use crate::front::Front;
use crate::limits::Refusal;
use crate::tls::{QuicTls, Witness};
use crate::{Body, BoxError, Handler, Handshake, Peer, TlsVersion};

/// They make an HTTP/3 message malformed (RFC 9114, section 4.2).
const CONNECTION_HEADERS: [&str; 5] = ["connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"];

/// quinn's limit on concurrent requests. So many can be on their way when a GOAWAY leaves.
const STREAMS: usize = 100;

/// A client must read this much within the limit on stalls.
const LARGEST_WRITE: usize = 64 * 1024;

/// With `reset_key`, which all servers share, this one can end a connection that another had.
pub fn endpoint(socket: UdpSocket, server: u16, reset_key: Option<hmac::Key>) -> io::Result<Endpoint> {
    let ids = ConnectionIds { server, reset_others: reset_key.is_some() };
    let mut config = EndpointConfig::default();
    config.cid_generator(move || Box::new(ids));
    if let Some(key) = reset_key {
        // A failover brings all of a PoP's connections at once, and quinn would reset one in 20 ms.
        // A reset is smaller than the packet that caused it, so it can neither amplify nor loop.
        config.reset_key(Arc::new(key)).min_reset_interval(Duration::ZERO);
    }
    Endpoint::new(config, None, socket, Arc::new(TokioRuntime))
}

pub async fn serve(endpoint: &Endpoint, tls: QuicTls, front: Rc<Front<impl Handler>>) -> io::Result<Infallible> {
    let shared = ServerConfig::with_crypto(tls.for_connection().0);
    endpoint.set_server_config(Some(shared.clone()));
    while let Some(incoming) = endpoint.accept().await {
        if front.stop.is_cancelled() {
            incoming.refuse();
            continue;
        }
        let Some(seat) = front.admitted.take(front.limits.connections) else {
            front.metrics.refused(Refusal::Connections);
            incoming.refuse();
            continue;
        };
        let (mut config, (crypto, witness)) = (shared.clone(), tls.for_connection());
        config.crypto = crypto;
        let (connecting, front) = (incoming.accept_with(config.into()), front.clone());
        spawn_logged(&front.connections.clone(), async move {
            let _held = (seat, front.metrics.opened("quic"));
            connection(connecting?, &witness, front).await
        });
    }
    Err(io::Error::other("the QUIC endpoint has closed"))
}

/// Tells any client that is left, and waits until the last words have gone out.
pub async fn close(endpoint: &Endpoint, patience: Duration) {
    endpoint.close(code(Code::H3_NO_ERROR), b"The server has stopped.");
    timeout(patience, endpoint.wait_idle()).await.ok();
}

fn code(code: Code) -> VarInt {
    VarInt::from_u64(code.value()).expect("HTTP/3's codes are small")
}

fn spawn_logged(tasks: &TaskTracker, task: impl Future<Output = Result<(), BoxError>> + 'static) {
    tasks.spawn_local(async { task.await.inspect_err(|error| tracing::debug!("QUIC: {error}")) });
}

async fn connection(
    mut connecting: Connecting,
    witness: &Witness,
    front: Rc<Front<impl Handler>>,
) -> Result<(), BoxError> {
    let limits = &front.limits;
    let handshake_deadline = Instant::now() + limits.head;
    let hello = timeout_at(handshake_deadline, connecting.handshake_data()).await??;
    if let Some(name) = hello.downcast::<HandshakeData>().ok().and_then(|hello| hello.server_name) {
        let front = front.clone();
        spawn_local(async move {
            // Lets quinn's own task send our part of the handshake first.
            yield_now().await;
            front.handler.expect(&name);
        });
    }
    let (quic, handshake) = connecting.into_0rtt().map_err(|_| "a server can always send early")?;
    // Unconstrained, or tokio could report a finished handshake as pending to make a busy task yield.
    let mut handshake = unconstrained(handshake);
    let mut builder = h3::server::builder();
    builder.max_field_section_size(limits.parser_bytes() as u64);
    let mut starting =
        std::pin::pin!(timeout_at(handshake_deadline, builder.build(h3_quinn::Connection::new(quic.clone()))));
    // After a HelloRetryRequest no stream can be opened yet, and quinn wakes nobody once one can.
    let (started, mut complete) = tokio::select! {
        biased;
        started = &mut starting => (started, false),
        _ = &mut handshake => (starting.await, true),
    };
    let mut http = started??;

    let requests = TaskTracker::new();
    requests.close();
    let mut stopping = false;
    loop {
        tokio::select! {
            request = http.accept() => {
                let Some(request) = request? else { break };
                complete = complete || (&mut handshake).now_or_never().is_some();
                // `handshake` also ends when it fails.
                if let Some(error) = quic.close_reason() {
                    return Err(error.into());
                }
                // Read for each request, since a QUIC client can move.
                let address = quic.remote_address().ip().to_canonical();
                let peer = Peer { address, tls: Some(TlsVersion::V1_3), handshake: Handshake::of(witness.resumed(), complete) };
                spawn_logged(&requests, exchange(request, quic.clone(), peer, front.clone()));
            }
            () = sleep_until(handshake_deadline), if !complete => {
                (&mut handshake).now_or_never().ok_or("the handshake took too long")?;
                complete = true;
            }
            () = front.stop.cancelled(), if !stopping => {
                stopping = true;
                http.shutdown(STREAMS + 1).await?;
            }
            () = settled(&quic, &requests, limits.parting), if stopping => return Ok(()),
        }
    }
    settled(&quic, &requests, limits.parting).await;
    Ok(())
}

/// Closing a connection discards what its client has not acknowledged, and h3 does not say when that
/// is nothing. So this waits until no request is left, and no data has been sent or repeated for `quiet`.
async fn settled(quic: &Connection, requests: &TaskTracker, quiet: Duration) {
    loop {
        requests.wait().await;
        let sent = quic.stats().frame_tx.stream;
        tokio::select! {
            _ = quic.closed() => return,
            () = sleep(quiet) => if quic.stats().frame_tx.stream == sent { return },
        }
    }
}

async fn exchange(
    request: RequestResolver<h3_quinn::Connection, Bytes>,
    quic: Connection,
    peer: Peer,
    front: Rc<Front<impl Handler>>,
) -> Result<(), BoxError> {
    let limits = &front.limits;
    let head = async {
        let (request, mut stream) = request.resolve_request().await?;
        if matches!(*request.method(), Method::GET | Method::HEAD) {
            // Dropping a stream before its end would tell the client to stop sending, which some take for a failure.
            while stream.recv_data().await?.is_some() {}
        }
        Ok::<_, StreamError>((request, stream.split()))
    };
    let Ok(head) = timeout(limits.head, head).await else {
        front.metrics.refused(Refusal::SlowHead);
        quic.close(code(Code::H3_REQUEST_INCOMPLETE), Refusal::SlowHead.reason(limits).as_bytes());
        return Ok(());
    };
    let (request, (mut send, receive)) = head?;

    let (mut head, mut body) = front.answer(request.map(|()| request_body(receive)), peer).await.into_parts();
    for name in CONNECTION_HEADERS {
        head.headers.remove(name);
    }
    let unread = |_| {
        front.metrics.refused(Refusal::SlowReader);
        Refusal::SlowReader.reason(limits)
    };
    let respond = async {
        timeout(limits.stall, send.send_response(Response::from_parts(head, ()))).await.map_err(unread)??;
        while let Some(frame) = body.frame().await {
            let mut chunk = frame?.into_data().unwrap_or_default();
            while !chunk.is_empty() {
                let piece = chunk.split_to(chunk.len().min(LARGEST_WRITE));
                timeout(limits.stall, send.send_data(piece)).await.map_err(unread)??;
            }
        }
        Ok(timeout(limits.stall, send.finish()).await.map_err(unread)??)
    };
    // A stream that is merely dropped ends cleanly, and the client would take it for complete.
    respond.await.inspect_err(|_| send.stop_stream(Code::H3_INTERNAL_ERROR))
}

fn request_body(receive: RequestStream<h3_quinn::RecvStream, Bytes>) -> Body {
    let frames = stream::try_unfold(receive, async |mut receive| {
        let chunk = receive.recv_data().await?.map(|mut chunk| chunk.copy_to_bytes(chunk.remaining()));
        Ok::<_, StreamError>(chunk.map(|chunk| (Frame::data(chunk), receive)))
    });
    StreamBody::new(frames.fuse()).map_err(BoxError::from).boxed_unsync()
}
