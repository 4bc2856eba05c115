//! Floors, splits and comparisons, from made-up trials on `tiny`.

use edgelab_probe::Protocol;
use edgelab_topology::Source;

use super::*;
use crate::tests::{at, build, samples};
use crate::{Key, Summary, Track, Trial};

const TINY: &str = include_str!("../../../../topology/examples/tiny.yaml");

/// Paris probes every millisecond, and the step is at 10 ms. In each trial's outcomes, `l` is London and `i` Virginia.
fn summary(settings: &str, fault: &str, trials: &[String], events: &[(usize, &str, &str)]) -> Summary {
    let file = format!(
        "version: 1\ntopology: tiny\nduration: 1s\nsettings: {{ {settings} }}\n\
         probes: {{ from: paris, protocol: udp, every: 1ms }}\nsteps: {{ at: 10ms, fault: '{fault}' }}"
    );
    let experiment =
        crate::read(&Source::new("test", file.into()), |_| Ok(Source::new("tiny", TINY.into())), build).unwrap();
    let trial = |(number, outcomes): (u32, &String)| {
        let mut samples = samples(outcomes);
        for answer in samples.iter_mut().flat_map(|sample| &mut sample.outcome) {
            answer.pop = Some(if answer.pop.as_deref() == Some("l") { "lhr" } else { "iad" }.into());
        }
        let key = Key { variant: "default".into(), probe: "udp".into(), client: "paris".into() };
        Trial {
            variant: "default".into(),
            number,
            start: at(0),
            tracks: vec![Track { key, protocol: Protocol::Udp, samples }],
            events: events.iter().map(crate::tests::routing_event).collect(),
            users: Vec::new(),
            deployed: Vec::new(),
            counters: Default::default(),
            readings: Vec::new(),
            timings: Vec::new(),
        }
    };
    Summary::new(&experiment, &Vec::from_iter((0..).zip(trials).map(trial)))
}

fn failover(outage: usize) -> String {
    "l".repeat(10) + &".".repeat(outage) + &"i".repeat(990 - outage)
}

#[test]
fn the_floor_follows_the_signal_that_the_fault_gives() {
    let floor = |settings, fault| summary(settings, fault, &[failover(100)], &[]).failovers[0].floor.clone();
    let cases = [
        ("", "blackhole lhr", Signal::Bfd, 125.0),
        ("bfd: { interval: 100ms, multiplier: 5 }", "blackhole lhr:atlantic-lhr", Signal::Bfd, 450.0),
        ("bfd: off, hold_time: 3s", "blackhole lhr", Signal::HoldTimer, 2187.5),
        (
            "sessions: [{ between: [lhr, atlantic], bfd: off, hold_time: 3s }]",
            "blackhole lhr",
            Signal::HoldTimer,
            2187.5,
        ),
        ("", "freeze lhr-2", Signal::Bfd, 125.0),
        ("", "cut lhr", Signal::Carrier, 0.0),
        ("graceful_restart: on", "cut lhr", Signal::Carrier, 0.0),
        ("graceful_restart: { restart_time: 3s }", "blackhole lhr", Signal::RestartTimer, 3125.0),
        ("graceful_restart: { restart_time: 3s }", "crash lhr-2", Signal::RestartTimer, 3000.0),
        ("graceful_restart: on, bfd: off, hold_time: 3s", "blackhole lhr", Signal::HoldTimer, 2187.5),
        ("", "withdraw lhr", Signal::Message, 0.0),
        ("", "fail-check lhr ipv4", Signal::Message, 0.0),
    ];
    for (settings, fault, signal, timer_ms) in cases {
        let found = floor(settings, fault).expect(fault);
        assert_eq!((found.signal, found.timer_ms), (signal, timer_ms), "{fault}");
        // Paris is 350 km from London.
        assert!((4.0..6.0).contains(&found.path_ms), "{found:?}");
        assert!((found.outage_ms - (timer_ms - found.path_ms).max(0.0)).abs() < 0.002, "{found:?}");
    }
    for fault in
        ["blackhole iad", "crash iad-1", "loss lhr 2%", "restore lhr", "fail-check lhr ipv6", "fail-service lhr"]
    {
        assert_eq!(floor("", fault), None, "{fault}");
    }
    for fault in ["shutdown lhr", "graceful-shutdown lhr", "withdraw anycast from lhr"] {
        assert_eq!(floor("", fault), None, "{fault}");
    }
    let with_mrai = "transits: { atlantic: { sites: [lhr, iad], daemon: frr, mrai: 5s } }";
    assert_eq!(floor(with_mrai, "blackhole lhr"), None);

    // Only the route server can miss a member, even one that is cut.
    let exchange = "exchanges: { linx: { at: lhr, members: [lhr, atlantic] } }, \
                    sessions: [{ between: [lhr, linx], bfd: { interval: 100ms } }, \
                               { between: [atlantic, linx], local_pref: { atlantic: 400 } }]";
    let [far, near] = ["cut lhr:linx", "cut atlantic-lhr:linx"].map(|fault| floor(exchange, fault).unwrap());
    assert_eq!((far.signal, near.signal), (Signal::Bfd, Signal::Carrier));
    assert!((250.0..252.0).contains(&far.timer_ms), "{far:?}");
}

#[test]
fn what_the_far_side_of_a_dead_link_notices_is_no_detection() {
    let events = [(112, "lhr", "bfd-down"), (140, "atlantic-lhr", "bfd-down"), (143, "atlantic-lhr", "route")];
    let summary = summary("", "blackhole lhr", &[failover(150)], &events);
    let (split, floor) = (summary.outages[0].split.as_ref().unwrap(), summary.failovers[0].floor.as_ref().unwrap());
    assert_eq!((&*split.noticed_by, &*split.noticed_as, split.propagation_ms), ("atlantic-lhr", "bfd-down", 3.0));
    assert!((split.detection_ms + floor.path_ms - 130.0).abs() < 0.002, "{split:?}");
}

#[test]
fn latency_counts_its_failures_and_stands_beside_the_fibre() {
    let summary = summary("", "blackhole lhr", &[failover(10), failover(11)], &[]);
    let row = &summary.latency[0];
    assert_eq!((row.failed, &row.trial_p99_ms.trials), (21, &vec![Some(1.0), None]));
    // Paris to Dulles is 6,200 km.
    assert_eq!((row.answered_by.as_deref(), row.fibre_floor_ms.map(f64::round)), (Some("iad"), Some(62.0)));
}

#[test]
fn a_difference_needs_enough_trials_and_more_than_the_probes_can_resolve() {
    let compare = |a: &[usize], b: &[usize]| {
        let run =
            |outages: &[usize]| summary("", "cut lhr", &Vec::from_iter(outages.iter().copied().map(failover)), &[]);
        Comparison::of(&Summary::join([("a", &run(a)), ("b", &run(b))]).unwrap(), "a", "b").unwrap()
    };
    let usual = [104, 112, 121, 130, 138, 147];
    let slower = compare(&usual, &usual.map(|ms| ms + 100));
    assert_eq!((slower.verdict, slower.figures[0].change_ms), (Finding::Differ, Some(100.0)));
    assert_eq!(compare(&usual, &usual.map(|ms| ms + 5)).verdict, Finding::WithinNoise);
    assert_eq!(compare(&[100; 8], &[101; 8]).verdict, Finding::WithinNoise);
    let few = compare(&[100, 101, 102], &[900, 901, 902]);
    assert_eq!((few.verdict, few.trials_needed()), (Finding::TooFewTrials, 5));
}
