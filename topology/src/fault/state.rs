//! The faults in force: what replaces what, and what a `restore` undoes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Break, Direction, Duty, Effect, Fault, Halt, Part, Target};
use crate::plan::{NodeId, Plan};

/// All that has been done to a lab and not undone. Its state follows from the Plan and this alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FaultState(pub(super) Vec<InForce>);

/// A fault, for as long as any of its effects holds. `restore lhr-1` undoes only a part of `crash lhr`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InForce {
    pub fault: Fault,
    pub effects: Vec<Effect>,
}

/// What faults have done to one direction of a link.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LinkState {
    pub broken: Option<Break>,
    pub delay: Duration,
    pub loss: f64,
}

impl FaultState {
    /// Takes in a fault, and gives the effects that it has begun or ended.
    ///
    /// An effect replaces the one of its kind on its part: a second `delay` the first, and a `blackhole` a `flap`.
    pub fn apply(&mut self, plan: &Plan, fault: &Fault) -> Vec<Effect> {
        if fault.lifts {
            let meant = self.0.iter().filter(|held| held.fault.lift().describe(plan) == fault.describe(plan));
            let own = HashSet::<_>::from_iter(meant.flat_map(|held| &held.effects).map(Effect::slot));
            return self.end(|effect| own.contains(&effect.slot()));
        } else if fault.is_restore() {
            return self.end(undone_by_restoring(&fault.target, plan));
        }
        let held: HashMap<_, _> = self.effects().map(|effect| (effect.slot(), effect)).collect();
        let (mut effects, mut slots) = (fault.effects(plan), HashSet::new());
        effects.retain(|new| {
            let older = held.get(&new.slot());
            // A link between two of a target's routers comes up twice.
            let takes_slot = !older.is_some_and(|older| new.yields_to(older)) && slots.insert(new.slot());
            takes_slot && !new.is_as_planned() && !older.is_some_and(|older| new.cancels(older, plan))
        });
        let mut changed = self.end(|older| slots.contains(&older.slot()));
        changed.extend(effects.iter().cloned());
        self.0.extend((!effects.is_empty()).then(|| InForce { fault: fault.clone(), effects }));
        changed
    }

    /// Ends the brief effects, once they have been carried out, and gives them.
    pub fn end_brief(&mut self) -> Vec<Effect> {
        self.end(Effect::is_brief)
    }

    fn end(&mut self, is_over: impl Fn(&Effect) -> bool) -> Vec<Effect> {
        // A carrier has no direction, so it comes back in both.
        let carriers: HashSet<_> =
            self.effects().filter(|effect| is_over(effect)).filter_map(Effect::carrier).collect();
        let is_over =
            |effect: &Effect| is_over(effect) || effect.carrier().is_some_and(|link| carriers.contains(&link));
        let mut ended = Vec::new();
        self.0.retain_mut(|fault| {
            ended.extend(fault.effects.extract_if(.., |effect| is_over(effect)));
            !fault.effects.is_empty()
        });
        ended
    }

    /// The oldest first.
    pub fn in_force(&self) -> &[InForce] {
        &self.0
    }

    pub fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.0.iter().flat_map(|fault| &fault.effects)
    }

    pub fn has(&self, effect: &Effect) -> bool {
        self.effects().any(|held| held == effect)
    }

    pub fn halt(&self, host: NodeId) -> Option<Halt> {
        [Halt::Crash, Halt::Freeze].into_iter().find(|&halt| self.has(&Effect::Halt(host, halt)))
    }

    pub fn stops_routing(&self, node: NodeId) -> bool {
        self.effects().any(|effect| matches!(*effect, Effect::StopRouting(stopped, _) if stopped == node))
    }

    pub fn duty(&self, server: NodeId) -> Duty {
        [Duty::Withdraw, Duty::Drain]
            .into_iter()
            .find(|&duty| self.has(&Effect::Duty(server, duty)))
            .unwrap_or_default()
    }

    /// The addresses on which a server's health check fails.
    pub fn failed_checks(&self, server: NodeId) -> BTreeSet<IpAddr> {
        let own = |effect: &Effect| match *effect {
            Effect::FailCheck(node, address) if node == server => Some(address),
            _ => None,
        };
        self.effects().filter_map(own).collect()
    }

    /// The directions of links that are not as the Plan has them.
    pub fn links(&self) -> BTreeMap<Direction, LinkState> {
        let mut links = BTreeMap::<Direction, LinkState>::new();
        for effect in self.effects() {
            match *effect {
                Effect::Break(way, how) => links.entry(way).or_default().broken = Some(how),
                Effect::Delay(way, delay) => links.entry(way).or_default().delay = delay,
                Effect::Loss(way, share) => links.entry(way).or_default().loss = share,
                _ => {}
            }
        }
        links
    }
}

