//! A lesson's lab for a student who has no root: a Plan and its faults, in a folder of the student's own.
//! Nothing runs in it. The model answers for it, as the network is once every timer has run out.

use std::fs;
use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use edgelab_base::Name;
use edgelab_control::choice::{Choice, Route};
use edgelab_control::{Lab, fault};
use edgelab_model::Scenario;
use edgelab_model::inspect::{self, Candidate};
use edgelab_state::StateDir;
use edgelab_topology::Plan;
use edgelab_topology::fault::Fault;
use edgelab_topology::plan::{NodeId, Prefix};

use crate::context::bad_input;

/// Why a command that needs more than routes is refused.
pub const RUNS_NOTHING: &str = "is virtual, so nothing runs in it. It takes `catchment`, `trace`, `routes`, `fault`, \
    `load` and `mitigate`; `edgelab run FILE --backend virtual` times a failure";

fn folder() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("edgelab/virtual"))
}

/// The user's, by name.
pub fn all() -> Vec<Lab> {
    let entries = folder().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    let mut labs = Vec::from_iter(entries.filter_map(|entry| Lab::open(StateDir::new(entry.path())).ok()));
    labs.sort_by(|a, b| a.plan.name.cmp(&b.plan.name));
    labs
}

pub fn find(name: &Name) -> Option<Lab> {
    all().into_iter().find(|lab| lab.plan.name == *name)
}

/// In place of any of its name.
pub fn create(plan: &Plan) -> Result<Lab> {
    find(&plan.name).iter().try_for_each(remove)?;
    let state = StateDir::new(folder().context("there is no home folder to keep the lab in")?.join(&*plan.name));
    fs::create_dir_all(state.path()).with_context(|| format!("cannot make {}", state.path().display()))?;
    state.write(&state.plan_file(), serde_json::to_vec(plan)?)?;
    Ok(Lab { state, plan: plan.clone() })
}

pub fn remove(lab: &Lab) -> Result<()> {
    fs::remove_dir_all(lab.state.path()).with_context(|| format!("cannot remove {}", lab.state.path().display()))
}

/// Of any lab: the faults in force, for the model.
pub fn scenario(lab: &Lab) -> Result<Scenario> {
    Ok(Scenario { in_force: fault::in_force(&lab.state)?, ..Scenario::default() })
}

/// Refuses a fault under which routes never settle.
pub fn apply(lab: &Lab, fault: &Fault) -> Result<()> {
    let mut scenario = scenario(lab)?;
    scenario.in_force.apply(&lab.plan, fault);
    scenario.in_force.end_brief();
    edgelab_model::catchment(&lab.plan, &scenario).map_err(|why| {
        bad_input(format!("{why}. As a step of an experiment, `edgelab run --backend virtual` takes it"))
    })?;
    Ok(lab.state.write(&fault::file(&lab.state), serde_json::to_vec(&scenario.in_force)?)?)
}

/// A router's choice for each net of a prefix, or only for the one that the address `to` would take.
pub fn choices(lab: &Lab, router: NodeId, to: Option<IpAddr>) -> Result<Vec<Choice>> {
    let (plan, scenario) = (&lab.plan, scenario(lab)?);
    let served = Vec::from_iter(plan.prefixes.iter().flat_map(Prefix::addresses));
    if let Some(to) = to.filter(|to| !plan.prefixes.iter().flat_map(|it| &it.nets).any(|net| net.contains(to))) {
        return Err(bad_input(format!("a virtual lab lists only the routes to its prefixes, and {to} is in none")));
    }
    let route = |Candidate { route, from, is_best }: Candidate| Route {
        from: from.map_or("own".into(), |(node, _)| plan[node].name.to_string()),
        best: is_best,
        usable: true,
        local_pref: Some(route.local_pref),
        as_path: route.ases.iter().rev().map(|asn| asn.0).collect(),
        external: from.is_some_and(|(node, _)| plan[node].asn != plan[router].asn),
        cost: from.map_or(0, |(_, cost)| cost),
        router_id: from.and_then(|(node, _)| Some(plan[node].addresses?.v4)),
        ..Route::default()
    };
    let mut choices = Vec::new();
    for address in to.map_or(served, |to| vec![to]) {
        let held = inspect::candidates(plan, &scenario, router, address)?;
        let explain = |(net, all): (_, Vec<_>)| {
            Choice::explain(format!("{net}"), all.into_iter().map(route).collect(), plan.daemon(router))
        };
        choices.extend(held.map(explain));
    }
    Ok(choices)
}
