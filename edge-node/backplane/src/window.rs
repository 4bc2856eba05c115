//! Congestion control for connections that are mostly idle, and then in a hurry.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use quinn::congestion::{Controller, ControllerFactory, Cubic, CubicConfig};
use quinn_proto::RttEstimator;

/// QUIC's usual 12 kB would cost a larger message whole round trips. Pacing spreads one window over a
/// round trip, so this also has to be many times the message.
const INITIAL_WINDOW: u64 = 512 << 10;

/// Cubic that starts afresh whenever it falls idle. An idle connection never regrows its window, so
/// otherwise the losses of one bad moment would slow every later message.
#[derive(Clone)]
struct RestartAfterIdle {
    cubic: Cubic,
    mtu: u16,
}

pub struct Factory;

impl ControllerFactory for Factory {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        Box::new(RestartAfterIdle::new(now, mtu))
    }
}

impl RestartAfterIdle {
    fn new(now: Instant, mtu: u16) -> Self {
        let mut config = CubicConfig::default();
        config.initial_window(INITIAL_WINDOW);
        Self { cubic: Cubic::new(config.into(), now, mtu), mtu }
    }
}

impl Controller for RestartAfterIdle {
    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, app_limited: bool, rtt: &RttEstimator) {
        self.cubic.on_ack(now, sent, bytes, app_limited, rtt);
    }

    fn on_end_acks(&mut self, now: Instant, in_flight: u64, app_limited: bool, _: Option<u64>) {
        if app_limited && in_flight == 0 && self.window() < INITIAL_WINDOW {
            *self = Self::new(now, self.mtu);
        }
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, persistent: bool, lost_bytes: u64) {
        self.cubic.on_congestion_event(now, sent, persistent, lost_bytes);
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.mtu = mtu;
        self.cubic.on_mtu_update(mtu);
    }

    fn window(&self) -> u64 {
        self.cubic.window()
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(self.clone())
    }

    fn initial_window(&self) -> u64 {
        INITIAL_WINDOW
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_loss_shrinks_the_window_only_until_the_sender_has_nothing_left() {
        let start = Instant::now();
        let later = start + Duration::from_secs(1);
        let mut controller = RestartAfterIdle::new(start, 1200);
        controller.on_congestion_event(later, later, true, 1200);
        controller.on_end_acks(later, 0, false, None);
        controller.on_end_acks(later, 1200, true, None);
        assert!(controller.window() < INITIAL_WINDOW / 10);
        controller.on_end_acks(later, 0, true, None);
        assert_eq!(controller.window(), INITIAL_WINDOW);
    }
}
