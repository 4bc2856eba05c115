//! A handle on a running lab.

use std::net::IpAddr;

use edgelab_base::Timestamp;
use edgelab_state::StateDir;
use edgelab_topology::Plan;
use edgelab_topology::plan::{NodeId, Part, Role};

use crate::Result;
use crate::choice::Choice;
use crate::event::{self, Event};
use crate::message::InitRequest;
use crate::socket::{self, Request};

/// A lab's state folder, and the Plan that it holds.
#[derive(Clone, Debug)]
pub struct Lab {
    pub state: StateDir,
    pub plan: Plan,
}

impl Lab {
    pub fn open(state: StateDir) -> Result<Self> {
        Ok(Self { plan: state.read(&state.plan_file())?, state })
    }

    /// For a process that lives in the node with this name. In a PoP, its Plan may be only a [`Part`].
    pub fn open_in(state: StateDir, node: &str) -> Result<Self> {
        let file = state.part_of_plan(node);
        match if file.exists() { state.read::<Option<Part>>(&file)? } else { None } {
            Some(part) => Ok(Self { plan: part.into(), state }),
            None => Self::open(state),
        }
    }

    /// Sends `request` to the process in `node` that takes its kind.
    pub async fn call<R: Request>(&self, node: NodeId, request: R) -> Result<R::Reply> {
        socket::call(&self.state, &self.plan[node].name, &request).await
    }

    /// Has every router record its changes of route to the service from now on. They do not from
    /// the start, when a large lab's routers would each have to sift thousands.
    pub async fn record_routes(&self) -> Result<()> {
        for (id, node) in self.plan.each_node() {
            if matches!(node.role, Role::TransitRouter { .. } | Role::PopRouter { .. }) {
                self.call(id, InitRequest::RecordRoutes).await?;
            }
        }
        Ok(())
    }

    /// What every node did from `start` on, in order.
    pub fn events_since(&self, start: Timestamp) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        for node in &self.plan.nodes {
            events.extend(event::read(&self.state, &node.name, start)?);
        }
        events.sort_by_key(|event| event.at);
        Ok(events)
    }

    /// A node's choice for each net, or only for the one that the address `to` would take.
    pub async fn choices(&self, node: NodeId, to: Option<IpAddr>) -> Result<Vec<Choice>> {
        Ok(self.call(node, InitRequest::Choices { to }).await?.choices)
    }
}
