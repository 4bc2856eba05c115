//! Which routes a server announces. It is handed the time, and does no I/O.

use std::time::{Duration, Instant};

/// How long packets can still come after a withdrawal, while it spreads.
const LINGER: Duration = Duration::from_secs(2);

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

    pub fn event(self) -> &'static str {
        match self {
            Self::None => "left-ecmp",
            Self::Hosts => "withdrawn",
            Self::All => "announced",
        }
    }
}

#[derive(Debug, Default)]
pub struct Announcer {
    routes: Routes,
    linger_until: Option<Instant>,
}

impl Announcer {
    /// `able` is whether the server is healthy and has a steering table.
    pub fn decide(&mut self, able: bool, withdrawn: bool, now: Instant) -> Routes {
        (self.routes, self.linger_until) = match (able, withdrawn, self.routes) {
            (true, false, _) => (Routes::All, None),
            (true, true, Routes::All) => (Routes::Hosts, Some(now + LINGER)),
            (true, true, Routes::Hosts) if self.linger_until > Some(now) => (Routes::Hosts, self.linger_until),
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
        assert_eq!(announcer.decide(true, false, start), Routes::All);
        assert_eq!(announcer.decide(true, true, start), Routes::Hosts);
        assert_eq!(announcer.decide(true, true, start + LINGER / 2), Routes::Hosts);
        assert_eq!(announcer.deadline(), Some(start + LINGER));
        assert_eq!(announcer.decide(true, true, start + LINGER), Routes::None);
        assert_eq!(announcer.deadline(), None);
        assert_eq!(announcer.decide(true, false, start + LINGER), Routes::All);
    }

    #[test]
    fn a_server_that_cannot_serve_announces_nothing_at_once() {
        let (mut announcer, now) = (Announcer::default(), Instant::now());
        assert_eq!(announcer.decide(false, false, now), Routes::None);
        announcer.decide(true, false, now);
        assert_eq!(announcer.decide(false, false, now), Routes::None);
        assert_eq!(announcer.decide(true, true, now), Routes::None);
    }
}
