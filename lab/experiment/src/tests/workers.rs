//! Workers, deployments and what responses say, with no lab.

use edgelab_bundle::Binding;
use edgelab_probe::Reading;

use super::*;

const FILE: &str = "version: 1
topology: tiny
duration: 4ms
trials: 2
workers: [shop.js, { path: shop.js, name: twin, vars: { VERSION: 1 } }]
probes:
  - { name: udp, from: paris, protocol: h2, every: 1ms, url: 'https://twin.edge.test/cart', body: '{}',
      headers: { X-User: ann }, labels: X-Version, figures: [age] }
steps: { at: 1ms, deploy: { path: api.js, name: twin } }
";

#[test]
fn workers_take_names_and_vars_and_probes_make_any_request() {
    let experiment = read_on(TINY, &format!("{FILE}sweep: {{ workers.twin.vars.VERSION: [a, b] }}")).unwrap();
    let variant = &experiment.variants[1];
    assert_eq!(Vec::from_iter(variant.bundles().map(|bundle| &*bundle.name)), ["shop", "twin", "twin"]);
    assert_eq!(variant.workers[1].bindings["VERSION"], Binding::Var { value: "b".into() });
    assert_eq!(variant.steps[0].describe(&variant.plan), "deploy twin");
    let series = &variant.probes[0].series;
    let request = series.target.request.as_ref().unwrap();
    assert_eq!((&*request.method, &*request.body), ("POST", &b"{}"[..]));
    assert_eq!((&request.headers[0], &*series.recorded.labels[0]), (&("x-user".into(), "ann".into()), "x-version"));
}

#[test]
fn a_step_can_deploy_a_canary() {
    let variant = &read_on(TINY, &FILE.replace("api.js,", "api.js, canary: LHR,")).unwrap().variants[0];
    assert_eq!(variant.steps[0].describe(&variant.plan), "deploy twin --canary lhr");
}

#[test]
fn one_slip_about_a_worker_makes_one_error_on_its_line() {
    for (right, wrong, line, cause) in [
        ("[shop.js", "[broken.js", 5, "broken.js:3: unexpected end"),
        ("name: twin, vars", "name: shop, vars", 5, "two Workers are called `shop`"),
        ("//twin.", "//twim.", 7, "serves twim.edge.test/cart; did you mean `twin`?"),
        ("body: '{}'", "method: 'P T'", 7, "a method"),
        ("body: '{}'", "body: a, download: { bytes: 1 }", 7, "no `download`"),
        ("ann", "\"a\\nb\"", 8, "on one line"),
        ("[age]", "['=age']", 8, "a header's name"),
        ("api.js,", "api.js, canary: lhx,", 9, "did you mean `lhr`?"),
        ("name: twin, vars", "name: twin, canary: lhr, vars", 5, "`canary`"),
        ("at: 1ms,", "at: 1ms, fault: cut lhr,", 9, "not both"),
        ("steps:", "expect: { label_seen: { x-verison: 1 } }\nsteps:", 9, "does not have `x-verison`"),
        ("steps:", "expect: { rollout_overhead_below: 1ms }\nsteps: { at: 0s, fault: cut lhr }\n#", 9, "no step with"),
        ("steps:", "awake: always\nsteps:", 9, "true"),
        ("steps:", "baseline: { node_processes: 1000 }\nsteps:", 9, "to 100"),
    ] {
        let report = read_on(TINY, &FILE.replace(right, wrong)).unwrap_err();
        assert!(report.starts_with(&format!("test.yaml:{line}:")) && report.contains(cause), "{wrong}\n{report}");
    }
}

/// Each character is a probe's version, and its age is its place. `iad-1` is live after `far_ms`, and the rest at once.
fn trial(number: u32, versions: &str, far_ms: Option<u64>) -> Trial {
    let mut track = track(&"a".repeat(versions.len()));
    for ((sample, version), age) in track.samples.iter_mut().zip(versions.chars()).zip(0..) {
        sample.outcome.as_mut().unwrap().readings =
            vec![Reading::Label("x-version".into(), version.into()), Reading::Figure("age".into(), age.into())];
    }
    let near = ["lhr-1", "lhr-2", "lhr-3"].map(|server| (server.to_owned(), Duration::ZERO));
    let live = near.into_iter().chain(far_ms.map(|ms| ("iad-1".into(), Duration::from_millis(ms)))).collect();
    let template = run("pop: lhr", &["a"]).1.remove(0);
    Trial { number, tracks: vec![track], deployed: vec![Deployed { step: 0, live }], ..template }
}

#[test]
fn labels_figures_and_rollouts_reach_the_summary_and_the_samples() {
    let (experiment, trials) = (read_on(TINY, FILE).unwrap(), [trial(0, "1=22", Some(60)), trial(1, "1112", None)]);
    let summary = Summary::new(&experiment, &trials);
    let labels = summary.labels.iter().map(|row| (&*row.value, row.count, &row.first_ms.trials[..]));
    assert_eq!(
        Vec::from_iter(labels),
        [("1", 4, &[Some(0.0), Some(0.0)][..]), ("=", 1, &[Some(1.0), None]), ("2", 3, &[Some(2.0), Some(3.0)])]
    );
    let age = &summary.figures[0];
    assert_eq!((age.count, age.min, age.p50, age.max), (8, 0.0, 1.0, 3.0));
    let far = summary.rollouts.last().unwrap();
    assert_eq!((&*far.server, far.bytes, &far.live_ms.trials[..]), ("iad-1", 10, &[Some(60.0), None][..]));
    assert!((50.0..56.0).contains(&far.path_ms.unwrap()), "{far:?}");

    let files = folder::files(&Manifest::new(&experiment, String::new(), None, Vec::new()), &summary, &trials).unwrap();
    let csv = Vec::from_iter(str::from_utf8(&files[1].1).unwrap().lines());
    assert!(csv[0].ends_with(",broke_connection,label:x-version,figure:age") && csv[2].ends_with(",false,'=,1.0"));
}

#[test]
fn claims_about_labels_and_rollouts_name_what_broke_them() {
    let violations = |expect, far_ms| {
        let experiment = read_on(TINY, &format!("{FILE}expect: {{ {expect} }}")).unwrap();
        let trials = [trial(0, "1122", Some(60)), trial(1, "1221", far_ms)];
        Summary::new(&experiment, &trials).expectations[0].violations.join("|")
    };
    assert_eq!(violations("label_seen: { x-version: 2 }, rollout_overhead_below: 30ms, p99_below: 2ms", Some(70)), "");
    assert_eq!(violations("label_at_end: { x-version: 2 }", None), "trial 1, udp from paris: it ended with 1");
    assert!(violations("label_seen: { x-version: 3 }", None).ends_with("no response had that x-version"));
    assert!(violations("p99_below: 1ms", None).ends_with("the p99 was 1 ms"));
    assert_eq!(violations("rollout_overhead_below: 30ms", None), "trial 1, step 0: a server was not reached");
    assert!(violations("rollout_overhead_below: 30ms", Some(90)).starts_with("trial 1, step 0: the last server"));
}
