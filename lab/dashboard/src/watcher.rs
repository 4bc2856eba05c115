//! Watching a lab: everything that is measured or read ends in a [`View`].

use std::cell::RefCell;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use edgelab_base::Timestamp;
use edgelab_control::event::Event;
use edgelab_control::message::InitRequest;
use edgelab_control::{Lab, fault, journal, revision, socket};
use edgelab_probe::{Probe, Reuse, Series, Target};
use edgelab_state::log::Follower;
use edgelab_topology::fault::{Fault, FaultState};
use edgelab_topology::plan::NodeId;
use futures::future::try_join_all;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use crate::actions::Actions;
use crate::faults::Shown;
use crate::forecast::Forecast;
use crate::paths;
use crate::track::{Track, moment};
use crate::view::{self, View};

/// All clients together send at most one probe in this time, and each at most one in the next.
const PROBE_GAP: Duration = Duration::from_millis(4);
const FASTEST_PROBES: Duration = Duration::from_millis(10);
/// An experiment's default.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
/// How often a change of catchment is looked for, and how often all else is brought up to date.
const GLANCE: Duration = Duration::from_millis(25);
const REFRESH: Duration = Duration::from_millis(200);
/// The load that is shown is the mean of this long.
const LOAD_WINDOW: Duration = Duration::from_millis(700);
const KEPT_EVENTS: usize = 200;

pub struct Watcher {
    pub address: IpAddr,
    pub every: Duration,
    lab: Arc<Lab>,
    probes: Vec<Probe>,
    observed: Observed,
}

/// What is known of the lab so far.
struct Observed {
    start: Timestamp,
    tracks: Vec<Track>,
    paths: Vec<Vec<NodeId>>,
    actions: Actions,
    /// As of the journal's last entry.
    forecast: Forecast,
    /// Those that the view has.
    faults: FaultState,
    journal: Follower,
    logs: Vec<Follower>,
    refreshed: Timestamp,
    views: watch::Sender<View>,
}

impl Watcher {
    pub async fn start(lab: Arc<Lab>, views: watch::Sender<View>) -> Result<Self> {
        let plan = &lab.plan;
        let target = Target::echo(plan, None, None)?;
        let (address, clients) = (target.address.ip(), plan.clients().count() as u32);
        let every = (PROBE_GAP * clients).max(FASTEST_PROBES);
        // Each probe is a new flow, so that the loss of any one server shows.
        let series = Series::new(target, Reuse::Fresh, every, u32::MAX, PROBE_TIMEOUT);
        lab.record_routes().await?;
        let mut probes = try_join_all(plan.clients().map(|(id, _)| Probe::prepare(&lab, id, series.clone()))).await?;
        let paths = paths::walk(&lab, address).await;

        let (start, mut tracks) = (Timestamp::now(), Vec::new());
        for (((_, client), probe), turn) in plan.clients().zip(&mut probes).zip(0..) {
            let first = start + every * turn / clients;
            probe.start(first).await?;
            tracks.push(Track::new(client.name.to_string(), first, every));
        }
        let mut observed = Observed {
            start,
            tracks,
            paths,
            actions: Actions::new(start, clients as usize),
            forecast: Forecast::under(plan, fault::in_force(&lab.state)?),
            faults: FaultState::default(),
            journal: Follower::from_start(journal::path(&lab.state)),
            logs: plan.nodes.iter().map(|node| Follower::from_end(lab.state.events(&node.name))).collect(),
            refreshed: Timestamp::default(),
            views,
        };
        observed.glance(&lab, start);
        Ok(Self { address, every, lab, probes, observed })
    }

