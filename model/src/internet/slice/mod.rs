//! A part of the Internet that a lab can run, and in which some users fare as they do in the whole.
//!
//! It starts from every router that those users' packets cross, there and back, now and after any one PoP has withdrawn.
//! That is not always enough: an AS that has lost its best route may offer a shorter one in its place. So the slice
//! is checked with the router-by-router model, and where a packet strays, the routers that it meets get their own routes too.

mod file;
#[cfg(test)]
pub(super) mod whole;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use edgelab_base::Name;
use edgelab_topology::internet::AsId;
use edgelab_topology::plan::{NodeId, Plan, Role};
use edgelab_topology::{Reachability, Source};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::network::Router;
use super::paths::Journey;
use super::prediction::{Prediction, Replies};
use super::{Progress, UserRow, World};
use crate::conditions::Conditions;
use crate::playbook::announcers;
use crate::routes::Routes;
use crate::{BadScenario, Model, Path, Scenario, each_trip};

/// How many clients fit two cores.
const USUAL_CLIENTS: usize = 12;
/// A slice keeps every PoP, and each must be checked against the withdrawal of every other.
const MAX_POPS: usize = 100;
/// Rounding alone makes a round trip differ by less.
const TOLERANCE: Duration = Duration::from_micros(20);
/// For each client, how many users may turn out not to fit a slice.
const MAX_PASSED_OVER: usize = 10;

/// A topology file.
#[derive(Debug)]
pub struct Slice {
    pub text: String,
    /// What it lacks of what was asked for.
    pub notes: Vec<String>,
}

/// What a slice holds, besides all that the file itself joins.
#[derive(Default)]
pub(super) struct Kept {
    routers: BTreeSet<Router>,
    /// Of the graph, with the lower AS first.
    links: BTreeSet<[AsId; 2]>,
    /// Inside an AS, with the lower router first.
    backbone: BTreeSet<[Router; 2]>,
    /// Routers that must be told which of two neighbours to take as the nearer, with that neighbour.
    favourites: BTreeSet<[Router; 2]>,
    /// Those that would become favourites, should nothing else mend a round's misfits.
    doubtful: BTreeSet<[Router; 2]>,
}

impl Kept {
    fn add(&mut self, journey: &Journey) {
        self.routers.extend(&journey.routers);
        let inside = journey.routers.array_windows().filter(|[one, other]| one.id == other.id);
        self.backbone.extend(inside.map(|&[one, other]| [one.min(other), one.max(other)]));
        let of_graph = journey.exits.iter().filter(|(_, meeting)| meeting.peering.is_none());
        self.links.extend(of_graph.map(|(router, it)| [router.id.min(it.far.id), router.id.max(it.far.id)]));
    }

    fn size(&self) -> usize {
        self.routers.len() + self.links.len() + self.backbone.len() + self.favourites.len()
    }
}

impl<'a> World<'a> {
    /// With `count` clients, or else twelve, or one for each PoP if that is more.
    pub fn slice(&self, count: Option<usize>, seed: u64, progress: Progress) -> Result<Slice, BadScenario> {
        if let Some(count) = Some(self.network.model.plan.pops.len()).filter(|&count| count > MAX_POPS) {
            return Err(BadScenario(format!("the file has {count} PoPs, and a slice holds at most {MAX_POPS}")));
        }
        let (rows, summary) = self.predict(&Scenario::default(), &|_, _| {})?;
        let mut pops = Vec::from_iter(summary.pops.iter().filter(|pop| pop.share > 0.0));
        pops.sort_by(|one, other| other.share.total_cmp(&one.share));
        let pops = Vec::from_iter(pops.into_iter().map(|share| share.pop));
        let count = count.unwrap_or(USUAL_CLIENTS.max(pops.len()));

        let (mut candidates, mut passed_over) = (self.shuffled(&rows, seed), 0);
        let (text, chosen) = loop {
            let chosen = self.choose(&rows, &candidates, &pops, count);
            let (text, misfits) = self.cut(&chosen, &self.demands(&rows, &chosen), progress)?;
            passed_over += misfits.len();
            if let Some(client) = misfits
                .iter()
                .map(|&it| &self.clients[it])
                .find(|it| it.node.is_some() || passed_over > MAX_PASSED_OVER * count)
            {
                return Err(BadScenario(format!(
                    "no slice could be made in which `{}` surely fares as on the whole Internet",
                    client.name
                )));
            } else if misfits.is_empty() {
                break (text, chosen);
            }
            candidates.retain(|index| !misfits.contains(index));
        };
        if chosen.is_empty() {
            return Err(BadScenario("no user gets an answer in a way that a slice can repeat".into()));
        }
        crate::load(&source(&text)).map_err(refusal)?;

        let has_client = |pop: &&Name| chosen.iter().any(|&index| rows[index].row.pop.as_ref() == Some(pop));
        let idle = Vec::from_iter(summary.pops.iter().map(|it| it.pop).filter(|pop| !has_client(pop)).map(|it| &**it));
        let notes = [
            (chosen.len() != count).then(|| format!("The slice has {} clients, and not {count}.", chosen.len())),
            (!idle.is_empty()).then(|| format!("No client lands at {}.", idle.join(", "))),
            (passed_over > 0).then(|| {
                format!("Users that were passed over, since no slice repeats their tie-breaks: {passed_over}.")
            }),
        ];
        let title = format!("# A slice of the Internet: edgelab slice --clients {count} --seed {seed}\n");
        Ok(Slice { text: title + &text, notes: notes.into_iter().flatten().collect() })
    }

