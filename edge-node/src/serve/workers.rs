//! The Workers that a process serves, as its feed orders them.

use std::cell::{OnceCell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use edge_ingress::{Body, text};
use edge_placement::Placement;
use edge_runtime::{Call, Pool, RpcCall, Worker};
use edgelab_base::Name;
use edgelab_bundle::assets::Contents;
use edgelab_bundle::feed::{Feed, Order, Receipt};
use edgelab_bundle::tail::What;
use edgelab_bundle::{Bundle, Router, Version};
use http::{Request, Response, StatusCode};
use tokio::sync::Notify;

use super::clock::Clock;
use super::hyperdrive::name_hosts;
use super::tail::Tail;
use super::wait_logs::WaitLogs;

/// How many Workers one request may pass through.
pub const LONGEST_CHAIN: u8 = 16;

/// One version of a Worker. A request keeps it, so a deployment never takes it from under one.
pub struct Deployed {
    pub name: Name,
    pub version: Version,
    pub worker: Worker,
    pub site: Option<edge_assets::Site>,
}

impl Deployed {
    /// Its static files, if a request is for those.
    pub fn site_for(&self, request: &Request<Body>, call: &Call) -> Option<&edge_assets::Site> {
        let is_plain = || call.entrypoint.is_none() && request.extensions().get::<RpcCall>().is_none();
        self.site.as_ref().filter(|site| is_plain() && site.takes(request))
    }
}

#[derive(Default)]
pub struct Workers {
    /// Set after the rest, since the pool's Workers call back into this.
    pub pool: OnceCell<Pool>,
    /// Only a server has it.
    pub placement: OnceCell<Rc<Placement>>,
    /// Only a process that has the stores has it.
    pub clock: OnceCell<Clock>,
    /// The static files of all Workers.
    pub files: RefCell<Contents>,
    pub wait_logs: WaitLogs,
    pub tail: Tail,
    pub router: RefCell<Router<Rc<Deployed>>>,
    /// The one that was put last.
    pub newest: RefCell<Option<Name>>,
    quarantined: RefCell<HashSet<Version>>,
    changed: Notify,
}

impl Workers {
    /// Carries out orders up to the next `Serve`. False if the feed ended instead.
    pub async fn follow(self: &Rc<Self>, feed: &mut Feed<Receipt, Order>) -> Result<bool> {
        while let Some(order) = feed.receive().await.context("cannot read the feed")? {
            let last = order == Order::Serve;
            if let Order::Files(places) = &order {
                let files = feed.take_files(places.clone()).await.context("cannot take the static files")?;
                self.files.replace(files);
            }
            let code = match &order {
                Order::Compile(bundle) => Some(self.pool().compile(bundle)?),
                _ => None,
            };
            feed.send(&self.obey(order)).await.context("cannot answer the feed")?;
            if let Some(code) = code {
                feed.send_code(&code).await.context("cannot answer the feed")?;
            }
            if last {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Carries out orders until the feed ends.
    pub async fn follow_to_end(self: &Rc<Self>, feed: &mut Feed<Receipt, Order>) -> Result<()> {
        while self.follow(feed).await? {}
        Ok(())
    }

    pub fn obey(self: &Rc<Self>, order: Order) -> Receipt {
        match order {
            Order::Put { version, bundle } => self.put(version, bundle, false)?,
            Order::Try { version, bundle } => self.put(version, bundle, true)?,
            Order::Remove { name } => self.router.borrow_mut().remove(&name),
            Order::Quarantine { version } => _ = self.quarantined.borrow_mut().insert(version),
            Order::Compile(_) | Order::Files(_) | Order::Serve => {}
        }
        self.changed.notify_waiters();
        Ok(())
    }

    fn pool(&self) -> &Pool {
        self.pool.get().expect("the pool is set at once")
    }

    fn put(self: &Rc<Self>, version: Version, bundle: Arc<Bundle>, start: bool) -> Receipt {
        let bundle = name_hosts(bundle);
        let worker = self.pool().worker(bundle.clone(), version);
        if start && bundle.has_script() {
            worker.warm()?;
        }
        let deployed =
            Rc::new(Deployed { name: bundle.name.clone(), version, worker, site: edge_assets::Site::of(&bundle) });
        self.router.borrow_mut().insert(&bundle, deployed.clone());
        if let Some(clock) = self.clock.get() {
            tokio::task::spawn_local(clock.clone().keep(self.clone(), deployed));
        }
        self.newest.replace(Some(bundle.name.clone()));
        Ok(())
    }

    pub fn bundle(&self, name: &Name) -> Option<Arc<Bundle>> {
        self.router.borrow().named(name).map(|deployed| deployed.worker.bundle().clone())
    }

    /// The first Worker of which `find` finds something.
    pub fn search<T>(&self, find: impl Fn(&Bundle) -> Option<&T>) -> Option<(Name, T)>
    where
        T: Clone,
    {
        self.router.borrow().all().find_map(|it| Some((it.name.clone(), find(it.worker.bundle())?.clone())))
    }

    /// Waits until a version has been removed, or another has taken its place.
    pub async fn replaced(&self, old: &Rc<Deployed>) {
        while self.router.borrow().named(&old.name).is_some_and(|deployed| Rc::ptr_eq(deployed, old)) {
            self.changed.notified().await;
        }
    }

    /// The Worker whose route or name a request's URL has.
    pub fn find(&self, request: &Request<Body>) -> Option<Rc<Deployed>> {
        let uri = request.uri();
        let host = uri.host()?.trim_end_matches('.').to_ascii_lowercase();
        self.router.borrow().find(&host, uri.path_and_query()?.as_str()).cloned()
    }

    /// Starts the isolate that a client will most likely want, while its handshake crosses the network.
    pub fn expect(&self, host: &str) {
        let deployed = self.router.borrow().guess(&host.to_ascii_lowercase()).cloned();
        if let Some(deployed) = deployed.filter(|it| it.worker.bundle().has_script() && !self.is_quarantined(it)) {
            // If it does not start, its first request says so.
            deployed.worker.warm().ok();
        }
    }

    pub fn is_quarantined(&self, deployed: &Deployed) -> bool {
        self.quarantined.borrow().contains(&deployed.version)
    }

    pub async fn fetch(&self, deployed: &Deployed, request: Request<Body>, call: Call) -> Response<Body> {
        let Deployed { name, version, worker, .. } = deployed;
        let heard = self.tail.is_heard(name).then(|| (request.method().clone(), request.uri().clone(), Instant::now()));
        let response = if let Some(site) = deployed.site_for(&request, &call) {
            site.fetch(&request, &self.files.borrow())
        } else if self.is_quarantined(deployed) {
            let message =
                format!("Version {version} of {name} is in quarantine here: it brought down the serving process.");
            self.tail.tell(name, *version, What::Exception { message });
            text(StatusCode::SERVICE_UNAVAILABLE, "error code: 1102\n")
        } else if call.depth >= LONGEST_CHAIN {
            let message = format!("The request has passed through {LONGEST_CHAIN} Workers, so it is taken for a loop.");
            self.tail.tell(name, *version, What::Exception { message });
            text(StatusCode::LOOP_DETECTED, "error code: 1019\n")
        } else {
            worker.fetch(request, call).await
        };
        if let Some((method, url, began)) = heard {
            self.tail.tell_request(deployed, &method, &url, response.status(), began.elapsed());
        }
        response
    }
}
