//! From a file and made-up samples to a run's folder, with no lab.

mod evidence;
mod idle;
mod stores;
mod workers;

use std::sync::Arc;
use std::time::Duration;

use edgelab_base::Timestamp;
use edgelab_bundle::Bundle;
use edgelab_probe::{Answer, Failure, FailureKind, Protocol, Reuse, Sample};
use edgelab_topology::Source;

use edgelab_control::event::{Event, What};
use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};

use crate::folder::{self, Manifest};
use crate::*;

const TINY: &str = include_str!("../../../topology/examples/tiny.yaml");
const POP_FAILOVER: &str = include_str!("../../../experiments/pop-failover.yaml");

/// An event, from the text that a node's file has for it.
pub(crate) fn event(ms: usize, node: &str, kind: &str, detail: &str) -> Event {
    let what = serde_json::from_value(serde_json::json!({ "kind": kind, "detail": detail })).unwrap();
    assert!(!matches!(what, What::Unknown { .. }), "{what:?}");
    Event { at: at(ms), node: node.into(), what }
}

/// One whose detail does not matter.
pub(crate) fn routing_event(&(ms, node, kind): &(usize, &str, &str)) -> Event {
    let detail = match kind {
        "route" => "192.0.2.0/24 withdrawn",
        "table" => "table 1: lhr-1 1024; 0 with a second hop",
        _ => "lhr",
    };
    event(ms, node, kind, detail)
}

pub fn at(ms: usize) -> Timestamp {
    Timestamp(ms as u64 * 1_000_000)
}

/// A probe a millisecond. Each character is the PoP that answered it, in a millisecond, or a dot if none did.
pub fn samples(outcomes: &str) -> Vec<Sample> {
    let outcome = |letter| match letter {
        '.' => Err(Failure::of(FailureKind::Timeout, String::new())),
        pop => Ok(Answer { total: Duration::from_millis(1), pop: Some(pop.into()), ..Answer::default() }),
    };
    outcomes
        .chars()
        .enumerate()
        .map(|(ms, letter)| Sample { due: at(ms), late: Duration::ZERO, outcome: outcome(letter) })
        .collect()
}

fn source(name: &str, text: &str) -> Source {
    Source::new(name, text.into())
}

/// A Worker of ten bytes, named for its file unless that is `broken.js`.
pub fn build(source: &WorkerSource) -> anyhow::Result<Arc<Bundle>> {
    anyhow::ensure!(source.path != "broken.js", "broken.js:3: unexpected end of file");
    let name = source.name.clone().unwrap_or_else(|| source.path.trim_end_matches(".js").parse().unwrap());
    Ok(Bundle::from_module(name, &source.path, "0123456789").into())
}