    /// The users that get an answer, in a random order in which the heavier are likelier to come first.
    fn shuffled(&self, rows: &[UserRow], seed: u64) -> Vec<usize> {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let lots = Vec::from_iter(rows.iter().map(|row| -(1.0 - random.random::<f64>()).ln() / row.weight));
        let mut users = Vec::from_iter(
            (0..rows.len()).filter(|&it| rows[it].row.rtt_ms.is_some() && self.clients[it].node.is_none()),
        );
        users.sort_by(|&one, &other| lots[one].total_cmp(&lots[other]));
        users
    }

    /// The file's own clients, the first candidate of each PoP that has none, and then the first of all.
    fn choose(&self, rows: &[UserRow], candidates: &[usize], pops: &[&Name], count: usize) -> BTreeSet<usize> {
        let mut chosen = BTreeSet::from_iter((0..rows.len()).filter(|&index| self.clients[index].node.is_some()));
        let first_at = |pop: &Name, users: &mut dyn Iterator<Item = &usize>| {
            users.copied().find(|&it| rows[it].row.pop.as_ref() == Some(pop))
        };
        let idle = pops.iter().filter(|pop| first_at(pop, &mut chosen.iter()).is_none());
        let firsts = Vec::from_iter(idle.filter_map(|pop| first_at(pop, &mut candidates.iter())));
        for &index in firsts.iter().chain(candidates) {
            chosen.extend((chosen.len() < count).then_some(index));
        }
        chosen
    }

    /// In a file with a capacity, the users that are chosen at a PoP share the demand of all its users equally.
    fn demands(&self, rows: &[UserRow], chosen: &BTreeSet<usize>) -> BTreeMap<usize, f64> {
        let is_user = |&index: &usize| self.clients[index].node.is_none() && self.plan().has_capacity();
        let demand = |index: usize| {
            let is_alike = |other: &usize| is_user(other) && rows[*other].row.pop == rows[index].row.pop;
            let all: f64 = (0..rows.len()).filter(is_alike).map(|other| rows[other].weight).sum();
            (index, crate::outlook::tidy(all / chosen.iter().filter(|it| is_alike(it)).count() as f64))
        };
        chosen.iter().copied().filter(is_user).map(demand).collect()
    }

    /// A slice for some clients, and those of them that it fails.
    fn cut(
        &self,
        chosen: &BTreeSet<usize>,
        demands: &BTreeMap<usize, f64>,
        progress: Progress,
    ) -> Result<(String, Vec<usize>), BadScenario> {
        let (plan, usual) = (self.network.model.plan, Conditions::default());
        let (address, pops) =
            (Scenario::default().address(plan)?, announcers(plan, &Scenario::default(), &usual, None)?);
        let scope = self.network.scope(chosen.iter().map(|&index| self.clients[index].router.id));
        let replies = &RefCell::new(Replies::new(self, &usual));
        let (mut kept, mut lab) = (Kept::default(), None::<Lab>);
        loop {
            let (size, mut misfits) = (kept.size(), BTreeSet::new());
            for (done, pop) in [None].into_iter().chain(pops.iter().map(Some)).enumerate() {
                progress(done, pops.len() + 1);
                let conditions = pop.map_or(usual.clone(), |pop| usual.clone().without(pop));
                let whole =
                    Prediction { world: self, routes: self.routes(conditions, address, &scope), address, replies };
                let scenario =
                    Scenario { without: Vec::from_iter(pop.map(|pop| pop.name.to_string())), ..Scenario::default() };
                misfits.extend(self.compare(&whole, lab.as_ref(), &scenario, chosen, &mut kept)?);
            }
            if let Some(lab) = lab {
                self.join_own_nodes(&lab.plan, &mut replies.borrow_mut(), &mut kept);
                let doubtful = std::mem::take(&mut kept.doubtful);
                if kept.size() == size {
                    kept.favourites.extend(doubtful);
                }
                if kept.size() == size {
                    return Ok((lab.text, misfits.into_iter().collect()));
                }
            }
            let text = file::write(self, chosen, demands, &kept);
            let plan = edgelab_topology::read(&source(&text), &[], Reachability::ASSUMED).map_err(refusal)?;
            let routers = kept.routers.iter().copied().chain(self.network.named_routers());
            let routers = routers.map(|router| (self.network.name(router), router)).collect();
            lab = plan.map(|plan| Lab { text, plan, routers });
        }
    }

