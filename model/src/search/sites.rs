//! Where to add a PoP, and on which carrier.
//!
//! Distance alone picks the candidates. They are then all added to one copy of the file, and the model is run with
//! each announcing in turn, since a nearer site saves nothing if BGP sends nobody there.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use edgelab_base::Name;
use edgelab_topology::place::{LAST_MILE, Site};
use edgelab_topology::plan::{Announcement, NodeId, Plan, Pop, Relation};
use edgelab_topology::yaml::Plain;
use serde::Serialize;

use crate::internet::Progress;
use crate::outlook::tidy;
use crate::study::{Care, Outcome, Study};
use crate::{BadScenario, Scenario, Subject, millis};

/// How many are tried, of those that the user does not name.
const SITES: usize = 24;
const CARRIERS: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub site: Site,
    pub carrier: String,
}

/// What one candidate would change.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gain {
    pub site: String,
    pub city: &'static str,
    pub carrier: String,
    /// From the mean round trip of all demand that is answered both before and after. It can be less than nothing.
    pub saved_ms: f64,
    /// The demand that it would draw, and the demand that all PoPs would then drop.
    pub load: f64,
    pub dropped: f64,
}

impl Subject<'_, '_> {
    /// Each site with each carrier. If none of either is named, the most promising are chosen.
    pub fn candidates(
        self,
        scenario: &Scenario,
        sites: &[Site],
        carriers: &[String],
    ) -> Result<Vec<Candidate>, BadScenario> {
        let (plan, mut present) = (self.plan(), self.carriers());
        let is_named = |carrier: &String| carriers.iter().any(|own| own.eq_ignore_ascii_case(carrier));
        if let Some(unknown) =
            carriers.iter().find(|it| !present.values().flatten().any(|own| own.eq_ignore_ascii_case(it)))
        {
            let unknown = edgelab_topology::yaml::quote(unknown);
            return Err(BadScenario(format!(
                "{unknown} is neither a transit of the file nor an AS that has customers"
            )));
        }
        for (&site, there) in &mut present {
            there.retain(|carrier| (carriers.is_empty() || is_named(carrier)) && !is_bought(plan, site, carrier));
            there.truncate(CARRIERS.max(carriers.len()));
        }
        present.retain(|_, there| !there.is_empty());
        let chosen = match sites {
            [] => self.study(scenario, |study| self.promising(study, present.keys().copied().collect()))?,
            named => named.to_vec(),
        };
        let at = |site: Site| {
            let nearest = present.iter().min_by_key(|(other, _)| site.gap_to(**other)).map(|(_, there)| &there[..]);
            let names = if sites.is_empty() || carriers.is_empty() { nearest.unwrap_or_default() } else { carriers };
            names.iter().map(move |carrier| Candidate { site, carrier: carrier.clone() })
        };
        Ok(chosen.into_iter().flat_map(at).collect())
    }

    /// At each site, those that sell transit there: the file's own, and then the ASes with most customers.
    fn carriers(self) -> BTreeMap<Site, Vec<String>> {
        let (plan, mut present) = (self.plan(), BTreeMap::<_, Vec<_>>::new());
        let internet = if let Self::World(world) = self { Some(world.internet()) } else { None };
        for transit in
            plan.transits.iter().filter(|it| internet.is_none_or(|internet| internet.graph.find(it.asn).is_none()))
        {
            let places = transit.routers.iter().filter_map(|&router| plan[router].place.as_ref());
            places.for_each(|place| present.entry(Site::of(place)).or_default().push(transit.name.to_string()));
        }
        if let Some(internet) = internet {
            let customers = |&id: &_| internet.graph.neighbours(id, Relation::Customer).len();
            let mut ases = Vec::from_iter(internet.graph.ids().filter(|id| customers(id) > 0));
            ases.sort_by_key(|id| Reverse(customers(id)));
            for id in ases {
                let name = internet.graph.asn(id).to_string();
                internet.sites[id.index()].iter().for_each(|&site| present.entry(site).or_default().push(name.clone()));
            }
        }
        present
    }