pub fn read_on(topology: &str, text: &str) -> Result<Experiment, String> {
    read(&source("test.yaml", text), |name| Ok(source(name, topology)), build).map_err(|error| error.to_string())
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
fn every_error_is_reported_at_once_on_its_line() {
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
        ("- { protocol: dns, every: 1s }", "`query`"),
        ("- { name: d, protocol: dns, query: a.test AA, every: 1s }", "`AA` is not a type"),
        ("- { name: e, protocol: dns, query: a.test, port: 7, every: 100us, timeout: 7s }", "than DNS has ids"),
        ("- { name: h, protocol: dns, query: a.test, every: 1s }", "no service on port 53"),
        ("- { name: f, protocol: udp, query: a.test, every: 1s }", "`query` needs `protocol: dns`"),
        ("- { name: g, protocol: h2, prefix: anycats, every: 1s }", "did you mean `anycast`?"),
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
    assert!(report.starts_with(&format!("test.yaml has {} errors", lines.len())), "{report}");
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
fn errors_in_both_files_are_reported_together() {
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
fn a_wrong_setting_is_reported_in_the_experiment_and_not_in_its_topology() {
    for (right, wrong, cause) in
        [("1280", "12", "from 1280"), ("    settings: { links", "    settings: { linsk", "`links`")]
    {
        let report = read_on(TINY, &VARIANTS.replace(right, wrong)).unwrap_err();
        assert!(report.starts_with("test.yaml:9:") && report.contains(cause) && !report.contains("tiny"), "{report}");
    }
}

fn swept(sweep: &str) -> Result<Experiment, String> {
    let file = "version: 1\ntopology: tiny.yaml\nsettings: { bfd: { multiplier: 5 } }\nduration: 2s\n\
                probes: [{ protocol: udp, every: 1ms }, { name: page, protocol: h2, every: 1s }]\n\
                steps: { at: 1s, fault: delay lhr 5ms }\nsweep:\n  ";
    read_on(TINY, &format!("{file}{sweep}"))
}

#[test]
fn a_sweep_changes_one_setting_and_keeps_those_beside_it() {
    let each = |sweep, show: fn(&Variant) -> String| {
        let variants = swept(sweep).unwrap().variants;
        variants.iter().map(|variant| format!("{}: {}", variant.name, show(variant))).collect::<Vec<_>>().join(", ")
    };
    let bfd = |variant: &Variant| {
        let bfd = variant.plan.sessions[0].bfd.unwrap();
        format!("{} x {:?}", bfd.multiplier, bfd.interval)
    };
    assert_eq!(each("bfd.interval: [20ms, 0.1 s]", bfd), "interval-20ms: 5 x 20ms, interval-0-1-s: 5 x 100ms");
    let servers =
        |variant: &Variant| format!("{:?}", Vec::from_iter(variant.plan.pops.iter().map(|p| p.servers.len())));
    assert_eq!(each("pops.iad.servers: { few: 2, many: 9 }", servers), "few: [3, 2], many: [3, 9]");
    assert_eq!(each("topology: [a.yaml, sub/b.yaml]", |v| v.topology.clone()), "a: a.yaml, b: sub/b.yaml");
    let counts = |variant: &Variant| format!("{:?}", Vec::from_iter(variant.probes.iter().map(|p| p.series.count)));
    assert_eq!(each("probes.page.every: 100ms", counts), "every-100ms: [2000, 20]");
    assert_eq!(each("probes.*.every: 100ms", counts), "every-100ms: [20, 20]");
    let fault = |variant: &Variant| variant.steps[0].describe(&variant.plan);
    assert_eq!(each("steps.0.value: 40ms", fault), "value-40ms: delay lhr 40ms");
    assert_eq!(each("steps.0.fault: cut iad\nvariants: { a: , b: }", fault), "a-cut-iad: cut iad, b-cut-iad: cut iad");
}

#[test]
fn an_error_in_a_sweep_is_reported_once_at_its_path_or_its_value() {
    for (sweep, place, cause) in [
        ("bfd.interval:\n  - 20ms\n  - 1ms", "10:5", "from 10ms"),
        ("bfd.intervl: [20ms, 30ms]", "8:3", "did you mean `interval`?"),
        ("bdf.interval: [20ms, 30ms]", "8:3", "unknown key `bdf`"),
        ("probes.pag.every: [1s, 2s]", "8:3", "did you mean `page`?"),
        ("steps.1.at: [1s]", "8:3", "no item `1`"),
        ("steps.0.value: [1ms, 'a\"}']", "8:24", "needs a duration"),
        ("probes.udp.to: [lhr, lhx]", "8:24", "did you mean `lhr`?"),
        ("probes.udp.connection: resumed", "8:26", "in a UDP probe"),
        ("hold_time: [3s, 3s]", "8:19", "two variants"),
        ("pops.lhr.transit: [[atlantic]]", "8:22", "a map from names"),
        ("hold_time: []", "8:3", "no values"),
        ("hold_time", "8:3", "the values of each setting"),
    ] {
        let report = swept(sweep).unwrap_err();
        assert!(report.starts_with(&format!("test.yaml:{place}:")) && report.contains(cause), "{sweep}\n{report}");
    }
}

#[test]
fn bfd_may_fall_only_after_a_fault_on_its_own_link_or_server() {
    let is_false_alarm = |fault: &str, node: &str, detail: &str, ms| {
        let topology = format!("{TINY}\nexchanges: {{ linx: {{ at: lhr, members: [lhr, atlantic] }} }}");
        let experiment = read_on(&topology, &POP_FAILOVER.replace("blackhole lhr", fault)).unwrap();
        let Variant { plan, steps, .. } = &experiment.variants[0];
        false_alarm::find(plan, steps, at(0), &[event(ms, node, "bfd-down", detail)]).is_some()
    };
    assert!(!is_false_alarm("blackhole lhr", "atlantic-lhr", "lhr", 1100));
    assert!(!is_false_alarm("freeze lhr", "lhr", "lhr-2", 1100) && !is_false_alarm("cut lhr-2", "lhr-2", "lhr", 1100));
    assert!(is_false_alarm("blackhole lhr", "atlantic-lhr", "lhr", 900));
    assert!(is_false_alarm("blackhole lhr", "lhr", "lhr-2", 1100));
    assert!(is_false_alarm("blackhole lhr", "atlantic-iad", "iad", 1100));
    for harmless in
        ["isolate lhr", "prepend lhr 1", "graceful-shutdown lhr", "withdraw anycast from lhr", "shutdown lhr:linx"]
    {
        assert!(is_false_alarm(harmless, "atlantic-lhr", "lhr", 1100), "{harmless}");
    }
    for fault in ["shutdown lhr", "shutdown lhr:linx", "blackhole lhr", "blackhole lhr:linx"] {
        assert!(!is_false_alarm(fault, "linx", "lhr", 1100), "{fault}");
        assert!(is_false_alarm(fault, "linx", "atlantic-lhr", 1100), "{fault}");
    }
}

fn track(outcomes: &str) -> Track {
    let key = Key { variant: DEFAULT_VARIANT.into(), probe: "udp".into(), client: "paris".into() };
    Track { key, protocol: Protocol::Udp, samples: samples(outcomes) }
}

/// An experiment of two trials with a step at 2 ms, and a trial for each of `outcomes`.
fn run(expect: &str, outcomes: &[&str]) -> (Experiment, Vec<Trial>) {
    let text = format!(
        "{{ version: 1, topology: tiny, trials: 2, duration: 6ms,
           probes: {{ name: udp, from: paris, protocol: h2, connection: kept, every: 1ms }},
           steps: {{ at: 2ms, fault: cut lhr }}, expect: {{ {expect} }} }}"
    );
    let trial = |(number, outcomes): (u32, &&str)| Trial {
        variant: DEFAULT_VARIANT.into(),
        number,
        start: at(0),
        tracks: vec![track(outcomes)],
        users: Vec::new(),
        events: Vec::new(),
        deployed: Vec::new(),
        counters: Counters::default(),
        readings: Vec::new(),
        timings: vec![Timing::default()],
    };
    (read_on(TINY, &text).unwrap(), (0..).zip(outcomes).map(trial).collect())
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
                    failures_only_on: lhr-2, servers_at_least: 1, rebinds_at_least: 4, counter_rises: local, \
                    p50_below: 2ms, p50_above: 0.5ms, outage_above: 1ms, served_by: lhr";
    assert_eq!(violations(all_true), "");
    for (expect, why) in [
        ("failed_at_most: 1", "2 failed"),
        ("failed_at_least: 3", "2 failed"),
        ("broken_at_most: 0", "1 connections broke"),
        ("broken_at_least: 2", "1 connections broke"),
        ("failures_only_on: lhr-1", "2 failed on other servers"),
        ("servers_at_least: 2", "1 servers answered"),
        ("rebinds_at_least: 5", "survived 4 rebinds"),
        ("p50_below: 1ms", "the median was 1 ms"),
        ("p50_above: 1ms", "the median was 1 ms"),
        ("outage_above: 2ms", "the outage was 2 ms"),
        ("served_by: iad", "lhr-1 answered"),
        ("handshake: full", "no handshake"),
        ("spanning_at_least: 1", "0 spanned it"),
        ("counter_rises: second_hop", "those that did: local"),
    ] {
        assert!(violations(expect).contains(why), "{expect}: {}", violations(expect));
    }
}

#[test]
fn a_run_that_lacks_an_undisturbed_trial_is_invalid() {
    let (experiment, mut trials) = run("lost_at_most: 3", &["aaaaaa", "aaaaaa"]);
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
