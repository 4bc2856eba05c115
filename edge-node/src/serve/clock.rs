//! Starts a Worker's work with no request.
//!
//! Every server that has the Worker tells one Durable Object, which acts once (js/work/clock.js in the runtime).
//! So no server is in charge, and any one that is left will do.

use std::rc::Rc;
use std::time::{Duration, SystemTime};

use edge_http::{Body, full};
use edge_objects::Objects;
use edge_runtime::{Call, Caller, Target};
use edgelab_base::Name;
use edgelab_bundle::assets::Hash;
use edgelab_bundle::work::{CLOCK, Cron, EVENTS, SYSTEM, Trigger};
use futures::future::join_all;
use http::{Request, Response};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::objects;
use super::workers::{Deployed, Workers};

const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// By then the next minute has its turn.
const LATEST_TICK: Duration = Duration::from_secs(50);
/// The wall clock can be set, and timers do not follow it.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Clock {
    pub objects: Objects,
    /// Under `dev`, a trigger fires only when the user asks.
    pub ticks: bool,
}

impl Clock {
    /// Runs until the version is replaced.
    pub async fn keep(self, workers: Rc<Workers>, deployed: Rc<Deployed>) {
        let (bundle, name) = (deployed.worker.bundle(), &deployed.name);
        // Messages may have been waiting for a consumer.
        let wakes = bundle.consumers.keys().map(|queue| self.tell(&workers, name, json!({ "queue": queue })));
        let ticks = bundle.triggers.iter().filter(|_| self.ticks).map(|trigger| self.tick(&workers, name, trigger));
        tokio::select! {
            _ = futures::future::join(join_all(wakes), join_all(ticks)) => {}
            () = workers.replaced(&deployed) => {}
        }
    }

    async fn tick(&self, workers: &Workers, worker: &Name, Trigger { cron, workflow }: &Trigger) {
        let Ok(schedule) = cron.parse::<Cron>() else { return };
        while let Some(due) = schedule.next_after(SystemTime::now()) {
            while let Ok(left) = due.duration_since(SystemTime::now()) {
                sleep(left.min(LONGEST_SLEEP)).await;
            }
            let time = due.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
            let news = json!({ "worker": worker, "cron": cron, "workflow": workflow, "time": time });
            if timeout(LATEST_TICK, self.tell(workers, worker, news)).await.is_err() {
                tracing::warn!("the trigger {cron:?} of {worker} is out of reach from this server");
            }
        }
    }

    /// Tries until the object has heard.
    async fn tell(&self, workers: &Workers, worker: &Name, news: Value) {
        let system: Name = SYSTEM.parse().expect("it is a name");
        loop {
            let id = Hash::of(worker.as_bytes()).to_string().repeat(2);
            let to = Target::Object { worker: system.clone(), class: CLOCK.into(), id, name: None, hint: None };
            let from = Caller { worker: system.clone(), depth: 0, cf: Rc::new(|| "{}".into()) };
            let request = Request::post("https://clock.invalid/").header("cf-object-visit", "fetch 0 1 0");
            let request = request.body(full(news.to_string())).expect("its parts are constants");
            match objects::call(&self.objects, workers, from, to, request).await {
                Ok(response) if response.status().is_success() => return,
                _ => sleep(RETRY_PAUSE).await,
            }
        }
    }
}

/// Where `dev` runs a Worker's `scheduled` handler, as wrangler does.
pub fn is_trigger_path(request: &Request<Body>) -> bool {
    matches!(request.uri().path(), "/cdn-cgi/local/scheduled" | "/cdn-cgi/handler/scheduled")
}

pub async fn trigger(workers: &Workers, deployed: &Deployed, request: Request<Body>, call: Call) -> Response<Body> {
    workers.fetch(deployed, request, Call { entrypoint: Some(EVENTS.into()), ..call }).await
}
