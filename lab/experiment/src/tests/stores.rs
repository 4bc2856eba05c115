//! Set-up requests, staleness, excesses, totals and the shipped results, with no lab.

use std::fs;

use edgelab_bundle::{Binding, Bundle};
use edgelab_probe::{Reading, stamp};

use super::*;
use crate::analysis::Comparison;

const FILE: &str = "version: 1
topology: tiny
duration: 8ms
setup: { from: paris, url: 'https://hello.edge.test/stock', body: '5' }
probes:
  - { name: write, from: paris, protocol: h2, every: 1ms, method: PUT, labels: x-sale }
  - { name: read, protocol: h2, every: 1ms, reads: write, labels: x-sale, figures: x-left }
";

/// Paris writes as `writes` says, and each of its reads finds the write of that digit, or none.
fn summary(expect: &str, writes: &str, reads: &str) -> Summary {
    let experiment = read_on(TINY, &format!("{FILE}expect: {{ {expect} }}")).unwrap();
    let named = |probe: &str, outcomes: &str| {
        let track = track(outcomes);
        Track { key: Key { probe: probe.into(), ..track.key }, ..track }
    };
    let mut tracks = vec![named("write", writes), named("read", &"a".repeat(reads.len()))];
    for (read, found) in tracks[1].samples.iter_mut().zip(reads.chars()) {
        let answer = read.outcome.as_mut().unwrap();
        answer.total *= 3;
        answer.readings.push(Reading::Label("x-sale".into(), "sold".into()));
        answer.readings.extend(found.to_digit(10).map(|left| Reading::Figure("x-left".into(), left.into())));
        answer.readings.extend(found.to_digit(10).map(|ms| Reading::Stamp(stamp("write/paris", at(ms as usize)))));
    }
    staleness::mark(&experiment.variants[0].probes, &mut tracks);
    Summary::new(&experiment, &[Trial { tracks, ..run("pop: lhr", &["a"]).1.remove(0) }])
}

#[test]
fn a_read_is_stale_from_the_acknowledgement_of_a_newer_write() {
    // Write n is sent at n ms, and acknowledged at n + 1.
    let cases = [
        ("aaaa", "-0123333", 0, 0.0),
        ("aaaa", "--------", 6, 6.0),
        ("aaaa", "-0000333", 2, 2.0),
        // A write that failed need never be seen, and may be.
        ("a.aa", "-00233", 0, 0.0),
        ("a.aa", "-01233", 0, 0.0),
        // Once it has been read, a write that is sent later must replace it.
        (".....a", "00000000", 1, 1.0),
    ];
    for (writes, reads, stale, max_ms) in cases {
        let found = summary("failed_at_most: 7", writes, reads).tallies[1].tally.staleness;
        assert_eq!(found, Some(Staleness { reads: reads.len(), stale, max_ms }), "{writes} {reads}");
    }
}

#[test]
fn claims_about_data_name_what_broke_them() {
    let round_trip = "probe: read, client: paris, p50_excess: { over: write, round_trips: 'lhr:iad', above: 0s }";
    for (expect, writes, why) in [
        ("probe: read, stale_at_least: 2, stale_at_most: 2, staleness_below: 3ms", "aaaa", ""),
        ("probe: read, stale_at_most: 1", "aaaa", "2 were stale"),
        ("probe: read, staleness_below: 2ms", "aaaa", "a read was 2 ms stale"),
        ("probe: read, stale_at_most: 0", "....", "after a write had been"),
        ("probe: read, stale_at_most: 0", ".......a", "after a write had been"),
        ("label_total: { label: x-sale, value: sold, at_least: 8, at_most: 8 }", "aaaa", ""),
        ("label_total: { label: x-sale, value: sold, at_most: 7 }", "aaaa", "the total was 8"),
        ("probe: read, client: paris, p50_excess: { over: write, above: 1ms, below: 3ms }", "aaaa", ""),
        ("probe: read, client: paris, p50_excess: { over: write, times: 2, below: 1ms }", "aaaa", "was 1 ms"),
        ("probe: read, client: paris, p50_excess: { over: write, below: 1ms }", "....", "had no answer"),
        ("probe: read, figure_max: { figure: x-left, at_least: 3, at_most: 3 }", "aaaa", ""),
        ("probe: read, figure_max: { figure: x-left, at_most: 2.5 }", "aaaa", "the highest was 3"),
        ("probe: read, figure_max: { figure: x-left, at_least: 4 }", "aaaa", "the highest was 3"),
        (round_trip, "aaaa", "the excess was -10"),
    ] {
        let found = summary(expect, writes, "-0000333").expectations[0].violations.join("|");
        assert!(found.contains(why) && found.is_empty() == why.is_empty(), "{expect}: {found}");
    }
}