fn undone_by_restoring<'a>(target: &'a Target, plan: &Plan) -> impl Fn(&Effect) -> bool + 'a {
    let ways = HashSet::<_>::from_iter(target.directions(plan));
    let sides = HashSet::<_>::from_iter(target.sessions(plan));
    let nodes = [target.hosts(plan), target.routers(plan)].concat();
    move |effect| match (target, effect) {
        (Target::Route(route), Effect::Offer { side, net, prefix, .. } | Effect::Tag { side, net, prefix, .. }) => {
            sides.contains(side) && route.net.map_or(*prefix == route.prefix, |own| own == *net)
        }
        (Target::Route(_), _) => false,
        (&Target::Client(client), _) => effect.part() == Part::Node(client),
        _ => match effect.part() {
            Part::Link(_) => effect.direction().is_some_and(|way| ways.contains(&way)),
            Part::Session((one, other)) => sides.contains(&(one, other)) || sides.contains(&(other, one)),
            Part::Users => matches!(target, Target::Users(_)),
            part => part.node().is_some_and(|node| nodes.contains(&node)),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Reachability, Source};

    const TOPOLOGY: &str = "
version: 1
name: test
transits: { atlantic: { sites: [lhr, iad] } }
pops: { lhr: { servers: 2, capacity: 9, transit: [atlantic] }, iad: { servers: 1, transit: [atlantic] } }
clients: { paris: { at: cdg, transit: [atlantic] } }
link_groups: { cable: [[atlantic-lhr, atlantic-iad], [iad, atlantic-iad]] }";

    #[test]
    fn a_fault_is_in_force_until_all_of_it_is_restored_or_replaced() {
        let plan =
            crate::read(&Source::new("test.yaml", TOPOLOGY.into()), &[], Reachability::ASSUMED).unwrap().unwrap();
        let cases = [
            ("crash lhr; restore lhr-1", "crash lhr"),
            ("crash lhr; restore lhr-1; restore lhr-2", ""),
            ("cut lhr-1; isolate lhr; prepend lhr 2; shutdown lhr; drain iad; restore lhr", "drain iad"),
            ("blackhole lhr; prepend lhr 2; restore atlantic-lhr:lhr", "prepend lhr 2"),
            ("delay lhr 40ms; loss lhr 2%; delay lhr 10ms", "loss lhr 2%; delay lhr 10ms"),
            ("delay lhr 40ms; loss lhr 2%; drain lhr-1; lift loss lhr 2%", "delay lhr 40ms; drain lhr-1"),
            ("flap lhr 2s; prepend lhr 1; lift flap lhr 2000ms; lift prepend lhr 2", "prepend lhr 1"),
            ("mitigate lhr drop udp; mitigate lhr drop tcp; lift mitigate lhr drop udp", "mitigate lhr drop tcp"),
            ("flap lhr 2s; blackhole lhr", "blackhole lhr"),
            ("flap lhr 2s; cut lhr", "cut lhr"),
            ("cut lhr; flap lhr 2s", "flap lhr 2000ms"),
            ("freeze lhr-1; crash lhr-1; freeze lhr-1", "crash lhr-1"),
            ("drain lhr-1; withdraw lhr; drain lhr", "withdraw lhr"),
            ("blackhole lhr; freeze lhr; power-off lhr", "power-off lhr"),
            ("blackhole lhr; restore from lhr", "blackhole lhr"),
            ("blackhole lhr; restore from lhr; restore from atlantic to lhr", ""),
            ("blackhole to lhr; restore from lhr", "blackhole to lhr"),
            ("loss from lhr 2%; loss to lhr 5%", "loss from lhr 2%; loss to lhr 5%"),
            ("delay from lhr 5ms; delay lhr 10ms", "delay lhr 10ms"),
            ("cut lhr; blackhole from lhr to atlantic-lhr", "blackhole from lhr to atlantic-lhr"),
            ("flap lhr 2s; restore to lhr", ""),
            ("loss to paris 2%; restore paris:atlantic-lhr", ""),
            ("cut group cable; restore iad", "cut group cable"),
            ("cut iad; shutdown iad; cut lhr; restore group cable", "cut lhr"),
            ("power-off place lhr; restore lhr", "power-off place lhr"),
            ("crash core; prepend lhr 1; shutdown atlantic-lhr; cut iad; restore place lhr", "cut iad"),
            ("prepend lhr 2; prepend lhr 0", ""),
            ("flood paris 5; flood atlantic 6 length 900; flood paris 7", "flood atlantic 6 length 900; flood paris 7"),
            ("flood all 5; flood 10% 6; flood paris 7; restore paris; restore lhr", "flood 10% 6"),
            ("flood 10% 6; flood atlantic 7; flood paris 8; restore 100%; restore atlantic; flood paris 0", ""),
            ("mitigate lhr drop udp; mitigate lhr drop tcp; mitigate lhr remove udp", "mitigate lhr drop tcp"),
            ("mitigate lhr drop port 53; mitigate lhr limit 5 port 53", "mitigate lhr limit 5 port 53"),
            ("mitigate lhr drop; slow lhr-1 50%; tag anycast from lhr community 1:2; restore lhr", ""),
            ("slow lhr 50%; slow lhr 100%; tag anycast from lhr community no-export; restore anycast", ""),
            ("stop-routing lhr-1; stop-routing lhr; stop-routing atlantic; restore lhr", "stop-routing atlantic"),
            ("stop-routing lhr; stop-routing lhr-1; restart-routing lhr", "stop-routing lhr-1"),
            ("fail-check lhr ipv6 anycast; fail-check lhr ipv4", "fail-check lhr anycast ipv6; fail-check lhr ipv4"),
            ("fail-check lhr-1 ipv6; fail-service lhr-2; fail-check lhr", "fail-service lhr-2; fail-check lhr"),
            ("fail-check lhr ipv6; fail-service lhr-2; restore lhr", ""),
            ("local-pref atlantic:lhr 80; restore lhr", ""),
            ("withdraw 192.0.2.0/24 from all; restore lhr", "withdraw 192.0.2.0/24 from all"),
            ("withdraw 192.0.2.0/24 from lhr; announce 192.0.2.0/24 from lhr", "announce 192.0.2.0/24 from lhr"),
            ("announce 192.0.2.0/25 from atlantic; withdraw 192.0.2.0/25 from atlantic", ""),
        ];
        for (faults, left) in cases {
            let mut state = FaultState::default();
            for words in faults.split("; ") {
                state.apply(&plan, &Fault::parse(words, &plan).unwrap());
                state.end_brief();
            }
            assert_eq!(
                Vec::from_iter(state.in_force().iter().map(|it| it.fault.describe(&plan))).join("; "),
                left,
                "{faults}"
            );
        }
    }
}
