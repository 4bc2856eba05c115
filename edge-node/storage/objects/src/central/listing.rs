//! What commands can ask. They see what the core has stored, and never disturb an owner.

use std::collections::BTreeMap;

use edge_calls::{Body, Name, full, json, read_json};
use http::Response;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{Central, tables};
use crate::{Address, ObjectId};

/// An object that is alive, or has stored something.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listing {
    pub worker: Name,
    pub class: String,
    pub namespace: String,
    /// 64 hex digits.
    pub id: String,
    pub name: Option<String>,
    /// A PoP.
    pub home: Name,
    /// A server, while its lease holds.
    pub owner: Option<Name>,
    /// The owner's.
    pub epoch: Option<u64>,
    /// In bytes.
    pub size: u64,
    /// In ms since 1970.
    pub alarm: Option<u64>,
}

impl Listing {
    fn new(Address { worker, class, object, name, .. }: Address, home: Name) -> Self {
        let (id, namespace) = (object.hex(), object.namespace);
        Self { worker, class, namespace, id, name, home, owner: None, epoch: None, size: 0, alarm: None }
    }

    pub fn object(&self) -> Option<ObjectId> {
        let byte = |index: usize| u8::from_str_radix(self.id.get(2 * index..2 * index + 2)?, 16).ok();
        let id = (0..32).map(byte).collect::<Option<Vec<_>>>()?.try_into().ok()?;
        Some(ObjectId { namespace: self.namespace.clone(), id })
    }
}

impl Central {
    pub(super) async fn list(&self) -> Result<Response<Body>, String> {
        let mut objects = BTreeMap::new();
        for record in self.0.disk.run(tables::all).await.map_err(|error| error.to_string())? {
            let (object, size, alarm) = (record.address.object.clone(), record.size(), record.alarm);
            let listing = Listing::new(record.address, record.home);
            objects.insert(object, Listing { size, alarm: alarm.map(|alarm| alarm.at), ..listing });
        }
        let registry = self.0.registry.borrow();
        for (object, (address, epoch)) in self.0.granted.borrow().iter() {
            if let (Some(owner), Some(home)) = (registry.owner(Instant::now(), object), registry.home(object)) {
                let listing =
                    objects.entry(object.clone()).or_insert_with(|| Listing::new(address.clone(), home.clone()));
                (listing.owner, listing.epoch) = (Some(owner.clone()), Some(*epoch));
            }
        }
        let mut objects: Vec<_> = objects.into_values().collect();
        objects.sort_by(|a, b| (&a.worker, &a.class, &a.name).cmp(&(&b.worker, &b.class, &b.name)));
        Ok(Response::new(json(&objects)))
    }

    pub(super) async fn pages(&self, body: Body) -> Result<Response<Body>, String> {
        let object: ObjectId = read_json(body).await.map_err(|error| error.to_string())?;
        let pages = self.0.disk.run(move |file| Ok(tables::load(file, &object)?.0.to_bytes())).await;
        Ok(Response::new(full(pages.map_err(|error| error.to_string())?)))
    }
}
