//! What a PoP does about overload, and when. It is handed the time, and does no I/O.

use std::fmt;
use std::time::Duration;

use edgelab_base::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overload {
    pub reaction: Reaction,
    /// How long it must be overloaded before it reacts.
    pub after: Duration,
    /// How long it must then be within its capacity before it announces as it did.
    pub back_after: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reaction {
    Withdraw,
    Prepend(u8),
}

impl fmt::Display for Reaction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Withdraw => f.write_str("withdraws"),
            Self::Prepend(times) => write!(f, "prepends {times}"),
        }
    }
}

/// Decides whether one PoP is shedding load. It knows only the PoP's own load, so it cannot tell that the flood which
/// it has sent elsewhere is still there.
#[derive(Clone, Copy, Debug, Default)]
pub struct Governor {
    pub is_shedding: bool,
    /// Since when the load has spoken for a change.
    since: Option<Timestamp>,
}

impl Governor {
    /// How often the load is read.
    pub const INTERVAL: Duration = Duration::from_millis(200);

    /// Takes in whether the PoP was overloaded between two times. Returns whether `is_shedding` has changed.
    pub fn observe(&mut self, overload: &Overload, is_overloaded: bool, [from, until]: [Timestamp; 2]) -> bool {
        self.since = (is_overloaded != self.is_shedding).then(|| self.since.unwrap_or(from));
        let wait = if self.is_shedding { overload.back_after } else { overload.after };
        let is_due = self.since.take_if(|since| until.since(*since) >= wait).is_some();
        self.is_shedding ^= is_due;
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reacts_only_to_overload_that_lasts_and_returns_only_after_a_whole_rest() {
        let [after, back_after] = [3, 4].map(|intervals| Governor::INTERVAL * intervals);
        let (overload, mut governor) =
            (Overload { reaction: Reaction::Withdraw, after, back_after }, Governor::default());
        let shedding = "xx.xxx...x....xxx".chars().zip(0..).map(|(mark, index)| {
            let times = [index, index + 1].map(|it| Timestamp::default() + Governor::INTERVAL * it);
            governor.observe(&overload, mark == 'x', times);
            if governor.is_shedding { 's' } else { '.' }
        });
        assert_eq!(String::from_iter(shedding), ".....ssssssss...s");
    }
}
