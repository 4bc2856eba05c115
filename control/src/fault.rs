//! Carrying out a fault: which processes must hear of it.

use std::time::Duration;

use edgelab_topology::changes::Changes;
use edgelab_topology::fault::{Fault, Target, Verb};
use edgelab_topology::plan::{NodeId, Steering, Subnets};
use futures::future::try_join_all;

use crate::message::{AgentRequest, Halt, InitRequest, LinkChange, WireRequest, WireStatus};
use crate::postgres::DatabaseRequest;
use crate::socket::Request;
use crate::{Error, Lab, Result, Timestamp, data, journal, socket};

/// How often, and how many times, a process that is starting again is asked whether it is back.
const RETRY_PAUSE: Duration = Duration::from_millis(20);
const RETRIES: usize = 1000;

impl Lab {
    /// Returns once the fault is in force. The network's reaction to it takes longer.
    pub async fn apply(&self, fault: &Fault) -> Result<()> {
        let began = Timestamp::now();
        self.carry_out(fault).await?;
        journal::record(self, began, fault);
        match (fault.verb, &fault.target) {
            (Verb::Restore, &Target::Core(core)) if self.plan.has_workers() => {
                // So that commands can reach the stores again.
                let connect = || socket::connect(&self.state, &self.plan[core].name, data::SOCKET);
                self.once_up(core, connect).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    /// As [`Lab::call`], but it waits for a process that is starting again. `None` if a fault has halted the node.
    pub async fn call_once_up<R: Request + Clone>(&self, node: NodeId, request: R) -> Result<Option<R::Reply>> {
        self.once_up(node, || self.call(node, request.clone())).await
    }

    /// As [`Lab::call_wire`], but it waits for a wire that is starting again.
    pub async fn tell_wire(&self, request: WireRequest) -> Result<WireStatus> {
        let wire = self.plan.find_node("wire").expect("every Plan has a wire");
        Ok(self.call_once_up(wire, request).await?.unwrap_or_default())
    }

    async fn once_up<T, F: Future<Output = Result<T>>>(
        &self,
        node: NodeId,
        reach: impl Fn() -> F,
    ) -> Result<Option<T>> {
        for _ in 0..RETRIES {
            match reach().await {
                Err(Error::Io { action: "connect to", .. }) if self.is_halted(node).await? => return Ok(None),
                Err(Error::Io { action: "connect to", .. }) => tokio::time::sleep(RETRY_PAUSE).await,
                reply => return reply.map(Some),
            }
        }
        reach().await.map(Some)
    }

    async fn is_halted(&self, node: NodeId) -> Result<bool> {
        Ok(self.call(node, InitRequest::Status).await?.halted.is_some())
    }

    async fn carry_out(&self, fault: &Fault) -> Result<()> {
        let target = &fault.target;
        match (fault.verb, target) {
            (_, Target::Route(_)) => self.reroute(fault).await,
            (Verb::Withdraw, _) => self.tell_agents(target, AgentRequest::Withdraw).await,
            // Without XDP a drained server leaves the router's ECMP at once, and the last one must linger.
            (Verb::Drain, Target::Pop(_)) if self.plan.edge.steering == Steering::Ecmp => {
                self.tell_agents(target, AgentRequest::Withdraw).await
            }
            (Verb::Drain, _) => self.tell_agents(target, AgentRequest::Drain).await,
            (Verb::Restore, Target::Core(core)) => {
                self.change_links(target, LinkChange::Restore).await?;
                self.call(*core, InitRequest::Resume).await.map(drop)
            }
            (Verb::Restore, Target::Database(origin)) => {
                self.change_links(target, LinkChange::Restore).await?;
                self.call_once_up(*origin, DatabaseRequest::Resume).await.map(drop)
            }
            (Verb::Crash, Target::Database(origin)) => self.halt_database(*origin, Halt::Crash).await,
            (Verb::Freeze, Target::Database(origin)) => self.halt_database(*origin, Halt::Freeze).await,
            (Verb::Crash, _) => self.tell_inits(target, InitRequest::Halt(Halt::Crash)).await,
            (Verb::Freeze, _) => self.tell_inits(target, InitRequest::Halt(Halt::Freeze)).await,
            (Verb::Cut, Target::Server(server)) => self.set_port(*server, false).await,
            (Verb::Cut, _) => self.change_links(target, LinkChange::Cut).await,
            (Verb::Blackhole, _) => self.change_links(target, LinkChange::Blackhole).await,
            (Verb::Flap(time), _) => {
                let (links, members) = (target.links(&self.plan), target.ports(&self.plan));
                self.tell_wire(WireRequest::Flap { links, members, time }).await.map(drop)
            }
            (Verb::Isolate, _) => self.isolate(target, true).await,
            (Verb::Delay(rtt), _) => self.change_links(target, LinkChange::Delay(rtt)).await,
            (Verb::Loss(share), _) => self.change_links(target, LinkChange::Loss(share)).await,
            (Verb::Prepend(_) | Verb::Announce(_) | Verb::Leak, _) => self.reroute(fault).await,
            (Verb::Shutdown | Verb::GracefulShutdown | Verb::LocalPref(_), _) => self.reroute(fault).await,
            (Verb::Restore, _) => {
                self.change_links(target, LinkChange::Restore).await?;
                self.reroute(fault).await?;
                self.isolate(target, false).await?;
                try_join_all(target.servers(&self.plan).into_iter().map(|server| self.set_port(server, true))).await?;
                self.tell_inits(target, InitRequest::Resume).await?;
                self.tell_agents(target, AgentRequest::Restore).await
            }
        }
    }

    async fn tell_inits(&self, target: &Target, request: InitRequest) -> Result<()> {
        let nodes = if let Target::Core(core) = target { vec![*core] } else { target.servers(&self.plan) };
        try_join_all(nodes.into_iter().map(|node| self.call(node, request.clone()))).await.map(drop)
    }

    async fn halt_database(&self, origin: NodeId, halt: Halt) -> Result<()> {
        self.call_once_up(origin, DatabaseRequest::Halt(halt)).await.map(drop)
    }

    async fn tell_agents(&self, target: &Target, request: AgentRequest) -> Result<()> {
        try_join_all(target.servers(&self.plan).into_iter().map(|server| self.tell_agent(server, &request)))
            .await
            .map(drop)
    }

    async fn tell_agent(&self, server: NodeId, request: &AgentRequest) -> Result<()> {
        // A halted server has no routes to take away, and only `restore` starts it again.
        if !self.is_halted(server).await? {
            self.call_once_up(server, request.clone()).await?;
        }
        Ok(())
    }

    async fn change_links(&self, target: &Target, change: LinkChange) -> Result<()> {
        let (links, members) = (target.links(&self.plan), target.ports(&self.plan));
        self.tell_wire(WireRequest::Change { links, members, change }).await.map(drop)
    }

    async fn reroute(&self, fault: &Fault) -> Result<()> {
        let routers = Changes::concerned(&self.plan, fault).into_iter();
        try_join_all(routers.map(|router| self.call(router, InitRequest::Reroute(fault.clone())))).await.map(drop)
    }

    /// Each side drops what it would send to the other, wherever the path between them runs.
    async fn isolate(&self, target: &Target, on: bool) -> Result<()> {
        let plan = &self.plan;
        let Some(pop) = target.router(plan).and_then(|router| plan.pop_of(router)) else { return Ok(()) };
        let Some((core, own)) = plan.find_node("core").and_then(|id| Some((id, plan[id].addresses?))) else {
            return Ok(());
        };
        self.call(pop.router, InitRequest::Block { nets: Subnets { v4: own.v4.into(), v6: own.v6.into() }, on })
            .await?;
        self.call(core, InitRequest::Block { nets: plan[pop.lan].subnets, on }).await.map(drop)
    }

    async fn set_port(&self, server: NodeId, up: bool) -> Result<()> {
        let pop = self.plan.pop_of(server).expect("every server is in a PoP");
        self.call(pop.router, InitRequest::SetPort { server, up }).await.map(drop)
    }
}
