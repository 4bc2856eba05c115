//! Plans and predictions: of the examples, of cases worked out by hand, and of seeded random worlds.

use std::collections::HashSet;

use edgelab_model::{Model, Scenario, Step, Subject, catchment, load};
use edgelab_topology::plan::{NodeId, Place, Relation};
use edgelab_topology::{Plan, Source, place};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use serde_json::json;

const TINY: &str = include_str!("../../../topology/examples/tiny.yaml");
const WORLD: &str = include_str!("../../../topology/examples/world.yaml");
const CITIES: &[&str] = &["lhr", "fra", "iad", "sjc", "sin", "gru"];

fn plan(text: &str) -> Plan {
    load(&Source::new("lab.yaml", text.into())).unwrap_or_else(|faults| panic!("{faults}"))
}

fn without(pops: &[&str]) -> Scenario {
    Scenario { without: pops.iter().map(|&pop| pop.into()).collect(), ..Scenario::default() }
}

fn pops(plan: &Plan, scenario: &Scenario) -> String {
    let rows = catchment(plan, scenario).unwrap();
    rows.iter().map(|row| row.pop.as_deref().unwrap_or("-")).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_examples_have_their_catchments() {
    let tiny = plan(TINY);
    assert_eq!(pops(&tiny, &without(&[])), "lhr iad");
    assert_eq!(pops(&tiny, &without(&["LHR"])), "iad iad");
    assert_eq!(pops(&tiny, &without(&["lhr", "iad"])), "- -");
    assert_eq!(pops(&plan(WORLD), &without(&[])), "lhr fra iad sin syd iad");
    assert!(catchment(&tiny, &without(&["lhx"])).unwrap_err().to_string().ends_with("did you mean `lhr`?"));
    // The last mile, two links' equipment, and the 348 km from Charles de Gaulle to Heathrow.
    let paris = catchment(&tiny, &without(&[])).unwrap()[0].rtt_ms.unwrap();
    assert!((paris - (3.0 + 2.0 * 0.5 + 1.774 * 3.48)).abs() < 0.02, "{paris}");
}

#[test]
fn policy_outranks_distance_and_a_tie_goes_to_the_first_transit() {
    let landing = |relation: &str, prepend: u8, transits: &str| {
        let text = format!(
            "version: 1\nname: t\ntransits: {{ a: {{ sites: lhr, {relation} }}, b: {{ sites: lhr }} }}
pops: {{ syd: {{ transit: a, prepend: {prepend} }}, lhr: {{ transit: b }} }}
clients: {{ paris: {{ at: cdg, transit: [{transits}] }} }}"
        );
        pops(&plan(&text), &without(&[]))
    };
    assert_eq!(landing("peers: b", 5, "a"), "syd", "a customer's route beats a peer's, however long");
    assert_eq!(landing("transit: b", 0, "b"), "lhr", "between customers, the shorter path wins");
    assert_eq!(landing("", 0, "a, b"), "syd");
    assert_eq!(landing("", 0, "b, a"), "lhr");
    assert_eq!(landing("", 1, "a, b"), "lhr");
}

#[test]
fn hot_potatoes_come_back_another_way() {
    let plan = plan(
        "version: 1\nname: t\ntransits: { a: { sites: [lhr, iad], peers: b }, b: { sites: [lhr, iad] } }
pops: { iad: { transit: b } }\nclients: { paris: { at: cdg, transit: a } }",
    );
    let path = |from, to| {
        let path = Model::new(&plan).path(plan.find_node(from).unwrap(), plan.find_node(to).unwrap()).unwrap();
        path.nodes.iter().map(|&node| &*plan[node].name).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(path("paris", "iad-1"), "paris a-lhr b-lhr b-iad iad iad-1");
    assert_eq!(path("iad-1", "paris"), "iad-1 iad b-iad a-iad a-lhr paris");
}

#[test]
fn a_tie_break_is_named_only_where_it_decides_the_pop() {
    let ties = |transits: &str, pops: &str| {
        let text = format!(
            "version: 1\nname: t\ntransits: {{ a: {{ sites: lhr }}, b: {{ sites: lhr }}, c: {{ sites: iad }} }}
pops: {{ {pops} }}\nclients: {{ paris: {{ at: cdg, transit: [{transits}] }} }}"
        );
        serde_json::to_value(&catchment(&plan(&text), &without(&[])).unwrap()[0].ties).unwrap()
    };
    let tie = |router: &str, chosen: &str, alternative: &str, pop: &str, rule: &str| json!([{ "router": router, "chosen": chosen, "alternative": alternative, "alternative_pop": pop, "decided_by": rule }]);
    assert_eq!(
        ties("b, a", "syd: { transit: a }, lhr: { transit: b }"),
        tie("paris", "b-lhr", "a-lhr", "syd", "provider-order")
    );
    assert_eq!(
        ties("a", "x: { at: ams, transit: a }, y: { at: ams, transit: a }"),
        tie("a-lhr", "x", "y", "y", "router-id")
    );
    assert_eq!(ties("b, a", "lhr: { transit: [a, b] }"), json!([]), "both ways lead to one PoP");
    assert_eq!(ties("c, a", "lhr: { transit: a }, iad: { transit: c }"), json!([]), "distance decides");
    assert_eq!(ties("b, a", "syd: { transit: a, prepend: 1 }, lhr: { transit: b }"), json!([]), "length decides");
}

#[test]
fn a_scenario_prepends_on_top_of_the_file_and_its_last_count_stands() {
    let plan = plan(
        "version: 1\nname: t\ntransits: { a: { sites: lhr } }
pops: { lhr: { transit: a, prepend: 1 }, iad: { transit: a, prepend: 2 } }\nclients: { paris: { at: cdg, transit: a } }",
    );
    let prepending =
        |counts: &[u8]| Scenario { prepend: counts.iter().map(|&n| ("LHR".into(), n)).collect(), ..without(&[]) };
    assert_eq!([&[1][..], &[2], &[2, 1]].map(|counts| pops(&plan, &prepending(counts))), ["lhr", "iad", "lhr"]);
    assert!(catchment(&plan, &prepending(&[17])).unwrap_err().to_string().contains("up to 16"));
}

/// Each transit but the first buys from earlier ones, so everything can reach everything.
fn worlds() -> impl Strategy<Value = String> {
    let names = |count: usize| (0..count).map(|index| format!("t{index}")).collect::<Vec<_>>();
    let transit = move |index: usize| {
        let earlier = subsequence(names(index), index.min(1)..=index.min(3)).prop_shuffle();
        (subsequence(CITIES, 1..4), earlier).prop_map(move |(sites, earlier)| {
            let (providers, peers) = earlier.split_at(earlier.len().div_ceil(2));
            format!("  t{index}: {{ sites: {sites:?}, transit: {providers:?}, peers: {peers:?} }}\n")
        })
    };
    let stub = move |name: String| {
        (select(CITIES), subsequence(names(6), 1..3).prop_shuffle())
            .prop_map(move |(at, transits)| format!("  {name}: {{ at: {at}, transit: {transits:?} }}\n"))
    };
    let stubs = |letter: char| (0..3).map(|index| stub(format!("{letter}{index}"))).collect::<Vec<_>>();
    ((0..6).map(transit).collect::<Vec<_>>(), stubs('p'), stubs('c')).prop_map(|(transits, pops, clients)| {
        let (transits, pops, clients) = (transits.concat(), pops.concat(), clients.concat());
        format!("version: 1\nname: random\ntransits:\n{transits}pops:\n{pops}clients:\n{clients}")
    })
}

/// Up through providers, across at most one peer, then down through customers.
fn is_valley_free(plan: &Plan, path: &[NodeId]) -> bool {
    let step = |hop: &[NodeId]| {
        let session = plan.sessions_of(hop[0]).find(|session| session.speakers.iter().any(|s| s.node == hop[1]))?;
        match session.speakers.iter().find(|speaker| speaker.node == hop[0])?.neighbour_is {
            Relation::Provider => Some(0),
            Relation::Peer | Relation::RouteServer | Relation::Member => Some(1),
            Relation::Customer => Some(2),
            Relation::Internal | Relation::Backbone => None,
        }
    };
    let steps: Vec<u8> = path.windows(2).filter_map(step).collect();
    steps.is_sorted() && steps.iter().filter(|&&step| step == 1).count() <= 1
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn nothing_is_numbered_twice(text in worlds()) {
        let plan = plan(&text);
        let (mut addresses, mut macs, mut interfaces) = (HashSet::new(), HashSet::new(), HashSet::new());
        for (segment, end) in plan.segments.iter().flat_map(|s| s.ends.iter().map(move |end| (s, end))) {
            prop_assert!(segment.subnets.v4.contains(&end.addresses.v4) && segment.subnets.v6.contains(&end.addresses.v6));
            prop_assert!(end.addresses.both().into_iter().all(|address| addresses.insert(address)));
            prop_assert!(macs.insert(end.mac) && interfaces.insert((end.node, &end.interface)));
            prop_assert!(end.port.iter().all(|port| interfaces.insert((port.node, &port.interface))));
        }
        prop_assert_eq!(&serde_json::from_str::<Plan>(&serde_json::to_string(&plan)?)?, &plan);
    }

    #[test]
    fn every_node_reaches_every_other_by_a_valley_free_path(text in worlds()) {
        let plan = plan(&text);
        let model = Model::new(&plan);
        let nodes = || plan.each_node().filter(|(_, node)| node.addresses.is_some()).map(|(id, _)| id);
        for (from, to) in nodes().flat_map(|from| nodes().map(move |to| (from, to))) {
            let path = model.path(from, to).unwrap().nodes;
            prop_assert_eq!((path[0], path[path.len() - 1]), (from, to));
            prop_assert_eq!(path.iter().collect::<HashSet<_>>().len(), path.len());
            prop_assert!(is_valley_free(&plan, &path));
        }
    }

    #[test]
    fn the_last_pop_standing_takes_every_client(text in worlds()) {
        prop_assert_eq!(pops(&plan(&text), &without(&["p0", "p2"])), "p1 p1 p1");
    }

    #[test]
    fn the_playbook_is_the_difference_between_two_catchments(text in worlds()) {
        let plan = plan(&text);
        let (before, plays) = (catchment(&plan, &without(&[]))?, Subject::Plan(&plan).playbook(&without(&[]), None, &|_, _| {})?);
        for pop in plan.pops.iter().map(|pop| &pop.name) {
            let mut last = pops(&plan, &without(&[]));
            for step in (1..=16).map(Step::Prepend).chain([Step::Withdraw]) {
                let scenario = match step {
                    Step::Withdraw => without(&[pop]),
                    Step::Prepend(times) => Scenario { prepend: vec![(pop.to_string(), times)], ..without(&[]) },
                };
                let is_news = std::mem::replace(&mut last, pops(&plan, &scenario)) != last;
                let play = plays.iter().find(|play| (play.pop, play.step) == (pop, step));
                prop_assert_eq!(play.is_some(), is_news || step == Step::Withdraw);
                let Some(play) = play else { continue };
                let after = catchment(&plan, &scenario)?;
                let moved = before.iter().zip(&after).filter(|(from, to)| from.pop != to.pop);
                let moved = moved.map(|(from, to)| (&from.client, from.pop.as_ref(), from.rtt_ms, to.pop.as_ref(), to.rtt_ms));
                prop_assert!(moved.eq(play.moves.iter().map(|m| (m.client, m.from_pop, m.from_rtt_ms, m.to_pop, m.to_rtt_ms))));
                prop_assert_eq!(play.clients_after, after.iter().filter(|row| row.pop.as_ref() == Some(pop)).count());
            }
        }
    }

    #[test]
    fn a_damaged_file_loads_or_is_explained(start in 0..WORLD.len(), length in 0..12usize, junk in "[ -~\né]{0,4}") {
        let text = [&WORLD[..start], &junk, &WORLD[(start + length).min(WORLD.len())..]].concat();
        if let Err(report) = load(&Source::new("lab.yaml", text.into())) {
            prop_assert!(!report.to_string().contains("could not be read"));
        }
    }

    #[test]
    fn a_point_takes_the_nearest_places_details(lat in -90.0..90.0, lon in -180.0..180.0) {
        let point = Place::at(lat, lon);
        let km = |code: &str| point.km_to(&Place::from_code(code).unwrap());
        prop_assert_eq!(km(&point.code), place::codes().map(km).fold(f64::INFINITY, f64::min));
    }
}
