//! On which addresses a service works, and so a server. It is handed the time, and does no I/O.
//!
//! A service need not listen everywhere. It has a say only on the addresses where it has ever passed a check.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use super::health::Health;

/// How long a new service has to answer on all addresses, once it does on one.
const TIME_TO_LISTEN: Duration = Duration::from_secs(1);

/// Whether each address that is served is healthy.
pub type Verdicts = BTreeMap<IpAddr, bool>;

/// One service's health, address by address.
#[derive(Debug)]
pub struct ServiceHealth {
    addresses: Vec<IpAddr>,
    answered: BTreeMap<IpAddr, Health>,
    first_pass: Option<Instant>,
    has_started: bool,
}

impl ServiceHealth {
    pub fn new(addresses: Vec<IpAddr>) -> Self {
        Self { addresses, answered: BTreeMap::new(), first_pass: None, has_started: false }
    }

    pub fn set_addresses(&mut self, addresses: &[IpAddr]) {
        self.answered.retain(|address, _| addresses.contains(address));
        self.addresses = addresses.into();
    }

    /// Takes in a check of every address. `busy` is the serving thread's CPU clock, if it is computing for a Worker.
    /// Returns whether a verdict is in doubt, and so needs another check soon.
    pub fn checked(&mut self, passed: &BTreeSet<IpAddr>, busy: Option<Duration>, now: Instant) -> bool {
        for &address in passed {
            self.answered.entry(address).or_default();
            self.first_pass.get_or_insert(now);
        }
        for (address, health) in &mut self.answered {
            match busy {
                _ if passed.contains(address) => health.passed(now),
                Some(cpu) => health.busy(now, cpu),
                None => health.failed(now),
            }
        }
        self.has_started |= self.answered.len() == self.addresses.len()
            || self.first_pass.is_some_and(|first| now - first >= TIME_TO_LISTEN);
        let is_belied = |(address, health): (&IpAddr, &Health)| health.is_healthy() != passed.contains(address);
        !self.has_started || passed.is_empty() || self.answered.iter().any(is_belied)
    }

    /// For the end of its process.
    pub fn fell(&mut self, now: Instant) {
        self.answered.values_mut().for_each(|health| health.fell(now));
    }

    /// Its next pass will be believed at once.
    pub fn forgive(&mut self) {
        self.answered.values_mut().for_each(|health| *health = Health::default());
    }

    pub fn verdicts(&self) -> Verdicts {
        if self.has_started {
            self.answered.iter().map(|(&address, health)| (address, health.is_healthy())).collect()
        } else {
            self.addresses.iter().map(|&address| (address, false)).collect()
        }
    }
}

/// A server is healthy on an address if all the services that have a say there are, and no fault has `failed` its check.
pub fn combine(addresses: &[IpAddr], services: &[&Verdicts], failed: &BTreeSet<IpAddr>) -> Verdicts {
    let verdict = |address: &IpAddr| {
        let mut says = services.iter().filter_map(|verdicts| verdicts.get(address)).peekable();
        // A server with no service has only its echo.
        let is_served = says.peek().is_some() || services.is_empty();
        is_served.then(|| (*address, says.all(|&is_healthy| is_healthy) && !failed.contains(address)))
    };
    addresses.iter().filter_map(verdict).collect()
}

#[cfg(test)]
mod tests {
    use std::net::{Ipv4Addr, Ipv6Addr};

    use super::*;

    const V4: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
    const V6: IpAddr = IpAddr::V6(Ipv6Addr::LOCALHOST);

    #[test]
    fn one_address_falls_and_recovers_alone_and_a_dead_one_is_not_in_doubt() {
        let (mut service, now) = (ServiceHealth::new(vec![V4, V6]), Instant::now());
        let mut check = |passed: &[IpAddr], ms| {
            let in_doubt = service.checked(&passed.iter().copied().collect(), None, now + Duration::from_millis(ms));
            (Vec::from_iter(service.verdicts().into_values()), in_doubt)
        };
        assert_eq!(check(&[V4], 0), (vec![false, false], true), "it may still be opening its ports");
        assert_eq!(check(&[V4, V6], 20), (vec![true, true], false));
        assert_eq!(check(&[V4], 500), (vec![true, true], true));
        assert_eq!(check(&[V4], 520), (vec![true, false], false));
        assert_eq!(check(&[V4, V6], 1000), (vec![true, false], true));
        assert_eq!(check(&[V4, V6], 1250), (vec![true, true], false));
    }

    #[test]
    fn a_service_has_no_say_where_it_never_answered_and_nobody_serves_there_unless_another_does() {
        let (mut service, now) = (ServiceHealth::new(vec![V4, V6]), Instant::now());
        service.checked(&[V4].into(), None, now);
        assert!(!service.checked(&[V4].into(), None, now + TIME_TO_LISTEN));
        let (own, both, sick) = (service.verdicts(), [(V4, true), (V6, true)].into(), [(V4, true), (V6, false)].into());
        let server = |services: &[&Verdicts]| combine(&[V4, V6], services, &BTreeSet::new());
        assert_eq!(server(&[&own]), [(V4, true)].into());
        assert_eq!((&server(&[&own, &both]), &server(&[&both, &sick]), &server(&[])), (&both, &sick, &both));
        assert_eq!(combine(&[V4, V6], &[&both], &[V6].into()), sick);
    }
}
