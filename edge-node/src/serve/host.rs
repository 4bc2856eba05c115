//! All that a Worker can reach outside its isolate: other Workers, the cache, the stores and the network.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use edge_cache::Cache;
use edge_ingress::{Body, BoxError};
use edge_objects::Objects;
use edge_outbound::Client;
use edge_placement::Destination;
use edge_runtime::{Cached, Call, Caller, Connecting, Connection, Fetching, Host, Pool, Props, Settings, Target};
use edge_storage::Edges;
use edgelab_base::{Name, SERVICE_DOMAIN};
use edgelab_bundle::feed::Order;
use edgelab_bundle::tail::What;
use edgelab_bundle::work::{self, Consumer, Workflow};
use edgelab_bundle::{Bundle, Version};
use http::{Request, Response};

use super::clock::Clock;
use super::hyperdrive::{self, Hyperdrive};
use super::provenance::Signer;
use super::rate_limits::RateLimits;
use super::workers::Workers;
use super::{objects, placement};

const NO_STORES: &str = "Only a server's Workers can reach the stores.";

#[derive(Clone)]
pub struct ServerHost {
    pub workers: Rc<Workers>,
    pub cache: Cache,
    /// An origin has none.
    pub stores: Option<Rc<Edges>>,
    pub hyperdrive: Option<Rc<Hyperdrive>>,
    pub objects: Option<Objects>,
    pub rate_limits: Rc<RateLimits>,
    pub network: Client,
    pub signer: Signer,
    /// Whether a URL that a Worker serves is answered in this process, as on a server.
    pub routes_are_local: bool,
}

impl ServerHost {
    /// Gives the Workers their isolates.
    pub fn start(self, settings: Settings) -> Result<()> {
        let workers = self.workers.clone();
        let clock = self.objects.clone().map(|objects| Clock { objects, ticks: self.routes_are_local });
        let pool = Pool::new(settings, Rc::new(self)).context("cannot start V8")?;
        workers.pool.get_or_init(|| pool);
        if let Some(clock) = clock {
            workers.obey(Order::Put { version: Version::BUILT_IN, bundle: work::system().into() })?;
            workers.clock.get_or_init(|| clock);
        }
        Ok(())
    }

    async fn send(self, from: Caller, to: Target, mut request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let depth = from.depth.saturating_add(1);
        let (deployed, entrypoint) = match to {
            Target::Cache { name } => return Ok(self.cache.handle(&from.worker, name.as_deref(), request).await),
            Target::Store { kind, id } => {
                let stores = self.stores.as_ref().ok_or(NO_STORES)?;
                let waiting =
                    self.workers.wait_logs.wait(&from, || stores.peers.core().cloned().map(Destination::Node));
                let response = stores.handle(kind, &id, request).await;
                waiting.end();
                return Ok(response);
            }
            Target::Object { .. } => {
                let objects = self.objects.as_ref().ok_or(NO_STORES)?;
                return objects::call(objects, &self.workers, from, to, request).await;
            }
            Target::RateLimit(rule) => return self.rate_limits.limit(rule, request).await,
            Target::Assets => {
                let deployed = self.workers.router.borrow().named(&from.worker).cloned();
                let site = deployed.as_ref().and_then(|it| it.site.as_ref()).ok_or("The Worker's files are gone.")?;
                return Ok(site.fetch(&request, &self.workers.files.borrow()));
            }
            Target::Service { worker, entrypoint, props } => {
                props.map(|props| request.extensions_mut().insert(Props(props)));
                let deployed = self.workers.router.borrow().named(&worker).cloned();
                (
                    deployed.ok_or_else(|| format!("The service binding names {worker}, which is not deployed."))?,
                    entrypoint,
                )
            }
            Target::Network | Target::Public => {
                self.signer.sign(request.headers_mut(), format!("{}.{SERVICE_DOMAIN}", from.worker).try_into()?, depth);
                let is_local = self.routes_are_local && !request.uri().path().starts_with("/cdn-cgi/");
                let other = if is_local { self.workers.find(&request) } else { None };
                // A Worker that fetches its own route means the origin behind it.
                match other.filter(|other| other.name != from.worker || to == Target::Public) {
                    Some(other) => (other, None),
                    None => {
                        let waiting = self.workers.wait_logs.wait(&from, || placement::host_of(request.uri()));
                        return self.network.fetch(request).await.inspect(|_| waiting.end());
                    }
                }
            }
        };
        Ok(placement::fetch(&self.workers, &deployed, request, Call { cf: from.cf, depth, entrypoint }).await)
    }
}

impl Host for ServerHost {
    fn fetch(&self, from: Caller, to: Target, request: Request<Body>) -> Fetching {
        Box::pin(self.clone().send(from, to, request))
    }

    fn cached(&self, namespace: String, key: String, cache_ttl: Option<i64>) -> Option<Cached> {
        let entry = self.stores.as_ref()?.kv.cached(namespace, key, cache_ttl)?;
        Some(Cached { value: entry.value, metadata: entry.metadata })
    }

    fn connect(&self, from: Caller, host: &str, port: u16) -> Connecting {
        if host.ends_with(hyperdrive::DOMAIN) {
            let parts = self.hyperdrive.as_ref().zip(self.workers.bundle(&from.worker));
            let connection = parts.and_then(|(hyperdrive, worker)| {
                let waiting =
                    self.workers.wait_logs.wait(&from, || hyperdrive.origin(&worker, host).map(Destination::Node));
                Some(waiting.watch(hyperdrive.connect(&worker, host)?))
            });
            return Box::pin(async { connection.ok_or_else(|| "the Worker has no such Hyperdrive binding".into()) });
        }
        let (network, host) = (self.network.clone(), host.to_owned());
        let waiting = self.workers.wait_logs.wait(&from, || Some(Destination::Host { host: host.clone(), port }));
        Box::pin(async move {
            let connection = network.connect(&host, port).await?;
            waiting.end();
            Ok(waiting.watch(Box::new(connection)))
        })
    }

    fn start_tls(&self, connection: Connection, host: &str) -> Connecting {
        let (network, host) = (self.network.clone(), host.to_owned());
        Box::pin(async move { Ok(Box::new(network.start_tls(connection, &host).await?) as Connection) })
    }

    fn bundle(&self, worker: &Name) -> Option<Arc<Bundle>> {
        self.workers.bundle(worker)
    }

    fn consumer(&self, queue: &str) -> Option<(Name, Consumer)> {
        self.workers.search(|bundle| bundle.consumers.get(queue))
    }

    fn workflow(&self, name: &str) -> Option<(Name, Workflow)> {
        self.workers.search(|bundle| bundle.workflows.get(name))
    }

    fn tail(&self, worker: &Name, version: Version, what: What) {
        self.workers.tail.tell(worker, version, what);
    }
}
