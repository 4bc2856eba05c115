//! Pushes one database's commits to one replica.

use std::cell::Cell;
use std::time::Duration;

use edge_calls::{Name, Peers, read_json};
use edge_sql::Delta;
use futures::StreamExt;
use futures::stream::{self, FuturesOrdered};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::history::{History, Position, Step};
use crate::{Bookmark, REPLICA_PREFIX, wire};

/// The header that holds a push's `Step`.
pub(crate) const STEP: &str = "d1-step";
/// A header for each alias of the database, in hexadecimal.
pub(crate) const ALIAS: &str = "d1-alias";
/// Pushes do not wait for each other, so a commit reaches a PoP together with its acknowledgement. Beyond this many,
/// commits gather into one push.
const MOST_IN_FLIGHT: usize = 32;
/// An idle feed pushes nothing this often, to find a replica that has restarted and lost its copy.
const HEARTBEAT: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Feed {
    pub peers: Peers,
    pub database: String,
    pub aliases: watch::Receiver<Vec<String>>,
    pub replica: Name,
    /// `None` while the replica does not answer.
    pub confirmed: Cell<Option<Bookmark>>,
}

impl Feed {
    /// Ends with the primary.
    pub async fn run(&self, mut history: watch::Receiver<History>) {
        while history.has_changed().is_ok() {
            if let Some(held) = self.ask().await {
                self.follow(&mut history, held).await;
            }
            self.confirmed.set(None);
            sleep(RETRY_PAUSE).await;
        }
    }

    /// Returns when a push fails.
    async fn follow(&self, history: &mut watch::Receiver<History>, mut sent: Position) -> Option<()> {
        let (mut in_flight, mut aliases) = (FuturesOrdered::new(), self.aliases.clone());
        history.mark_changed();
        loop {
            tokio::select! {
                changed = history.changed(), if in_flight.len() < MOST_IN_FLIGHT => changed.ok()?,
                changed = aliases.changed() => changed.ok()?,
                () = sleep(HEARTBEAT), if in_flight.is_empty() => {}
                Some(held) = in_flight.next() => {
                    let held: Option<Position> = held;
                    self.confirmed.set(Some(held?.at));
                    continue;
                }
            }
            let (step, delta) = history.borrow_and_update().since(sent).ok()?;
            sent = step.to;
            in_flight.push_back(self.push(step, delta));
        }
    }

    async fn ask(&self) -> Option<Position> {
        let path = format!("{REPLICA_PREFIX}position/{}", wire::hex(&self.database));
        let response = self.peers.call(&self.replica, wire::post(&path, edge_calls::empty())).await.ok()?;
        read_json(response.into_body()).await.ok()
    }

    async fn push(&self, step: Step, delta: Delta) -> Option<Position> {
        let body = StreamBody::new(stream::iter(delta.into_pieces().map(|piece| Ok(Frame::data(piece)))));
        let mut request =
            wire::post(&format!("{REPLICA_PREFIX}push/{}", wire::hex(&self.database)), body.boxed_unsync());
        request.headers_mut().insert(STEP, serde_json::to_string(&step).ok()?.try_into().ok()?);
        for alias in self.aliases.borrow().iter() {
            request.headers_mut().append(ALIAS, wire::hex(alias).try_into().ok()?);
        }
        self.peers.call(&self.replica, request).await.ok()?.status().is_success().then_some(step.to)
    }
}
