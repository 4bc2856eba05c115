//! A database serves one caller at a time, in order, and off the thread that answers calls.

use std::sync::Arc;
use std::time::Duration;

use edge_calls::{Body, refuse};
use http::{Response, StatusCode};
use tokio::sync::{Mutex, MutexGuard};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(crate) struct Queue<T>(Arc<Mutex<T>>);

/// A status, and the words for the Worker.
pub(crate) struct Refusal(pub StatusCode, pub String);

impl From<Refusal> for Response<Body> {
    fn from(Refusal(status, message): Refusal) -> Self {
        refuse(status, message)
    }
}

impl From<edge_sql::Error> for Refusal {
    fn from(error: edge_sql::Error) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

impl From<edge_calls::Unread> for Refusal {
    fn from(unread: edge_calls::Unread) -> Self {
        Self(StatusCode::BAD_REQUEST, unread.to_string())
    }
}

impl<T: Send + 'static> Queue<T> {
    pub fn new(served: T) -> Self {
        Self(Arc::new(Mutex::new(served)))
    }

    /// The turn, here and now, if nobody has it or waits for it.
    pub fn if_idle(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().ok()
    }

    pub async fn run<R: Send + 'static>(
        &self,
        work: impl FnOnce(&mut T) -> Result<R, Refusal> + Send + 'static,
    ) -> Result<R, Refusal> {
        let overloaded =
            |_| Refusal(StatusCode::TOO_MANY_REQUESTS, "D1 DB is overloaded. Requests queued for too long.".into());
        let mut turn = timeout(LONGEST_WAIT, self.0.clone().lock_owned()).await.map_err(overloaded)?;
        let done = spawn_blocking(move || work(&mut turn)).await;
        done.map_err(|panic| Refusal(StatusCode::INTERNAL_SERVER_ERROR, panic.to_string()))?
    }
}
