//! From a file and made-up samples to a run's folder, with no lab.

use std::time::Duration;

use edgelab_control::Timestamp;
use edgelab_probe::{Answer, Failure, FailureKind, Protocol, Reuse, Sample};
use edgelab_topology::Source;
use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};

use crate::folder::{self, Manifest};
use crate::*;

const TINY: &str = include_str!("../../../topology/examples/tiny.yaml");
const POP_FAILOVER: &str = include_str!("../../../experiments/pop-failover.yaml");

pub fn at(ms: usize) -> Timestamp {
    Timestamp(ms as u64 * 1_000_000)
}

/// A probe a millisecond. Each character is the PoP that answered it, in a millisecond, or a dot if none did.
pub fn samples(fates: &str) -> Vec<Sample> {
    let outcome = |fate| match fate {
        '.' => Err(Failure::of(FailureKind::Timeout, String::new())),
        pop => Ok(Answer { total: Duration::from_millis(1), pop: Some(pop.into()), ..Answer::default() }),
    };
    fates
        .chars()
        .enumerate()
        .map(|(ms, fate)| Sample { due: at(ms), late: Duration::ZERO, outcome: outcome(fate) })
        .collect()
}

fn source(name: &str, text: &str) -> Source {
    Source::new(name, text.into())
}

fn read_on(topology: &str, text: &str) -> Result<Experiment, String> {
    read(&source("test.yaml", text), |name, settings| {
        Ok(edgelab_topology::load_with(&source(name, topology), settings)?)
    })
    .map_err(|error| error.to_string())
}

#[test]
fn the_shipped_experiment_reads_as_written() {
    let experiment = read_on(TINY, POP_FAILOVER).unwrap();
    let [ping, page] = &experiment.variants[0].probes[..] else { panic!() };
    assert_eq!((ping.clients.len(), ping.series.count, ping.series.reuse), (2, 4000, Reuse::Kept));
    assert_eq!((page.clients.len(), page.series.count, page.series.reuse), (1, 80, Reuse::Fresh));
    assert_eq!(page.series.target.address.to_string(), "192.0.2.1:443");
    assert_eq!(experiment.expectations[0].to_string(), "client: paris, probe: ping, pop: iad, outage_below: 400ms");
    let as_saved =
        format!("\u{feff}{}", POP_FAILOVER.replace('\n', "\r\n").replace("iad", "IAD").replace("50ms", "0.05 s"));
    assert_eq!(read_on(TINY, &as_saved).unwrap(), experiment);
    assert!(is_experiment(&source("a", POP_FAILOVER)) && !is_experiment(&source("b", TINY)));
}

#[test]
fn every_fault_is_reported_at_once_on_its_line() {
    let lines = [
        ("version: 1\ntopology: tiny.yaml\nduration: 2s\ntrails: 3", "unknown key `trails`; did you mean `trials`?"),
        ("probes:\n- { name: ping, from: pariss, protocol: udp, every: 1ms }", "did you mean `paris`?"),
        ("- { name: ping, protocol: udp, every: 1ms }", "two probes are called `ping`"),
        ("- { protocol: h1, every: 50 }", "needs a unit"),
        ("- { protocol: h2, from: paris, every: 1s, url: 'https://nowhere.test/' }", "has no host `nowhere.test`"),
        ("- { protocol: h3, every: 1s, url: 'http://hello.edge.test/' }", "h3 needs an https URL"),
        ("- { protocol: tcp, every: 1s, connections: 5 }", "`connections` needs kept connections of h1"),
        ("- { name: a, protocol: h2, every: 1s, rebind: 1s }", "`rebind` needs kept connections of h3"),
        ("- { name: b, protocol: h2, every: 1ms, connections: 1000 }", "a duration from 100ms"),
        ("- { name: c, protocol: h2, every: 1s, download: { bytes: 9, over: 5s }, timeout: 2s }", "from 5.001s"),
        ("steps:\n- { at: 2s, fault: cut lhr }", "past the trial's 2s"),
        ("- { at: 1s, fault: blackhole lhx }", "did you mean `lhr`?"),
        ("- { at: 0.5s, fault: restore lhr }", "earlier than the one above"),
        ("expect:\n- { probe: pong, pop: iad }", "did you mean `ping`?"),
        ("- { variant: ecmp, failed_at_most: 0 }", "unknown variant `ecmp`"),
        ("- { failures_only_on: lhr-4 }", "unknown server `lhr-4`"),
        ("- { step: 0, broken_at_most: 0 }", "the whole trial"),
        ("- { pop: iaf }", "did you mean `iad`?"),
        ("- { step: 3, pop: iad }", "from 0 to 2"),
        ("- { client: boston, probe: h2, pop: iad }", "`boston` sends no such probe"),
    ];
    let report = read_on(TINY, &lines.map(|(text, _)| text).join("\n")).unwrap_err();
    assert!(report.starts_with(&format!("test.yaml has {} faults", lines.len())), "{report}");
    let mut number = 0;
    for (text, cause) in lines {
        number += text.lines().count();
        let place = format!("test.yaml:{number}:");
        assert!(
            report.lines().any(|line| line.starts_with(&place) && line.contains(cause)),
            "{place} {cause}\n{report}"
        );
    }
}

