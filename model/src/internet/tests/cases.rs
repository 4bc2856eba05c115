//! One small Internet, whose answers can be worked out by hand.
//!
//! ```text
//!  lhr ─ 1 ═══ 2 ─ iad      1 and 2 peer, and 3 buys from both
//!       / \   / \
//!      4    3    5
//!           └─ 6
//! ```

use super::Files;
use crate::Scenario;
use crate::internet::{Agreement, Verdict, percentile};

fn files(more: &str) -> Files {
    let users = "asn,place,weight\n3,ams,4\n4,bos,3\n5,bos,2\n6,ams,1\n";
    Files {
        topology: format!("pops:\n  lhr: {{ transit: AS1 }}\n  iad: {{ transit: AS2 }}\n{more}"),
        data: vec![
            ("relationships", "1|2|0\n1|3|-1\n2|3|-1\n1|4|-1\n2|5|-1\n3|6|-1\n".into()),
            ("places", "asn,place\n1,ams\n1,bos\n2,ams\n2,bos\n".into()),
            ("users", users.into()),
        ],
    }
}

/// Each user's PoP and AS path.
fn landings(files: &Files, faults: &[&str]) -> Vec<String> {
    let line = |user: &super::UserRow| {
        let path = String::from_iter(user.as_path.iter().flatten().map(|asn| format!(" {}", asn.0)));
        format!("{}{path}", user.row.pop.as_deref().unwrap_or("none"))
    };
    files.predict(faults, |rows, _| rows.iter().map(line).collect())
}

fn announcing(london: &str, transits: &str) -> Files {
    files(&format!(
        "transits: {{ {transits} }}\nprefixes: {{ a: {{ net: 192.0.2.0/24, announce: [{{ from: lhr, {london} }}, {{ from: iad }}] }} }}"
    ))
}

#[test]
fn the_summary_weighs_the_users_and_gives_reasons() {
    assert_eq!(landings(&files(""), &[]), ["lhr 1 64512", "lhr 1 64512", "iad 2 64512", "lhr 3 1 64512"]);
    files("").predict(&[], |rows, summary| {
        let tenths = Vec::from_iter(
            summary.pops.iter().map(|it| [it.share, it.least, it.most].map(|share| (10.0 * share).round())),
        );
        assert_eq!(tenths, [[8.0, 3.0, 8.0], [2.0, 2.0, 7.0]]);
        assert_eq!([summary.median_ms, summary.p95_ms], [rows[3].row.rtt_ms, rows[1].row.rtt_ms]);
        assert_eq!((summary.far, summary.detours.len()), (0.3, 1));
        assert_eq!(summary.detours[0].why, "AS1 prefers its customer lhr to its peer AS2");
        assert_eq!((&*rows[0].row.ties[0].alternative, &*rows[0].row.ties[0].alternative_pop), ("as2-ams", "iad"));
    });
    assert_eq!(percentile([(9.0, 0.0), (1.0, 1.0), (2.0, 1.0)], 1.0), Some(2.0));
}

#[test]
fn any_as_can_hijack_or_leak() {
    assert_eq!(landings(&files(""), &["announce anycast from AS6"]), ["none 6", "lhr 1 64512", "iad 2 64512", "none"]);
    let part = "announce 192.0.2.0/25 from AS6";
    assert_eq!(landings(&files(""), &[part]), ["none 6", "none 1 3 6", "none 2 3 6", "none"]);
    let validating = files("transits: { AS1: { validate_origins: true } }");
    assert_eq!(landings(&validating, &[part])[1], "lhr 1 64512");

    let leak = ["withdraw iad", "leak anycast from as3"];
    assert_eq!(landings(&files(""), &leak)[2], "lhr 2 3 1 64512");
    assert_eq!(landings(&files("transits: { AS2: { filter_customers: true } }"), &leak)[2], "lhr 2 1 64512");
}

