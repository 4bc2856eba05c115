//! Writing a slice: the user's own file, with transits and clients in place of its `internet`.

use std::collections::{BTreeMap, BTreeSet};

use edgelab_topology::internet::AsId;
use edgelab_topology::place::Site;
use edgelab_topology::plan::Relation;
use edgelab_topology::yaml::Plain;

use super::Kept;
use crate::internet::World;
use crate::internet::network::{Neighbour, Network, Router};

/// A transit with more sites than this has only the links that are needed.
const MOST_IN_A_MESH: usize = 3;

pub(super) fn write(world: &World, chosen: &BTreeSet<usize>, demands: &BTreeMap<usize, f64>, kept: &Kept) -> String {
    let (network, stated) = (&world.network, &world.network.internet.file);
    let transits =
        Plain::Map(sites(network, kept).iter().map(|(&id, sites)| transit(network, kept, id, sites)).collect());

    let mut clients = Plain::Map(stated.get("clients").entries().to_vec());
    for (index, client) in
        chosen.iter().map(|&index| (index, &world.clients[index])).filter(|(_, it)| it.node.is_none())
    {
        let mut keys = vec![
            ("at".into(), client.spot.into()),
            ("transit".into(), Plain::from_iter([network.title(client.router.id)])),
        ];
        keys.extend(demands.get(&index).map(|demand| ("demand".into(), Plain::text(demand))));
        clients.set(client.name, Plain::Map(keys));
    }
    let favourite = |ends: &[Router; 2]| {
        let [router, neighbour] = ends.map(|router| network.name(router));
        let cost = Plain::Map(vec![(router.clone(), Plain::text(1))]);
        Plain::Map(vec![("between".into(), Plain::from_iter([router, neighbour])), ("cost".into(), cost)])
    };
    let sessions =
        Vec::from_iter(stated.get("sessions").items().iter().cloned().chain(kept.favourites.iter().map(favourite)));

    let mut file = stated.without(&["internet", "clients", "sessions"]);
    // A ROA is refused where no transit would read it.
    if transits.entries().iter().all(|(_, keys)| *keys.get("validate_origins") == Plain::Empty)
        && *file.get("prefixes") != Plain::Empty
    {
        let prefixes = file.get("prefixes").entries().iter().map(|(name, keys)| (name.clone(), keys.without(&["roa"])));
        file.set("prefixes", Plain::Map(prefixes.collect()));
    }
    file.set("clients", clients);
    file.set("transits", transits);
    if !sessions.is_empty() {
        file.set("sessions", Plain::List(sessions));
    }
    file.to_file()
}

/// Each transit's sites: those that packets cross, and those at which the file joins something to it.
fn sites(network: &Network, kept: &Kept) -> BTreeMap<AsId, Vec<Site>> {
    let (model, rest) = (network.model, network.internet.rest);
    let is_joined = |router: &Router| {
        let has_session =
            |node: edgelab_topology::plan::NodeId| model.sessions[node.0].iter().any(|it| it.other.node != rest);
        !network.is_in_graph(router.id) || network.node(*router).is_some_and(has_session)
    };
    let of_hosts = model.gateway.iter().flatten().map(|&(router, _)| network.router(router));
    let routers = BTreeSet::from_iter(
        network.named_routers().filter(is_joined).chain(of_hosts).chain(kept.routers.iter().copied()),
    );
    let mut sites: BTreeMap<AsId, Vec<Site>> = BTreeMap::new();
    for router in
        routers.into_iter().filter(|&it| network.node(it).is_none_or(|node| model.transit_of[node.0].is_some()))
    {
        sites.entry(router.id).or_default().push(router.site);
    }
    sites
}

fn transit(network: &Network, kept: &Kept, id: AsId, sites: &[Site]) -> (String, Plain) {
    let (name, model) = (network.title(id), network.model);
    let mut named = Vec::from_iter(network.named_neighbours(id));
    named.sort_by_key(|it| network.peerings(id, it.id).map(|peerings| peerings[0].session.segment));
    let of_graph = kept.links.iter().filter(|ends| ends.contains(&id)).filter_map(|&[one, other]| {
        let other = if one == id { other } else { one };
        Some(Neighbour { id: other, is: network.internet.graph.relation(id, other)? })
    });
    // The provider that is listed first wins a tie: of the graph's the lowest, and of the file's its first.
    let providers = Vec::from_iter(named.iter().filter(|it| it.is == Relation::Provider).copied());
    let mut neighbours = Vec::from_iter(named.into_iter().chain(of_graph));
    neighbours.sort_by_key(|it| (providers.iter().position(|provider| provider == it).unwrap_or(0), it.id));
    let is_transit =
        |id| network.node(Router { id, site: network.sites(id)[0] }).is_none_or(|it| model.transit_of[it.0].is_some());

    let mut keys = Plain::Empty;
    if network.is_in_graph(id) && !network.asn(id).is_reserved() {
        keys.set("asn", Plain::text(network.asn(id).0));
    }
    keys.set("sites", sites.iter().collect());
    for (key, kind) in [("transit", Relation::Provider), ("peers", Relation::Peer)] {
        // Only one of two peers need name the other.
        let listed =
            neighbours.iter().filter(|it| it.is == kind && is_transit(it.id) && (kind != Relation::Peer || id < it.id));
        let names = Plain::from_iter(listed.map(|it| network.title(it.id)));
        if !names.items().is_empty() {
            keys.set(key, names);
        }
    }
    if sites.len() > MOST_IN_A_MESH {
        keys.set("backbone", Plain::List(backbone(kept, id, sites).into_iter().map(Plain::from_iter).collect()));
    }
    let mut stated = network.internet.file.get("transits").get(&name).without(&["sites", "transit", "peers"]);
    if neighbours.iter().all(|it| it.is != Relation::Customer) {
        stated = stated.without(&["communities", "filter_customers"]);
    }
    stated.entries().iter().for_each(|(key, value)| keys.set(key, value.clone()));
    (name, keys)
}

/// The links that packets cross, and then the shortest ones that join the sites which are still apart.
fn backbone(kept: &Kept, id: AsId, sites: &[Site]) -> Vec<[Site; 2]> {
    let crossed =
        Vec::from_iter(kept.backbone.iter().filter(|[one, _]| one.id == id).map(|ends| ends.map(|it| it.site)));
    let mut others = Vec::from_iter(
        sites.iter().flat_map(|&one| sites.iter().filter(move |&&it| one < it).map(move |&it| [one, it])),
    );
    others.sort_by_key(|[one, other]| one.gap_to(*other));
    // Sites that are joined are in one group, which is known by one of them.
    let mut groups: BTreeMap<Site, Site> = sites.iter().map(|&site| (site, site)).collect();
    let mut join = |ends: &[Site; 2]| {
        let [one, other] = ends.map(|site| groups[&site]);
        groups.values_mut().filter(|group| **group == other).for_each(|group| *group = one);
        one != other
    };
    crossed.iter().for_each(|ends| _ = join(ends));
    others.retain(join);
    [crossed, others].concat()
}
