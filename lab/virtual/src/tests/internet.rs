//! Users of a generated Internet.

use edgelab_model::internet::World;
use edgelab_model::{Model, Scenario};
use edgelab_topology::internet::Internet;
use edgelab_topology::{Plan, Source, read_internet};

use super::{ms, pings, with_script};
use crate::Followed;
use crate::internet::{Landing, follow_to_the_end};

const FIVE_SITES: &str = include_str!("../../../../topology/examples/internet.yaml");
const QUICK: &str = "mrai: 0s, processing: 0s, damping: off";

fn load(keys: &str, faults: &[String]) -> (Plan, Internet) {
    let text = FIVE_SITES.replacen("generate: 20000, seed: 1", &format!("generate: 1000, {keys}"), 1);
    let open = |_: &str| Err(std::io::ErrorKind::NotFound.into());
    read_internet(&Source::new("test.yaml", text.into()), &open, faults).unwrap_or_else(|errors| panic!("{errors}"))
}

/// The faults come a minute apart, from 1 s on.
fn follow(keys: &str, faults: &[&str]) -> (Followed, Vec<Landing>) {
    let (plan, internet) = load(keys, &Vec::from_iter(faults.iter().map(|&words| words.to_owned())));
    let steps = Vec::from_iter((0..).zip(faults).map(|(index, &words)| (1000 + 60_000 * index, words)));
    let series = pings(&plan, None, ms(100), 6000);
    let (followed, _, landings) =
        with_script(&plan, &steps, 1, |it| follow_to_the_end(it, &internet, &series)).unwrap();
    (followed, landings)
}

#[test]
fn when_it_has_settled_every_user_is_where_predict_has_it() {
    let cases: [&[&str]; 8] = [
        &[],
        &["withdraw lhr", "prepend iad 3"],
        &["blackhole lhr", "cut iad", "restore lhr"],
        &["shutdown lhr:AS1", "graceful-shutdown sin", "local-pref AS1:iad 80"],
        &["withdraw anycast from all", "announce anycast from gru"],
        &["announce anycast from AS40", "announce 192.0.2.0/25 from syd"],
        &["leak anycast from AS17", "crash iad"],
        &["fail-service iad", "stop-routing sin"],
    ];
    for (faults, seed) in cases.into_iter().zip(1..) {
        let (keys, words) =
            (format!("seed: {seed}, damping: off"), Vec::from_iter(faults.iter().map(|&it| it.to_owned())));
        let ((plan, internet), (_, landings)) = (load(&keys, &words), follow(&keys, faults));
        let model = Model::new(&plan);
        let (rows, _) = World::new(&model, &internet)
            .predict(&Scenario { faults: words, ..Scenario::default() }, &|_, _| {})
            .unwrap();
        assert!(rows.len() == landings.len() && rows.len() > 50);
        for (user, landing) in rows.iter().zip(landings) {
            let pop = if let Landing::Answered(pop) = landing { Some(&plan.pops[pop].name) } else { None };
            assert_eq!(pop, user.row.pop.as_ref(), "{user:?} after {faults:?}, with the seed {seed}");
        }
    }
}

#[test]
fn a_withdrawal_from_everywhere_strands_all_after_loops_and_many_paths() {
    let (Followed { costs, moments }, _) = follow("seed: 1, damping: off", &["withdraw anycast from all"]);
    assert_eq!((costs[0].stranded_percent, costs[0].downtime_p50_ms), (100.0, None));
    assert!(costs[0].paths_mean > 1.5 && moments.iter().any(|moment| moment.loop_percent > 0.0), "{costs:?}");
    let ends = [moments[0], moments[moments.len() - 1]].map(|moment| (moment.black_hole_percent, moment.loop_percent));
    assert_eq!(ends, [(0.0, 0.0), (100.0, 0.0)]);
}

#[test]
fn a_site_s_users_are_without_service_until_its_silence_is_noticed_and_the_news_has_spread() {
    let cost = |keys: &str| follow(&format!("seed: 1, {keys}"), &["blackhole lhr"]).0.costs.remove(0);
    let (quick, slow) = (cost(QUICK), cost("mrai: 10s, damping: off"));
    let before = follow(&format!("seed: 1, {QUICK}"), &["prepend lhr 0"]).0.costs[0].pops_percent["lhr"];
    for cost in [&quick, &slow] {
        assert!(cost.hit_percent >= before && before > 5.0, "{cost:?} of {before}%");
        assert_eq!((cost.stranded_percent, cost.pops_percent["lhr"]), (0.0, 0.0));
    }
    assert!(quick.downtime_p95_ms < Some(1000.0) && slow.settled_mean_ms > Some(2000.0), "{quick:?} {slow:?}");
}

#[test]
fn damping_everywhere_keeps_a_prefix_that_flapped_away() {
    let flaps = ["withdraw anycast from all", "announce anycast from all"].repeat(3);
    let stranded = |damping| {
        let (_, landings) = follow(&format!("seed: 1, mrai: 0s, damping: {damping}"), &flaps);
        100 * landings.iter().filter(|it| !matches!(it, Landing::Answered(_))).count() / landings.len()
    };
    assert_eq!(["off", "rfc2439"].map(stranded), [0, 100]);
}

#[test]
fn overload_on_an_internet_comes_to_what_predict_says() {
    let pops = FIVE_SITES.replace("generate: 20000, seed: 1", &format!("generate: 1000, seed: 1, {QUICK}"));
    let (open, faults) = (|_: &str| Err(std::io::ErrorKind::NotFound.into()), ["flood 20% 1e9".to_owned()]);
    for reaction in ["absorb", "{ action: withdraw, back_after: 1h }"] {
        let text = pops
            .replace("iad: {", "iad: { capacity: 5e7,")
            .replace("lhr: {", &format!("lhr: {{ capacity: 5e7, overload: {reaction},"));
        let (plan, internet) = read_internet(&Source::new("test.yaml", text.into()), &open, &faults).unwrap();
        let series = pings(&plan, None, ms(100), 200);
        let (followed, played, _) =
            with_script(&plan, &[(1000, &faults[0])], 1, |it| follow_to_the_end(it, &internet, &series)).unwrap();
        let (model, scenario) = (Model::new(&plan), Scenario { faults: faults.to_vec(), ..Scenario::default() });
        let outlook = edgelab_model::Subject::World(&World::new(&model, &internet)).outlook(&scenario).unwrap();
        let last = followed.moments[followed.moments.len() - 1];
        let dropped = last.overload_percent + last.black_hole_percent;
        assert!(
            dropped > 1.0 && (dropped - 100.0 * outlook.dropped / outlook.demand).abs() < 0.01,
            "{last:?} {outlook:?}"
        );
        assert_eq!(played.readings.iter().any(|it| it.is_shedding), reaction != "absorb");
    }
}
