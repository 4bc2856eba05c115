//! HTTP: which request gets what.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use edge_http::{Body, full};
use futures::StreamExt;
use http::header::CONTENT_TYPE;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde::Deserialize;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::guard::{self, Secret};
use crate::live::Live;
use crate::panels::{self, Refusal};
use crate::replay::Replay;
use crate::{page, view};

const JSON: &str = "application/json";
const MAX_BODY_BYTES: usize = 4096;

pub struct Server {
    pub secret: Arc<Secret>,
    pub subject: Subject,
}

pub enum Subject {
    Lab(Arc<Live>),
    Run(Box<Replay>),
}

impl Server {
    /// Each request goes to the server that is `current` as it comes.
    pub async fn accept(current: watch::Receiver<Arc<Self>>, listener: TcpListener) {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Out of files, most likely, until idle connections time out.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            stream.set_nodelay(true).ok();
            let current = current.clone();
            let service = service_fn(move |request| current.borrow().clone().respond(request));
            tokio::spawn(
                http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service),
            );
        }
    }

    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> http::Result<http::Response<Body>> {
        let (status, (media_type, body)) = match self.answer(request).await {
            Ok(answer) => (StatusCode::OK, answer),
            Err(Refusal(status, reason)) => (status, (JSON, full(json!({ "error": reason }).to_string()))),
        };
        let head = http::Response::builder().status(status).header(CONTENT_TYPE, media_type);
        guard::HEADERS.iter().fold(head, |head, &(name, value)| head.header(name, value)).body(body)
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<(&'static str, Body), Refusal> {
        let (head, body) = request.into_parts();
        if !guard::is_same_origin(&head.headers) {
            return Err(Refusal(StatusCode::FORBIDDEN, "the dashboard answers only its own page, on loopback".into()));
        }
        let (method, path) = (head.method.as_str(), head.uri.path());
        let unknown = || Refusal::not_found(format!("there is no {method} {path}"));
        let Some(call) = path.strip_prefix("/api/") else {
            let (media_type, contents) = page::file(path).filter(|_| method == "GET").ok_or_else(unknown)?;
            return Ok((media_type, full(contents)));
        };
        if !self.secret.is_in(&head.headers) {
            let reason = "open the whole address that `edgelab dashboard` printed, with the part after #";
            return Err(Refusal(StatusCode::UNAUTHORIZED, reason.into()));
        }
        let call = Vec::from_iter(call.split('/'));
        let live = match (&self.subject, method, &call[..]) {
            (Subject::Lab(live), ..) => live,
            (Subject::Run(replay), "GET", ["world", trial @ ..]) => {
                let trial = trial.first().map_or(Some(0), |trial| trial.parse().ok());
                return Ok((JSON, full(trial.and_then(|trial| replay.world(trial)).ok_or_else(unknown)?.to_string())));
            }
            _ => return Err(unknown()),
        };
        let plan = &live.lab.plan;
        let answer = match (method, &call[..]) {
            ("GET", ["world", ..]) => return Ok((JSON, full(live.world.clone()))),
            ("GET", ["stream"]) => {
                let lines = view::updates(live.views.subscribe()).map(|line| Ok(Frame::data(Bytes::from(line))));
                return Ok(("application/x-ndjson", StreamBody::new(lines).boxed_unsync()));
            }
            ("POST", ["fault"]) => live.apply(&words_in(body).await?).await?,
            ("POST", ["preview"]) => live.preview(&words_in(body).await?).await?,
            ("GET", ["routes", node]) => panels::routes(plan, node, &live.address.to_string()).await?,
            ("GET", ["routes", node, address]) => panels::routes(plan, node, address).await?,
            ("GET", ["buckets", pop]) => panels::buckets(plan, pop).await?,
            ("GET", ["deployments"]) => panels::deployments(plan).await?,
            _ => return Err(unknown()),
        };
        Ok((JSON, full(answer.to_string())))
    }
}

async fn words_in(body: Incoming) -> Result<String, Refusal> {
    #[derive(Deserialize)]
    struct Order {
        words: String,
    }
    let body = Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(Refusal::bad_input)?.to_bytes();
    Ok(serde_json::from_slice::<Order>(&body).map_err(Refusal::bad_input)?.words)
}
