//! Which PoP DNS steering gives a client.

use edgelab_topology::plan::{NodeId, Plan, Pop};

use crate::Model;

/// The PoPs that `host` has a path to and from, by the model's round trip: the nearest first.
pub fn by_distance(plan: &Plan, host: NodeId) -> Vec<&Pop> {
    let model = Model::new(plan);
    let rtt = |pop: &Pop| Some(model.path(host, pop.router)?.delay + model.path(pop.router, host)?.delay);
    let mut pops: Vec<_> = plan.pops.iter().filter_map(|pop| Some((rtt(pop)?, pop))).collect();
    pops.sort_by_key(|&(rtt, _)| rtt);
    pops.into_iter().map(|(_, pop)| pop).collect()
}

/// If every PoP seems down, the checks may be what is wrong, and the nearest is a better answer than none.
pub fn choose<'a>(by_distance: &[&'a Pop], is_healthy: impl Fn(&Pop) -> bool) -> Option<&'a Pop> {
    by_distance.iter().find(|pop| is_healthy(pop)).or(by_distance.first()).copied()
}

#[cfg(test)]
mod tests {
    use edgelab_topology::Source;
    use edgelab_topology::dns::is_steered;

    use super::*;

    #[test]
    fn a_client_gets_the_nearest_healthy_pop_or_else_the_nearest() {
        let text = [include_str!("../../topology/examples/tiny.yaml"), "dns: { steering: nearest }"].concat();
        let plan = crate::load(&Source::new("tiny.yaml", text.into())).unwrap();
        let given = |client, down: &[&str]| {
            let pops = by_distance(&plan, plan.find_node(client).unwrap());
            &*choose(&pops, |pop| !down.contains(&&*pop.name)).unwrap().name
        };
        assert_eq!([given("paris", &[]), given("boston", &[])], ["lhr", "iad"]);
        assert_eq!([given("paris", &["lhr"]), given("paris", &["lhr", "iad"])], ["iad", "lhr"]);
        assert!(is_steered(&plan, "A.edge.test.") && !is_steered(&plan, "lhr-1") && !is_steered(&plan, "a.test"));
    }
}
