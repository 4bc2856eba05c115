//! Load against capacity, worked out by hand, and the search for a plan against brute force.

use edgelab_model::{Outlook, Scenario, Subject, load};
use edgelab_topology::{Plan, Source};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const CROWDED: &str = include_str!("../../../topology/examples/crowded.yaml");

fn plan(text: &str) -> Plan {
    load(&Source::new("lab.yaml", text.into())).unwrap_or_else(|errors| panic!("{errors}"))
}

fn after(faults: &str) -> Scenario {
    Scenario { faults: faults.split_terminator("; ").map(String::from).collect(), ..Scenario::default() }
}

#[test]
fn what_is_over_a_capacity_is_dropped_from_good_and_bad_alike() {
    let thin = format!("{CROWDED}links: [{{ between: [lhr, thames-lhr], capacity: 500 }}]");
    let shedding = CROWDED.replace("capacity:", "overload: withdraw, capacity:");
    let balanced = format!("{CROWDED}balance: load");
    let cases: [(&str, &str, &[f64], f64); 14] = [
        (CROWDED, "", &[400.0, 300.0, 300.0], 0.0),
        (CROWDED, "withdraw lhr", &[0.0, 700.0, 300.0], 300.0),
        (CROWDED, "crash lhr-1", &[400.0, 300.0, 300.0], 150.0),
        (CROWDED, "slow lhr-1 40%", &[400.0, 300.0, 300.0], 100.0),
        (&balanced, "slow lhr-1 40%", &[400.0, 300.0, 300.0], 50.0),
        (CROWDED, "flood bristol 600", &[1000.0, 300.0, 300.0], 200.0),
        (CROWDED, "flood all 1000", &[800.0, 600.0, 600.0], 250.0),
        (CROWDED, "flood thames 600; mitigate lhr drop port 9", &[400.0, 300.0, 300.0], 0.0),
        (CROWDED, "flood thames 600; mitigate lhr limit 50 port 9", &[500.0, 300.0, 300.0], 0.0),
        (CROWDED, "flood thames 600; mitigate lhr drop udp", &[0.0, 300.0, 300.0], 400.0),
        (CROWDED, "fail-service fra", &[400.0, 300.0, 300.0], 300.0),
        (&thin, "flood thames 750; mitigate lhr drop port 9", &[275.0, 1000.0, 300.0, 300.0], 125.0),
        (&shedding, "withdraw lhr", &[0.0, 0.0, 0.0], 1000.0),
        (&shedding, "withdraw lhr; prepend ams 1", &[0.0, 300.0, 700.0], 0.0),
    ];
    for (text, faults, loads, dropped) in cases {
        let plan = plan(text);
        let outlook = Subject::Plan(&plan).outlook(&after(faults)).unwrap();
        assert_eq!(
            (&Vec::from_iter(outlook.loads.iter().map(|it| it.load))[..], outlook.dropped),
            (loads, dropped),
            "{faults}"
        );
    }
}

#[test]
fn with_the_capacity_that_would_have_been_enough_a_failure_overloads_nothing() {
    let overloads = |text: &str| {
        let plan = plan(text);
        let failures = Subject::Plan(&plan).failures(&after("slow ams 50%; flood munich 1"), &|_, _| {}).unwrap();
        let each =
            failures.into_iter().flat_map(|it| it.overloaded.into_iter().map(move |over| (it.fault.clone(), over)));
        Vec::from_iter(each.map(|(fault, over)| (fault, over.gauge.name, over.enough)))
    };
    let found = overloads(CROWDED);
    assert!(found.contains(&("power-off lhr".into(), "ams".into(), 1400.0)) && found.len() > 2, "{found:?}");
    for (fault, pop, enough) in found {
        let own = CROWDED.lines().find(|line| line.starts_with(&format!("  {pop}:"))).unwrap();
        let stated = own.split("capacity: ").nth(1).unwrap().split(',').next().unwrap();
        let is_over = |capacity: f64| {
            let text = CROWDED.replace(own, &own.replace(stated, &capacity.to_string()));
            overloads(&text).iter().any(|it| (&it.0, &it.1) == (&fault, &pop))
        };
        assert!(!is_over(enough) && is_over(enough - 1.0), "{pop} after {fault}");
    }
}

