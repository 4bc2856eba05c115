//! Loading a topology file, with the model as the judge of whether policy leaves the paths that a lab needs.

use edgelab_topology::plan::{NodeId, Role};
use edgelab_topology::yaml::Value;
use edgelab_topology::{Diagnostics, Plan, Reachability, Source};

use crate::Model;

const BY_THE_MODEL: Reachability = Reachability { stranded_clients, cut_off };

/// Checks a topology file, and derives everything that it leaves out.
pub fn load(source: &Source) -> Result<Plan, Diagnostics> {
    Ok(load_with(source, &[])?.expect("with no settings, every error is the file's own"))
}

/// Loads a topology with some of its top-level keys replaced by `settings`: maps from another file, of
/// which the last wins. An error in a setting is recorded in that file, and may leave no Plan.
pub fn load_with(source: &Source, settings: &[Value]) -> Result<Option<Plan>, Diagnostics> {
    edgelab_topology::read(source, settings, BY_THE_MODEL)
}

fn stranded_clients(plan: &Plan) -> Vec<NodeId> {
    let model = Model::new(plan);
    let mut routes = model.routes_to_prefix(&plan.prefixes[0], &[]);
    plan.clients().map(|(id, _)| id).filter(|&client| routes.path_from(client).is_none()).collect()
}

fn cut_off(plan: &Plan, routers: &[NodeId]) -> Vec<NodeId> {
    let core = plan.each_node().find(|(_, node)| node.role == Role::Core);
    let Some((core, _)) = core.filter(|_| !routers.is_empty()) else { return Vec::new() };
    let model = Model::new(plan);
    routers.iter().copied().filter(|&pop| model.path(pop, core).and(model.path(core, pop)).is_none()).collect()
}
