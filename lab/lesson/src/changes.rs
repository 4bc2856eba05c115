//! How a lab differs from the one that its lesson made, and which differences the task allows.
//!
//! Only the state counts: the effects of the faults in force, the edited filters, and the Plan. So it makes no
//! difference which verb or command brought a change about.

use edgelab_topology::Plan;
use edgelab_topology::fault::{Effect, FaultState, Part};
use edgelab_topology::plan::{Announcement, NodeId, Prefix};
use edgelab_topology::yaml::Value;

/// What a task can allow, on the nodes that it names.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// What a router announces and prefers.
    Policy,
    /// A router's own BIRD file.
    Filters,
    /// Whether a router keeps its sessions open.
    Sessions,
    Timers,
    Links,
    /// Which of a PoP's servers are in service, and their weights.
    Servers,
    /// Whether a PoP can reach the core.
    Isolation,
    /// The rules of `mitigate`.
    Rules,
    /// Those that a client or a transit sends.
    Floods,
}

const KINDS: [(&str, Kind); 9] = [
    ("policy", Kind::Policy),
    ("filters", Kind::Filters),
    ("sessions", Kind::Sessions),
    ("timers", Kind::Timers),
    ("links", Kind::Links),
    ("servers", Kind::Servers),
    ("isolation", Kind::Isolation),
    ("rules", Kind::Rules),
    ("floods", Kind::Floods),
];

/// One difference.
#[derive(Debug)]
pub struct Change {
    /// Its kind, and the nodes of which any could have made it. `None` for one that no task allows.
    scope: Option<(Kind, Vec<NodeId>)>,
    /// A sentence for the student.
    words: String,
}

/// A check's `may_change`.
pub(crate) struct Allowed(Vec<(Kind, NodeId)>);

impl Allowed {
    pub fn read(value: Value, plan: &Plan) -> Option<Self> {
        if value.is("nothing") {
            return Some(Self(Vec::new()));
        }
        let nodes = |name: Value| {
            let transits = plan.transits.iter().filter(|transit| name.is(&transit.name));
            let own = plan.each_node().filter(|(_, node)| name.is(&node.name)).map(|(id, _)| id);
            let nodes = Vec::from_iter(transits.flat_map(|transit| transit.routers.clone()).chain(own));
            let names = plan.nodes.iter().map(|node| &*node.name).chain(plan.transits.iter().map(|it| &*it.name));
            if nodes.is_empty() { name.unknown("node or transit", names) } else { Some(nodes) }
        };
        let entry = |(key, list): (Value, Value)| {
            let (kind, nodes) = (key.choice("kind of change", &KINDS), list.list_of(nodes));
            let (kind, nodes) = (kind?, nodes?.concat());
            let is_pop = |&node: &NodeId| plan.pops.iter().any(|pop| pop.router == node);
            if matches!(kind, Kind::Servers | Kind::Isolation | Kind::Rules) && !nodes.iter().all(is_pop) {
                return list.reject("this kind of change is made to PoPs, so name only those");
            }
            Some(Vec::from_iter(nodes.into_iter().map(|node| (kind, node))))
        };
        let entries = Vec::from_iter(value.entries().into_iter().map(entry));
        Some(Self(entries.into_iter().collect::<Option<Vec<_>>>()?.concat()))
    }

    /// The first of the changes that are not allowed.
    pub fn breach(&self, changes: &[Change]) -> Option<String> {
        let allows = |(kind, nodes): &(Kind, Vec<NodeId>)| nodes.iter().any(|&node| self.0.contains(&(*kind, node)));
        changes.iter().find(|change| !change.scope.as_ref().is_some_and(allows)).map(|change| change.words.clone())
    }
}

/// From the Plan that the lesson `set` to a lab with the Plan `now`, these faults, and these routers' filters edited.
pub fn changes(set: &Plan, now: &Plan, faults: &FaultState, edited: &[NodeId]) -> Vec<Change> {
    let mut changes = Vec::new();
    for held in faults.in_force() {
        let fault = held.fault.describe(now);
        changes.extend(held.effects.iter().map(|effect| {
            let (scope, what) = of_effect(effect, now);
            Change { scope, words: format!("`{fault}` {what}") }
        }));
    }
    changes.extend(edited.iter().map(|&router| Change {
        scope: Some((Kind::Filters, vec![router])),
        words: format!("the filters of {} are edited", now[router].name),
    }));
    changes.extend(of_plan(set, now));
    changes
}

