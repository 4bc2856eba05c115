//! Measures the round trip to every PoP, and has each measure its own to a Worker's destinations.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::ErrorKind;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use edge_calls::{Body, Name, Peers, empty, json, read_json};
use edgelab_bundle::Version;
use futures::StreamExt;
use futures::future::{join, join_all, ready};
use futures::stream::{self, FuturesUnordered};
use http::{Request, Uri};
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::Destination;
use crate::latency_map::{LatencyMap, RoundTrips};

pub const PATH: &str = "/placement/sound";
/// Nothing serves it, and a refusal takes a round trip like any other answer.
const PING: &str = "/placement/ping";

/// Queues and handshakes only add to a round trip, so the least of a few is the distance.
const TRIES: usize = 3;
const LONGEST_TRY: Duration = Duration::from_secs(2);
/// How long one server of a PoP has to itself, before the next is asked as well.
const HEAD_START: Duration = Duration::from_secs(1);
const POPS_AT_ONCE: usize = 32;

pub struct Pop {
    pub name: Name,
    pub servers: Vec<Name>,
}

/// Gives a host's addresses, or none.
type Names = Arc<dyn Fn(&str) -> Vec<IpAddr> + Send + Sync>;

/// All that a server is told of the network. It holds no distance.
pub struct World {
    pub peers: Peers,
    pub home: Name,
    pub pops: Vec<Pop>,
    pub names: Names,
    /// The Plan's.
    pub slowdown: u32,
}

/// The answer is a round trip or `null` for each destination, or a refusal from a server that lacks the Worker.
#[derive(Serialize, Deserialize)]
pub struct Question {
    pub worker: Name,
    pub version: Version,
    pub destinations: Vec<Destination>,
}

impl World {
    pub(crate) async fn survey(&self, question: Question) -> LatencyMap {
        let answers = stream::iter(&self.pops).map(|pop| self.ask_pop(pop, &question));
        let pops = answers.buffer_unordered(POPS_AT_ONCE).filter_map(ready).collect().await;
        LatencyMap { destinations: question.destinations, pops }
    }

    async fn ask_pop(&self, pop: &Pop, question: &Question) -> Option<(Name, RoundTrips)> {
        let own = self.peers.own();
        let mut servers: Vec<_> = if pop.name == self.home { vec![own] } else { pop.servers.iter().collect() };
        // Each asker has an order of its own, which spreads the load, and keeps to it, which keeps isolates warm.
        servers.sort_by_key(|server| BuildHasherDefault::<DefaultHasher>::new().hash_one((own, server)));
        let tries = servers.into_iter().zip(0..).map(|(server, turn)| async move {
            sleep(HEAD_START * turn).await;
            self.ask(server, question).await
        });
        let round_trips = tries.collect::<FuturesUnordered<_>>().filter_map(ready).next().await?;
        Some((pop.name.clone(), round_trips))
    }

    async fn ask(&self, server: &Name, question: &Question) -> Option<RoundTrips> {
        let onward = async {
            let answer = self.peers.call(server, call(PATH, json(question))).await.ok()?;
            answer.status().is_success().then_some(())?;
            read_json::<Vec<Option<Duration>>>(answer.into_body()).await.ok()
        };
        let (hop, onward) = join(self.round_trip(&Destination::Node(server.clone())), onward).await;
        let onward = question.destinations.iter().zip(onward?).filter_map(|(to, rtt)| Some((to.clone(), rtt?)));
        let hop = if server == self.peers.own() { Duration::ZERO } else { hop? };
        Some(RoundTrips { server: server.clone(), hop, onward: onward.collect() })
    }

    pub(crate) async fn round_trips(&self, destinations: &[Destination]) -> Vec<Option<Duration>> {
        join_all(destinations.iter().map(|to| self.round_trip(to))).await
    }

    async fn round_trip(&self, to: &Destination) -> Option<Duration> {
        let mut least = None;
        for _ in 0..TRIES {
            let began = Instant::now();
            let Ok(Some(())) = timeout(LONGEST_TRY, self.touch(to)).await else { break };
            least = Some(began.elapsed().min(least.unwrap_or(Duration::MAX)));
        }
        least
    }

    /// Goes there and back, and asks for no work.
    async fn touch(&self, to: &Destination) -> Option<()> {
        match to {
            Destination::Node(node) => self.peers.call(node, call(PING, empty())).await.ok().map(drop),
            Destination::Host { host, port } => {
                let literal = host.trim_matches(['[', ']']).parse::<IpAddr>().ok();
                let address = literal.or_else(|| (self.names)(host).first().copied())?;
                match TcpStream::connect((address, *port)).await {
                    Err(error) if error.kind() != ErrorKind::ConnectionRefused => None,
                    _ => Some(()),
                }
            }
        }
    }
}

fn call(path: &'static str, body: Body) -> Request<Body> {
    let mut request = Request::new(body);
    *request.uri_mut() = Uri::from_static(path);
    request
}
