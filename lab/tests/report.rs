//! `edgelab report` and `compare`: on the folder of a real run, and on made-up ones that are larger or damaged.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use edgelab_base::Timestamp;
use edgelab_control::event::{Event, What};
use edgelab_experiment::folder::{self, Manifest};
use edgelab_experiment::{Key, Summary, Track, Trial, Variant};
use edgelab_model::{Scenario, catchment};
use edgelab_probe::{Answer, Failure, FailureKind, Protocol, Sample};
use edgelab_topology::Source;
use edgelab_topology::generate::{Size, generate};
use serde_json::{Value, json};

use crate::harness::Sandbox;

const TINY: &str = include_str!("../../topology/examples/tiny.yaml");
const PROBES: u64 = 60;
const EVERY_MS: u64 = 10;
/// The index of the first probe after the step.
const STEP: u64 = 10;

/// A run that never happened. The first client's PoP falls silent, and each variant takes longer to notice.
struct MadeUp<'a> {
    topology: &'a str,
    variants: u64,
    trials: u32,
    /// The fewest probes that a trial loses.
    lost: u64,
    /// One probe in so many is lost.
    one_in: u64,
    /// Put in the events, and in each PoP's name as its answers give it.
    text: &'a str,
}

const SMALL: MadeUp = MadeUp { topology: TINY, variants: 1, trials: 8, lost: 10, one_in: 1, text: "" };

impl MadeUp<'_> {
    fn write(&self, folder: &Path) {
        let topology = || Source::new("topology", self.topology.into());
        let plan = edgelab_model::load(&topology()).unwrap();
        let pops = |without: &[String]| {
            let rows = catchment(&plan, &Scenario { without: without.to_vec(), ..Scenario::default() }).unwrap();
            Vec::from_iter(rows.into_iter().map(|row| (row.pop.unwrap().to_string(), row.rtt_ms.unwrap())))
        };
        let before = pops(&[]);
        let silent = before[0].0.clone();
        let after = pops(std::slice::from_ref(&silent));
        let variants = String::from_iter((0..self.variants).map(|index| format!("v{index}: {{}}, ")));
        let file = format!(
            "version: 1\ntopology: t\ntrials: {}\nduration: 600ms\nvariants: {{ {variants} }}\n\
             probes: {{ protocol: udp, every: 10ms }}\nsteps: {{ at: 100ms, fault: blackhole {silent} }}",
            self.trials
        );
        let experiment =
            edgelab_experiment::read(&Source::new("made-up", file.into()), |_| Ok(topology()), |_| unreachable!())
                .unwrap();
        let mut trials = Vec::new();
        for (index, variant) in (0..).zip(&experiment.variants) {
            for number in 0..self.trials {
                let lost = self.lost + 6 * index + u64::from(number) % 4;
                trials.push(self.trial(variant, number, lost, [&before, &after]));
            }
        }
        let manifest = Manifest::new(&experiment, "netns".into(), None, Vec::new());
        fs::create_dir_all(folder).unwrap();
        for (name, bytes) in folder::files(&manifest, &Summary::new(&experiment, &trials), &trials).unwrap() {
            fs::write(folder.join(name), bytes).unwrap();
        }
    }

    fn trial(&self, variant: &Variant, number: u32, lost: u64, [before, after]: [&[(String, f64)]; 2]) -> Trial {
        let due = |probe: u64| Timestamp(probe * EVERY_MS * 1_000_000);
        let sample = |client: usize, probe: u64| {
            let (pop, ms) = if probe < STEP { &before[client] } else { &after[client] };
            let (total, pop) = (Duration::from_secs_f64(ms / 1e3), Some(format!("{pop}{}", self.text)));
            let is_lost = (0..lost).any(|nth| probe == STEP + nth * self.one_in);
            let outcome = if before[client].0 == before[0].0 && is_lost {
                Err(Failure::of(FailureKind::Timeout, String::new()))
            } else {
                Ok(Answer { total, pop, ..Answer::default() })
            };
            Sample { due: due(probe), late: Duration::ZERO, outcome }
        };
        let tracks = variant.plan.clients().enumerate().map(|(index, (_, client))| Track {
            key: Key { variant: variant.name.to_string(), probe: "udp".into(), client: client.name.to_string() },
            protocol: Protocol::Udp,
            samples: (0..PROBES).map(|probe| sample(index, probe)).collect(),
        });
        let routers = variant.plan.transits.iter().flat_map(|transit| &transit.routers);
        let events = routers.map(|&router| Event {
            at: due(STEP + lost - 1),
            node: variant.plan[router].name.to_string(),
            what: match self.text {
                "" => What::RouteWithdrawn { net: "192.0.2.0/24".parse().unwrap() },
                text => What::Unknown { kind: text.into(), detail: text.into() },
            },
        });
        Trial {
            variant: variant.name.to_string(),
            number,
            start: due(0),
            tracks: tracks.collect(),
            events: events.collect(),
            users: Vec::new(),
            deployed: Vec::new(),
            counters: Default::default(),
            readings: Vec::new(),
            timings: vec![Default::default()],
        }
    }
}

