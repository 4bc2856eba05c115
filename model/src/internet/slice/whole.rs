//! For tests: a slice that leaves nothing out, so that the router-by-router model can judge a small Internet.

use super::{Kept, file};
use crate::internet::World;
use crate::internet::network::Router;

pub fn text(world: &World) -> String {
    let (network, mut kept) = (&world.network, Kept::default());
    let graph = &network.internet.graph;
    kept.links
        .extend(graph.ids().flat_map(|id| graph.all_neighbours(id).filter(move |&it| id < it).map(move |it| [id, it])));
    kept.links.retain(|&[one, other]| network.peerings(one, other).is_none());
    for id in graph.ids() {
        let routers = || network.sites(id).iter().map(move |&site| Router { id, site });
        kept.routers.extend(routers());
        kept.backbone.extend(routers().flat_map(|one| routers().filter(move |&it| one < it).map(move |it| [one, it])));
    }
    file::write(world, &(0..world.clients.len()).collect(), &Default::default(), &kept)
}