    /// Returns the lab once it has another Plan, or the reason why it cannot go on.
    pub async fn run(self) -> Result<Lab> {
        let (lab, observed, stirred) = (&*self.lab, &RefCell::new(self.observed), Notify::new());
        let listen = self.probes.into_iter().enumerate().map(async |(index, mut probe)| {
            while let Some(sample) = probe.next().await? {
                observed.borrow_mut().tracks[index].record(sample);
            }
            Err::<(), _>(anyhow!("the probes have run out; start the dashboard again"))
        });
        let follow_paths = async {
            loop {
                // Not every change of route leaves an event: a client's own does not.
                timeout(Duration::from_secs(1) * lab.plan.slowdown(), stirred.notified()).await.ok();
                let paths = paths::walk(lab, self.address).await;
                observed.borrow_mut().paths = paths;
                sleep(GLANCE * lab.plan.slowdown()).await;
            }
        };
        let follow_load = async {
            loop {
                sleep(REFRESH * lab.plan.slowdown()).await;
                let load =
                    lab.levels_since(Timestamp::now() - LOAD_WINDOW * lab.plan.slowdown()).await.unwrap_or_default();
                // It goes out with the next refresh.
                observed.borrow().views.send_if_modified(|view| {
                    view.load = load;
                    false
                });
            }
        };
        let publish = async {
            loop {
                sleep(GLANCE).await;
                if observed.borrow_mut().glance(lab, Timestamp::now()) {
                    stirred.notify_one();
                }
            }
        };
        let revised = async {
            let mut seen = None;
            while socket::call(&lab.state, "wire", &InitRequest::Status).await.is_ok() {
                let published = revision::published_at(&lab.state);
                if std::mem::replace(&mut seen, published) != published
                    && let Ok(now) = Lab::open(lab.state.clone())
                    && now.plan != lab.plan
                {
                    return Ok(now);
                }
                sleep(REFRESH).await;
            }
            Err(anyhow!("lab `{}` has gone", lab.plan.name))
        };
        // The probes are the first to end with a lab, so their failure counts only if the lab outlives them.
        let failure = async {
            let Err(failure) = try_join_all(listen).await else { return std::future::pending().await };
            sleep(Duration::from_secs(2)).await;
            failure
        };
        tokio::select! {
            outcome = revised => outcome,
            failure = failure => Err(failure),
            never = follow_paths => never,
            never = follow_load => never,
            never = publish => never,
        }
    }
}

impl Observed {
    /// Publishes a view if one is due or the catchment has changed. Returns whether routes may have changed.
    fn glance(&mut self, lab: &Lab, now: Timestamp) -> bool {
        let client = |(track, path): (&Track, &Vec<NodeId>)| view::Client {
            name: track.client.clone(),
            reach: track.reach(now),
            path: path.iter().map(|&node| lab.plan[node].name.to_string()).collect(),
        };
        let clients = Vec::from_iter(self.tracks.iter().zip(&self.paths).map(client));
        let moved = {
            let shown = &self.views.borrow().clients;
            shown.iter().zip(&clients).any(|(old, new)| old.reach.pop != new.reach.pop || old.path != new.path)
        };
        let (faulted, due) = (self.read_journal(lab), now.since(self.refreshed) >= REFRESH);
        if !(moved || faulted || due) {
            return false;
        }
        let mut events = Vec::new();
        if due {
            self.refreshed = now;
            self.actions.measure(&mut self.tracks, now);
            events.extend(self.logs.iter_mut().flat_map(Follower::news::<Event>));
            events.sort_by_key(|event| event.at);
        }
        let stirred = moved || faulted || !events.is_empty();
        self.views.send_modify(|view| {
            (view.now_ms, view.clients) = (moment(now, self.start), clients);
            // A fault can end with no entry in the journal, as a restart does.
            if let Some(faults) = fault::in_force(&lab.state).ok().filter(|faults| *faults != self.faults) {
                view.faults = Arc::new(Shown::all(&faults, &lab.plan));
                self.faults = faults;
            }
            if *view.actions != self.actions.latest {
                view.actions = Arc::new(self.actions.latest.clone());
            }
            for Event { at, node, what } in events {
                let kept = Arc::make_mut(&mut view.events);
                let id = kept.back().map_or(1, |last| last.id + 1);
                kept.push_back(view::Event { id, at_ms: moment(at, self.start), node, what });
                kept.drain(..kept.len().saturating_sub(KEPT_EVENTS));
            }
        });
        stirred
    }

    /// Returns whether it had anything new.
    fn read_journal(&mut self, lab: &Lab) -> bool {
        let entries: Vec<journal::Entry> = self.journal.news();
        for entry in entries.iter().filter(|entry| entry.version == journal::VERSION) {
            let fault = Fault::parse(&entry.words, &lab.plan).ok().filter(|_| entry.at >= self.start);
            let bearing = fault.map(|fault| self.forecast.take(&lab.plan, &fault)).unwrap_or_default();
            self.actions.add(&lab.plan.name, entry.at, entry.words.clone(), bearing, &self.tracks);
        }
        !entries.is_empty()
    }
}
