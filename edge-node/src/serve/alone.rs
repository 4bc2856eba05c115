//! The serving process with no lab around it, for `edgelab dev` and for checking that a script starts.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;

use anyhow::{Context, Result};
use edge_cache::Cache;
use edge_ingress::{Identity, Limits};
use edge_objects::PopMap;
use edge_outbound::{Client, Resolver, Roots};
use edge_runtime::Settings;
use edge_storage::Edges;
use edgelab_bundle::feed::Feed;
use edgelab_state::data::DataDir;

use super::geography::Geography;
use super::host::ServerHost;
use super::hyperdrive::Hyperdrive;
use super::provenance::Signer;
use super::rate_limits::RateLimits;
use super::site::Site;
use super::tail::Requests;
use super::workers::Workers;
use super::{CACHE_BYTES, descriptors, objects, on_one_thread, privileges, seccomp};

/// No agent reads it.
static RUNNING: AtomicU64 = AtomicU64::new(0);

/// A random number that every `dev` on this machine shares, so that a loop between two of them ends too.
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

#[derive(clap::Args)]
pub struct Dev {
    #[arg(long)]
    listen: SocketAddr,
    /// Where Workers' data is kept. Without it they have no stores
    #[arg(long)]
    state: Option<PathBuf>,
    /// How many isolates to keep ready
    #[arg(long)]
    spares: Option<usize>,
    /// How many MiB all isolates may take together
    #[arg(long)]
    budget: Option<u16>,
    /// Print no events
    #[arg(long)]
    quiet: bool,
    /// Print requests as `edgelab dev` shows them, and not as JSON
    #[arg(long)]
    text: bool,
}

fn start(
    settings: Settings,
    network: Client,
    signer: Signer,
    stores: Option<Edges>,
    hyperdrive: Option<Rc<Hyperdrive>>,
) -> Result<Rc<Workers>> {
    let (workers, cache) = (Rc::new(Workers::default()), Cache::alone(CACHE_BYTES));
    let stores = stores.map(Rc::new);
    let peers = stores.as_ref().map(|stores| &stores.peers);
    let objects = peers.map(|peers| objects::start(&workers, peers.clone(), PopMap::alone(peers.own().clone())));
    ServerHost {
        workers: workers.clone(),
        cache,
        stores,
        hyperdrive,
        objects,
        rate_limits: RateLimits::new(None),
        network,
        signer,
        routes_are_local: false,
    }
    .start(settings)?;
    Ok(workers)
}

/// Serves plain HTTP until the feed ends. It prints its address, and then the Workers' events.
pub fn dev(args: Dev) -> Result<()> {
    let listener = TcpListener::bind(args.listen).with_context(|| format!("cannot listen on {}", args.listen))?;
    let mut limits = Limits::default();
    limits.connections = descriptors::make_room(limits.connections)?;
    on_one_thread(async {
        let mut settings = Settings::new(&RUNNING);
        settings.spares = args.spares.unwrap_or(settings.spares);
        settings.budget = args.budget.map_or(settings.budget, |mib| usize::from(mib) << 20);
        let stores = match args.state {
            Some(folder) => Some(edge_storage::alone::dev(DataDir::new(folder)).await?),
            None => None,
        };
        let hyperdrive = Hyperdrive::local(Cache::alone(CACHE_BYTES));
        let signer = Signer::new(&std::fs::read(BOOT_ID).context(BOOT_ID)?);
        let workers =
            start(settings, Client::new(Roots::System, Resolver::System)?, signer.clone(), stores, Some(hyperdrive))?;
        let requests = if args.text { Requests::AsText } else { Requests::AsJson };
        let events = (!args.quiet).then(|| workers.tail.write_to(None, requests, tokio::io::stdout()));
        let mut feed = Feed::from_standard_input()?;
        if !workers.follow(&mut feed).await? {
            return Ok(());
        }
        println!("{}", listener.local_addr()?);
        events.map(tokio::task::spawn_local);
        let identity = Identity { server: "dev".into(), id: 0, pop: Some("dev".into()) };
        let front = workers.newest.borrow().clone();
        let site = Site::new(Geography::of_dev(identity.colo()), workers.clone(), signer, front);
        tokio::select! {
            outcome = workers.follow_to_end(&mut feed) => outcome,
            outcome = edge_ingress::serve_plain(listener, identity, limits, site, std::future::pending::<()>()) => Ok(outcome?),
        }
    })
}

/// Answers orders, and serves nothing. A script starts here as confined as on a server.
pub fn check() -> Result<()> {
    on_one_thread(async {
        let workers =
            start(Settings { spares: 0, ..Settings::new(&RUNNING) }, Client::closed(), Signer::new(&[]), None, None)?;
        let mut feed = Feed::from_standard_input()?;
        privileges::give_up()?;
        seccomp::confine()?;
        workers.follow_to_end(&mut feed).await
    })
}
