//! A server's part in steering: it loads the XDP program, and keeps its table in step with the conductor's.

mod connections;
mod counters;
mod error;
mod follow;
mod guard;
mod program;
mod utilisation;

use std::cell::RefCell;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use edgelab_control::steering::{ServerIndex, conductor_address};
use edgelab_topology::Plan;
use edgelab_topology::demand::Strain;
use edgelab_topology::plan::{self, NodeId, Pop};

pub use connections::{bucket_of, busy_buckets};
pub use counters::Counters;
use counters::PINS;
pub use edge_xdp_shared::Verdict;
pub use error::Error;
pub use guard::{Guard, Rates};
pub use program::{Program, Setup};

/// The XDP program on a server's LAN interface.
pub struct Steering {
    /// With what it was loaded for. `None` under `steering: ecmp`, unless the lab has a capacity to keep to.
    program: RefCell<Option<(Program, Setup)>>,
    /// Under `steering: ecmp`, tables are acknowledged and steer nothing.
    edge: plan::Edge,
    service_addresses: RefCell<Vec<IpAddr>>,
    server: NodeId,
    /// The conductor knows a server by this address.
    lan_address: IpAddr,
    conductor: SocketAddr,
}

impl Steering {
    /// Loads the program and attaches it in native mode. If an earlier agent left one, this takes
    /// its place, its table and its counters, with no gap. It stays attached until the node ends.
    pub fn attach(plan: &Plan, server: NodeId, strain: &Strain) -> Result<Self, Error> {
        let (pop, me) = place_of(plan, server)?;
        let (program, service_addresses) = Default::default();
        let (lan_address, conductor) = (plan[pop.lan].ends[1 + me].addresses.v4.into(), conductor_address(plan, pop));
        let steering = Self { program, edge: plan.edge, service_addresses, server, lan_address, conductor };
        steering.revise(plan, strain).map(|()| steering)
    }

    /// Takes up a Plan's service addresses and capacity, and the rules in force. If these need another program, it
    /// takes the old one's place between two packets.
    pub fn revise(&self, plan: &Plan, strain: &Strain) -> Result<(), Error> {
        let (pop, me) = place_of(plan, self.server)?;
        let ends = &plan[pop.lan].ends[1..];
        let setup = Setup {
            // `Program::load` refuses a PoP whose servers do not all fit.
            me: ServerIndex(me as u8),
            macs: ends.iter().map(|end| end.mac).collect(),
            first_id: first_id(pop).ok_or_else(|| Error::BadIds(pop.name.to_string()))?,
            service_addresses: plan.service_addresses(pop),
            rules: strain.rules(pop).to_vec(),
            has_capacity: plan.has_capacity(),
        };
        self.service_addresses.replace(setup.service_addresses.clone());
        let rates = Rates { scale: strain.scale(plan), capacity: strain.capacity(pop, me) };
        match &mut *self.program.borrow_mut() {
            Some((program, loaded_for)) if *loaded_for == setup => program.guard.set_rates(rates),
            None if self.edge.steering == plan::Steering::Ecmp && !setup.has_capacity => Ok(()),
            earlier => {
                let mut program = Program::load(&setup, Some(Path::new(PINS)))?;
                program.guard.set_rates(rates)?;
                earlier.iter().try_for_each(|(earlier, _)| program.inherit(earlier, Path::new(PINS)))?;
                program.attach(&ends[me].interface, Path::new(PINS))?;
                *earlier = Some((program, setup));
                Ok(())
            }
        }
    }
}

/// A server's PoP, and its index there.
fn place_of(plan: &Plan, server: NodeId) -> Result<(&Pop, usize), Error> {
    let place = plan.pop_of(server).and_then(|pop| Some((pop, pop.servers.iter().position(|&own| own == server)?)));
    place.ok_or_else(|| Error::NotAServer(plan[server].name.to_string()))
}

/// With consecutive IDs, the program finds a server by one subtraction.
fn first_id(pop: &Pop) -> Option<u16> {
    let ids: Vec<u16> = pop.servers.iter().map(|server| server.0.try_into().ok()).collect::<Option<_>>()?;
    ids.is_sorted_by(|&id, &next| id.checked_add(1) == Some(next)).then_some(*ids.first()?)
}
