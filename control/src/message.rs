//! The requests that each kind of process takes, and its replies.

use std::fmt::{self, Display};
use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use edgelab_base::Timestamp;
use edgelab_topology::fault::{Fault, Halt, Link};
use edgelab_topology::plan::NodeId;
use serde::{Deserialize, Serialize};

use crate::choice::Choice;
use crate::filter::{Edit, Filter};
use crate::load::Reading;
use crate::socket::Request;
use crate::steering::{ServerState, Snapshot};

/// To the init of any node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum InitRequest {
    Status,
    /// In a large lab, gives the node its turn to start.
    Start,
    /// Also fills [`InitStatus::routing`].
    Routing,
    /// Also fills [`InitStatus::routes`].
    Routes {
        to: Option<IpAddr>,
        all: bool,
    },
    /// Also fills [`InitStatus::choices`].
    Choices {
        to: Option<IpAddr>,
    },
    /// On a router that runs BIRD. Also fills [`InitStatus::filter`].
    Filter(Edit),
    /// On a PoP's router: gives a server's next hop this weight, in place of the Plan's.
    Weigh {
        server: NodeId,
        weight: u16,
    },
    /// On the wire's node: puts a fault in force in the whole lab. `at` is when it was asked for.
    Inject {
        fault: Fault,
        at: Timestamp,
    },
    /// Carries out the node's part of the faults in force, and is answered once that is done.
    ReadFaults,
    /// Takes up the Plan and the faults that root has published, and is answered once the node's processes have too.
    ReadPlan,
    /// Also fills [`InitStatus::next_hop`].
    NextHop(IpAddr),
    /// Records `route` events from now on.
    RecordRoutes,
    /// On a router with flap damping: switches it on or off. Off, it forgets every penalty.
    Damp(bool),
    /// On a PoP's router: whether it does what its `overload` says. Off, it announces as usual, and forgets its waits.
    Govern(bool),
    /// On a PoP's router. Also fills [`InitStatus::load`].
    Load {
        since: Timestamp,
    },
}

/// A node as its init sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InitStatus {
    /// Whether its interfaces are set up and its processes started.
    pub started: bool,
    /// Why it could not be set up, or which of its processes last ended unasked, and how.
    pub failure: Option<String>,
    pub halted: Option<Halt>,
    /// The neighbour to which its kernel would send a packet for the address. `None` if it would drop it.
    #[serde(default)]
    pub next_hop: Option<NodeId>,
    /// `None` on a node without BIRD.
    pub routing: Option<Routing>,
    /// BIRD's own listing.
    pub routes: Option<String>,
    #[serde(default)]
    pub choices: Vec<Choice>,
    #[serde(default)]
    pub filter: Option<Filter>,
    #[serde(default)]
    pub load: Vec<Reading>,
}

/// How far a node's BIRD has converged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Routing {
    /// The BGP and BFD sessions that are not up.
    pub down: Vec<String>,
    /// A count of route changes, which stands still once the network has converged.
    pub changes: u64,
}

impl Request for InitRequest {
    const SOCKET: &'static str = "init.sock";
    type Reply = InitStatus;
}

/// To the agent on a server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AgentRequest {
    Status,
    /// Takes up the duty that the faults in force give it.
    ReadFaults,
    /// Takes up the Plan that is now published, and reads the faults too.
    ReadPlan,
}

/// A server as its agent sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentStatus {
    /// Whether a real request through its own stack succeeds.
    pub healthy: bool,
    /// Whether it announces the service to its router.
    pub announcing: bool,
    /// The number of the steering table that its XDP program holds.
    pub table: Option<u64>,
}

impl Request for AgentRequest {
    const SOCKET: &'static str = "agent.sock";
    type Reply = AgentStatus;
}

/// To the conductor on a PoP router.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ConductorRequest {
    Status,
    /// Also fills [`ConductorStatus::servers`], with counters fresh from every live server.
    Count,
    /// The same, but fills [`ConductorStatus::snapshot`], which is far larger.
    Table,
    /// Takes up the service addresses of the Plan that is now published.
    ReadPlan,
    /// Sets a server's share of the buckets, relative to the others'.
    SetWeight {
        server: NodeId,
        weight: u16,
    },
}

/// A PoP's steering table as its conductor sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ConductorStatus {
    /// The number of the newest table.
    pub table: u64,
    /// Whether every live server has that table, and no bucket can move until some connection ends.
    pub settled: bool,
    pub servers: Vec<ServerState>,
    pub snapshot: Option<Snapshot>,
}

impl Request for ConductorRequest {
    const SOCKET: &'static str = "conductor.sock";
    type Reply = ConductorStatus;
}

/// To the wire.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum WireRequest {
    Status,
    /// Brings every link in line with the faults in force, at one instant.
    ReadFaults,
    /// Gives every link the settings of the Plan that is now published, and reads the faults too.
    ReadPlan,
    /// Starts the wire's random numbers again from `seed`, and its measure of lateness from nothing.
    Reset {
        seed: u64,
    },
}

/// How well the wire has kept time since its last reset.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WireStatus {
    pub frames: u64,
    /// Frames lost because the wire fell behind, not by a fault or a link's settings.
    pub overruns: u64,
    /// How long after their due time frames left.
    pub late_p99: Duration,
    pub late_max: Duration,
    /// The latest control packets that a link's settings dropped or held up. A reset keeps them.
    pub hindered: Vec<Hindered>,
    /// For each uplink with a capacity: the packets of load that it has carried, and dropped. A reset keeps these too.
    pub uplinks: Vec<(Link, [u64; 2])>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hindered {
    pub link: Link,
    pub at: Timestamp,
    pub by: Hindrance,
}

/// What a link did to a frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Hindrance {
    /// Its queue had no room.
    Overflow,
    /// It was in the queue for this long.
    Wait(Duration),
    /// The link's `loss` took it.
    Loss,
}

/// How a link can end a session with no fault on it, the likeliest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LinkTrouble {
    Full,
    Loss,
    Jitter,
}

impl LinkTrouble {
    pub(crate) const ALL: [Self; 3] = [Self::Full, Self::Loss, Self::Jitter];
}

impl Display for LinkTrouble {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "the link was full",
            Self::Loss => "the link lost its packets",
            Self::Jitter => "the link's jitter is more than its timer allows",
        })
    }
}

impl FromStr for LinkTrouble {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        Self::ALL.into_iter().find(|trouble| trouble.to_string() == text).ok_or(())
    }
}

impl Request for WireRequest {
    const SOCKET: &'static str = "wire.sock";
    type Reply = WireStatus;
}