/// Two transits that peer and one customer of theirs, two PoPs and four clients. Also gives each PoP's providers.
fn small_world(random: &mut ChaCha8Rng) -> (String, [Vec<&'static str>; 2]) {
    let (cities, transits) = (["lhr", "ams", "fra", "mad"], ["t0", "t1", "t2"]);
    let mut text = "version: 1\nname: small\nworkers: false\ntransits:
  t0: { sites: [lhr, fra], peers: t1, communities: { '1:50': { local_pref: 50 } } }
  t1: { sites: [ams, mad] }
  t2: { sites: [lhr], transit: [t0, t1] }\npops:\n"
        .to_owned();
    let providers = [2, 1].map(|count| Vec::from_iter(transits.choose_multiple(random, count).copied()));
    for (index, own) in providers.iter().enumerate() {
        let (at, capacity) = (cities.choose(random).unwrap(), random.random_range(5..25));
        let overload = ["absorb", "absorb", "withdraw", "prepend"].choose(random).unwrap();
        text += &format!("  p{index}: {{ at: {at}, transit: {own:?}, capacity: {capacity}, overload: {overload} }}\n");
    }
    text += "clients:\n";
    for (index, at) in cities.into_iter().enumerate() {
        let (demand, transit) = (random.random_range(1..12), transits.choose(random).unwrap());
        text += &format!("  c{index}: {{ at: {at}, demand: {demand}, transit: {transit} }}\n");
    }
    (text, providers)
}

/// Every list of faults that takes one or none of each set.
fn combinations(sets: Vec<Vec<String>>) -> Vec<Vec<String>> {
    sets.into_iter().fold(vec![Vec::new()], |lists, set| {
        let longer = set
            .iter()
            .flat_map(|fault| lists.iter().map(move |list| [&list[..], std::slice::from_ref(fault)].concat()));
        lists.iter().cloned().chain(longer).collect()
    })
}

#[test]
fn a_plan_that_is_called_exact_is_as_good_as_any_by_brute_force() {
    let mut improved = 0;
    for seed in 0..6 {
        let (text, providers) = small_world(&mut ChaCha8Rng::seed_from_u64(seed));
        let (plan, given) = (plan(&text), ["", "flood c0 9"][seed as usize % 2]);
        let score = |faults: &[String]| {
            let scenario = Scenario { faults: [&after(given).faults, faults].concat(), ..Scenario::default() };
            let Outlook { dropped, rtt_ms, .. } = Subject::Plan(&plan).outlook(&scenario).unwrap();
            ((dropped * 1e6).round() as u64, rtt_ms.map_or(u64::MAX, |ms| (ms * 1e3).round() as u64), faults.len())
        };
        let sets = providers.iter().enumerate().flat_map(|(pop, own)| {
            let prepends = (1..=5).map(move |times| format!("prepend p{pop} {times}"));
            let to_one = own.iter().map(move |transit| {
                let route = format!("anycast from p{pop} to {transit}");
                let tags = ["no-export", "1:50"].into_iter().take(1 + usize::from(*transit == "t0"));
                tags.map(|tag| format!("tag {route} community {tag}")).chain([format!("withdraw {route}")]).collect()
            });
            [prepends.chain([format!("withdraw p{pop}")]).collect()].into_iter().chain(to_one)
        });
        let best = combinations(sets.collect()).iter().map(|faults| score(faults)).min().unwrap();
        let advice = Subject::Plan(&plan).advise(&after(given), &|_, _| {}).unwrap();
        assert!(
            advice.exact && score(&advice.faults) == best,
            "{advice:?} is not {best:?}, after `{given}` in\n{text}"
        );
        assert_eq!((advice.outlook.dropped * 1e6).round() as u64, best.0);
        improved += usize::from(best.0 < score(&[]).0);
    }
    assert!(improved >= 2, "only {improved} of the worlds needed a plan");
}
