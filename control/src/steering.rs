//! A PoP's steering table, and what its conductor and its servers say to each other.
//!
//! Unlike the rest of a lab's control, this runs over the PoP's own LAN, so faults do cut it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::marker::PhantomData;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use edgelab_base::Name;
use edgelab_base::lines::{self, Lines};
use edgelab_topology::Plan;
use edgelab_topology::plan::Pop;
use nix::sys::socket::{setsockopt, sockopt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::BufReader;
use tokio::net::TcpStream;

const CONDUCTOR_PORT: u16 = 7179;
pub const BALANCE_INTERVAL: Duration = Duration::from_secs(1);

/// Where the conductor of `pop` listens: on the router's end of the LAN.
pub fn conductor_address(plan: &Plan, pop: &Pop) -> SocketAddr {
    (plan[pop.lan].ends[0].addresses.v4, CONDUCTOR_PORT).into()
}

/// An index into [`Pop::servers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ServerIndex(pub u8);

/// An index into [`Table::buckets`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BucketIndex(pub usize);

/// Where the flows that hash to one bucket go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bucket {
    /// Takes new connections. With none, a packet stays on the server that the router gave it to.
    pub owner: Option<ServerIndex>,
    /// Gets the TCP packets for which the owner has no socket: the previous owner, or the next.
    pub second_hop: Option<ServerIndex>,
}

/// The owners of every bucket, for some of a PoP's service addresses. No address has two tables.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    pub addresses: Vec<IpAddr>,
    /// Rises with every change.
    pub number: u64,
    pub buckets: Vec<Bucket>,
    /// The servers to which a QUIC connection ID may lead, in order: those with a BGP session.
    pub live: Vec<ServerIndex>,
}

impl Table {
    /// How many buckets `server` owns.
    pub fn owned_by(&self, server: ServerIndex) -> usize {
        self.buckets.iter().filter(|bucket| bucket.owner == Some(server)).count()
    }

    /// Every mention of a server.
    pub fn servers(&self) -> impl Iterator<Item = ServerIndex> {
        let in_buckets = self.buckets.iter().flat_map(|bucket| [bucket.owner, bucket.second_hop]).flatten();
        in_buckets.chain(self.live.iter().copied())
    }
}

/// How many packets have had each verdict, such as `second_hop`, since a server's node started. A rule that has
/// dropped any is among them, in its own words.
pub type Counters = BTreeMap<String, u64>;

/// All that a conductor knows of one table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub table: Table,
    /// In the order of [`Pop::servers`].
    pub servers: Vec<ServerState>,
    /// Beside the table of the PoP's first address, any others.
    pub others: Vec<Snapshot>,
}

/// A server as its conductor sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServerState {
    pub name: Name,
    /// Its BGP session to the router is up.
    pub live: bool,
    /// It wants new flows to the table's addresses.
    pub serving: bool,
    pub weight: u16,
    /// The number of the last table that it acknowledged.
    pub table: Option<u64>,
    /// The last that it reported. Empty under `steering: ecmp`.
    pub counters: Counters,
}

/// From the conductor to a server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Order {
    Install(Table),
    /// Asks for a [`Report::Busy`]. Every live server has the table of this number for these addresses.
    Survey {
        addresses: Vec<IpAddr>,
        table: u64,
    },
    /// Asks for a [`Report::Counted`].
    Count,
}

/// From a server to the conductor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Report {
    /// The addresses for which it wants buckets.
    Serving(BTreeSet<IpAddr>),
    /// Its XDP program now steers these addresses by the table of this number.
    Installed { addresses: Vec<IpAddr>, table: u64 },
    /// The buckets in which it has connections to these addresses, in answer to the survey of `table`.
    Busy { addresses: Vec<IpAddr>, table: u64, buckets: Vec<BucketIndex> },
    /// Its XDP program's counters.
    Counted(Counters),
    /// Under `balance: load`, every [`BALANCE_INTERVAL`]: the share of its capacity or of a core that it has used.
    Utilisation(f64),
}

/// One end of a connection between a server and its conductor. Each message is a line of JSON.
#[derive(Debug)]
pub struct Channel<In, Out> {
    lines: Lines<TcpStream>,
    messages: PhantomData<fn(Out) -> In>,
}

impl<In: DeserializeOwned, Out: Serialize> Channel<In, Out> {
    /// A channel that fails within two seconds of a cut, and costs neither process anything while idle.
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        setsockopt(&stream, sockopt::KeepAlive, &true)?;
        setsockopt(&stream, sockopt::TcpKeepIdle, &1)?;
        setsockopt(&stream, sockopt::TcpKeepInterval, &1)?;
        // Without it, TCP's back-off would hold a table up long after the cut was mended.
        setsockopt(&stream, sockopt::TcpUserTimeout, &1000)?;
        Ok(Self { lines: Lines::new(BufReader::new(stream)), messages: PhantomData })
    }

    pub async fn send(&mut self, message: Out) -> io::Result<()> {
        lines::send(&mut self.lines.stream, &message).await
    }

    /// Loses nothing if it is cancelled, so it can be a branch of a `select!`.
    pub async fn receive(&mut self) -> io::Result<In> {
        self.lines.receive().await
    }
}
