//! The Workers that a process serves, as its feed orders them.

use std::cell::{OnceCell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use edge_ingress::{Body, text};
use edge_placement::Placement;
use edge_runtime::{Call, Pool, Worker};
use edgelab_base::Name;
use edgelab_bundle::feed::{Feed, Order, Receipt};
use edgelab_bundle::tail::What;
use edgelab_bundle::{Bundle, Router, Version};
use http::{Request, Response, StatusCode};
use tokio::sync::Notify;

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
}

#[derive(Default)]
pub struct Workers {
    /// Set after the rest, since the pool's Workers call back into this.
    pub pool: OnceCell<Pool>,
    /// Only a server has it.
    pub placement: OnceCell<Rc<Placement>>,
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
    pub async fn follow(&self, feed: &mut Feed<Receipt, Order>) -> Result<bool> {
        while let Some(order) = feed.receive().await.context("cannot read the feed")? {
            let last = order == Order::Serve;
            feed.send(&self.obey(order)).await.context("cannot answer the feed")?;
            if last {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Carries out orders until the feed ends.
    pub async fn follow_to_end(&self, feed: &mut Feed<Receipt, Order>) -> Result<()> {
        while self.follow(feed).await? {}
        Ok(())
    }

    pub fn obey(&self, order: Order) -> Receipt {
        match order {
            Order::Put { version, bundle } => self.put(version, bundle, false)?,
            Order::Try { version, bundle } => self.put(version, bundle, true)?,
            Order::Remove { name } => self.router.borrow_mut().remove(&name),
            Order::Quarantine { version } => _ = self.quarantined.borrow_mut().insert(version),
            Order::Serve => {}
        }
        self.changed.notify_waiters();
        Ok(())
    }

    fn put(&self, version: Version, bundle: Arc<Bundle>, start: bool) -> Receipt {
        let worker = self.pool.get().expect("the pool is set at once").worker(name_hosts(bundle.clone()), version);
        if start {
            worker.warm()?;
        }
        let deployed = Rc::new(Deployed { name: bundle.name.clone(), version, worker });
        self.router.borrow_mut().insert(&bundle, deployed);
        self.newest.replace(Some(bundle.name.clone()));
        Ok(())
    }

    pub fn bundle(&self, name: &Name) -> Option<Arc<Bundle>> {
        self.router.borrow().named(name).map(|deployed| deployed.worker.bundle().clone())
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
        if let Some(deployed) = deployed.filter(|deployed| !self.is_quarantined(deployed)) {
            // If it does not start, its first request says so.
            deployed.worker.warm().ok();
        }
    }

    pub fn is_quarantined(&self, deployed: &Deployed) -> bool {
        self.quarantined.borrow().contains(&deployed.version)
    }

    pub async fn fetch(&self, deployed: &Deployed, request: Request<Body>, call: Call) -> Response<Body> {
        let Deployed { name, version, worker } = deployed;
        let heard =
            self.tail.is_heard(name).then(|| (request.method().to_string(), request.uri().to_string(), Instant::now()));
        let response = if self.is_quarantined(deployed) {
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
            let ms = (began.elapsed().as_micros() as f64) / 1000.0;
            self.tail.tell(name, *version, What::Request { method, url, status: response.status().as_u16(), ms });
        }
        response
    }
}
