//! What a server counts, and the listener that Prometheus scrapes.

use std::convert::Infallible;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use futures::future::select_all;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode, Version};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};
use tokio::net::TcpListener;
use tokio::time::timeout;

use crate::limits::{Refusal, Seats};
use crate::{Body, Handshake, protocol_name, sockets, text};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const SCRAPES_AT_ONCE: usize = 32;

type Label = [(&'static str, &'static str); 1];

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct RequestLabels {
    protocol: &'static str,
    handshake: &'static str,
    status: u16,
}

pub struct Metrics {
    requests: Family<RequestLabels, Counter>,
    time_to_head: Histogram,
    connections: Family<Label, Counter>,
    open: Family<Label, Gauge>,
    refusals: Family<Label, Counter>,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let metrics = Self {
            requests: Family::default(),
            time_to_head: Histogram::new(exponential_buckets(0.000_1, 4.0, 9)),
            connections: Family::default(),
            open: Family::default(),
            refusals: Family::default(),
        };
        registry.register("edge_requests", "Requests answered", metrics.requests.clone());
        let help = "Time from a request's head to its response's";
        registry.register_with_unit("edge_response", help, Unit::Seconds, metrics.time_to_head.clone());
        registry.register("edge_connections", "Connections accepted", metrics.connections.clone());
        registry.register("edge_open_connections", "Connections open now", metrics.open.clone());
        registry.register("edge_refusals", "Requests and connections that met a limit", metrics.refusals.clone());
        metrics
    }

    pub fn answered(&self, version: Version, handshake: Handshake, status: StatusCode, took: Duration) {
        let labels =
            RequestLabels { protocol: protocol_name(version), handshake: handshake.name(), status: status.into() };
        self.requests.get_or_create(&labels).inc();
        self.time_to_head.observe(took.as_secs_f64());
    }

    pub fn refused(&self, refusal: Refusal) {
        self.refusals.get_or_create(&[("reason", refusal.name())]).inc();
    }

    pub fn opened(&self, transport: &'static str) -> Open {
        let label = [("transport", transport)];
        self.connections.get_or_create(&label).inc();
        let open = self.open.get_or_create(&label).clone();
        open.inc();
        Open(open)
    }
}

/// A connection counts as open until this is dropped.
pub struct Open(Gauge);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.dec();
    }
}

pub async fn serve(
    listeners: Vec<std::net::TcpListener>,
    registry: Registry,
    patience: Duration,
) -> io::Result<Infallible> {
    let listeners = listeners.into_iter().map(TcpListener::from_std).collect::<io::Result<Vec<_>>>()?;
    if listeners.is_empty() {
        return std::future::pending().await;
    }
    let (registry, scrapes) = (Rc::new(registry), Seats::default());
    loop {
        let ((stream, _), ..) = select_all(listeners.iter().map(|listener| Box::pin(sockets::accept(listener)))).await;
        let Some(seat) = scrapes.take(SCRAPES_AT_ONCE) else { continue };
        let registry = registry.clone();
        tokio::task::spawn_local(async move {
            let _held = seat;
            let service = service_fn(|request| std::future::ready(page(request.uri().path(), &registry)));
            timeout(patience, http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service))
                .await
        });
    }
}

fn page(path: &str, registry: &Registry) -> Result<Response<Body>, std::fmt::Error> {
    if path != "/metrics" {
        return Ok(text(StatusCode::NOT_FOUND, "This port serves only /metrics.\n"));
    }
    let mut page = String::new();
    prometheus_client::encoding::text::encode(&mut page, registry)?;
    let mut response = text(StatusCode::OK, page);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(OPEN_METRICS));
    Ok(response)
}
