//! One direction of a link: its queues, and what its line does to a frame.

use std::time::Duration;

use edgelab_base::Timestamp;
use edgelab_control::message::Hindrance;
use edgelab_topology::fault::LinkState;
use edgelab_topology::plan::{Line, Queueing};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::class::Class;

/// How much traffic waits for a busy link before the newest frame is dropped.
const BUFFER: Duration = Duration::from_millis(50);
/// The same for a queue of control packets, which has room for a burst of updates.
const CONTROL_BUFFER: Duration = Duration::from_secs(1);

pub struct Lane {
    pub line: Line,
    pub faults: LinkState,
    /// A link that flaps is broken only half of the time.
    pub broken: bool,
    /// One for each [`Class`], in its order.
    queues: [Queue; 3],
    /// Which of a seed's streams of random numbers is this lane's.
    stream: u64,
    /// Each lane has its own, so traffic on one link cannot change what happens on another.
    random: ChaCha8Rng,
}

#[derive(Clone, Copy, Default)]
struct Queue {
    /// When its last frame has been put on the line.
    free_at: Timestamp,
    /// When its last frame arrives. Jitter never lets the next one pass it.
    last_due: Timestamp,
}

/// What becomes of a frame.
pub struct Passage {
    /// When it reaches the far end, if it does.
    pub due: Option<Timestamp>,
    /// What the link's own settings did to it. A fault is not among them.
    pub hindrance: Option<Hindrance>,
}

impl Lane {
    pub fn new(line: Line, stream: u64) -> Self {
        let (faults, queues) = Default::default();
        Self { line, faults, broken: false, queues, stream, random: random(0, stream) }
    }

    pub fn reseed(&mut self, seed: u64) {
        self.random = random(seed, self.stream);
    }

    pub fn draw(&mut self) -> u32 {
        self.random.random()
    }

    pub fn schedule(&mut self, class: Class, length: usize, at: Timestamp) -> Passage {
        let Line { rtt, jitter, loss, bits_per_second, queue } = self.line;
        let dropped = |hindrance| Passage { due: None, hindrance };
        if self.broken {
            return dropped(None);
        }
        let class = if queue == Queueing::Fifo { Class::Data } else { class };
        let wait = self.queues[class as usize].free_at.since(at);
        if wait > if class == Class::Data { BUFFER } else { CONTROL_BUFFER } {
            return dropped(Some(Hindrance::Overflow));
        }
        // A frame waits for no less urgent one, and takes its time on the line from them all.
        let on_the_line = Duration::from_nanos(length as u64 * 8_000_000_000 / bits_per_second);
        self.queues[class as usize..].iter_mut().for_each(|queue| queue.free_at = queue.free_at.max(at) + on_the_line);

        let all_loss = loss + (1.0 - loss) * self.faults.loss;
        if all_loss > 0.0 && self.random.random_bool(all_loss) {
            return dropped((loss > 0.0).then_some(Hindrance::Loss));
        }
        let mut delay = rtt / 2 + self.faults.delay;
        if !jitter.is_zero() {
            delay = self.random.random_range(delay.saturating_sub(jitter)..=delay + jitter);
        }
        let queue = &mut self.queues[class as usize];
        queue.last_due = queue.last_due.max(queue.free_at + delay);
        Passage { due: Some(queue.last_due), hindrance: (!wait.is_zero()).then_some(Hindrance::Wait(wait)) }
    }
}

fn random(seed: u64, stream: u64) -> ChaCha8Rng {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(stream);
    random
}
