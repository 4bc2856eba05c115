//! The body of an HTTP message, a plain response, and a client for one request.

mod body;
pub mod conditional;
pub mod headers;

use http_body_util::BodyExt;
use hyper::body::Bytes;
use hyper::client::conn::http1;
use hyper::header::{CONNECTION, CONTENT_TYPE, HOST, HeaderValue};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};

pub use body::{Body, BoxError, full, generate, intercept};

/// A connection.
pub trait Duplex: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Duplex for T {}

/// A plain-text response.
pub fn text(status: StatusCode, text: impl Into<Bytes>) -> Response<Body> {
    let mut response = Response::new(full(text));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain;charset=UTF-8"));
    response
}

/// A `GET` that asks the server to close the connection after it.
pub fn get(host: &str, path: &str) -> hyper::http::Result<Request<Body>> {
    Request::get(path).header(HOST, host).header(CONNECTION, "close").body(Body::default())
}

/// Makes one request in HTTP/1.1. The connection closes when the response's body ends or is dropped.
pub async fn send(stream: impl Duplex + Send + 'static, request: Request<Body>) -> hyper::Result<Response<Body>> {
    let (mut sender, connection) =
        http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?.map(|body| body.map_err(BoxError::from).boxed_unsync()))
}
