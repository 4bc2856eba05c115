//! The stores at the core. Each is opened when it is first needed, so one that is not used costs nothing.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::ErrorKind;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use edge_calls::{Answer, Body, Name, Peers, RESET, empty, refuse};
use edgelab_base::StoreKind;
use edgelab_control::event::What;
use edgelab_state::data::DataDir;
use http::{Request, Response, StatusCode};
use tokio::task::spawn_local;

use crate::layout::{Layout, Servers};

pub struct Centrals {
    peers: Peers,
    data: DataDir,
    layout: Layout,
    open: RefCell<BTreeMap<StoreKind, Rc<dyn Answer>>>,
    _lock: File,
}

impl Centrals {
    /// Takes the folder, and answers the calls that come to `peers`.
    pub async fn start(peers: Peers, data: DataDir, layout: Layout) -> Result<Rc<Self>> {
        data.check()?;
        let lock = data.lock().await?;
        let centrals = Rc::new(Self { peers, data, layout, open: RefCell::default(), _lock: lock });
        // This closes any that other users could read.
        centrals.in_use().for_each(|kind| _ = centrals.data.store(kind.name()));
        let served = centrals.clone();
        centrals.peers.serve("/", Rc::new(move |from, request| served.clone().answer(from, request)));
        let is_served = !matches!(centrals.layout.servers, Servers::None);
        for kind in centrals.in_use().filter(|kind| is_served && kind.is_active()) {
            centrals.store(kind).inspect_err(|error| tracing::error!("{error:#}")).ok();
        }
        Ok(centrals)
    }

    pub fn core(&self) -> &Name {
        self.peers.own()
    }

    fn in_use(&self) -> impl Iterator<Item = StoreKind> {
        StoreKind::ALL.iter().copied().filter(|kind| self.data.path().join(kind.name()).exists())
    }

    /// One that cannot be opened, as on a full disk, is tried again at the next call.
    fn store(&self, kind: StoreKind) -> Result<Rc<dyn Answer>> {
        if let Some(store) = self.open.borrow().get(&kind) {
            return Ok(store.clone());
        }
        let store =
            self.open_store(kind).with_context(|| format!("the core cannot open its folder {}/", kind.name()))?;
        self.open.borrow_mut().insert(kind, store.clone());
        Ok(store)
    }

    fn open_store(&self, kind: StoreKind) -> Result<Rc<dyn Answer>> {
        let Layout { limits, site, routers, servers } = &self.layout;
        let folder = self.data.store(kind.name()).map_err(|error| match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => anyhow!("its disk is full"),
            _ => error.into(),
        })?;
        let limit = limits.of(kind);
        Ok(match kind {
            StoreKind::Kv => Rc::new(edge_kv::Central::open(&folder, limit)?),
            StoreKind::R2 => Rc::new(edge_r2::Central::open(&folder, limit)?),
            StoreKind::D1 => {
                let central = edge_d1::Central::open(&folder, limit, site.clone())?;
                central.replicate(self.peers.clone(), routers.clone());
                Rc::new(central)
            }
            StoreKind::Objects => {
                let central = edge_objects::Central::open(&folder, limit)?;
                let pop_map = match servers {
                    Servers::None => return Ok(Rc::new(central)),
                    Servers::InThisProcess(pop_map) => {
                        central.forget_leases();
                        pop_map
                    }
                    Servers::InLab(pop_map, events) => {
                        let events = events.clone();
                        central.record_to(move |event| events.record(ownership(event)));
                        pop_map
                    }
                };
                spawn_local(central.clone().run(self.peers.clone(), pop_map.clone()));
                Rc::new(central)
            }
        })
    }

    pub async fn answer(self: Rc<Self>, from: Name, request: Request<Body>) -> Response<Body> {
        let path = request.uri().path();
        let Some(&kind) = StoreKind::ALL.iter().find(|kind| path.split('/').nth(1) == Some(kind.name())) else {
            return refuse(StatusCode::NOT_FOUND, format!("no store is at {path}"));
        };
        self.pass_on(kind, from, request).await
    }

    async fn pass_on(&self, kind: StoreKind, from: Name, request: Request<Body>) -> Response<Body> {
        match self.store(kind) {
            Ok(store) => store.answer(from, request).await,
            Err(error) => refuse(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")),
        }
    }

    /// Empties every store.
    pub async fn reset(&self) -> Response<Body> {
        for kind in self.in_use() {
            let request = Request::post(RESET).body(empty()).expect("the path is valid");
            let response = self.pass_on(kind, self.core().clone(), request).await;
            if !response.status().is_success() {
                return response;
            }
        }
        Response::new(empty())
    }
}

fn ownership(event: edge_objects::Event<String>) -> What {
    match event {
        edge_objects::Event::Granted { object, server } => What::ObjectGranted { object, server },
        edge_objects::Event::Released { object, server } => What::ObjectReleased { object, server },
        edge_objects::Event::Fenced { object, server } => What::ObjectFenced { object, server },
        edge_objects::Event::Expired { server } => What::LeaseExpired { server },
    }
}