#[test]
fn a_figure_that_nobody_gave_is_within_no_bound() {
    let summary = summary("probe: read, figure_max: { figure: x-left, at_most: 9 }", "aaaa", "----");
    assert_eq!(summary.expectations[0].violations, ["trial 0: no response had a number in x-left"]);
}

#[test]
fn a_failure_with_no_label_or_another_is_not_the_one_expected() {
    let experiment = read_on(TINY, &format!("{FILE}expect: {{ failures_only_with: {{ x-sale: full }} }}")).unwrap();
    for (labels, why) in [(&["full", "full"][..], ""), (&["full", "shut"], "1 failed"), (&["full"], "1 failed")] {
        let mut track = track("a..a");
        for (failure, &value) in track.samples.iter_mut().filter_map(|one| one.outcome.as_mut().err()).zip(labels) {
            failure.readings.push(Reading::Label("x-sale".into(), value.into()));
        }
        // An answer with the label excuses no failure.
        track.samples[0].outcome.as_mut().unwrap().readings.push(Reading::Label("x-sale".into(), "full".into()));
        let trial = Trial { tracks: vec![track], ..run("pop: lhr", &["a"]).1.remove(0) };
        let found = Summary::new(&experiment, &[trial]).expectations[0].violations.join("|");
        assert!(found.contains(why) && found.is_empty() == why.is_empty(), "{labels:?}: {found}");
    }
}

#[test]
fn a_warm_up_is_whole_periods_of_each_probe() {
    let file = FILE.replace("every: 1ms, method", "every: 30ms, connections: 2, method") + "warm_up: 100ms";
    let experiment = read_on(TINY, &file).unwrap();
    let found = Vec::from_iter(experiment.variants[0].probes.iter().map(|set| set.warm_up(experiment.warm_up)));
    assert_eq!(found, [(Duration::from_millis(90), 6), (Duration::from_millis(100), 100)]);
}

#[test]
fn the_versions_of_one_attempt_share_a_namespace_that_no_other_attempt_has() {
    let mut bundle = Bundle::from_module("shop".parse().unwrap(), "index.js", "export default {}");
    bundle.bindings.insert("KV".into(), Binding::Kv { namespace: "stock".into() });
    let mut variant = read_on(TINY, FILE).unwrap().variants.remove(0);
    variant.workers.push(bundle.clone().into());
    variant.steps.push(Step { at: Duration::ZERO, action: Action::Deploy { bundle: bundle.into(), canary: None } });
    let [first, second] = [1, 2].map(|attempt| {
        let variant = setup::with_own_namespaces(&variant, attempt);
        Vec::from_iter(variant.bundles().map(|bundle| bundle.bindings["KV"].clone()))
    });
    assert_eq!((&first[0], &second[0]), (&first[1], &second[1]));
    assert_ne!(first[0], second[0]);
}

#[test]
fn one_slip_about_data_makes_one_error() {
    let expect = |line| format!("{FILE}expect: {{ {line} }}");
    for (text, cause) in [
        (FILE.replace("reads: write", "reads: wrote"), "did you mean `write`?"),
        (FILE.replace("from: paris, url", "url"), "`from` is missing"),
        (expect("figure_max: { figure: x-left, at_most: 1 }"), "`write` does not have `x-left` among its `figures`"),
        (expect("probe: read, figure_max: { figure: x-left, at_least: 2, at_most: 1 }"), "is more than `at_most`"),
        (format!("{FILE}warm_up: soon"), "soon"),
        (expect("stale_at_most: 0"), "`write` has no `reads`"),
        (expect("p50_excess: { over: read, below: 1ms }"), "needs a `probe`"),
        (expect("probe: read, p50_excess: { over: write, below: 1ms }"), "`boston` sends no `write`"),
        (expect("probe: write, p50_excess: { over: read, round_trips: 'lhr:x', below: 1ms }"), "or node `x`"),
        (expect("label_total: { label: x-sale, value: sold }"), "`at_least`, `at_most` or both"),
    ] {
        let report = read_on(TINY, &text).unwrap_err();
        assert!(report.starts_with("test.yaml:") && report.contains(cause), "{cause}\n{report}");
    }
}

#[test]
fn every_shipped_result_opens_and_can_be_compared() {
    let folders = Vec::from_iter(fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../results")).unwrap());
    assert!(!folders.is_empty());
    for folder in folders.into_iter().map(|folder| folder.unwrap().path()) {
        let summary = Summary::open(&folder).unwrap();
        let variant = &summary.settings[0].variant;
        assert!(Comparison::of(&summary, variant, variant).is_some(), "{}", summary.name);
    }
}
