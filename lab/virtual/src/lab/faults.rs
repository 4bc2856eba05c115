//! Carrying out the effects of a step.

use std::collections::BTreeSet;

use edgelab_control::event::{Event, What};
use edgelab_topology::changes::whole_as;
use edgelab_topology::demand::Strain;
use edgelab_topology::fault::{Direction, Effect, Halt, Link, Until};
use edgelab_topology::plan::NodeId;

use super::{Due, Lab};

impl Lab<'_> {
    pub(super) fn take_step(&mut self, index: usize) {
        let (plan, fault, now) = (self.plan, self.script.steps[index].1, self.now());
        for what in [|step| What::Fault { step }, |step| What::FaultApplied { step }] {
            self.events.push(Event { at: now, node: fault.target.describe(plan), what: what(fault.describe(plan)) });
        }
        let changed = self.faults.apply(plan, fault);
        self.faults.end_brief();
        self.load.strain = Strain::of(&self.faults);
        for (link, time) in self.wire.set_faults(&self.faults, now) {
            self.queue.after(time, Due::Flap(link));
        }
        for effect in changed {
            match effect {
                Effect::StopRouting(node, Until::Gone) => {
                    self.restarting.insert(node);
                    self.follow_daemon(node);
                    self.routers[node.0].back_at = self.queue.after(plan.least_downtime(node), Due::Daemon(node));
                }
                Effect::StopRouting(node, Until::Restored) => self.follow_daemon(node),
                Effect::Prepend(router, _) => {
                    self.note(router, What::Prepend { times: self.known().changes.prepend(router) });
                    self.reconsider(router);
                }
                Effect::BackboneLocalPref(router, _) => self.reconsider(router),
                Effect::Graceful((one, other)) => [one, other].into_iter().for_each(|router| self.reconsider(router)),
                Effect::LocalPref((router, _), _) | Effect::Tag { side: (router, _), .. } => self.reconsider(router),
                Effect::Offer { side: (router, _), .. } => {
                    whole_as(plan, router).into_iter().for_each(|router| self.reconsider(router));
                }
                // Sessions and servers look for themselves.
                _ => {}
            }
        }
        self.review_sessions();
        (0..self.pops.len()).for_each(|pop| self.announce(pop));
    }

    pub(super) fn flap(&mut self, link: Link) {
        if let Some(time) = self.wire.flap(link, self.plan, self.now()) {
            self.queue.after(time, Due::Flap(link));
            self.review_sessions();
        }
    }

    pub(super) fn check_daemon(&mut self, node: NodeId) {
        if self.routers[node.0].back_at <= self.now() {
            self.restarting.remove(&node);
        }
        self.follow_daemon(node);
        self.review_sessions();
    }

    /// With graceful restart, a node whose daemon has gone keeps forwarding for a while.
    fn follow_daemon(&mut self, node: NodeId) {
        let is_stopped = self.faults.stops_routing(node) || self.restarting.contains(&node);
        if is_stopped != self.routers[node.0].stopped_until.is_some() {
            let grace = self.plan.restart_time(node).unwrap_or_default();
            self.routers[node.0].stopped_until = is_stopped.then(|| self.queue.after(grace, Due::Daemon(node)));
            self.note(node, if is_stopped { What::RoutingStopped } else { What::RoutingStarted });
        }
        if !self.forwards(node) {
            self.forget_routes(node);
        }
        self.reconsider(node);
    }

    /// Whether its routing daemon is there, even if it is frozen.
    pub(super) fn has_daemon(&self, node: NodeId) -> bool {
        self.routers[node.0].stopped_until.is_none() && self.faults.halt(node) != Some(Halt::Crash)
    }

    pub(super) fn is_frozen(&self, node: NodeId) -> bool {
        self.faults.halt(node) == Some(Halt::Freeze)
    }

    pub(super) fn forwards(&self, node: NodeId) -> bool {
        self.routers[node.0].stopped_until.is_none_or(|until| self.now() < until)
    }

    /// The directions of links in which nothing passes, whether or not any router knows.
    pub fn broken(&self) -> BTreeSet<Direction> {
        self.wire.broken()
    }
}
