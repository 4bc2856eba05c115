//! The serving process of a server or an origin: TLS, HTTP and the isolates, all on one thread.

mod descriptors;
mod geography;
mod privileges;
mod site;
mod verdicts;

use std::fs;
use std::net::{SocketAddr, UdpSocket};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use edge_ingress::{Certificate, Config, Identity, KeyLog, Lan, Limits, Ports, Resumption, Sockets};
use edge_runtime::{Script, Worker};
use edge_steering::Counters;
use edgelab_control::{StateDir, capture, socket};
use edgelab_topology::plan::{NodeId, Plan, Role, Tls};
use prometheus_client::registry::Registry;
use tokio::signal::unix::{SignalKind, signal};

use self::geography::Geography;
use self::site::Site;
use self::verdicts::Verdicts;

const HELLO: &str = include_str!("../../workers/hello/index.js");
const DESCRIBE: &str = include_str!("../../workers/describe/index.js");

const METRICS_PORT: u16 = 9100;
/// UDP, between the servers of a PoP.
const TICKET_PORT: u16 = 9101;

/// Serves as `node` until SIGTERM, or until something fails.
pub fn run(state: &StateDir, node: &str) -> Result<()> {
    let plan = state.read_plan()?;
    let id = plan.find_node(node).with_context(|| format!("the lab has no node named {node}"))?;
    let built_in = |name: &str, source: &str| Script { file: format!("{name}/index.js"), source: source.into() };
    let (pop, script) = match &plan[id].role {
        Role::Server { pop } => (Some(pop.to_string()), built_in("hello", HELLO)),
        Role::Origin { worker: None, .. } => (None, built_in("describe", DESCRIBE)),
        Role::Origin { worker: Some(file), .. } => {
            (None, Script { file: file.clone(), source: read(state.origin_worker(node))? })
        }
        _ => bail!("{node} is neither a server nor an origin"),
    };
    let identity = Identity { server: plan[id].name.to_string(), id: id.0.try_into()?, pop };
    let geography = Geography::new(&plan, identity.colo());

    let key_log = Arc::new(KeyLog::default());
    let certificate =
        Certificate::from_pem(read(state.tls_certificate())?.as_bytes(), read(state.tls_key())?.as_bytes())?
            .logging_keys_to(key_log.clone());
    let mut sockets = Sockets::bind(Ports::STANDARD, None)?;
    for address in plan[id].addresses.iter().flat_map(|own| own.both()) {
        sockets.add_metrics((address, METRICS_PORT).into())?;
    }
    let mut registry = Registry::default();
    if let Some(counters) = Counters::open()? {
        registry.register_collector(Box::new(Verdicts(counters)));
    }
    let mut limits = Limits::default();
    limits.connections = descriptors::make_room(limits.connections)?;
    let (resumption, stateless_reset) = (resumption(&plan, id)?, plan.edge.stateless_reset);
    let config = Config { identity, certificate, resumption, stateless_reset, limits, registry };
    drop(plan);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // Only the lab's owner can enter the state folder, so only they can ask for keys.
    let captures = runtime.block_on(async { socket::listen(state, node, capture::KEYS_SOCKET) })?;
    runtime.spawn(key_log.serve(captures));
    privileges::give_up()?;

    tokio::task::LocalSet::new().block_on(&runtime, async {
        let worker = Worker::start(&script).context("the Worker did not start")?;
        let site = match config.identity.colo() {
            Some(colo) => Site::edge(geography, colo, [("hello", worker)]),
            None => Site::origin(geography, worker),
        };
        let mut terminate = signal(SignalKind::terminate())?;
        tracing::info!("serving");
        edge_ingress::serve(sockets, config, site, terminate.recv()).await?;
        tracing::info!("stopped");
        Ok(())
    })
}

fn resumption(plan: &Plan, id: NodeId) -> Result<Resumption> {
    let (Tls::EarlyData, Some(pop)) = (plan.edge.tls, plan.pop_of(id)) else { return Ok(Resumption::Tickets) };
    let keeper = |server| Some(SocketAddr::from((plan[pop.lan].end(server)?.addresses.v4, TICKET_PORT)));
    let own = keeper(id).context("the server is not on its PoP's LAN")?;
    let socket = UdpSocket::bind(own).with_context(|| format!("cannot listen on UDP {own}"))?;
    let neighbours = pop.servers.iter().copied().filter(|&server| server != id).filter_map(keeper).collect();
    Ok(Resumption::EarlyData(Lan { socket, neighbours }))
}

fn read(path: PathBuf) -> Result<String> {
    fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
}