#[test]
fn faults_in_both_files_are_reported_together() {
    let report = read_on(&TINY.replace("servers: 3", "srvers: 3"), &POP_FAILOVER.replace("4s", "4")).unwrap_err();
    assert!(report.contains("test.yaml:7:") && report.contains("tiny.yaml:9:"), "{report}");
}

#[test]
fn a_run_too_large_to_hold_is_refused() {
    let report = read_on(TINY, &POP_FAILOVER.replace("4s", "3600s")).unwrap_err();
    assert!(report.contains("the limit is 5000000"), "{report}");
}

const VARIANTS: &str = "version: 1
topology: tiny.yaml
settings: { links: { between: [lhr, atlantic-lhr], mtu: 1400 } }
duration: 2s
probes: { protocol: h2, connections: 50, every: 500ms, until: 1s }
variants:
  plain:
  narrow:
    settings: { links: { between: [lhr, atlantic-lhr], mtu: 1280 } }
    steps: { at: 1s, fault: cut lhr }
expect: [{ failed_at_most: 0 }, { variant: narrow, pop: iad }]";

#[test]
fn a_variant_keeps_what_it_does_not_replace() {
    let experiment = read_on(TINY, VARIANTS).unwrap();
    let shape = |variant: &Variant| {
        let mtu = variant.plan.segments.iter().map(|segment| segment.mtu).min().unwrap();
        (mtu, variant.steps.len(), variant.probes[0].series.count, variant.probes[0].series.reuse)
    };
    let shapes: Vec<_> = experiment.variants.iter().map(shape).collect();
    assert_eq!(shapes, [(1400, 0, 100, Reuse::Kept), (1280, 1, 100, Reuse::Kept)]);
    let lines: Vec<_> = experiment.expectations.iter().map(Expectation::to_string).collect();
    assert_eq!(
        lines,
        ["variant: plain, failed_at_most: 0", "variant: narrow, failed_at_most: 0", "variant: narrow, pop: iad"]
    );
}

#[test]
fn a_faulty_setting_is_reported_in_the_experiment_and_not_in_its_topology() {
    for (right, wrong, cause) in
        [("1280", "12", "from 1280"), ("    settings: { links", "    settings: { linx", "`links`")]
    {
        let report = read_on(TINY, &VARIANTS.replace(right, wrong)).unwrap_err();
        assert!(report.starts_with("test.yaml:9:") && report.contains(cause) && !report.contains("tiny"), "{report}");
    }
}

fn track(fates: &str) -> Track {
    let key = Key { variant: DEFAULT_VARIANT.into(), probe: "udp".into(), client: "paris".into() };
    Track { key, protocol: Protocol::Udp, samples: samples(fates) }
}

/// An experiment of two trials with a step at 2 ms, and a trial for each of `fates`.
fn run(expect: &str, fates: &[&str]) -> (Experiment, Vec<Trial>) {
    let text = format!(
        "{{ version: 1, topology: tiny, trials: 2, duration: 6ms, probes: {{ from: paris, protocol: udp, every: 1ms }},
           steps: {{ at: 2ms, fault: cut lhr }}, expect: {{ {expect} }} }}"
    );
    let trial = |(number, fates): (u32, &&str)| Trial {
        variant: DEFAULT_VARIANT.into(),
        number,
        start: at(0),
        tracks: vec![track(fates)],
        events: Vec::new(),
        counters: Counters::default(),
        timings: vec![Timing::default()],
    };
    (read_on(TINY, &text).unwrap(), (0..).zip(fates).map(trial).collect())
}

#[test]
fn an_expectation_must_hold_in_every_trial() {
    let violations = |expect, second_trial| {
        let (experiment, trials) = run(expect, &["aa.bbb", second_trial]);
        let summary = Summary::new(&experiment, &trials);
        assert_eq!(summary.passed(), summary.expectations[0].violations.is_empty());
        summary.expectations[0].violations.join("|")
    };
    assert_eq!(violations("outage_below: 2ms", "aabbbb"), "");
    assert_eq!(violations("outage_below: 2ms", "aa..bb"), "trial 1, step 0, udp from paris: the outage was 2 ms");
    assert!(violations("outage_below: 1s", "aa....").ends_with("service never returned"));
    assert!(violations("moved_below: 1s", "aaaaaa").ends_with("it did not move"));
    assert!(violations("lost_at_most: 1", "aa.b.b").ends_with("it lost 2"));
    assert!(violations("pop: iad", "aabbbb").ends_with("it ended at b"));
}

