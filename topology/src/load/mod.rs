//! From a topology file to a [`Plan`].
//!
//! [`network`] reads what the user wrote, [`layout`] derives nodes, links and sessions from it, and
//! [`links`] applies the file's exceptions. A faulty value is replaced by a stand-in and the work
//! goes on, so that one run finds the faults of every stage.

mod container;
mod dns;
mod edge;
mod guests;
mod layout;
mod links;
mod network;
mod numbering;
mod places;
mod prefixes;
mod relations;
mod services;
mod timers;

use crate::plan::Plan;
use crate::predict::Model;
use crate::yaml::{self, Diagnostics, Source, Value};
use network::Network;

/// The version of the file format.
const VERSION: u32 = 1;

const KEYS: &[&str] = &[
    "version",
    "name",
    "prefixes",
    "bfd",
    "hold_time",
    "steering",
    "tls",
    "stateless_reset",
    "transits",
    "pops",
    "clients",
    "core",
    "origins",
    "guests",
    "links",
    "workers",
    "services",
    "dns",
];

/// Checks a topology file, and derives everything that it leaves out.
pub fn load(source: &Source) -> Result<Plan, Diagnostics> {
    yaml::read(source, |root| plan(root, &[]))
}

/// Loads a topology with some of its top-level keys replaced by `settings`: maps from another file, of
/// which the last wins. A fault in a setting is recorded in that file, and may leave no Plan.
pub fn load_with(source: &Source, settings: &[Value]) -> Result<Option<Plan>, Diagnostics> {
    yaml::read(source, |root| Some(plan(root, settings)))
}

fn plan<'a>(root: Value<'a>, settings: &'a [Value<'a>]) -> Option<Plan> {
    let file = root.map(KEYS)?.overridden_by(settings);
    file.version(VERSION);
    let name = file.require("name").and_then(Value::name).or_else(|| "unnamed".parse().ok())?;
    let timers = timers::read(file);
    let edge = edge::read(file);
    let services = services::read(file);
    let dns = dns::read(file);
    let exceptions = links::read(file);
    let network = Network::read(file)?;
    let prefixes = prefixes::read(file, &network.pops);
    let sound = relations::check(&network.transits) && network.whole;

    let mut plan = layout::lay_out(name, &network).map_err(|too_big| root.fault(too_big)).ok()?;
    plan.edge = edge;
    plan.services = services;
    plan.dns = dns;
    timers.apply(&mut plan, &network.guests);
    links::apply(&exceptions, &mut plan, sound);
    plan.prefixes = prefixes?.into_iter().map(|prefix| prefix.announce(&network.pops, &plan)).collect();
    network.guests.iter().for_each(|guest| guest.check_clear_of(&plan.prefixes));
    if sound {
        check_paths(&network, &plan);
    }
    Some(plan)
}

/// Names resolve to the first prefix, so a client that cannot reach it could never be answered.
fn check_paths(network: &Network, plan: &Plan) -> Option<()> {
    let prefix = plan.prefixes.first()?;
    let model = Model::new(plan);
    let mut routes = model.routes_to_prefix(prefix, &[]);
    for ((id, _), client) in plan.clients().zip(&network.clients) {
        if routes.path_from(id).is_none() {
            client.key.fault(format_args!(
                "client `{}` has no path to a PoP that announces `{}`: a path goes up through providers, \
                 across at most one pair of peers, and down through customers",
                client.name, prefix.name
            ));
        }
    }
    Some(())
}