/// The page and the figures, by name.
fn drawings(folder: &Path) -> BTreeMap<String, String> {
    let figures = fs::read_dir(folder.join("figures")).unwrap().map(|entry| entry.unwrap().path());
    let paths = figures.chain([folder.join("report.html")]);
    paths.map(|path| (path.file_name().unwrap().to_str().unwrap().into(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
#[ignore = "needs root"]
fn a_real_outage_is_explained_and_its_report_is_drawn_again_from_the_folder() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "silence.yaml",
        "version: 1\ntopology: tiny\ntolerance: { p99: 10s, max: 10s }\nduration: 2s\n\
         settings: { bfd: { interval: 200ms } }\n\
         probes: { from: paris, protocol: udp, every: 2ms }\nsteps: { at: 300ms, fault: blackhole lhr }",
    );
    let summary = sandbox.json(&["run", "silence.yaml", "--out", "run"]);
    let (outage, floor) = (&summary["outages"][0], &summary["failovers"][0]["floor"]);
    assert_eq!((&floor["signal"], &floor["timer_ms"]), (&json!("bfd"), &json!(500.0)));
    assert_eq!(outage["split"]["noticed_by"], "atlantic-lhr", "{outage:#}");
    let parts = ["detection_ms", "propagation_ms", "retry_ms"].map(|part| outage["split"][part].as_f64().unwrap());
    assert!((parts.iter().sum::<f64>() - outage["outage_ms"].as_f64().unwrap()).abs() < 1e-6, "{outage:#}");

    sandbox.ok(&["report", "run", "--out", "again"]);
    let drawn = drawings(&sandbox.path().join("run"));
    assert!(drawn == drawings(&sandbox.path().join("again")));
    let shown = [
        ("timeline.default.svg", "atlantic-lhr"),
        ("map.svg", "after blackhole lhr"),
        ("split.svg", "detection"),
        ("outage.svg", "floor 495"),
        ("cdf.svg", "% failed"),
        ("default.udp.paris.svg", "class=\"solid failed\" d=\"M"),
        ("report.html", "3 × 200 ms"),
    ];
    for (name, part) in shown {
        assert!(drawn[name].contains(part), "{name} lacks {part}");
    }
    assert!(!drawn["report.html"].contains("src=") && !drawn["report.html"].contains("href=\"http"));
}

#[test]
fn the_figures_of_a_large_run_stay_few_and_small() {
    let sandbox = Sandbox::without_root();
    let world = generate(Size::for_pops(50), 1);
    MadeUp { topology: &world, variants: 6, trials: 30, ..SMALL }.write(&sandbox.path().join("large"));
    sandbox.ok(&["report", "large"]);
    let mut drawn = drawings(&sandbox.path().join("large"));
    assert!(drawn.remove("report.html").unwrap().len() < 5_000_000);
    assert!(drawn.len() < 40 && drawn.contains_key("split.svg"), "{:?}", drawn.keys());
    for (name, svg) in drawn {
        assert!(svg.len() < 80_000, "{name} has {} bytes", svg.len());
    }
}

#[test]
fn runs_and_variants_are_compared_and_reported_together() {
    let sandbox = Sandbox::without_root();
    let runs = [
        ("a", SMALL),
        ("elsewhere/a", SMALL),
        ("slow", MadeUp { lost: 20, ..SMALL }),
        ("short", MadeUp { lost: 20, trials: 2, ..SMALL }),
        ("sweep", MadeUp { variants: 3, ..SMALL }),
    ];
    runs.iter().for_each(|(name, run)| run.write(&sandbox.path().join(name)));
    assert_eq!(sandbox.json(&["compare", "a", "elsewhere/a"])["verdict"], "within-noise");
    assert_eq!(sandbox.json(&["compare", "a", "short"])["verdict"], "too-few-trials");
    let slow = sandbox.json(&["compare", "a", "slow"]);
    let figures = slow["comparisons"][0]["figures"].as_array().unwrap().iter();
    let differing = figures.filter(|figure| figure["verdict"] == "differ");
    let found = Value::from_iter(differing.map(|row| json!([row["client"], row["metric"], row["change_ms"]])));
    assert_eq!(found, json!([["paris", "outage_ms", 100.0], ["paris", "moved_ms", 100.0]]));
    assert!(sandbox.ok(&["compare", "sweep"]).contains("A `v0` and B `v2` differ beyond their noise in 2 of"));
    assert!(sandbox.fails(2, &["compare", "a"]).contains("only one variant"));

    sandbox.ok(&["report", "a", "sweep"]);
    let outages = &drawings(&sandbox.path().join("joint-report"))["outage.svg"];
    assert!(outages.contains(">a/v0<") && outages.contains(">sweep/v2<"), "{outages}");
    assert!(sandbox.fails(2, &["report", "a", "slow"]).contains("--force"));
    sandbox.ok(&["report", "a", "slow", "--force"]);
}

#[test]
fn scattered_failures_are_reported_and_compared_as_loss() {
    let sandbox = Sandbox::without_root();
    for (name, lost, one_in) in [("light", 5, 3), ("heavy", 10, 3), ("outage", 10, 1)] {
        MadeUp { lost, one_in, ..SMALL }.write(&sandbox.path().join(name));
    }
    let first = |other| sandbox.json(&["compare", "light", other])["comparisons"][0]["figures"][0].clone();
    for first in ["heavy", "outage"].map(first) {
        let found = json!([first["metric"], first["change"], first["change_ms"], first["verdict"]]);
        assert_eq!(found, json!(["loss_percent", 10.0, null, "differ"]));
    }
    let rows = fs::read_to_string(sandbox.path().join("light/outages.csv")).unwrap();
    assert_eq!(rows.lines().nth(1), Some("v0,0,udp,paris,0,lhr,iad,50,5,5,loss,130.0,50.0,10.0,10.0,10.0"));

    sandbox.ok(&["report", "light"]);
    let drawn = drawings(&sandbox.path().join("light"));
    assert!(drawn["loss.svg"].contains("13.0 (10.0–16.0)") && !drawn.contains_key("outage.svg"), "{:?}", drawn.keys());
    sandbox.ok(&["report", "light", "outage"]);
    let drawn = drawings(&sandbox.path().join("joint-report"));
    assert!(drawn["loss.svg"].contains("outage/v0") && !drawn["outage.svg"].contains("light/v0"));
}

#[test]
fn a_run_from_before_impacts_gets_them_from_what_its_folder_has() {
    let sandbox = Sandbox::without_root();
    let folder = sandbox.path().join("old");
    MadeUp { one_in: 3, ..SMALL }.write(&folder);
    let new = Summary::open(&folder).unwrap();
    let mut old = json!(new);
    for table in ["outages", "failovers"] {
        for row in old[table].as_array_mut().unwrap() {
            for field in ["impact", "downtime_ms", "longest_gap_ms", "loss_percent"] {
                row.as_object_mut().unwrap().remove(field).unwrap();
            }
        }
    }
    sandbox.write("old/summary.json", old.to_string());
    assert_eq!(Summary::open(&folder).unwrap(), new);

    fs::remove_file(folder.join("samples.csv")).unwrap();
    let bare = Summary::open(&folder).unwrap();
    assert_eq!(bare.failovers[0].downtime_ms, new.failovers[0].downtime_ms);
    assert_eq!(bare.outages[0].outage.longest_gap_ms, None);
    let figures = &sandbox.json(&["compare", "old", "old"])["comparisons"][0]["figures"];
    assert_eq!([&figures[0]["metric"], &figures[1]["metric"]], ["loss_percent", "outage_ms"]);
}

#[test]
#[ignore = "needs root"]
fn a_lossy_link_gives_loss_and_no_long_outage() {
    let sandbox = Sandbox::new();
    // On a busy machine too, only the link may lose a probe.
    let file = include_str!("wrong-results/loss-as-outage.yaml").replace("p99: 20ms, max: 100ms", "p99: 9s, max: 9s");
    let file = file.replace("400ms", "2s").replace("workers: false", "workers: false\n  bfd: off");
    sandbox.write("loss.yaml", file + "expect: { loss_above: 0.5%, loss_below: 4%, longest_gap_below: 20ms }");
    let said = sandbox.ok(&["run", "loss.yaml", "--out", "out"]);
    assert!(said.contains("% loss") && !said.contains("OUTAGE"), "{said}");
    let outage = Summary::open(&sandbox.path().join("out")).unwrap().outages.remove(0).outage;
    assert_eq!(outage.downtime_ms, Some(outage.lost as f64 * 2.0));
    assert!(!sandbox.path().join("out/unfinished-1").exists());
}

#[test]
fn text_from_a_run_stays_text() {
    let sandbox = Sandbox::without_root();
    let name = "<b>&\u{1}";
    MadeUp { text: "<b>\",\u{1}", ..SMALL }.write(&sandbox.path().join(name));
    sandbox.ok(&["report", name, name, "--out", "out"]);
    let drawn = drawings(&sandbox.path().join("out"));
    assert!(drawn["report.html"].contains("iad&lt;b&gt;"));
    for (name, text) in drawn {
        // XML has no way to write a control character.
        assert!(!text.contains("<b>") && !text.contains('\u{1}') && !name.contains('<'), "{name}");
    }
}

#[test]
fn a_damaged_folder_is_bad_input_that_names_its_file() {
    let sandbox = Sandbox::without_root();
    let folder = sandbox.path().join("run");
    SMALL.write(&folder);
    type Damage = fn(&str) -> String;
    let halve: Damage = |text| text[..text.len() / 2 + 7].into();
    let cases: [(&str, Damage, &str); 7] = [
        ("summary.json", |text| text.replacen("\"version\": 1", "\"version\": 2", 1), "of version 2"),
        ("manifest.json", |_| "{\"version\": 9}".into(), "of version 9"),
        ("summary.json", halve, "damaged"),
        ("summary.json", |text| text.replace("\"step\": 0", "\"step\": 4"), "no step 4"),
        ("samples.csv", |text| text.lines().take(100).map(|line| format!("{line}\n")).collect(), "the summary counts"),
        ("samples.csv", |text| text.replacen("udp,10.0", "udp,NaN", 1), "line 3"),
        ("events.jsonl", halve, "line"),
    ];
    for (name, damage, cause) in cases {
        let whole = fs::read_to_string(folder.join(name)).unwrap();
        fs::write(folder.join(name), damage(&whole)).unwrap();
        let error = sandbox.fails(2, &["report", "run"]);
        assert!(error.contains(name) && error.contains(cause), "{error}");
        fs::remove_file(folder.join(name)).unwrap();
        assert!(sandbox.fails(2, &["report", "run"]).contains(name));
        fs::write(folder.join(name), whole).unwrap();
    }
    assert!(!folder.join("report.html").exists());
    assert!(sandbox.fails(2, &["compare", "run", "nowhere"]).contains("nowhere"));
}
