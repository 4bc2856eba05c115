//! BFD sessions that fell with no fault to explain it: a router that was kept from the CPU.

use edgelab_control::Timestamp;
use edgelab_control::event::Event;
use edgelab_topology::Plan;
use edgelab_topology::fault::{Fault, Target, Verb};
use edgelab_topology::plan::Session;

use crate::Step;

/// Why a trial that began at `start` is disturbed, if BFD raised a false alarm in it.
pub(crate) fn find(plan: &Plan, steps: &[Step], start: Timestamp, events: &[Event]) -> Option<String> {
    events.iter().filter(|event| event.kind == "bfd-down").find_map(|event| {
        let neighbour = event.detail.split(':').next()?;
        let ends = [plan.find_node(&event.node)?, plan.find_node(neighbour)?];
        let is_explained = |session: &Session| {
            let is_lossy =
                ends.iter().filter_map(|&end| plan[session.segment].line_of(end)).any(|line| line.loss > 0.0);
            is_lossy
                || steps.iter().any(|step| {
                    start + step.at <= event.at && step.fault().is_some_and(|fault| can_end(fault, session, plan))
                })
        };
        let mut sessions =
            plan.sessions_of(ends[0]).filter(|session| session.speakers.iter().any(|s| s.node == ends[1]));
        let ms = event.at.since(start).as_millis();
        (!sessions.any(is_explained))
            .then(|| format!("BFD fell between {} and {neighbour} at {ms} ms, with no fault on them", event.node))
    })
}

fn can_end(fault: &Fault, session: &Session, plan: &Plan) -> bool {
    let (target, ends) = (&fault.target, session.speakers.each_ref().map(|speaker| speaker.node));
    let on_its_server = || ends.iter().any(|end| target.servers(plan).contains(end));
    match fault.verb {
        Verb::Restore
        | Verb::Prepend(_)
        | Verb::Announce(_)
        | Verb::Leak
        | Verb::GracefulShutdown
        | Verb::LocalPref(_) => false,
        Verb::Shutdown => target.sessions(plan).iter().any(|(one, other)| ends.contains(one) && ends.contains(other)),
        Verb::Withdraw | Verb::Drain | Verb::Crash | Verb::Freeze => on_its_server(),
        // These take a PoP by its uplinks, and leave its servers alone.
        Verb::Cut | Verb::Blackhole | Verb::Flap(_) | Verb::Isolate | Verb::Delay(_) | Verb::Loss(_) => {
            target.links(plan).contains(&session.segment)
                || ends
                    .iter()
                    .any(|&end| target.ports(plan).contains(&(session.segment, end)) || *target == Target::Server(end))
        }
    }
}
