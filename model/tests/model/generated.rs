//! Generated topologies.

use edgelab_model::load;
use edgelab_topology::Source;
use edgelab_topology::generate::{Size, generate};

#[test]
fn every_size_gives_a_sound_topology_of_that_size() {
    let sizes = [1, 2, 5, 50, 330, 512].map(Size::for_pops);
    let unusual =
        [(3, 1, 0), (3, 60, 300)].map(|(pops, transits, clients)| Size { pops, servers: 2, transits, clients });
    for (seed, size) in sizes.into_iter().chain(unusual).enumerate() {
        let plan = load(&Source::new("generated", generate(size, seed as u64).into())).unwrap();
        assert_eq!(
            (plan.pops.len(), plan.transits.len(), plan.clients().count()),
            (size.pops, size.transits, size.clients)
        );
    }
}

#[test]
fn the_seed_decides() {
    let size = Size::for_pops(20);
    assert_eq!(generate(size, 1), generate(size, 1));
    assert!(generate(size, 1).lines().skip(1).ne(generate(size, 2).lines().skip(1)));
}
