//! Whether a TCP client is too slow. It is told what happens and when, and has no clock or socket.

use std::time::Duration;

use tokio::time::Instant;

use crate::Limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timeout {
    Head,
    Unread,
    Idle,
}

pub struct Pace {
    /// When a response last advanced.
    moved: Instant,
    head_began: Option<Instant>,
    /// `None` until the first bytes tell.
    http2: Option<bool>,
    in_flight: usize,
    /// How many parties wait for the client to read: the socket, and each response held by flow control.
    waiting: usize,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self { moved: now, head_began: Some(now), http2: None, in_flight: 0, waiting: 0 }
    }

    pub fn is_http2(&self) -> bool {
        self.http2 == Some(true)
    }

    pub fn received(&mut self, bytes: &[u8], now: Instant) {
        // Between requests, HTTP/2 sends frames that begin none.
        if *self.http2.get_or_insert(bytes.starts_with(b"PRI ")) {
            self.head_began = None;
        } else if self.in_flight == 0 {
            self.head_began.get_or_insert(now);
        }
    }

    pub fn request_began(&mut self) {
        self.head_began = None;
        self.in_flight += 1;
    }

    pub fn request_ended(&mut self, now: Instant) {
        self.in_flight -= 1;
        self.moved = now;
    }

    pub fn sent(&mut self, now: Instant) {
        self.moved = now;
    }

    /// Notes whether one party waits for the client to read. `was` is that party's own record.
    pub fn set_waiting(&mut self, was: &mut bool, is: bool, now: Instant) {
        if std::mem::replace(was, is) != is {
            self.waiting = if is { self.waiting + 1 } else { self.waiting - 1 };
            self.moved = now;
        }
    }

    /// The timeout that has passed, or else when to ask again. No event can bring one before then.
    pub fn check(&self, limits: &Limits, stopping: bool, now: Instant) -> Result<Instant, Timeout> {
        // HTTP/1.1 has no GOAWAY, and closing a busy connection would cross a request on its way.
        let idle = if stopping && !self.is_http2() { limits.parting } else { limits.idle };
        let shortest: Duration = idle.min(limits.head).min(limits.stall);
        let (deadline, timeout) = match self.head_began {
            _ if self.waiting > 0 => (self.moved + limits.stall, Timeout::Unread),
            _ if self.in_flight > 0 => return Ok(now + shortest),
            Some(began) => (began + limits.head, Timeout::Head),
            None => (self.moved + idle, Timeout::Idle),
        };
        if deadline <= now { Err(timeout) } else { Ok(deadline.min(now + shortest)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second at which a connection times out if nothing more happens, within an hour.
    fn outcome(pace: &Pace, start: Instant, stopping: bool) -> Option<(u64, Timeout)> {
        let mut now = start;
        while now < start + Duration::from_secs(3600) {
            match pace.check(&Limits::default(), stopping, now) {
                Ok(next) => now = next,
                Err(timeout) => return Some(((now - start).as_secs(), timeout)),
            }
        }
        None
    }

    #[test]
    fn each_phase_of_http1_has_its_own_timeout() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut pace = Pace::new(start);
        pace.received(b"GET", at(3));
        pace.received(b" /", at(9));
        assert_eq!(outcome(&pace, start, false), Some((10, Timeout::Head)), "a trickle gains no time");

        pace.request_began();
        assert_eq!(outcome(&pace, start, true), None, "a slow handler is not the client's fault");
        let mut socket = false;
        pace.set_waiting(&mut socket, true, at(100));
        pace.set_waiting(&mut socket, true, at(120));
        assert_eq!(outcome(&pace, start, false), Some((130, Timeout::Unread)));
        pace.sent(at(125));
        assert_eq!(outcome(&pace, start, false), Some((155, Timeout::Unread)));

        pace.set_waiting(&mut socket, false, at(140));
        pace.request_ended(at(140));
        assert_eq!(outcome(&pace, start, false), Some((540, Timeout::Idle)));
        assert_eq!(outcome(&pace, start, true), Some((142, Timeout::Idle)));
        pace.received(b"G", at(200));
        assert_eq!(outcome(&pace, start, false), Some((210, Timeout::Head)));
    }

    #[test]
    fn frames_between_http2_requests_begin_no_head() {
        let start = Instant::now();
        let mut pace = Pace::new(start);
        pace.received(b"PRI * HTTP/2.0", start);
        pace.received(&[0; 9], start);
        assert_eq!(outcome(&pace, start, true), Some((400, Timeout::Idle)));
    }
}
