//! From a topology file to a [`Plan`].
//!
//! [`network`] reads what the user wrote, [`layout`] derives nodes, links and sessions from it, and
//! [`links`], [`prefixes`] and [`sessions`] add the file's exceptions and policy, whose effect [`paths`]
//! checks. A wrong value is replaced by a stand-in and the work goes on, so that one run finds the
//! errors of every stage.

mod announcements;
mod asns;
mod backbone;
mod capacity;
mod communities;
mod container;
mod databases;
mod dns;
mod edge;
mod exchanges;
mod graceful_restart;
mod guests;
mod idle;
mod internet;
mod layout;
mod links;
mod network;
mod numbering;
mod pace;
mod paths;
mod places;
mod pops;
mod prefixes;
mod reader;
mod relations;
mod routers;
mod services;
mod sessions;
mod storage;
mod timers;
mod transits;

use crate::plan::Plan;
use crate::yaml::{self, Diagnostics, Source, Value};
use announcements::Announcer;
use internet::Data;
pub use internet::{has_internet, read_internet, read_internet_with};
use network::Network;
pub use paths::Reachability;
use sessions::Tuner;

/// The version of the file format.
const VERSION: u32 = 1;

const KEYS: &[&str] = &[
    "version",
    "name",
    "asn",
    "prefixes",
    "bfd",
    "hold_time",
    "graceful_restart",
    "steering",
    "balance",
    "tls",
    "stateless_reset",
    "tcp_mtu_probing",
    "internet",
    "transits",
    "pops",
    "exchanges",
    "backbone",
    "sessions",
    "clients",
    "core",
    "origins",
    "guests",
    "links",
    "link_groups",
    "workers",
    "services",
    "dns",
    "storage",
    "hyperdrive",
];

/// Checks a topology file, and derives everything that it leaves out. `settings` are maps from another file that replace
/// top-level keys. An error in one is recorded in that file, and may leave no Plan.
pub fn read(source: &Source, settings: &[Value], model: Reachability) -> Result<Option<Plan>, Diagnostics> {
    yaml::read(source, |root| {
        let with_settings = plan(root, settings, model, None);
        if !settings.is_empty() {
            // Settings may switch off what the file uses by itself.
            root.read_again_for_needs(|| drop(plan(root, &[], Reachability::ASSUMED, None)));
        }
        Some(with_settings)
    })
}

fn plan<'a>(
    root: Value<'a>,
    settings: &'a [Value<'a>],
    model: Reachability,
    internet: Option<&mut Data>,
) -> Option<Plan> {
    let file = root.map(KEYS)?.overridden_by(settings);
    file.version(VERSION);
    let has_internet = internet.is_some();
    if !has_internet {
        internet::refuse_in_a_lab(file)?;
    }
    let name = file.require("name").and_then(Value::name).or_else(|| "unnamed".parse().ok())?;
    let timers = timers::read(file);
    let edge = edge::read(file);
    let services = services::read(file);
    let storage = storage::read(file);
    let exceptions = links::read(file);
    let network = Network::read(file, internet)?;
    let sound = relations::check(&network.transits) && network.whole;

    let mut plan = layout::lay_out(name, &network).map_err(|too_big| root.error(too_big)).ok()?;
    for (index, table) in network.transits.iter().enumerate().filter_map(|(index, it)| Some((index, it.communities?))) {
        plan.transits[index].communities = communities::actions(table, &plan);
    }
    plan.edge = edge;
    plan.services = services;
    plan.storage = storage;
    plan.hyperdrive = databases::hyperdrive(file, &plan, network.whole);
    plan.dns = dns::read(file, &plan);
    links::apply(&exceptions, &mut plan, sound);
    plan.link_groups = links::groups(file, &plan, sound);
    let usual_bfd = timers.apply(&mut plan, &network.guests);
    let usual_restart_time = graceful_restart::apply(file, &mut plan);
    let mut obstacles = Tuner::new(&mut plan, usual_bfd, usual_restart_time, &prefixes::names(file), sound).apply(file);
    timers::check_for_frr(file, &plan);
    graceful_restart::check_for_frr(file, &plan);
    timers::stretch_for_frr(&mut plan);

    let mut announcer = Announcer::new(&plan, &network.pops, sound);
    let prefixes = prefixes::read(file, &mut announcer)?;
    obstacles.extend(announcer.obstacles);
    plan.prefixes = prefixes;
    network.guests.iter().for_each(|guest| guest.check_clear_of(&plan.prefixes));
    if sound {
        paths::check(&network, &plan, obstacles, model);
        idle::check(file, &plan, has_internet);
    }
    Some(plan)
}
