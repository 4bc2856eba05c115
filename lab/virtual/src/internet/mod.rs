//! A trial on a whole Internet. A [`Lab`] of the file's own routers finds out about each fault by its timers, the ASes
//! pass the news on, and at each tick every user's packet is followed along the routes of that moment.

mod bgp;
mod costs;
mod users;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Result, ensure};
use edgelab_base::Timestamp;
use edgelab_model::Model;
use edgelab_model::capacity::{Demand, Loads};
use edgelab_model::internet::{Live, World};
use edgelab_probe::{Series, millis};
use edgelab_topology::demand::User;
use edgelab_topology::fault::{Effect, Offer};
use edgelab_topology::internet::Internet;
use serde::{Deserialize, Serialize};

use self::bgp::Bgp;
pub use self::costs::Cost;
use self::costs::Window;
pub(crate) use self::users::Landing;
use self::users::{FLOWS, Ground, Users};
use crate::lab::{Lab, Reception};
use crate::{BEGINNING, Played, Script};

/// What became of all users in one trial.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Followed {
    /// For each step. Steps at the same time have the same.
    pub costs: Vec<Cost>,
    /// The first tick, and each at which these shares changed.
    pub moments: Vec<Moment>,
}

/// The users without service at one time, as shares of all their weight.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moment {
    pub t_ms: f64,
    pub black_hole_percent: f64,
    pub loop_percent: f64,
    /// Demand that arrives, and that a capacity or a filter drops.
    #[serde(default)]
    pub overload_percent: f64,
}

/// Follows every user to the `series`' address, at each time that it would send a probe. Also gives the events and
/// readings of the file's own routers.
pub fn follow(script: &Script, internet: &Internet, series: &Series) -> Result<(Followed, Played)> {
    follow_to_the_end(script, internet, series).map(|(followed, played, _)| (followed, played))
}

/// Also gives where each user is at the end.
pub(crate) fn follow_to_the_end(
    script: &Script,
    internet: &Internet,
    series: &Series,
) -> Result<(Followed, Played, Vec<Landing>)> {
    let (plan, service) = (script.plan, series.target.address);
    let model = Model::new(plan);
    let (world, mut lab) = (World::new(&model, internet), Lab::converged(&model, script, &[]));
    let mut effects = script.steps.iter().flat_map(|(_, fault)| fault.effects(plan));
    let can_leak = effects.any(|effect| matches!(effect, Effect::Offer { offer: Some(Offer::Leaked), .. }));
    let nets = script.nets_around(service.ip());
    let mut bgp =
        Bgp::new(Live::new(&world, service.ip(), nets.clone(), can_leak), nets.len(), script, &internet.paces);
    ensure!(bgp.settle(&lab.known()), "the routes never settle, even before the first step");

    let mut users = Users::new(&bgp.live, &model);
    users.follow(&bgp.live, plan, &ground(&lab, script, service));
    let end = BEGINNING + series.every * series.count;
    let load = script.has_load().then(|| (world.users(), service.ip()));
    let mut trial = Trial { script, bgp, users, load, loads: None, window: None, followed: Followed::default() };
    let (mut ticks, mut meter_times) = (series.schedule(BEGINNING).peekable(), script.meter_times(end).peekable());
    loop {
        let (conditions, ground, mut has_news) = (lab.known(), ground(&lab, script, service), true);
        let policies = trial.bgp.live.policies(&conditions);
        trial.bgp.learn(&conditions, &policies);
        trial.users.forget_all();
        let change = loop {
            let stop = meter_times.peek().copied().unwrap_or(end);
            let change = lab.run_to_change(stop);
            // A tick at the time of a step already sees it.
            while let Some(tick) = ticks.next_if(|&tick| tick < change.unwrap_or(stop)) {
                has_news |= trial.run_until(tick + Duration::from_nanos(1), &policies);
                if std::mem::take(&mut has_news) {
                    trial.tick(tick, &ground);
                }
            }
            has_news |= trial.run_until(change.unwrap_or(stop), &policies);
            if change.is_some() || meter_times.next().is_none() {
                break change;
            }
            trial.loads.iter().for_each(|loads| lab.meter(loads));
        };
        let Some(now) = change else { break };
        let is_new_step =
            |&(at, _): &(Timestamp, _)| at == now && trial.window.as_ref().is_none_or(|it| it.start < now);
        if script.steps.iter().any(is_new_step) {
            trial.close_window(now);
            trial.window = Some(Window::new(now, &trial.users));
        }
    }
    trial.close_window(end);
    let Trial { followed, users, .. } = trial;
    Ok((followed, lab.finish(), users.landings))
}

struct Trial<'a, 's> {
    script: &'s Script<'s>,
    bgp: Bgp<'a>,
    users: Users,
    /// If there is load: who sends it and where to, and what the last tick made of it.
    load: Option<(Vec<User<'a>>, IpAddr)>,
    loads: Option<Loads>,
    /// That of the last step.
    window: Option<Window>,
    followed: Followed,
}

impl Trial<'_, '_> {
    /// Returns whether any AS changed its exits.
    fn run_until(&mut self, end: Timestamp, policies: &[edgelab_model::bgp::Policy]) -> bool {
        let mut has_news = false;
        self.bgp.run_until(end, policies, |routers| {
            self.users.forget(routers);
            has_news = true;
        });
        has_news
    }

    fn tick(&mut self, now: Timestamp, ground: &Ground) {
        let plan = self.script.plan;
        self.users.follow(&self.bgp.live, plan, ground);
        let demand = self.load.as_ref().map(|(users, address)| Demand::new(plan, &ground.strain, users, *address));
        self.loads = demand.map(|demand| demand.weigh(&self.users.arrivals, &ground.fleets));
        let overload_percent = self.loads.as_ref().map_or(0.0, |loads| self.users.percent_dropped(&loads.served));
        self.window.iter_mut().for_each(|window| window.look(now, &self.users));
        let [black_hole_percent, loop_percent] =
            [Landing::BlackHole, Landing::Loop].map(|it| self.users.percent_at(it));
        let moment = Moment { t_ms: millis(now.since(BEGINNING)), black_hole_percent, loop_percent, overload_percent };
        if self.followed.moments.last().is_none_or(|last| Moment { t_ms: moment.t_ms, ..*last } != moment) {
            self.followed.moments.push(moment);
        }
    }

    fn close_window(&mut self, end: Timestamp) {
        let activity = self.bgp.take_activity();
        if let Some(window) = self.window.take() {
            let steps = self.script.steps.iter().filter(|&&(at, _)| at == window.start).count();
            let cost = window.close(end, &self.users, &activity, self.script.plan);
            self.followed.costs.extend(std::iter::repeat_n(cost, steps));
        }
    }
}

fn ground(lab: &Lab, script: &Script, service: SocketAddr) -> Ground {
    let pop = |index| {
        let client = |flow| SocketAddr::new(IpAddr::V4(Ipv4Addr::from_bits(flow as u32)), 32_768 + flow as u16);
        let is_answered = |flow| matches!(lab.reception(index, [client(flow), service]), Reception::Answered(_));
        (lab.lingers(index, service.ip()), std::array::from_fn::<_, FLOWS, _>(is_answered))
    };
    let pops = (0..script.plan.pops.len()).map(pop).collect();
    Ground { broken: lab.broken(), pops, strain: lab.strain().clone(), fleets: lab.fleets(service.ip()) }
}
