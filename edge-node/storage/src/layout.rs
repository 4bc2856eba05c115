//! What the stores need to know of the network around them.

use std::rc::Rc;

use edge_calls::Name;
use edge_d1::Site;
use edge_objects::PopMap;
use edgelab_control::event::EventLog;
use edgelab_topology::plan::Limits;

/// Where the core's servers are: in a lab, in `dev`'s process, or nowhere.
pub struct Layout {
    pub limits: Limits,
    pub site: Site,
    /// The nodes that hold D1's replicas.
    pub routers: Vec<Name>,
    pub servers: Servers,
}

/// Where Durable Objects can live.
pub enum Servers {
    None,
    /// No lease can have outlived the core.
    InThisProcess(PopMap),
    /// Each change of owner goes into the lab's timeline.
    InLab(PopMap, Rc<EventLog>),
}