#[test]
fn poison_and_communities_move_only_whom_they_name() {
    assert_eq!(landings(&announcing("poison: [AS4, 7]", ""), &[])[..2], ["iad 2 64512", "none"]);
    assert_eq!(landings(&announcing("poison: [AS4, 7]", ""), &["withdraw iad"])[0], "lhr 1 64512 4 7 64512");
    let table = "AS1: { communities: { '1:2': { prepend: 2, to: AS4 }, '1:0': { export: false, to: peers } } }";
    let asking = announcing("communities: ['1:2', '1:0']", table);
    assert_eq!(landings(&asking, &["withdraw iad"])[..3], ["lhr 1 64512", "lhr 1 1 1 64512", "none"]);
}

#[test]
fn a_measurement_is_followed_only_while_a_tie_break_explains_it() {
    let mut measured = files("");
    measured.data.push(("observed", "asn,pop,weight\n3,iad,4\n3,lhr,1\n4,iad,2\n5,IAD,1\n".into()));
    let agreement = measured.predict(&[], |_, summary| summary.observed);
    assert_eq!(agreement, Some(Agreement { agrees: 0.25, tie_break: 0.5, unexplained: 0.25 }));
    // AS6 was not measured, but it is behind AS3.
    assert_eq!(landings(&measured, &[]), ["iad 2 64512", "lhr 1 64512", "iad 2 64512", "iad 3 2 64512"]);
    assert_eq!(landings(&measured, &["prepend iad 1"])[0], "lhr 1 64512");

    measured.data[3].1 += "6,lhr,1\n";
    assert_eq!(landings(&measured, &[]), ["iad 2 64512", "lhr 1 64512", "iad 2 64512", "lhr 3 1 64512"]);
}

#[test]
fn an_explanation_ranks_every_route_that_an_as_hears() {
    let verdicts = |who: &str, prepend: u8| {
        let scenario = Scenario { prepend: vec![("lhr".into(), prepend)], ..Scenario::default() };
        let routes = files("").world(&[], |world| world.explain(&scenario, who).unwrap().routes);
        Vec::from_iter(routes.into_iter().map(|route| (route.pop.unwrap(), route.verdict)))
    };
    assert_eq!(verdicts("AS3", 0), [("lhr".into(), Verdict::Taken), ("iad".into(), Verdict::AsGood)]);
    assert_eq!(verdicts("3", 1), [("iad".into(), Verdict::Taken), ("lhr".into(), Verdict::LongerPath)]);
    assert_eq!(verdicts("as1", 5), [("lhr".into(), Verdict::Taken), ("iad".into(), Verdict::LowerPreference)]);
}

#[test]
fn the_playbook_agrees_with_each_prediction() {
    let plays = files("").world(&[], |world| {
        let plays = crate::Subject::World(world).playbook(&Scenario::default(), None, &|_, _| {}).unwrap();
        Vec::from_iter(
            plays.iter().map(|it| format!("{} {:?} {:?} {}", it.pop, it.step, it.weight_after, it.moves.len())),
        )
    });
    assert_eq!(plays, ["lhr Withdraw Some(0.0) 3", "lhr Prepend(1) Some(3.0) 2", "iad Withdraw Some(0.0) 1"]);
}

#[test]
fn a_fault_that_needs_more_than_the_graph_knows_is_refused() {
    for (words, why) in [
        ("power-off place ams", "reaches into ASes that are not named"),
        ("delay from AS1 5ms", "reaches into ASes that are not named"),
        ("leak anycast from AS7", "AS7 is not in the graph"),
        ("leak anycast from AS4 to AS5", "not a neighbour"),
    ] {
        let scenario = Scenario { faults: vec![words.into()], ..Scenario::default() };
        let error =
            files("").world(&scenario.faults, |world| world.predict(&scenario, &|_, _| {}).unwrap_err().to_string());
        assert!(error.contains(why), "{error}");
    }
}
