//! The body of an HTTP message, and a client for one request.

use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::http1;
use hyper::header::{CONNECTION, HOST};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The body of a request or of a response.
pub type Body = UnsyncBoxBody<Bytes, BoxError>;

/// A body that is all in memory.
pub fn full(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(BoxError::from).boxed_unsync()
}

/// A `GET` that asks the server to close the connection after it.
pub fn get(host: &str, path: &str) -> hyper::http::Result<Request<Body>> {
    Request::get(path).header(HOST, host).header(CONNECTION, "close").body(Body::default())
}

/// Makes one request in HTTP/1.1. The connection closes when the response's body ends or is dropped.
pub async fn send(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<Body>,
) -> hyper::Result<Response<Body>> {
    let (mut sender, connection) =
        http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?.map(|body| body.map_err(BoxError::from).boxed_unsync()))
}