fn of_effect(effect: &Effect, plan: &Plan) -> (Option<(Kind, Vec<NodeId>)>, String) {
    let name = |node: NodeId| &plan[node].name;
    let policy =
        |router| (Some((Kind::Policy, vec![router])), format!("changes the routing policy of {}", name(router)));
    match (effect, effect.part()) {
        (&Effect::Shut((router, other)), _) => {
            let what = format!("has closed the BGP session between {} and {}", name(router), name(other));
            (Some((Kind::Sessions, vec![router])), what)
        }
        (
            Effect::Graceful(_) | Effect::LocalPref(..) | Effect::Offer { .. } | Effect::Tag { .. },
            Part::Session(side) | Part::Offer(side, _),
        ) => policy(side.0),
        (&Effect::Prepend(router, _) | &Effect::BackboneLocalPref(router, _), _) => policy(router),
        (&Effect::Duty(server, _), _) => {
            let pop = Vec::from_iter(plan.pop_of(server).map(|pop| pop.router));
            (Some((Kind::Servers, pop)), format!("takes {} out of service", name(server)))
        }
        (&Effect::Isolate(router), _) => {
            (Some((Kind::Isolation, vec![router])), format!("keeps {} from the core", name(router)))
        }
        (&Effect::Filter(router, _), _) => {
            (Some((Kind::Rules, vec![router])), format!("is a rule at {}", name(router)))
        }
        (Effect::Flood(..), part) => (Some((Kind::Floods, part.node().into_iter().collect())), "is in force".into()),
        (_, Part::Link(link)) => {
            (Some((Kind::Links, link.ends(plan).into())), "keeps a link from working as it did".into())
        }
        (_, Part::Node(node)) => (None, format!("keeps {} from working as it did", name(node))),
        _ => (None, "is in force".into()),
    }
}

/// Each difference that has a kind is taken out of a copy of the Plan, so whatever is left is noticed too.
fn of_plan(set: &Plan, now: &Plan) -> Vec<Change> {
    let (mut changes, mut rest) = (Vec::new(), Plan { name: set.name.clone(), ..now.clone() });
    let mut note = |differs: bool, kind, nodes: &[NodeId], what: &str| {
        if differs {
            let names = Vec::from_iter(nodes.iter().map(|&node| &*set[node].name)).join(" and ");
            let words = format!("the topology in force has changed {what} {names}");
            changes.push(Change { scope: Some((kind, nodes.to_vec())), words });
        }
    };
    for (old, new) in set.segments.iter().zip(&mut rest.segments) {
        let ends = Vec::from_iter(old.ends.iter().map(|end| end.node));
        note(put_back(new, old), Kind::Links, &ends, "the link between");
    }
    for (old, new) in set.sessions.iter().zip(&mut rest.sessions) {
        let ends = old.speakers.each_ref().map(|speaker| speaker.node);
        let timers = put_back(&mut new.bfd, &old.bfd) | put_back(&mut new.hold_time, &old.hold_time);
        note(timers, Kind::Timers, &ends, "the timers between");
        for (old, new) in old.speakers.iter().zip(&mut new.speakers) {
            note(put_back(new, old), Kind::Policy, &[old.node], "the routing policy of");
        }
    }
    for (old, new) in set.prefixes.iter().zip(&mut rest.prefixes) {
        for pop in &set.pops {
            let own = |prefix: &Prefix| -> Vec<Announcement> {
                prefix.announcements.iter().filter(|it| it.pop == pop.name).cloned().collect()
            };
            note(own(old) != own(new), Kind::Policy, &[pop.router], "the announcements of");
        }
        new.announcements.clone_from(&old.announcements);
    }
    for (old, new) in set.transits.iter().zip(&mut rest.transits) {
        note(put_back(new, old), Kind::Policy, &old.routers, "the routing policy of");
    }
    for (old, new) in set.pops.iter().zip(&mut rest.pops) {
        note(put_back(&mut new.weights, &old.weights), Kind::Servers, &[old.router], "the weights of");
        note(put_back(&mut new.min_healthy, &old.min_healthy), Kind::Policy, &[old.router], "the `min_healthy` of");
    }
    for ((id, old), new) in set.each_node().zip(&mut rest.nodes) {
        note(put_back(&mut new.bird, &old.bird), Kind::Filters, &[id], "the `bird` file of");
    }
    if rest != *set {
        changes.push(Change { scope: None, words: "the topology in force is not the lesson's".into() });
    }
    changes
}

/// Returns whether the two differed.
fn put_back<T: Clone + PartialEq>(new: &mut T, old: &T) -> bool {
    std::mem::replace(new, old.clone()) != *old
}
