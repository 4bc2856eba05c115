//! A server's part in steering: it loads the XDP program, and keeps its table in step with the conductor's.

mod connections;
mod follow;
mod program;

use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use edgelab_control::steering::{ServerIndex, conductor_address};
use edgelab_topology::Plan;
use edgelab_topology::plan::NodeId;

pub use connections::{bucket_of, busy_buckets};
pub use edge_xdp_shared::Verdict;
pub use program::{Program, Setup};

/// The node's own BPF file system, where the program and its table outlive the agent.
const PINS: &str = "/sys/fs/bpf";

/// Why a server cannot steer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is not a server of a PoP")]
    NotAServer(String),
    #[error("the XDP program takes at most {limit} {what}")]
    TooMany { what: &'static str, limit: usize },
    #[error("table {0} does not fit this PoP: the conductor has another Plan, or is another version")]
    BadTable(u64),
    #[error("cannot {action}")]
    Kernel { action: String, source: Box<dyn std::error::Error + Send + Sync> },
}

/// For `map_err`: names what failed, and keeps the kernel's cause.
fn failed_to<E: std::error::Error + Send + Sync + 'static>(action: impl Into<String>) -> impl FnOnce(E) -> Error {
    move |source| Error::Kernel { action: action.into(), source: source.into() }
}

/// The XDP program on a server's LAN interface.
pub struct Steering {
    program: Program,
    service_addresses: Vec<IpAddr>,
    /// The conductor knows a server by this address.
    lan_address: IpAddr,
    conductor: SocketAddr,
}

impl Steering {
    /// Loads the program and attaches it in native mode. If an earlier agent left one, this takes
    /// its place, its table and its counters, with no gap. It stays attached until the node ends.
    pub fn attach(plan: &Plan, server: NodeId) -> Result<Self, Error> {
        let not_a_server = || Error::NotAServer(plan[server].name.to_string());
        let pop = plan.pop_of(server).ok_or_else(not_a_server)?;
        let ends = &plan[pop.lan].ends[1..];
        let me = ends.iter().position(|end| end.node == server).ok_or_else(not_a_server)?;
        let setup = Setup {
            // `Program::load` refuses a PoP whose servers do not all fit.
            me: ServerIndex(me as u8),
            macs: ends.iter().map(|end| end.mac).collect(),
            service_addresses: plan.service_addresses(pop),
        };
        let mut program = Program::load(&setup, Some(Path::new(PINS)))?;
        program.attach(&ends[me].interface, Path::new(PINS))?;
        Ok(Self {
            program,
            service_addresses: setup.service_addresses,
            lan_address: ends[me].addresses.v4.into(),
            conductor: conductor_address(plan, pop),
        })
    }
}
