//! The core's side: every server's lease, and every object's owner. None of it is on disk. A restarted core
//! instead waits until any lease that it may have given has run out.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use edge_calls::Name;
use tokio::time::Instant;

use super::{Claim, Epoch, Grant, LEASE, Mark, Session, Term, Verdict};

/// For this long after its owner's loss, an object goes to whoever asks: its home has probably gone too.
const ORPHANED_FOR: Duration = Duration::from_secs(30);

struct Lease {
    server: Name,
    term: Term,
    until: Instant,
}

struct Owner<C> {
    server: Name,
    session: Session,
    ticket: u64,
    grant: Grant,
    home: Name,
    /// The number of the last commit that was let through.
    passed: u64,
    /// Commits that overtook an earlier one.
    early: BTreeMap<u64, C>,
    orphaned: Option<Instant>,
}

#[derive(Debug, PartialEq)]
pub enum Event<K> {
    Granted {
        object: K,
        server: Name,
    },
    /// The server's lease had run out, and one of its objects was wanted.
    Expired {
        server: Name,
    },
    Fenced {
        object: K,
        server: Name,
    },
    Released {
        object: K,
        server: Name,
    },
}

impl<K> Event<K> {
    pub fn map<L>(self, label: impl FnOnce(K) -> L) -> Event<L> {
        match self {
            Self::Granted { object, server } => Event::Granted { object: label(object), server },
            Self::Expired { server } => Event::Expired { server },
            Self::Fenced { object, server } => Event::Fenced { object: label(object), server },
            Self::Released { object, server } => Event::Released { object: label(object), server },
        }
    }
}

/// `K` names an object, and `C` is a commit.
pub struct Registry<K, C> {
    /// The last term or epoch that was given.
    counter: u64,
    quiet_until: Instant,
    leases: BTreeMap<Session, Lease>,
    owners: BTreeMap<K, Owner<C>>,
    events: Vec<Event<K>>,
}

impl<K: Ord + Clone, C> Registry<K, C> {
    /// `boot` must be greater than at any earlier start. Nothing is granted before `quiet_until`.
    pub fn new(boot: u32, quiet_until: Instant) -> Self {
        let (leases, owners) = (BTreeMap::new(), BTreeMap::new());
        Self { counter: u64::from(boot) << 31, quiet_until, leases, owners, events: Vec::new() }
    }

    pub fn heartbeat(&mut self, now: Instant, server: &Name, session: Session) -> Term {
        let lease = self.leases.entry(session).or_insert_with(|| {
            self.counter += 1;
            Lease { server: server.clone(), term: Term(self.counter), until: now }
        });
        lease.until = now + LEASE;
        lease.term
    }

    /// `home` is the one on disk, if any. After a grant, read the object behind all commits let through so far.
    pub fn claim(&mut self, now: Instant, object: &K, claim: &Claim, home: Option<&Name>) -> Verdict {
        if now < self.quiet_until {
            return Verdict::Wait;
        }
        let home = self.home(object).or(home).unwrap_or(&claim.wish).clone();
        match self.owners.get(object) {
            None if home != claim.pop && !claim.insist => return Verdict::BelongsAt(home),
            None => {}
            // It missed its grant or we missed its release, unless this claim is the older.
            Some(owner) if owner.session == claim.session && claim.ticket <= owner.ticket => return Verdict::Wait,
            Some(owner) if owner.session == claim.session => {}
            Some(owner) if self.is_leased(now, owner) && owner.server == claim.server => return Verdict::Wait,
            Some(owner) if self.is_leased(now, owner) => return Verdict::Owned(owner.server.clone()),
            Some(owner) => {
                let (session, term, server) = (owner.session, owner.grant.term, owner.server.clone());
                // The term ends, so that no late heartbeat can bring the former owner back.
                if self.leases.get(&session).is_some_and(|lease| lease.term == term) {
                    self.leases.remove(&session);
                    self.events.push(Event::Expired { server: server.clone() });
                }
                self.events.push(Event::Fenced { object: object.clone(), server });
            }
        }
        let term = self.heartbeat(now, &claim.server, claim.session);
        self.counter += 1;
        let grant = Grant { term, epoch: Epoch(self.counter) };
        let Claim { server, session, ticket, .. } = claim.clone();
        self.events.push(Event::Granted { object: object.clone(), server: server.clone() });
        let owner = Owner { server, session, ticket, grant, home, passed: 0, early: BTreeMap::new(), orphaned: None };
        self.owners.insert(object.clone(), owner);
        Verdict::Granted(grant)
    }

    /// The commits that can now go to the disk, in order. That of a former owner is dropped.
    pub fn commit(&mut self, object: &K, mark: Mark, commit: C) -> Vec<C> {
        let Some(owner) = self.owners.get_mut(object).filter(|owner| owner.grant.epoch == mark.epoch) else {
            return Vec::new();
        };
        if mark.number <= owner.passed {
            return vec![commit];
        }
        owner.early.insert(mark.number, commit);
        let mut ready = Vec::new();
        while let Some(commit) = owner.early.remove(&(owner.passed + 1)) {
            owner.passed += 1;
            ready.push(commit);
        }
        ready
    }

    pub fn is_current(&self, object: &K, epoch: Epoch) -> bool {
        self.owners.get(object).is_some_and(|owner| owner.grant.epoch == epoch)
    }

    pub fn release(&mut self, object: &K, epoch: Epoch) {
        if self.is_current(object, epoch) {
            let released = self.owners.remove_entry(object);
            self.events.extend(released.map(|(object, owner)| Event::Released { object, server: owner.server }));
        }
    }

    /// Ends every term. Gives the time from which no former owner can reply.
    pub fn revoke_all(&mut self) -> Instant {
        let leases = std::mem::take(&mut self.leases);
        let ends = self.owners.values().filter_map(|owner| leases.get(&owner.session)).map(|lease| lease.until);
        self.quiet_until = ends.fold(self.quiet_until, Instant::max);
        self.owners.clear();
        self.quiet_until
    }

    /// Forgets the servers that have long been silent, and then that they owned anything.
    pub fn sweep(&mut self, now: Instant) {
        self.leases.retain(|_, lease| now < lease.until + ORPHANED_FOR);
        self.owners.retain(|_, owner| {
            self.leases.get(&owner.session).is_some_and(|lease| lease.term == owner.grant.term)
                || now < *owner.orphaned.get_or_insert(now) + ORPHANED_FOR
        });
    }

    /// The server that may be serving an object now.
    pub fn owner(&self, now: Instant, object: &K) -> Option<&Name> {
        self.owners.get(object).filter(|owner| self.is_leased(now, owner)).map(|owner| &owner.server)
    }

    /// The home of an object that has or had an owner.
    pub fn home(&self, object: &K) -> Option<&Name> {
        self.owners.get(object).map(|owner| &owner.home)
    }

    /// The servers whose leases hold.
    pub fn present(&self, now: Instant) -> BTreeSet<Name> {
        self.leases.values().filter(|lease| now < lease.until).map(|lease| lease.server.clone()).collect()
    }

    pub fn take_events(&mut self) -> Vec<Event<K>> {
        std::mem::take(&mut self.events)
    }

    fn is_leased(&self, now: Instant, owner: &Owner<C>) -> bool {
        self.leases.get(&owner.session).is_some_and(|lease| lease.term == owner.grant.term && now < lease.until)
    }
}