    /// Keeps the clients' journeys in one scenario. Gives those that fare otherwise in `lab`, and keeps what may mend that.
    fn compare(
        &self,
        whole: &Prediction,
        lab: Option<&Lab>,
        scenario: &Scenario,
        chosen: &BTreeSet<usize>,
        kept: &mut Kept,
    ) -> Result<Vec<usize>, BadScenario> {
        let trips = lab.map(|lab| {
            each_trip(&Model::new(&lab.plan), scenario, |client, trip, _| (lab.plan[client].name.clone(), trip))
        });
        let (trips, mut misfits) = (HashMap::<_, _>::from_iter(trips.transpose()?.into_iter().flatten()), Vec::new());
        for (index, client) in chosen.iter().map(|&index| (index, &self.clients[index])) {
            let outward = |from| Some(self.journey(&whole.routes, from, None));
            let homeward = |from| whole.replies.borrow_mut().ways.journey(from, client.router);
            let Some(forward) = outward(client.router) else { continue };
            let back = forward.end().and_then(homeward);
            [Some(&forward), back.as_ref()].into_iter().flatten().for_each(|journey| kept.add(journey));

            let (Some(lab), Some(trip)) = (lab, trips.get(client.name)) else { continue };
            let landing = whole.landing_after(client, &forward);
            let is_same_pop =
                trip.pop.map(|pop| &lab.plan[pop].name) == landing.pop.map(|pop| &self.network.model.plan[pop].name);
            if is_same_pop
                && trip.unknown.is_none()
                && trip.rtt().unwrap_or_default().abs_diff(landing.rtt.unwrap_or_default()) <= TOLERANCE
            {
                continue;
            }
            misfits.push(index);
            if let Some([strayed_out, strayed_back]) = &trip.paths {
                mend(kept, &forward, &lab.routers_on(strayed_out), &outward);
                back.filter(|_| is_same_pop).inspect(|back| mend(kept, back, &lab.routers_on(strayed_back), &homeward));
            }
        }
        Ok(misfits)
    }

    /// Keeps a way between any two of the PoPs, the core and the origins that the slice does not join yet.
    fn join_own_nodes(&self, slice: &Plan, replies: &mut Replies, kept: &mut Kept) {
        let (plan, model) = (self.network.model.plan, Model::new(slice));
        let own = plan
            .each_node()
            .filter(|(_, it)| matches!(it.role, Role::PopRouter { .. } | Role::Core | Role::Origin { .. }));
        let own: Vec<(Router, NodeId)> =
            own.filter_map(|(id, it)| Some((self.network.router(id), slice.find_node(&it.name)?))).collect();
        let mut joined = HashSet::new();
        for &(to, node) in &own {
            let home = model.gateway[node.0].map_or(node, |(router, _)| router);
            let mut routes = Routes::to_router(&model, &Conditions::default(), home);
            let apart =
                own.iter().filter(|&&(from, node)| routes.path_from(node).is_none() && !joined.contains(&from.id));
            // One new way is often enough for many, so each PoP gets only one in a round.
            for (from, journey) in
                Vec::from_iter(apart.filter_map(|&(from, _)| Some((from, replies.ways.journey(from, to)?))))
            {
                let size = kept.size();
                journey.end().inspect(|_| kept.add(&journey));
                joined.extend((kept.size() > size).then_some(from.id));
            }
        }
    }
}

/// A slice so far.
struct Lab {
    text: String,
    plan: Plan,
    /// By name.
    routers: HashMap<String, Router>,
}

impl Lab {
    fn routers_on(&self, path: &Path) -> Vec<Router> {
        path.nodes.iter().filter_map(|&node| self.routers.get(&*self.plan[node].name).copied()).collect()
    }
}

/// Gives the routers on a packet's wrong way their true routes. If they have those already, a tie fell otherwise.
fn mend<'j>(kept: &mut Kept, right: &Journey, wrong: &[Router], journey: &dyn Fn(Router) -> Option<Journey<'j>>) {
    wrong.iter().filter_map(|&router| journey(router)).for_each(|journey| kept.add(&journey));
    let shared = right.routers.iter().zip(wrong).take_while(|(one, other)| one == other).count();
    let fork =
        shared.checked_sub(1).and_then(|last| right.exits.iter().find(|(router, _)| *router == right.routers[last]));
    if let Some((router, meeting)) = fork.filter(|(_, it)| it.peering.is_none_or(|it| it.own.cost.is_none())) {
        kept.doubtful.insert([*router, meeting.far]);
    }
}

fn source(text: &str) -> Source {
    Source::new("the slice", text.into())
}

fn refusal(errors: edgelab_topology::Diagnostics) -> BadScenario {
    BadScenario(format!("no lab could run this slice: {}", errors.errors[0].cause))
}