#[test]
fn claims_about_a_whole_trial_count_connections_servers_and_packets() {
    let violations = |expect| {
        let (experiment, mut trials) = run(expect, &["aa..aa"]);
        for (index, sample) in trials[0].tracks[0].samples.iter_mut().enumerate() {
            match &mut sample.outcome {
                Ok(answer) => (answer.server, answer.rebinds) = (Some("lhr-1".into()), 1),
                Err(failure) => (failure.server, failure.broke_connection) = (Some("lhr-2".into()), index == 2),
            }
        }
        trials[0].counters = Counters([("lhr-1".into(), [("local".into(), 5)].into())].into());
        Summary::new(&experiment, &trials).expectations[0].violations.join("|")
    };
    let all_true = "failed_at_most: 2, failed_at_least: 2, broken_at_most: 1, broken_at_least: 1, \
                    failures_only_on: lhr-2, servers_at_least: 1, rebinds_at_least: 4, counter_rises: local";
    assert_eq!(violations(all_true), "");
    for (expect, why) in [
        ("failed_at_most: 1", "2 failed"),
        ("failed_at_least: 3", "2 failed"),
        ("broken_at_most: 0", "1 connections broke"),
        ("broken_at_least: 2", "1 connections broke"),
        ("failures_only_on: lhr-1", "2 failed on other servers"),
        ("servers_at_least: 2", "1 servers answered"),
        ("rebinds_at_least: 5", "survived 4 rebinds"),
        ("spanning_at_least: 1", "0 spanned it"),
        ("counter_rises: second_hop", "those that did: local"),
    ] {
        assert!(violations(expect).contains(why), "{expect}: {}", violations(expect));
    }
}

#[test]
fn a_run_that_lacks_an_undisturbed_trial_is_invalid() {
    let (experiment, mut trials) = run("lost_at_most: 9", &["aaaaaa", "aaaaaa"]);
    assert!(!Summary::new(&experiment, &trials[..1]).valid);
    trials[1].tracks[0].samples[3].late = Duration::from_millis(3);
    let late = Timing::judge(Lateness::default(), 0, &trials[1].tracks, Lateness::default(), Tolerance::default());
    assert_eq!(late.disturbed, ["1% of a client's probes were 3 ms late, where 2ms is allowed"]);
    trials[1].timings = vec![late.clone(), Timing::default()];
    assert!(Summary::new(&experiment, &trials).valid);
    trials[1].timings = vec![late];
    assert!(!Summary::new(&experiment, &trials).valid);
}

#[test]
fn the_files_keep_failures_and_hold_no_formulas() {
    let (experiment, trials) = run("pop: iad", &["a.=", "a"]);
    let summary = Summary::new(&experiment, &trials);
    assert_eq!((summary.latency[0].sent, summary.latency[0].failed, summary.latency[0].p50_ms), (4, 1, Some(1.0)));
    let files =
        folder::files(&Manifest::new(&experiment, "netns".into(), None, Vec::new()), &summary, &trials).unwrap();
    let file = |name| &files.iter().find(|(other, _)| *other == name).unwrap().1[..];
    assert_eq!(
        str::from_utf8(file("samples.csv")).unwrap(),
        "variant,trial,probe,client,protocol,sent_ms,total_ms,pop,server,error,late_ms,\
         connect_ms,tls_ms,first_byte_ms,broke_connection\n\
         default,0,udp,paris,udp,0.0,1.0,a,,,0.0,,,,false\n\
         default,0,udp,paris,udp,1.0,,,,timeout,0.0,,,,false\n\
         default,0,udp,paris,udp,2.0,1.0,'=,,,0.0,,,,false\n\
         default,1,udp,paris,udp,0.0,1.0,a,,,0.0,,,,false\n"
    );
    assert_eq!(serde_json::from_slice::<Summary>(file("summary.json")).unwrap(), summary);
    let tags = IntervalLogIterator::new(file("latency.hlog")).filter_map(|entry| match entry.unwrap() {
        LogEntry::Interval(interval) => Some(interval.tag()?.as_str().to_owned()),
        _ => None,
    });
    assert_eq!(tags.collect::<Vec<_>>(), ["default/udp/paris"; 2]);
}
