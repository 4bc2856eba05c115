//! The rules for who may buy from and peer with whom. Under them BGP settles, and on one answer.

use std::collections::HashSet;

use super::reader::TransitId;
use super::transits::Transit;

/// Whether the relations obey the rules. Records an error for each that does not.
pub fn check(transits: &[Transit]) -> bool {
    let mut cycles = Cycles { transits, climb: Vec::new(), done: vec![false; transits.len()], found: false };
    (0..transits.len()).for_each(|index| cycles.visit(TransitId(index)));
    peers_are_equals(transits) && !cycles.found
}

fn peers_are_equals(transits: &[Transit]) -> bool {
    let buys: HashSet<(usize, usize)> = (transits.iter().enumerate())
        .flat_map(|(index, transit)| transit.providers.iter().map(move |(provider, _)| (index, provider.0)))
        .collect();
    let mut sound = true;
    for (index, Transit { name, peers, .. }) in transits.iter().enumerate() {
        for &(TransitId(peer), mention) in peers {
            if peer == index {
                mention.error(format_args!("`{name}` cannot peer with itself"));
            } else if buys.contains(&(index, peer)) || buys.contains(&(peer, index)) {
                let peer = &transits[peer].name;
                mention.error(format_args!("`{name}` and `{peer}` cannot be peers, since one is the other's customer"));
            } else {
                continue;
            }
            sound = false;
        }
    }
    sound
}

/// A depth-first climb from customers to providers.
struct Cycles<'t, 'a> {
    transits: &'t [Transit<'a>],
    climb: Vec<TransitId>,
    done: Vec<bool>,
    found: bool,
}

impl Cycles<'_, '_> {
    fn visit(&mut self, id: TransitId) {
        if self.done[id.0] {
            return;
        }
        self.climb.push(id);
        for &(provider, mention) in &self.transits[id.0].providers {
            let Some(start) = self.climb.iter().position(|&below| below == provider) else {
                self.visit(provider);
                continue;
            };
            self.found = true;
            mention.error_with(|| {
                let cycle = self.climb[start..].iter().chain([&provider]);
                let names: Vec<String> = cycle.map(|id| format!("`{}`", self.transits[id.0].name)).collect();
                format!("provider cycle: {} buys transit from {}", names[0], names[1..].join(", which buys from "))
            });
        }
        self.climb.pop();
        self.done[id.0] = true;
    }
}
