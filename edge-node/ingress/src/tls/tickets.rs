//! Stateless tickets: the client keeps the session, sealed with a key that every PoP has.

use std::time::SystemTime;

use rustls::server::ProducesTickets;

use super::secrets::{Seal, Secrets};

const LIFETIME_SECONDS: u32 = 12 * 60 * 60;

#[derive(Debug)]
pub struct Tickets(Seal);

impl Tickets {
    pub fn new(secrets: &Secrets) -> Self {
        Self(secrets.seal("session ticket 1"))
    }

    fn issue(&self, session: &[u8], now: u64) -> Vec<u8> {
        self.0.close(&[&(now + u64::from(LIFETIME_SECONDS)).to_be_bytes(), session])
    }

    /// rustls leaves expiry to the key's rotation, and this key lasts as long as the lab.
    fn redeem(&self, ticket: &[u8], now: u64) -> Option<Vec<u8>> {
        let plain = self.0.open(ticket)?;
        let (expiry, session) = plain.split_first_chunk()?;
        (now < u64::from_be_bytes(*expiry)).then(|| session.to_vec())
    }
}

impl ProducesTickets for Tickets {
    fn enabled(&self) -> bool {
        true
    }

    fn lifetime(&self) -> u32 {
        LIFETIME_SECONDS
    }

    fn encrypt(&self, session: &[u8]) -> Option<Vec<u8>> {
        Some(self.issue(session, SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs()))
    }

    fn decrypt(&self, ticket: &[u8]) -> Option<Vec<u8>> {
        self.redeem(ticket, SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_opens_only_whole_in_time_and_in_its_own_lab() {
        let of = |key: &[u8]| Tickets::new(&Secrets::new(key));
        let (ticket, last) = (of(b"lab").issue(b"session", 0), u64::from(LIFETIME_SECONDS) - 1);
        assert_eq!(of(b"lab").redeem(&ticket, last).unwrap(), b"session");
        assert_eq!(of(b"lab").redeem(&ticket, last + 1), None);
        assert_eq!(of(b"other").redeem(&ticket, 0), None);
        for index in 0..ticket.len() {
            let mut altered = ticket.clone();
            altered[index] ^= 1;
            assert_eq!((of(b"lab").redeem(&altered, 0), of(b"lab").redeem(&ticket[..index], 0)), (None, None));
        }
    }
}
