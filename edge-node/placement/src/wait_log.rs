//! What one request waited for, and when.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use edge_calls::Name;
use serde::{Deserialize, Serialize};

/// Bounds what a request costs to note, to send and to price. Its first waits show where it belongs.
const MOST_WAITS: usize = 128;

/// Where a subrequest goes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Destination {
    /// Of `fetch` or `connect`.
    Host { host: String, port: u16 },
    /// On the backplane: a database's pool, or the core with its stores.
    Node(Name),
}

/// From a question to the start of its answer, in time since the request began.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wait {
    pub to: Destination,
    pub began: Duration,
    pub ended: Duration,
}

/// Collects a request's waits. Clones share them.
#[derive(Clone)]
pub struct WaitLog {
    began: Instant,
    /// `None` once the response has begun: the client does not wait for what comes after.
    waits: Rc<RefCell<Option<Vec<Wait>>>>,
}

impl WaitLog {
    pub(crate) fn begin() -> Self {
        Self { began: Instant::now(), waits: Rc::new(Some(Vec::new()).into()) }
    }

    /// Notes a wait that has just ended.
    pub fn waited(&self, to: &Destination, since: Instant) {
        if let Some(waits) = self.waits.borrow_mut().as_mut().filter(|waits| waits.len() < MOST_WAITS) {
            waits.push(Wait { to: to.clone(), began: since - self.began, ended: self.began.elapsed() });
        }
    }

    /// The waits, in the order in which they ended.
    pub(crate) fn end(self) -> Vec<Wait> {
        self.waits.take().unwrap_or_default()
    }
}

/// The length of the longest chain of waits in which each began after the one before had ended, and so may have
/// needed its answer. Waits that overlapped are in no chain together, which is how parallel ones count once.
pub fn longest_chain(waits: &[Wait], length: impl Fn(&Wait) -> Duration) -> Duration {
    // `longest[n]` is the answer for the first `n` waits.
    let mut longest = vec![Duration::ZERO];
    for (n, wait) in waits.iter().enumerate() {
        let before = waits[..n].partition_point(|earlier| earlier.ended <= wait.began);
        longest.push(longest[n].max(longest[before] + length(wait)));
    }
    longest[waits.len()]
}
