//! The HTTP proxy that `edgelab forward` runs inside a client. Its standard input is the socket to listen on.

use std::convert::Infallible;
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_TYPE, HOST, UPGRADE};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixListener};

/// Long enough for a connection to outlast a failover.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

type Response = http::Response<Either<Incoming, Full<Bytes>>>;

pub async fn run() -> Result<()> {
    let listener = std::os::unix::net::UnixListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    listener.local_addr().context("the proxy runs only inside a node; use `edgelab forward`")?;
    listener.set_nonblocking(true)?;
    let listener = UnixListener::from_std(listener)?;
    loop {
        let (stream, _) = listener.accept().await.context("cannot accept a connection")?;
        let mut server = hyper::server::conn::http1::Builder::new();
        server.preserve_header_case(true);
        tokio::spawn(server.serve_connection(TokioIo::new(stream), service_fn(answer)).with_upgrades());
    }
}

async fn answer(request: Request<Incoming>) -> Result<Response, Infallible> {
    let (uri, is_tunnel) = (request.uri(), request.method() == Method::CONNECT);
    // A page in some other browser can send requests to this port, but none in a proxy's form.
    let Some(target) = uri.authority().filter(|_| is_tunnel || uri.scheme_str() == Some("http")).cloned() else {
        let advice = "This is a proxy. Set it as your browser's, as `edgelab forward` printed.\n";
        return Ok(plain(StatusCode::BAD_REQUEST, advice.into()));
    };
    let outcome = if is_tunnel { tunnel(request, &target).await } else { pass_on(request, &target).await };
    Ok(outcome.unwrap_or_else(|error| plain(StatusCode::BAD_GATEWAY, format!("edgelab forward: {error:#}\n"))))
}

async fn tunnel(request: Request<Incoming>, target: &Authority) -> Result<Response> {
    let server = dial(target, 443).await?;
    tokio::spawn(splice(hyper::upgrade::on(request), server));
    Ok(Response::new(Either::Right(Full::default())))
}

async fn pass_on(mut request: Request<Incoming>, target: &Authority) -> Result<Response> {
    let server = TokioIo::new(dial(target, 80).await?);
    let (mut sender, connection) =
        hyper::client::conn::http1::Builder::new().preserve_header_case(true).handshake(server).await?;
    tokio::spawn(connection.with_upgrades());

    let browser = hyper::upgrade::on(&mut request);
    *request.uri_mut() = request.uri().path_and_query().map_or("/", |path| path.as_str()).parse()?;
    drop_hop_headers(request.headers_mut());
    request.headers_mut().entry(HOST).or_insert(target.as_str().parse()?);
    let mut response = sender.send_request(request).await.with_context(|| format!("{target} did not answer"))?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let server = hyper::upgrade::on(&mut response);
        tokio::spawn(async move { splice(browser, TokioIo::new(server.await?)).await });
    }
    drop_hop_headers(response.headers_mut());
    Ok(response.map(Either::Left))
}

async fn dial(target: &Authority, usual_port: u16) -> Result<TcpStream> {
    let (host, port) = (target.host().trim_matches(['[', ']']), target.port_u16().unwrap_or(usual_port));
    let found = tokio::net::lookup_host((host, port)).await.ok();
    // IPv4 first, as in `edgelab request`.
    let address = found.and_then(|addresses| addresses.min_by_key(|address| address.is_ipv6()));
    let address =
        address.with_context(|| format!("the lab has no host `{host}`, and nothing outside it is reached"))?;
    let connecting = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await;
    let stream = connecting.unwrap_or_else(|late| Err(late.into()));
    let stream = stream.with_context(|| format!("cannot connect to {target} in the lab"))?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn splice(browser: OnUpgrade, mut server: impl AsyncRead + AsyncWrite + Unpin) -> Result<()> {
    tokio::io::copy_bidirectional(&mut TokioIo::new(browser.await?), &mut server).await?;
    Ok(())
}

/// Removes the headers that concern one connection (RFC 9110, 7.6.1), but for an upgrade, which is passed on.
fn drop_hop_headers(headers: &mut HeaderMap) {
    let upgrade = headers.remove(UPGRADE);
    let listed = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<String> = listed.flat_map(|names| names.split(',')).map(|name| name.trim().to_owned()).collect();
    let always = ["connection", "keep-alive", "proxy-connection", "proxy-authorization", "te"];
    for name in listed.iter().map(String::as_str).chain(always) {
        headers.remove(name);
    }
    if let Some(protocol) = upgrade {
        headers.insert(UPGRADE, protocol);
        headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    }
}

fn plain(status: StatusCode, text: String) -> Response {
    let mut response = Response::new(Either::Right(text.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}
