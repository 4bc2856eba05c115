//! The core's part: the [`Registry`], joined to the clock, the servers and the disk.
//!
//! Heartbeats are answered from memory, so a busy disk costs nobody a lease.

mod disk;
mod listing;
mod tables;
mod waker;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use bytes::Bytes;
use edge_calls::{Answer, Body, LocalBoxFuture, Name, RESET, empty, full, refuse};
use edge_sql::Delta;
use futures::FutureExt;
use http::{Request, Response, StatusCode};
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::messages::{Alarm, Receipt, Roll, Ruling, TO_CORE, ToCore, pack, reply, unpack};
use crate::protocol::{Claim, Event, LEASE, Mark, Registry, Verdict};
use crate::{Address, ObjectId};
use disk::{Disk, Write};
pub use listing::Listing;
use tables::Change;

/// Answers with a JSON array of [`Listing`]s.
pub const LIST: &str = "/objects/list";

/// Takes an [`ObjectId`] as JSON, and answers with the object's whole database as an `edge_sql::Delta`.
pub const PAGES: &str = "/objects/pages";

type Recorder = Box<dyn Fn(Event<String>)>;

#[derive(Clone)]
pub struct Central(Rc<State>);

struct State {
    boot: u32,
    limit: u64,
    disk: Disk,
    registry: RefCell<Registry<ObjectId, Write>>,
    /// The last grant of each object in the registry. One that has stored nothing is known only here.
    granted: RefCell<HashMap<ObjectId, (Address, u64)>>,
    recorder: RefCell<Option<Recorder>>,
}

impl Central {
    /// `limit` is the most bytes that one object may store.
    pub fn open(folder: &Path, limit: u64) -> edge_sql::Result<Self> {
        std::fs::create_dir_all(folder)
            .map_err(|error| edge_sql::Error::Sql(format!("cannot make {}: {error}", folder.display())))?;
        let file = folder.join("objects.db");
        let quiet_until = if file.exists() { Instant::now() + LEASE } else { Instant::now() };
        let (connection, boot) = tables::open(&file)?;
        let (disk, registry) = (Disk::start(connection), Registry::new(boot, quiet_until).into());
        Ok(Self(Rc::new(State { boot, limit, disk, registry, granted: RefCell::default(), recorder: None.into() })))
    }

    /// For a core that shares its process with its only server, and so has outlived every lease. Call it at once.
    pub fn forget_leases(&self) {
        self.0.registry.replace(Registry::new(self.0.boot, Instant::now()));
    }

    /// `record` is given each change of owner, with the object as a person would name it.
    pub fn record_to(&self, record: impl Fn(Event<String>) + 'static) {
        self.0.recorder.replace(Some(Box::new(record)));
    }

    /// Discards every object. Returns once no former owner can reply.
    pub async fn reset(&self) -> Result<(), String> {
        let quiet_until = self.0.registry.borrow_mut().revoke_all();
        self.0.granted.take();
        self.0.disk.run(tables::clear).await.map_err(|error| error.to_string())?;
        tokio::time::sleep_until(quiet_until).await;
        Ok(())
    }

    async fn handle(&self, from: Name, request: Request<Body>) -> Result<Response<Body>, String> {
        match request.uri().path() {
            TO_CORE => {}
            LIST => return self.list().await,
            PAGES => return self.pages(request.into_body()).await,
            RESET => return self.reset().await.map(|()| Response::new(empty())),
            path => return Ok(refuse(StatusCode::NOT_FOUND, format!("nothing serves {path}"))),
        }
        match unpack(request.into_body()).await? {
            (ToCore::Heartbeat(session), _) => {
                let (mut registry, now) = (self.0.registry.borrow_mut(), Instant::now());
                Ok(reply(&Roll { term: registry.heartbeat(now, &from, session), present: registry.present(now) }))
            }
            (ToCore::Claim(address, claim), _) => self.claim(address, claim).await.map_err(|error| error.to_string()),
            (ToCore::Commit(address, mark, alarm), pages) => Ok(reply(&self.commit(address, mark, alarm, pages).await)),
            (ToCore::Release(object, epoch), _) => {
                self.0.registry.borrow_mut().release(&object, epoch);
                self.record();
                Ok(reply(&()))
            }
        }
    }

    async fn claim(&self, address: Address, claim: Claim) -> edge_sql::Result<Response<Body>> {
        let (State { registry, disk, limit, .. }, object) = (&*self.0, address.object.clone());
        let known = registry.borrow().home(&object).cloned();
        let home = match (known, object.clone()) {
            (None, object) => disk.run(move |file| tables::home(file, &object)).await?,
            (known, _) => known,
        };
        let verdict = registry.borrow_mut().claim(Instant::now(), &object, &claim, home.as_ref());
        let Verdict::Granted(grant) = verdict else {
            return Ok(reply(&Ruling { verdict, alarm: None, limit: *limit }));
        };
        self.0.granted.borrow_mut().insert(object.clone(), (address, grant.epoch.0));
        self.record();
        let limit = *limit;
        let load = move |file: &mut _| {
            let (pages, alarm) = tables::load(file, &object)?;
            Ok(pack(&Ruling { verdict, alarm, limit }, &pages.to_bytes()))
        };
        Ok(Response::new(full(disk.run(load).await?)))
    }

    async fn commit(&self, address: Address, mark: Mark, alarm: Option<Alarm>, pages: Bytes) -> Receipt {
        let delta = match Delta::from_bytes(pages) {
            Ok(delta) => delta,
            Err(error) => return Receipt::Refused(error.to_string()),
        };
        let (object, (done, outcome)) = (address.object.clone(), oneshot::channel());
        let Some(home) = self.0.registry.borrow().home(&object).cloned() else { return Receipt::Fenced };
        let write = Write { change: Change { address, home, mark, delta, alarm }, done };
        let ready = self.0.registry.borrow_mut().commit(&object, mark, write);
        ready.into_iter().for_each(|write| self.0.disk.write(write));
        match outcome.await {
            Ok(Ok(())) => Receipt::Stored,
            Ok(Err(edge_sql::Error::Full)) => Receipt::Refused("its disk is full.".into()),
            Ok(Err(error)) => Receipt::Refused(error.to_string()),
            // The registry has dropped it, or has been sent it again.
            Err(_) => Receipt::Fenced,
        }
    }

    fn record(&self) {
        let events = self.0.registry.borrow_mut().take_events();
        let Some(record) = &*self.0.recorder.borrow() else { return };
        let label = |object: ObjectId| match self.0.granted.borrow().get(&object) {
            Some((Address { name: Some(name), .. }, _)) => format!("{} {name:?}", object.namespace),
            _ => object.to_string(),
        };
        events.into_iter().for_each(|event| record(event.map(label)));
    }
}

impl Answer for Central {
    fn answer(&self, from: Name, request: Request<Body>) -> LocalBoxFuture<'static, Response<Body>> {
        let central = self.clone();
        let failure = |error| refuse(StatusCode::INTERNAL_SERVER_ERROR, error);
        async move { central.handle(from, request).await.unwrap_or_else(failure) }.boxed_local()
    }
}
