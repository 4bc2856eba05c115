//! Overload, and what PoPs do about it, in the shipped `crowded`.

use edgelab_control::event::What;
use edgelab_model::{Scenario, Subject};

use super::{ping_for, plan};
use crate::{BEGINNING, Played};

const CROWDED: &str = include_str!("../../../../topology/examples/crowded.yaml");

/// Who began or ended its shedding, and in which second.
fn reactions(played: &Played) -> Vec<(u64, &str, bool)> {
    let events = played.events.iter().filter(|it| matches!(it.what, What::Shedding { .. } | What::SheddingEnded));
    events.map(|it| (it.at.since(BEGINNING).as_secs(), &*it.node, it.what != What::SheddingEnded)).collect()
}

#[test]
fn a_probe_is_lost_as_often_as_the_model_drops_its_client_s_demand() {
    let text = format!("{CROWDED}links: [{{ between: [lhr, thames-lhr], capacity: 900 }}]");
    let cases: [(&str, &[&str]); 6] = [
        ("", &["withdraw lhr"]),
        ("", &["flood thames 2000"]),
        ("", &["flood thames 2000", "mitigate lhr limit 100 udp port 9"]),
        ("", &["crash lhr-1"]),
        ("", &["slow lhr-1 40%"]),
        ("\nbalance: load", &["slow lhr-1 40%"]),
    ];
    for (more, faults) in cases {
        let plan = plan(&format!("{text}{more}"));
        let played = ping_for(60, &plan, &Vec::from_iter(faults.iter().map(|&words| (0, words))), 1);
        let lost = played.samples[0][2000..].iter().filter(|sample| sample.outcome.is_err()).count() as f64 / 4000.0;
        let scenario = Scenario { faults: faults.iter().map(|&it| it.into()).collect(), ..Scenario::default() };
        let [demand, dropped] = Subject::Plan(&plan).outlook(&scenario).unwrap().users[0];
        assert!(
            dropped > 0.0 && (lost - dropped / demand).abs() < 0.025,
            "{faults:?}{more}: {lost} and {dropped} of {demand}"
        );
    }
}

#[test]
fn withdrawals_cascade_and_then_oscillate() {
    let plan =
        plan(&CROWDED.replace("capacity:", "overload: { action: withdraw, after: 2s, back_after: 10s }, capacity:"));
    let played = ping_for(20, &plan, &[(500, "withdraw lhr")], 1);
    let first = [
        (2, "ams", true),
        (4, "fra", true),
        (12, "ams", false),
        (14, "ams", true),
        (14, "fra", false),
        (16, "fra", true),
    ];
    assert_eq!(reactions(&played), first);
    assert_eq!(reactions(&ping_for(20, &plan, &[(500, "withdraw lhr"), (500, "prepend ams 1")], 1)), []);
}

#[test]
fn balancing_comes_to_rest() {
    let played = ping_for(40, &plan(&format!("{CROWDED}balance: load")), &[(0, "slow lhr-1 70%")], 1);
    let tables = played.events.iter().filter(|event| matches!(event.what, What::Table { .. }));
    assert!(tables.map(|event| event.at.since(BEGINNING).as_secs()).max().is_some_and(|last| last < 10));
    assert!(played.samples[0][1000..].iter().all(|sample| sample.outcome.is_ok()));
}
