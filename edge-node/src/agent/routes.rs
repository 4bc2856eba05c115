//! Which routes a server announces. It is handed the time, and does no I/O.

use std::time::{Duration, Instant};

use edgelab_control::event::What;
use edgelab_topology::fault::Duty;

/// How long packets can still come after a withdrawal, while it spreads.
pub const LINGER: Duration = Duration::from_secs(2);

/// What a server tells its PoP's router.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Routes {
    #[default]
    None,
    /// The service addresses alone: the router still has somewhere to send what comes, but does
    /// not tell its transits.
    Hosts,
    /// Also the prefixes, which the router passes on.
    All,
}

impl Routes {
    /// The commands to BIRD that bring this about, in a safe order.
    pub fn commands(self) -> [&'static str; 2] {
        match self {
            Self::None => [r#"disable "announce*""#, r#"disable "service*""#],
            Self::Hosts => [r#"disable "announce*""#, r#"enable "service*""#],
            Self::All => [r#"enable "service*""#, r#"enable "announce*""#],
        }
    }

    pub fn event(self) -> What {
        match self {
            Self::None => What::LeftEcmp,
            Self::Hosts => What::Withdrawn,
            Self::All => What::Announced,
        }
    }
}

#[derive(Debug, Default)]
pub struct Announcer {
    /// Whether XDP passes a drained server's packets on. If not, only the router can spare it.
    forwards: bool,
    routes: Routes,
    linger_until: Option<Instant>,
}

impl Announcer {
    pub fn new(forwards: bool) -> Self {
        Self { forwards, ..Self::default() }
    }

    /// `able` is whether the server is healthy, serves a fresh replica and has a steering table.
    pub fn decide(&mut self, able: bool, duty: Duty, now: Instant) -> Routes {
        (self.routes, self.linger_until) = match (able, duty, self.routes) {
            (true, Duty::Serve, _) => (Routes::All, None),
            (true, Duty::Drain, _) if self.forwards => (Routes::Hosts, None),
            (true, Duty::Withdraw, Routes::All) => (Routes::Hosts, Some(now + LINGER)),
            (true, Duty::Withdraw, Routes::Hosts) if self.linger_until > Some(now) => {
                (Routes::Hosts, self.linger_until)
            }
            _ => (Routes::None, None),
        };
        self.routes
    }

    /// When to decide again, though nothing has changed.
    pub fn deadline(&self) -> Option<Instant> {
        self.linger_until
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_withdrawal_keeps_the_host_routes_until_it_has_spread() {
        let (mut announcer, start) = (Announcer::default(), Instant::now());
        assert_eq!(announcer.decide(true, Duty::Serve, start), Routes::All);
        assert_eq!(announcer.decide(true, Duty::Withdraw, start), Routes::Hosts);
        assert_eq!(announcer.decide(true, Duty::Withdraw, start + LINGER / 2), Routes::Hosts);
        assert_eq!(announcer.deadline(), Some(start + LINGER));
        assert_eq!(announcer.decide(true, Duty::Withdraw, start + LINGER), Routes::None);
        assert_eq!(announcer.deadline(), None);
        assert_eq!(announcer.decide(true, Duty::Serve, start + LINGER), Routes::All);
    }

    #[test]
    fn a_drained_server_stays_in_ecmp_only_if_it_forwards() {
        let now = Instant::now();
        for (forwards, routes) in [(true, Routes::Hosts), (false, Routes::None)] {
            let mut announcer = Announcer::new(forwards);
            announcer.decide(true, Duty::Serve, now);
            assert_eq!(announcer.decide(true, Duty::Drain, now), routes);
            assert_eq!(announcer.decide(true, Duty::Drain, now + LINGER * 10), routes);
        }
    }

    #[test]
    fn a_server_that_cannot_serve_announces_nothing_at_once() {
        let (mut announcer, now) = (Announcer::default(), Instant::now());
        assert_eq!(announcer.decide(false, Duty::Serve, now), Routes::None);
        announcer.decide(true, Duty::Serve, now);
        assert_eq!(announcer.decide(false, Duty::Serve, now), Routes::None);
        assert_eq!(announcer.decide(true, Duty::Withdraw, now), Routes::None);
    }
}
