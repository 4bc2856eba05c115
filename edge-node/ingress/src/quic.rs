//! HTTP/3. quinn notes the address that each connection came to, and replies from it.

use std::convert::Infallible;
use std::io;
use std::net::UdpSocket;
use std::rc::Rc;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures::{StreamExt, stream};
use h3::error::{Code, StreamError};
use h3::server::{RequestResolver, RequestStream};
use http::{Method, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use quinn::{Endpoint, EndpointConfig, Incoming, ServerConfig, TokioRuntime};
use tokio::task::spawn_local;

use crate::front::Front;
use crate::{Body, BoxError, Handler, Peer, TlsVersion};

/// They make an HTTP/3 message malformed (RFC 9114, section 4.2).
const CONNECTION_HEADERS: [&str; 5] = ["connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"];

pub async fn serve(
    socket: UdpSocket,
    config: ServerConfig,
    server: u16,
    front: Rc<Front<impl Handler>>,
) -> io::Result<Infallible> {
    let mut endpoint = EndpointConfig::default();
    endpoint.cid_generator(move || Box::new(crate::connection_ids::ConnectionIds { server, reset_others: false }));
    let endpoint = Endpoint::new(endpoint, Some(config), socket, Arc::new(TokioRuntime))?;
    while let Some(incoming) = endpoint.accept().await {
        spawn_logged(connection(incoming, front.clone()));
    }
    Err(io::Error::other("the QUIC endpoint has closed"))
}

fn spawn_logged(task: impl Future<Output = Result<(), BoxError>> + 'static) {
    spawn_local(async { task.await.inspect_err(|error| tracing::debug!("QUIC: {error}")) });
}

async fn connection(incoming: Incoming, front: Rc<Front<impl Handler>>) -> Result<(), BoxError> {
    let quic = incoming.await?;
    let mut http = h3::server::Connection::new(h3_quinn::Connection::new(quic.clone())).await?;
    while let Some(request) = http.accept().await? {
        // Read for each request, since a QUIC client can move.
        let peer = Peer { address: quic.remote_address().ip().to_canonical(), tls: Some(TlsVersion::V1_3) };
        spawn_logged(exchange(request, peer, front.clone()));
    }
    Ok(())
}

async fn exchange(
    request: RequestResolver<h3_quinn::Connection, Bytes>,
    peer: Peer,
    front: Rc<Front<impl Handler>>,
) -> Result<(), BoxError> {
    let (request, stream) = request.resolve_request().await?;
    let (mut send, mut receive) = stream.split();
    if matches!(*request.method(), Method::GET | Method::HEAD) {
        // Dropping a stream before its end would tell the client to stop sending, which some take for a failure.
        while receive.recv_data().await?.is_some() {}
    }
    let request = request.map(|()| request_body(receive));

    let (mut head, mut body) = front.answer(request, peer).await.into_parts();
    for name in CONNECTION_HEADERS {
        head.headers.remove(name);
    }
    send.send_response(Response::from_parts(head, ())).await?;
    while let Some(frame) = body.frame().await {
        // A stream that is merely dropped ends cleanly, and the client would take it for complete.
        let frame = frame.inspect_err(|_| send.stop_stream(Code::H3_INTERNAL_ERROR))?;
        if let Ok(chunk) = frame.into_data() {
            send.send_data(chunk).await?;
        }
    }
    Ok(send.finish().await?)
}

fn request_body(receive: RequestStream<h3_quinn::RecvStream, Bytes>) -> Body {
    let frames = stream::try_unfold(receive, async |mut receive| {
        let chunk = receive.recv_data().await?.map(|mut chunk| chunk.copy_to_bytes(chunk.remaining()));
        Ok::<_, StreamError>(chunk.map(|chunk| (Frame::data(chunk), receive)))
    });
    StreamBody::new(frames.fuse()).map_err(BoxError::from).boxed_unsync()
}
