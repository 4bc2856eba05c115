//! The wait log of each request that Smart Placement is timing.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Instant;

use edge_placement::{Destination, WaitLog, Watched};
use edge_runtime::{Caller, Cf, Connection};

/// The requests that are being measured. A request is known by the address of its [`Cf`], which all of its
/// subrequests share, also those of the Workers that it calls.
#[derive(Default)]
pub struct WaitLogs(RefCell<HashMap<*const (), WaitLog>>);

impl WaitLogs {
    /// Begins a wait. Unless the caller's request is being measured, this does not even ask where it goes.
    pub fn wait(&self, caller: &Caller, to: impl FnOnce() -> Option<Destination>) -> Waiting {
        let wait_log = self.0.borrow().get(&Rc::as_ptr(&caller.cf).cast::<()>()).cloned();
        Waiting(wait_log.and_then(|wait_log| Some((wait_log, to()?, Instant::now()))))
    }

    pub fn open(&self, cf: &Cf, wait_log: WaitLog) -> Entry<'_> {
        self.0.borrow_mut().insert(Rc::as_ptr(cf).cast(), wait_log);
        Entry { among: self, cf: cf.clone() }
    }
}

/// A subrequest that is under way. One that fails is dropped, since its time says nothing of distance.
pub struct Waiting(Option<(WaitLog, Destination, Instant)>);

impl Waiting {
    pub fn end(&self) {
        if let Some((wait_log, to, since)) = &self.0 {
            wait_log.waited(to, *since);
        }
    }

    /// Notes the waits on a connection to the same place.
    pub fn watch(self, connection: Connection) -> Connection {
        match self.0 {
            Some((wait_log, to, _)) => Box::new(Watched::new(connection, wait_log, to)),
            None => connection,
        }
    }
}

/// It holds the `Cf`, so that no other can have that address meanwhile.
pub struct Entry<'a> {
    among: &'a WaitLogs,
    pub cf: Cf,
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        self.among.0.borrow_mut().remove(&Rc::as_ptr(&self.cf).cast::<()>());
    }
}
