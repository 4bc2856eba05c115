//! The serving process of a server or an origin: TLS, HTTP and the isolates, all on one thread.
//!
//! ```text
//!  ingress ──► site ──► workers ──► isolates ──► host ──► other Workers, the cache, the stores, the network
//!  the agent's feed ───────┘            └──────► tail ──► tail.sock, the node's log
//! ```

pub mod alone;
mod budget;
mod clock;
pub mod descriptors;
mod geography;
mod host;
mod hyperdrive;
mod names;
mod objects;
mod placement;
pub mod privileges;
mod provenance;
mod rate_limits;
pub mod seccomp;
mod site;
mod tail;
mod verdicts;
mod wait_logs;
mod workers;

use std::fs;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use edge_agent::CrashMarker;
use edge_cache::Cache;
use edge_ingress::{Certificate, Config, Identity, KeyLog, Lan, Limits, Ports, Resumption, Sockets};
use edge_objects::PopMap;
use edge_outbound::{Client, Resolver, Roots, Table};
use edge_runtime::Settings;
use edge_steering::Counters;
use edgelab_bundle::feed::{Feed, Order};
use edgelab_bundle::{Bundle, Version};
use edgelab_control::revision::ServiceAddresses;
use edgelab_control::socket::Request;
use edgelab_control::{capture, socket};
use edgelab_state::StateDir;
use edgelab_topology::plan::{NodeId, Plan, Role, Tls};
use prometheus_client::registry::Registry;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::{LocalSet, spawn_local};

use self::budget::Budget;
use self::geography::Geography;
use self::host::ServerHost;
use self::hyperdrive::Hyperdrive;
use self::provenance::Signer;
use self::rate_limits::RateLimits;
use self::site::Site;
use self::verdicts::Verdicts;
use self::workers::Workers;

const DESCRIBE: &str = include_str!("../../workers/describe/index.js");

const METRICS_PORT: u16 = 9100;
/// UDP, between the servers of a PoP.
const TICKET_PORT: u16 = 9101;
/// Each server's share of its PoP's cache.
const CACHE_BYTES: usize = 64 << 20;

