//! What a plan can do: for each PoP some knobs, each of which is left alone or set to one fault.

use edgelab_topology::fault::{Fault, MAX_PREPEND};
use edgelab_topology::peering::Peering;
use edgelab_topology::plan::{Community, NodeId, Plan, Pop, Prefix, Relation, Session};

use crate::WEAK_PREPEND;
use crate::study::Study;

/// Few paths on the Internet differ by more ASes than this.
const PREPENDS_ON_THE_INTERNET: usize = 5;

pub(super) struct Knob {
    /// An index into the Plan's PoPs.
    pub pop: usize,
    /// Position 0 is none of them, and position 1 the first.
    pub faults: Vec<Fault>,
    /// Whether its last fault is the PoP's withdrawal, which leaves its other knobs with no effect.
    pub can_withdraw: bool,
}

/// The most copies that are tried: enough to outdo any path and the file's own prepends, with a step left for each PoP.
pub(super) fn most_prepends(study: &Study, prefix: &Prefix) -> u8 {
    let (plan, conditions) = (study.plan, study.conditions);
    let by_session = plan.sessions.iter().flat_map(|session| &session.speakers).map(|speaker| speaker.prepend).max();
    let by_fault = plan.pops.iter().map(|pop| conditions.changes.prepend(pop.router)).max();
    let by_prefix = prefix.announcements.iter().map(|it| it.prepend + 2 * it.poison.len() as u8).max();
    let is_weak = plan.pops.iter().any(|pop| conditions.health.weakness(pop, study.address) == Some(WEAK_PREPEND));
    let stated = [by_session, by_fault, by_prefix, is_weak.then_some(WEAK_PREPEND)].into_iter().flatten();
    let paths = if plan.has_internet() { PREPENDS_ON_THE_INTERNET } else { plan.transits.len() + plan.pops.len() - 2 };
    (paths.max(1) + stated.map(usize::from).sum::<usize>()).min(MAX_PREPEND.into()) as u8
}

/// In the order in which their faults must be applied. None undoes a fault of the scenario's own.
pub(super) fn all(study: &Study, prefix: &Prefix) -> Vec<Knob> {
    let (plan, conditions, most) = (study.plan, study.conditions, most_prepends(study, prefix));
    let mut knobs = Vec::new();
    for (index, pop) in plan.pops.iter().enumerate() {
        let mut add = |words: Vec<String>, can_withdraw| {
            let faults = Vec::from_iter(words.iter().filter_map(|words| Fault::parse(words, plan).ok()));
            knobs.extend((!faults.is_empty()).then_some(Knob { pop: index, faults, can_withdraw }));
        };
        let (name, route) = (&pop.name, format!("{} from {}", prefix.name, pop.name));
        let audience = audience(study, prefix, pop);
        if audience.is_empty() || conditions.health.weakness(pop, study.address).is_none() {
            continue;
        }
        let is_untouched = |neighbour| conditions.changes.offers(pop.router, neighbour).next().is_none();
        let stated = || plan.announcements(&prefix.name, pop.router);
        if stated().any(|it| it.standby) && stated().flat_map(|it| &it.to).all(|&neighbour| is_untouched(neighbour)) {
            add(vec![format!("announce {route}")], false);
        }
        let prepends =
            (conditions.changes.prepend(pop.router) + 1..=most).map(|times| format!("prepend {name} {times}"));
        // `withdraw POP` would take its other prefixes too.
        let withdrawal = format!("withdraw {}", if plan.prefixes.len() == 1 { &**name } else { &route });
        add(prepends.chain([withdrawal]).collect(), true);
        for &neighbour in &audience {
            let to = format!("{route} to {}", plan.transit_of(neighbour).map_or(&plan[neighbour].name, |it| &it.name));
            let tags = communities(plan, pop, neighbour).into_iter().map(|it| format!("tag {to} community {it}"));
            add((audience.len() > 1).then(|| format!("withdraw {to}")).into_iter().chain(tags).collect(), false);
        }
    }
    knobs
}

/// The neighbours that hear the prefix from a PoP, or would once it left its standby.
fn audience(study: &Study, prefix: &Prefix, pop: &Pop) -> Vec<NodeId> {
    let (plan, conditions) = (study.plan, study.conditions);
    let on_standby = |neighbour| {
        plan.announcements(&prefix.name, pop.router).any(|it| it.standby && it.to.contains(&neighbour))
            && conditions.changes.offers(pop.router, neighbour).next().is_none()
    };
    let hears = |neighbour| {
        let mut nets = conditions.changes.announced(plan, pop.router, neighbour).into_iter().map(|it| it.net);
        nets.any(|net| net.contains(&study.address)) || on_standby(neighbour)
    };
    let peerings = Peering::of(pop.router, plan.sessions_of(pop.router));
    let outward = peerings.into_iter().filter(|&it| it.own.neighbour_is.is_external() && conditions.is_up(it));
    outward.map(|it| it.other.node).filter(|&neighbour| hears(neighbour)).collect()
}

/// Those by which a PoP can ask something of a provider: the ones in its table, and `no-export` if it has
/// anybody to pass the route on to.
fn communities(plan: &Plan, pop: &Pop, neighbour: NodeId) -> Vec<Community> {
    let is_provider = |session: &Session| {
        session.speakers.iter().any(|it| it.node == neighbour && it.neighbour_is == Relation::Customer)
    };
    let Some(transit) = plan.transit_of(neighbour).filter(|_| plan.sessions_of(pop.router).any(is_provider)) else {
        return Vec::new();
    };
    let mut sessions = transit.routers.iter().flat_map(|&router| plan.sessions_of(router));
    let passes_on = sessions.any(|session| {
        session.speakers.iter().all(|it| it.neighbour_is.is_external() && plan.pop_of(it.node).is_none())
    });
    let no_export = Some(Community::NO_EXPORT).filter(|&it| passes_on && transit.honours(it));
    transit.communities.iter().map(|action| action.community).chain(no_export).collect()
}
