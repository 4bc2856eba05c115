//! The serving process of a server or an origin: TLS, HTTP and the isolates, all on one thread.

mod geography;
mod privileges;
mod site;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use edge_ingress::{Certificate, Identity, Ports, Sockets};
use edge_runtime::{Script, Worker};
use edgelab_control::StateDir;
use edgelab_topology::plan::Role;

use self::geography::Geography;
use self::site::Site;

const HELLO: &str = include_str!("../../workers/hello/index.js");
const DESCRIBE: &str = include_str!("../../workers/describe/index.js");

/// Serves as `node` until something fails.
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
    drop(plan);

    let certificate =
        Certificate::from_pem(read(state.tls_certificate())?.as_bytes(), read(state.tls_key())?.as_bytes())?;
    let sockets = Sockets::bind(Ports::STANDARD, None)?;
    privileges::give_up()?;

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio::task::LocalSet::new().block_on(&runtime, async {
        let worker = Worker::start(&script).context("the Worker did not start")?;
        let site = match identity.colo() {
            Some(colo) => Site::edge(geography, colo, [("hello", worker)]),
            None => Site::origin(geography, worker),
        };
        tracing::info!("serving");
        match edge_ingress::serve(sockets, certificate, identity, site).await? {}
    })
}

fn read(path: PathBuf) -> Result<String> {
    fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
}