pub fn on_one_thread(work: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = LocalSet::new().block_on(&runtime, work);
    // A name that is being looked up must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// Serves as `node` until SIGTERM, or until something fails.
pub fn run(state: &StateDir, node: &str) -> Result<()> {
    on_one_thread(async {
        // Before the Plan is read, so that no later one is missed.
        let news = socket::listen(state, node, ServiceAddresses::SOCKET)?;
        let plan = state.read::<Plan>(&state.plan_file())?;
        let id = plan.find_node(node).with_context(|| format!("the lab has no node named {node}"))?;
        let own_worker = own_worker(state, &plan, id)?;
        let (sockets, mut config) = ingress(state, &plan, id)?;
        let geography = Geography::new(&plan, config.identity.colo());
        let signer = Signer::new(read(state.tls_key())?.as_bytes());
        let workers = start_workers(state, &plan, id, signer.clone(), names::table(&plan, news))?;
        config.registry.register_collector(Box::new(Budget(workers.pool.get().context("V8 has not started")?.usage())));
        drop(plan);
        edgelab_base::give_back_freed_memory();
        let mut terminate = signal(SignalKind::terminate())?;
        let mut feed = own_worker.is_none().then(Feed::from_standard_input).transpose()?;

        privileges::give_up()?;
        seccomp::confine()?;

        let site = Site::new(geography, workers.clone(), signer, own_worker.as_ref().map(|bundle| bundle.name.clone()));
        if let Some(bundle) = own_worker {
            let order = Order::Try { version: Version::BUILT_IN, bundle: bundle.into() };
            workers.obey(order).context("the Worker did not start")?;
        }
        if let Some(feed) = &mut feed {
            workers.follow(feed).await?;
        }
        let orders = async {
            let Some(feed) = &mut feed else { return std::future::pending().await };
            workers.follow_to_end(feed).await?;
            bail!("the agent has gone")
        };
        tracing::info!("serving");
        tokio::select! {
            outcome = edge_ingress::serve(sockets, config, site, terminate.recv()) => outcome?,
            failure = orders => return failure,
        }
        tracing::info!("stopped");
        Ok(())
    })
}

/// An origin's one Worker. A server has none of its own.
fn own_worker(state: &StateDir, plan: &Plan, id: NodeId) -> Result<Option<Bundle>> {
    let name = &plan[id].name;
    let (file, source) = match &plan[id].role {
        Role::Server { .. } => return Ok(None),
        Role::Origin { worker: None, .. } => ("describe/index.js", DESCRIBE.to_owned()),
        Role::Origin { worker: Some(file), .. } => (file.as_str(), read(state.origin_worker(name))?),
        _ => bail!("{name} is neither a server nor an origin"),
    };
    Ok(Some(Bundle::from_module(name.clone(), file, source)))
}

fn ingress(state: &StateDir, plan: &Plan, id: NodeId) -> Result<(Sockets, Config)> {
    let node = &plan[id];
    let pop = plan.pop_of(id).map(|pop| pop.name.to_string());
    let identity = Identity { server: node.name.to_string(), id: id.0.try_into()?, pop };
    let key_log = Arc::new(KeyLog::default());
    let certificate =
        Certificate::from_pem(read(state.tls_certificate())?.as_bytes(), read(state.tls_key())?.as_bytes())?
            .logging_keys_to(key_log.clone());
    // Only the lab's owner can enter the state folder, so only they can ask for keys.
    tokio::spawn(key_log.serve(socket::listen(state, &node.name, capture::KEYS_SOCKET)?));
    let mut sockets = Sockets::bind(Ports::STANDARD, None)?;
    for address in node.addresses.iter().flat_map(|own| own.both()) {
        sockets.add_metrics((address, METRICS_PORT).into())?;
    }
    let mut registry = Registry::default();
    if let Some(counters) = Counters::open()? {
        // The first reading counts the machine's CPUs in a file, which is out of reach later.
        counters.read()?;
        registry.register_collector(Box::new(Verdicts(counters)));
    }
    let mut limits = Limits::default();
    let room = descriptors::make_room(limits.connections)?;
    if room < limits.connections {
        tracing::warn!("the hard limit on descriptors leaves room for {room} connections");
        limits.connections = room;
    }
    let (resumption, stateless_reset) = (resumption(plan, id)?, plan.edge.stateless_reset);
    Ok((sockets, Config { identity, certificate, resumption, stateless_reset, limits, registry }))
}

fn start_workers(state: &StateDir, plan: &Plan, id: NodeId, signer: Signer, names: Table) -> Result<Rc<Workers>> {
    let name = &plan[id].name;
    let workers = Rc::new(Workers::default());
    workers.tail.also_log();
    let (listeners, told) = (socket::listen(state, name, edgelab_bundle::tail::SOCKET)?, workers.clone());
    spawn_local(async move { told.tail.serve(listeners).await });

    let cache = cache(state, plan, id)?;
    let roots = Roots::Pem(read(state.ca_certificate())?.into());
    let network = Client::new(roots, Resolver::Table(names.clone()))?;
    let running = CrashMarker::of(state, name).share().context("cannot share the crash marker with the agent")?;
    let routes_are_local = plan.pop_of(id).is_some();
    let stores = plan.pop_of(id).map(|_| edge_storage::in_lab::server(state, plan, id)).transpose()?.map(Rc::new);
    let objects = stores.as_ref().map(|stores| objects::start(&workers, stores.peers.clone(), PopMap::of(plan)));
    if let Some(stores) = &stores {
        placement::start(&workers, stores.peers.clone(), names, plan, id);
    }
    let hyperdrive = stores.as_ref().map(|stores| Hyperdrive::in_lab(cache.clone(), stores.peers.clone(), plan));
    let servers = plan.pop_of(id).map(|pop| pop.servers.iter().map(|&server| plan[server].name.clone()).collect());
    let rate_limits = RateLimits::new(stores.as_ref().map(|stores| stores.peers.clone()).zip(servers));
    ServerHost {
        workers: workers.clone(),
        cache,
        stores,
        hyperdrive,
        objects,
        rate_limits,
        network,
        signer,
        routes_are_local,
    }
    // In a large lab most servers never have a visitor.
    .start(Settings { starts_with_spares: plan.slowdown() == 1, ..Settings::new(running) })?;
    Ok(workers)
}

fn cache(state: &StateDir, plan: &Plan, id: NodeId) -> Result<Cache> {
    let Some((own, neighbours)) = on_lan(plan, id, edge_cache::PORT) else { return Ok(Cache::alone(CACHE_BYTES)) };
    let listener = TcpListener::bind(own).with_context(|| format!("cannot listen on TCP {own}"))?;
    let secret = read(state.tls_key())?.into();
    let cache = Cache::shared(CACHE_BYTES, edge_cache::Lan { listener, neighbours, secret })?;
    let served = cache.clone();
    spawn_local(async move {
        let Err(error) = served.serve().await;
        tracing::error!("this server's share of the cache is closed to its neighbours: {error}");
    });
    Ok(cache)
}

fn resumption(plan: &Plan, id: NodeId) -> Result<Resumption> {
    let (Tls::EarlyData, Some((own, neighbours))) = (plan.edge.tls, on_lan(plan, id, TICKET_PORT)) else {
        return Ok(Resumption::Tickets);
    };
    let socket = UdpSocket::bind(own).with_context(|| format!("cannot listen on UDP {own}"))?;
    Ok(Resumption::EarlyData(Lan { socket, neighbours }))
}

/// A port on this server, and on each of the others in its PoP. `None` for an origin.
fn on_lan(plan: &Plan, id: NodeId, port: u16) -> Option<(SocketAddr, Vec<SocketAddr>)> {
    let pop = plan.pop_of(id)?;
    let at = |server| Some(SocketAddr::from((plan[pop.lan].end(server)?.addresses.v4, port)));
    Some((at(id)?, pop.servers.iter().copied().filter(|&server| server != id).filter_map(at).collect()))
}

fn read(path: PathBuf) -> Result<String> {
    fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
}