    /// The sites that would save most if every user went straight to them. Each is taken to win half of that, so that
    /// the next is seldom its neighbour.
    fn promising(self, study: &Study, mut open: Vec<Site>) -> Vec<Site> {
        let homes: Vec<Site> = match self {
            Self::World(world) => world.sites_of_users().collect(),
            Self::Plan(plan) => plan.clients().filter_map(|(_, node)| node.place.as_ref()).map(Site::of).collect(),
        };
        // By site: its demand, and that times its round trip.
        let mut groups = BTreeMap::<Site, [f64; 2]>::new();
        let landings = study.at_first(study.conditions.clone(), Care::Hasty).landings;
        for ((home, user), rtt) in homes.into_iter().zip(study.users).zip(landings.iter().map(|it| it.rtt)) {
            let [demand, cost] = groups.entry(home).or_default();
            rtt.inspect(|&rtt| (*demand, *cost) = (*demand + user.demand, *cost + user.demand * millis(rtt)));
        }
        let least = |site: Site| {
            let cost = |(home, [demand, _]): (&Site, &[f64; 2])| demand * millis(2 * home.delay_to(site) + LAST_MILE);
            Vec::from_iter(groups.iter().map(cost))
        };
        let mut least = Vec::from_iter(open.iter().map(|&site| least(site)));
        let (mut costs, mut chosen) = (Vec::from_iter(groups.values().map(|&[_, cost]| cost)), Vec::new());
        while chosen.len() < SITES {
            let saved =
                |own: &Vec<f64>| own.iter().zip(&costs).map(|(least, cost)| (cost - least).max(0.0)).sum::<f64>();
            let Some((best, _)) = least.iter().map(saved).enumerate().max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
            least.remove(best).iter().zip(&mut costs).for_each(|(least, cost)| *cost = cost.min(cost.midpoint(*least)));
            chosen.push(open.remove(best));
        }
        chosen
    }

    /// The best first. The subject is a file that [`Candidate::add_all`] has made.
    pub fn rank(
        self,
        scenario: &Scenario,
        candidates: &[Candidate],
        progress: Progress,
    ) -> Result<Vec<Gain>, BadScenario> {
        let first = self.plan().pops.len() - candidates.len();
        let mut gains = self.study(scenario, |study| {
            let with_only = |open: Option<usize>| {
                let closed = study.plan.pops.iter().enumerate().skip(first).filter(|&(index, _)| Some(index) != open);
                study.outcome(closed.fold(study.conditions.clone(), |it, (_, pop)| it.without(pop)), Care::Full)
            };
            let before = with_only(None);
            let gain = |(index, Candidate { site, carrier }): (usize, &Candidate)| {
                progress(index, candidates.len());
                let after = with_only(Some(first + index));
                Gain {
                    site: site.to_string(),
                    city: &site.place().city,
                    carrier: carrier.clone(),
                    saved_ms: tidy(saved_ms(study, &before, &after)),
                    load: tidy(after.loads.gauges(study.plan, first + index)[0].load),
                    dropped: tidy(after.dropped(study.users)),
                }
            };
            Vec::from_iter(candidates.iter().enumerate().map(gain))
        })?;
        gains.sort_by(|one, other| other.saved_ms.total_cmp(&one.saved_ms));
        Ok(gains)
    }
}

fn saved_ms(study: &Study, before: &Outcome, after: &Outcome) -> f64 {
    let each = study.users.iter().zip(before.landings.iter().zip(&after.landings));
    let saved = each.filter_map(|(user, (old, new))| Some((user.demand, millis(old.rtt?) - millis(new.rtt?))));
    let (all, sum) = saved.fold((0.0, 0.0), |(all, sum), (demand, ms)| (all + demand, sum + demand * ms));
    if all > 0.0 { sum / all } else { 0.0 }
}

/// Whether a PoP at that site has that carrier already.
fn is_bought(plan: &Plan, site: Site, carrier: &str) -> bool {
    let mut there =
        plan.pops.iter().filter(|pop| plan[pop.router].place.as_ref().is_some_and(|it| Site::of(it) == site));
    there.any(|pop| {
        providers(plan, pop).filter_map(|it| plan.transit_of(it)).any(|it| it.name.eq_ignore_ascii_case(carrier))
    })
}

fn providers<'a>(plan: &'a Plan, pop: &Pop) -> impl Iterator<Item = NodeId> + use<'a> {
    let speakers = plan.sessions_of(pop.router).flat_map(|session| &session.speakers);
    speakers.filter(|it| it.neighbour_is == Relation::Customer).map(|it| it.node)
}

impl Candidate {
    /// The text of a topology file with a PoP for each, after its own.
    pub fn add_all(candidates: &[Self], file: &Plain) -> String {
        let (mut file, mut pops) = (file.clone(), file.get("pops").clone());
        for (index, Self { site, carrier }) in candidates.iter().enumerate() {
            let keys = [("at".into(), Plain::text(site)), ("transit".into(), Plain::text(carrier))];
            pops.set(&format!("candidate-{site}-n{index}"), Plain::Map(keys.into()));
        }
        file.set("pops", pops);
        file.to_file()
    }

    /// Has the last `count` PoPs announce a prefix, even if its `from` does not list them.
    pub fn announce_all(count: usize, plan: &mut Plan, prefix: &Name) {
        let silent =
            plan.pops.iter().rev().take(count).filter(|pop| plan.announcements(prefix, pop.router).next().is_none());
        let added = Vec::from_iter(silent.map(|pop| Announcement {
            pop: pop.name.clone(),
            to: providers(plan, pop).collect(),
            prepend: 0,
            communities: Vec::new(),
            poison: Vec::new(),
            standby: false,
        }));
        plan.prefixes
            .iter_mut()
            .filter(|own| own.name == *prefix)
            .for_each(|own| own.announcements.extend(added.clone()));
    }
}
