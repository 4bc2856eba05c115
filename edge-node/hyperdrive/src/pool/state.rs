//! The pool's connections, and the queue for them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, watch};
use tokio::task::spawn_local;
use tokio::time::{Instant, timeout, timeout_at};

use super::connection::Connection;
use super::failure::Failure;
use super::liveness::Liveness;
use super::session::{self, Session};
use super::{Settings, login};

/// How long a database that greets new connections may take to let one in.
const OPENING: Duration = Duration::from_secs(15);
/// How long a connection that will not close still counts against the pool's size.
const CLOSING: Duration = Duration::from_secs(30);
/// How often a database that had no connection left is asked again.
const ASK_AGAIN: Duration = Duration::from_millis(250);

pub struct PoolState {
    pub settings: Settings,
    liveness: Liveness,
    /// First come, first served.
    queue: Arc<Semaphore>,
    spare: RefCell<Vec<Connection>>,
    returned: Notify,
    /// By the secrets of the calls that are open.
    cancellers: RefCell<HashMap<u64, watch::Sender<()>>>,
}

/// The right to one connection.
pub struct Turn(OwnedSemaphorePermit);

pub struct Loan {
    pub connection: Connection,
    turn: Turn,
}

/// The state in which a connection comes back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Left {
    Idle,
    InTransaction,
    /// In the middle of an exchange, or broken.
    Unusable,
}

impl PoolState {
    pub fn new(settings: Settings) -> Self {
        let queue = Arc::new(Semaphore::new(settings.size));
        let (liveness, spare, returned, cancellers) = Default::default();
        Self { settings, liveness, queue, spare, returned, cancellers }
    }

    /// It changes whenever a call's statement is to be cancelled.
    pub fn cancellations(&self, secret: Option<u64>) -> watch::Receiver<()> {
        let (sender, receiver) = watch::channel(());
        let mut cancellers = self.cancellers.borrow_mut();
        cancellers.retain(|_, sender| !sender.is_closed());
        cancellers.extend(secret.map(|secret| (secret, sender)));
        receiver
    }

    pub fn cancel(&self, secret: u64) {
        self.cancellers.borrow().get(&secret).inspect(|sender| sender.send_replace(()));
    }

    pub async fn watch<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        self.liveness.watch(&self.settings, work).await
    }

    pub fn is_full(&self) -> bool {
        self.queue.available_permits() == 0
    }

    pub async fn queue(&self, deadline: Instant) -> Result<Turn, Failure> {
        let permit = self.watch(timeout_at(deadline, self.queue.clone().acquire_owned())).await?;
        let Settings { size, wait, .. } = self.settings;
        Ok(Turn(permit.map_err(|_| Failure::Busy { size, wait })?.expect("the queue is never closed")))
    }

    pub async fn lend(self: &Rc<Self>, turn: Turn, session: &mut Session, deadline: Instant) -> Result<Loan, Failure> {
        loop {
            let (mut connection, is_new) = self.find(deadline).await?;
            let Err(failure) = self.watch(session.enter(&mut connection)).await.flatten() else {
                return Ok(Loan { connection, turn });
            };
            let has_died = match &failure {
                Failure::Refused(error) => error.is_fatal(),
                other => matches!(other, Failure::Lost(_)),
            };
            if is_new || !has_died {
                self.take_back(Loan { connection, turn }, Left::Unusable);
                return Err(failure);
            }
        }
    }

    /// A connection, and whether it is new.
    async fn find(&self, deadline: Instant) -> Result<(Connection, bool), Failure> {
        loop {
            if let Some(connection) = self.spare.borrow_mut().pop() {
                return Ok((connection, false));
            }
            let returned = self.returned.notified();
            let opening = self.watch(timeout(OPENING, login::open(&self.settings.database)));
            match opening.await?.map_err(|_| Failure::Silent)? {
                // Others have taken the database's connections, so the pool makes do with those that it has.
                Err(failure) if failure.database_is_full() && Instant::now() < deadline => {
                    _ = timeout(ASK_AGAIN, returned).await;
                }
                opened => return Ok((opened?, true)),
            }
        }
    }

    /// The borrower does not wait for the cleaning. The next turn begins once the connection is clean or closed.
    pub fn take_back(self: &Rc<Self>, Loan { mut connection, turn: Turn(permit) }: Loan, left: Left) {
        let pool = self.clone();
        spawn_local(async move {
            let is_clean = left != Left::Unusable
                && pool.watch(session::leave(&mut connection, left == Left::InTransaction)).await.flatten().is_ok();
            if is_clean {
                pool.spare.borrow_mut().push(connection);
                pool.returned.notify_one();
            } else {
                _ = timeout(CLOSING, connection.close()).await;
            }
            drop(permit);
        });
    }
}
