//! The server's [`Holder`], joined to the clock, the core and the ownerships that wait on it.

use std::cell::{RefCell, RefMut};
use std::collections::HashMap;
use std::rc::Rc;

use bytes::Bytes;
use edge_calls::{Body, Peers};
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::{Ended, Ownership};
use crate::ObjectId;
use crate::messages::{TO_CORE, send, unpack};
use crate::protocol::{Holder, Session};

pub struct Lease {
    peers: Peers,
    holder: RefCell<Holder<ObjectId>>,
    pub ownerships: RefCell<HashMap<ObjectId, Rc<Ownership>>>,
}

impl Lease {
    pub fn new(peers: Peers) -> Rc<Self> {
        let holder = Holder::new(Session(rand::random()), Instant::now());
        Rc::new(Self { peers, holder: holder.into(), ownerships: RefCell::default() })
    }

    pub fn holder(&self) -> RefMut<'_, Holder<ObjectId>> {
        self.holder.borrow_mut()
    }

    /// Makes a change that can renew the lease or lose it, and tells the ownerships.
    pub fn update<T>(&self, change: impl FnOnce(&mut Holder<ObjectId>) -> T) -> T {
        let outcome = change(&mut self.holder());
        let lost = self.holder().take_lost();
        for object in lost {
            let ownership = self.ownerships.borrow().get(&object).cloned();
            ownership.inspect(|ownership| ownership.end(Ended::Fenced));
        }
        outcome
    }

    pub fn wake_ownerships(&self) {
        self.ownerships.borrow().values().for_each(|ownership| ownership.wake());
    }

    pub async fn send(&self, message: Bytes) -> Result<Body, String> {
        send(&self.peers, self.peers.core().ok_or("this lab has no core")?, TO_CORE, message).await
    }

    pub async fn ask<T: DeserializeOwned>(&self, message: Bytes) -> Result<T, String> {
        Ok(unpack(self.send(message).await?).await?.0)
    }
}
