//! Carrying out a fault: which processes must hear of it.

use edgelab_topology::fault::{Fault, Target, Verb};
use edgelab_topology::plan::NodeId;
use futures::future::try_join_all;

use crate::message::{AgentRequest, InitRequest, LinkChange, WireRequest};
use crate::{Lab, Result};

impl Lab {
    /// Returns once the fault is in force. The network's reaction to it takes longer.
    pub async fn apply(&self, fault: &Fault) -> Result<()> {
        let target = &fault.target;
        match (fault.verb, target) {
            (Verb::Withdraw, _) => self.tell_agents(target, AgentRequest::Withdraw).await,
            (Verb::Cut, Target::Server(server)) => self.set_port(*server, false).await,
            (Verb::Cut, _) => self.change_links(target, LinkChange::Cut).await,
            (Verb::Blackhole, _) => self.change_links(target, LinkChange::Blackhole).await,
            (Verb::Restore, _) => {
                self.change_links(target, LinkChange::Restore).await?;
                try_join_all(target.servers(&self.plan).into_iter().map(|server| self.set_port(server, true))).await?;
                self.tell_agents(target, AgentRequest::Restore).await
            }
        }
    }

    async fn tell_agents(&self, target: &Target, request: AgentRequest) -> Result<()> {
        let calls = target.servers(&self.plan).into_iter().map(|server| self.call(server, request.clone()));
        try_join_all(calls).await.map(drop)
    }

    async fn change_links(&self, target: &Target, change: LinkChange) -> Result<()> {
        self.call_wire(WireRequest::Change { links: target.links(&self.plan), change }).await.map(drop)
    }

    async fn set_port(&self, server: NodeId, up: bool) -> Result<()> {
        let pop = self.plan.pop_of(server).expect("every server is in a PoP");
        self.call(pop.router, InitRequest::SetPort { server, up }).await.map(drop)
    }
}
