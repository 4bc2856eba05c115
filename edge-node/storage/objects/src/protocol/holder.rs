//! A server's side: its one lease, and the objects that it holds under it.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::{DRIFT, Epoch, Grant, LEASE, Mark, Session, Term};

/// How long a server keeps its objects, silent, after its lease has run out. If it was only held up and nobody
/// has asked for them, the core renews the same term and they go on.
const GRACE: Duration = Duration::from_secs(2);

/// Whether something may leave an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    Open,
    /// Not yet.
    Shut,
    /// Never again in this epoch.
    Lost,
}

struct Held {
    epoch: Epoch,
    committed: u64,
    stored: u64,
}

/// `K` names an object.
pub struct Holder<K> {
    session: Session,
    term: Term,
    until: Instant,
    tickets: u64,
    /// The latest claim for each object that is asked for.
    claims: BTreeMap<K, u64>,
    held: BTreeMap<K, Held>,
    lost: Vec<K>,
}

impl<K: Ord + Clone> Holder<K> {
    pub fn new(session: Session, now: Instant) -> Self {
        let (claims, held) = (BTreeMap::new(), BTreeMap::new());
        Self { session, term: Term::default(), until: now, tickets: 0, claims, held, lost: Vec::new() }
    }

    pub fn session(&self) -> Session {
        self.session
    }

    /// The core has answered a heartbeat or a claim that left at `sent`.
    pub fn renewed(&mut self, sent: Instant, term: Term) {
        let until = sent + (LEASE - DRIFT);
        if term > self.term {
            self.lose_all();
            (self.term, self.until) = (term, until);
        } else if term == self.term {
            self.until = self.until.max(until);
        }
    }

    /// Gives up if the core has been silent for too long, so that callers get an error and need not wait.
    pub fn tick(&mut self, now: Instant) {
        if now > self.until + GRACE {
            self.lose_all();
        }
    }

    /// The ticket for a new claim of an object that is not held.
    pub fn claim(&mut self, object: &K) -> u64 {
        debug_assert!(!self.held.contains_key(object));
        self.tickets += 1;
        self.claims.insert(object.clone(), self.tickets);
        self.tickets
    }

    /// A claim that left at `sent` is over. Says whether the object is now held.
    pub fn answered(&mut self, object: &K, ticket: u64, sent: Instant, grant: Option<Grant>) -> bool {
        // After a later claim, the object may have been held, changed and released: this grant is history.
        if self.claims.get(object) != Some(&ticket) {
            return false;
        }
        self.claims.remove(object);
        let Some(Grant { term, epoch }) = grant else { return false };
        self.renewed(sent, term);
        if term == self.term {
            self.held.insert(object.clone(), Held { epoch, committed: 0, stored: 0 });
        }
        term == self.term
    }

    /// Numbers a change. It has to be sent until the core stores or refuses it.
    pub fn commit(&mut self, object: &K, epoch: Epoch) -> Option<Mark> {
        let held = self.held.get_mut(object).filter(|held| held.epoch == epoch)?;
        held.committed += 1;
        Some(Mark { epoch, number: held.committed })
    }

    /// The core has stored this commit, and so all before it.
    pub fn stored(&mut self, object: &K, mark: Mark) {
        if let Some(held) = self.held.get_mut(object).filter(|held| held.epoch == mark.epoch) {
            held.stored = held.stored.max(mark.number);
        }
    }

    /// The output gate, for a message that the object made when its latest commit was `mark`.
    pub fn gate(&self, now: Instant, object: &K, mark: Mark) -> Gate {
        match self.held.get(object).filter(|held| held.epoch == mark.epoch) {
            None => Gate::Lost,
            Some(held) if now < self.until && held.stored >= mark.number => Gate::Open,
            Some(_) => Gate::Shut,
        }
    }

    /// Stops serving an object. Only after this may the core be told to release it.
    pub fn let_go(&mut self, object: &K, epoch: Epoch) {
        if self.held.get(object).is_some_and(|held| held.epoch == epoch) {
            self.held.remove(object);
        }
    }

    /// The objects that went with the lease, since this was last called.
    pub fn take_lost(&mut self) -> Vec<K> {
        std::mem::take(&mut self.lost)
    }

    fn lose_all(&mut self) {
        self.lost.extend(std::mem::take(&mut self.held).into_keys());
    }
}
