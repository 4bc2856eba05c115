//! Smart Placement in a serving process: which requests it takes, and how it hears of their subrequests.

use std::rc::Rc;

use edge_calls::{Peers, refuse};
use edge_ingress::Body;
use edge_outbound::Table;
use edge_placement::{Destination, Job, Move, Placement, Pop, Runner, WaitLog, World};
use edge_runtime::{Call, Cf, Props, RpcCall, Thrown};
use edgelab_base::Name;
use edgelab_bundle::Version;
use edgelab_bundle::tail::What;
use edgelab_topology::plan::{NodeId, Plan};
use futures::future::LocalBoxFuture;
use http::uri::Scheme;
use http::{Request, Response, StatusCode, Uri};

use super::workers::{Deployed, Workers};

/// Lets a server's Workers be placed, and other servers place theirs here.
pub fn start(workers: &Rc<Workers>, peers: Peers, names: Table, plan: &Plan, id: NodeId) {
    let Some(home) = plan.pop_of(id).map(|pop| pop.name.clone()) else { return };
    let pops = plan.pops.iter().map(|pop| Pop {
        name: pop.name.clone(),
        servers: pop.servers.iter().map(|&server| plan[server].name.clone()).collect(),
    });
    let world = World { peers, home, pops: pops.collect(), names, slowdown: plan.slowdown() };
    workers.placement.get_or_init(|| Placement::start(world, Rc::new(LocalRunner(workers.clone()))));
}

/// Runs a request where its Worker is placed. As at Cloudflare, only the default export's `fetch` ever moves.
pub async fn fetch(workers: &Workers, deployed: &Deployed, request: Request<Body>, call: Call) -> Response<Body> {
    let may_move = !deployed.worker.bundle().placement.is_off()
        && call.entrypoint.is_none()
        && request.extensions().get::<RpcCall>().is_none()
        && request.extensions().get::<Props>().is_none()
        && deployed.site_for(&request, &call).is_none();
    match workers.placement.get().filter(|_| may_move) {
        Some(placement) => {
            let job =
                Job { worker: deployed.name.clone(), version: deployed.version, cf: (call.cf)(), depth: call.depth };
            // Boxed, so that the future of every other request stays small.
            thrown_from_header(Box::pin(placement.fetch(job, request)).await)
        }
        None => workers.fetch(deployed, request, call).await,
    }
}

/// An extension does not cross to another server, so a placed Worker's exception goes as this header.
const THROWN: &str = "edgelab-thrown";

fn thrown_to_header(mut response: Response<Body>) -> Response<Body> {
    match response.extensions_mut().remove().and_then(|Thrown(thrown)| thrown.try_into().ok()) {
        Some(thrown) => response.headers_mut().insert(THROWN, thrown),
        None => response.headers_mut().remove(THROWN),
    };
    response
}

fn thrown_from_header(mut response: Response<Body>) -> Response<Body> {
    if let Some(thrown) = response.headers_mut().remove(THROWN) {
        response.extensions_mut().insert(Thrown(String::from_utf8_lossy(thrown.as_bytes()).into()));
    }
    response
}

/// Where a `fetch` goes.
pub fn host_of(url: &Uri) -> Option<Destination> {
    let port = url.port_u16().unwrap_or(if url.scheme() == Some(&Scheme::HTTPS) { 443 } else { 80 });
    Some(Destination::Host { host: url.host()?.to_owned(), port })
}

struct LocalRunner(Rc<Workers>);

impl Runner for LocalRunner {
    fn has(&self, worker: &Name, version: Version) -> bool {
        let router = self.0.router.borrow();
        router.named(worker).is_some_and(|deployed| deployed.version == version && !self.0.is_quarantined(deployed))
    }

    fn run(&self, job: Job, request: Request<Body>, wait_log: WaitLog) -> LocalBoxFuture<'static, Response<Body>> {
        let (workers, Job { worker, cf, depth, .. }) = (self.0.clone(), job);
        let deployed = workers.router.borrow().named(&worker).cloned();
        Box::pin(async move {
            let Some(deployed) = deployed else {
                return refuse(StatusCode::NOT_FOUND, format!("{worker} has been deleted.\n"));
            };
            let cf: Cf = Rc::new(move || cf.clone());
            let _entry = workers.wait_logs.open(&cf, wait_log);
            thrown_to_header(workers.fetch(&deployed, request, Call { cf, depth, entrypoint: None }).await)
        })
    }

    fn moved(&self, worker: &Name, version: Version, Move { from, to, reason }: Move) {
        tracing::info!("{worker} moves from {from} to {to}: {reason}");
        let what = What::Placement { from: from.to_string(), to: to.to_string(), reason: reason.to_string() };
        self.0.tail.tell(worker, version, what);
    }
}
