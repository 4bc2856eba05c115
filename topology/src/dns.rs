//! Steering clients by DNS: each is given the unicast address of the nearest PoP that passes its health checks.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::plan::{NodeId, Plan, Prefix};

/// How the lab's resolver chooses a PoP for a client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Steering {
    /// Whole seconds.
    pub ttl: Duration,
    pub checks: Checks,
}

/// How the DNS provider learns which PoPs work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checks {
    /// The hosts that each check every PoP that they have a path to.
    pub from: Vec<NodeId>,
    pub every: Duration,
    pub timeout: Duration,
    /// This many in a row make a checker think a PoP down, and as many passes in a row bring it back.
    pub failures: u8,
}

/// What one checker thinks of one PoP.
#[derive(Clone, Copy, Debug)]
pub struct Opinion {
    is_up: bool,
    /// The checks in a row that have said otherwise.
    doubts: u8,
}

impl Opinion {
    pub const UP: Self = Self { is_up: true, doubts: 0 };

    /// Takes in one check. Returns whether the PoP is up, if that has changed.
    pub fn hear(&mut self, passed: bool, checks: &Checks) -> Option<bool> {
        self.doubts = if passed == self.is_up { 0 } else { self.doubts + 1 };
        (self.doubts >= checks.failures).then(|| {
            *self = Self { is_up: passed, doubts: 0 };
            passed
        })
    }
}

/// A PoP is down only if most of its checkers say so, since a checker's own link can fail too.
pub fn is_healthy(votes: impl IntoIterator<Item = bool>) -> bool {
    votes.into_iter().map(|is_up| if is_up { 1 } else { -1 }).sum::<i32>() >= 0
}

/// Whether clients are steered when they look up `host`: a name that would otherwise have the anycast address.
pub fn is_steered(plan: &Plan, host: &str) -> bool {
    let anycast = plan.prefixes.iter().take(1).flat_map(Prefix::addresses);
    plan.dns.is_some() && plan.resolve(host).into_iter().eq(anycast)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Reachability, Source};

    fn tiny(dns: &str) -> Result<Plan, String> {
        let text = format!("{}\ndns: {dns}", include_str!("../examples/tiny.yaml"));
        let plan = crate::read(&Source::new("tiny.yaml", text.into()), &[], Reachability::ASSUMED);
        plan.map(Option::unwrap).map_err(|faults| faults.to_string())
    }

    #[test]
    fn only_enough_checks_in_a_row_change_an_opinion() {
        let checks = tiny("{ checks: { failures: 3 } }").unwrap().dns.unwrap().checks;
        let mut opinion = Opinion::UP;
        let heard = "+--+--+----++-+++".chars().map(|check| opinion.hear(check == '+', &checks));
        let changes: Vec<_> = heard.enumerate().filter_map(|(tick, change)| Some((tick, change?))).collect();
        assert_eq!(changes, [(9, false), (16, true)]);
    }

    #[test]
    fn it_takes_most_checkers_to_condemn_a_pop() {
        let votes: [&[bool]; 5] = [&[], &[true, false], &[true, false, true], &[false], &[false, true, false]];
        assert_eq!(votes.map(|votes| is_healthy(votes.iter().copied())), [true, true, true, false, false]);
    }

    #[test]
    fn a_faulty_setting_is_named() {
        assert_eq!(tiny("off").unwrap().dns, None);
        for (dns, cause) in [
            ("{ steering: neerest }", "did you mean `nearest`?"),
            ("{ ttl: 1500ms }", "whole number of seconds"),
            ("{ ttl: 0s }", "from 1s"),
            ("{ checks: { from: [pariss] } }", "did you mean `paris`?"),
            ("{ checks: { from: lhr } }", "unknown client or core `lhr`"),
            ("{ checks: { from: [paris, paris] } }", "twice"),
            ("{ checks: { failures: 0 } }", "from 1"),
        ] {
            let report = tiny(dns).unwrap_err();
            assert!(report.contains(cause), "{dns}: {report}");
        }
    }
}
