//! What a client in Paris sees of each fault in the shipped `tiny`.

use edgelab_probe::{FailureKind, Reuse, Series, Target, millis};
use edgelab_topology::fault::VERBS;

use super::{ms, ping_for, plan, turns, with_script};
use crate::{BEGINNING, Sender, play};

const TINY: &str = include_str!("../../../../topology/examples/tiny.yaml");

/// A fault that comes while a probe is on its way, and who answers in turn for the next 8 s.
const CASES: [(&str, &[&str]); 25] = [
    ("withdraw lhr", &["lhr", "iad"]),
    ("drain lhr", &["lhr", "iad"]),
    ("crash lhr", &["lhr", "iad"]),
    ("freeze lhr", &["lhr", "-", "iad"]),
    ("power-off lhr", &["lhr", "-", "iad"]),
    ("fail-check lhr", &["lhr", "iad"]),
    ("fail-service lhr", &["lhr", "-"]),
    ("restart-routing lhr", &["lhr", "-", "iad", "lhr"]),
    ("stop-routing lhr", &["lhr", "-", "iad"]),
    ("cut lhr", &["lhr", "-", "iad"]),
    ("blackhole lhr", &["lhr", "-", "iad"]),
    ("flap lhr 5s", &["lhr", "-", "iad", "lhr"]),
    ("delay lhr 10ms", &["lhr"]),
    ("loss lhr 100%", &["lhr", "-", "iad"]),
    ("isolate lhr", &["lhr"]),
    ("prepend lhr 1", &["lhr", "iad"]),
    ("shutdown lhr", &["lhr", "-", "iad"]),
    ("graceful-shutdown lhr", &["lhr", "iad"]),
    ("local-pref atlantic:lhr 80", &["lhr", "iad"]),
    ("announce 192.0.2.0/25 from iad", &["lhr", "iad"]),
    ("leak anycast from atlantic", &["lhr"]),
    ("tag anycast from lhr community graceful-shutdown", &["lhr", "iad"]),
    ("mitigate lhr drop udp port 7", &["lhr", "-"]),
    ("flood boston 100", &["lhr"]),
    ("slow lhr 50%", &["lhr"]),
];

#[test]
fn every_verb_has_its_effect_and_restore_undoes_it() {
    let (plan, mut untried) = (
        plan(&TINY.replace("servers: 3", "servers: 3, capacity: 9")),
        Vec::from_iter(VERBS.iter().map(|verb| verb.word)),
    );
    for (words, expected) in CASES {
        let fault = edgelab_topology::fault::Fault::parse(words, &plan).unwrap_or_else(|bad| panic!("{words}: {bad}"));
        let restore = fault.restore().describe(&plan);
        untried.retain(|verb| !words.starts_with(verb) && !restore.starts_with(verb));
        let played = ping_for(16, &plan, &[(1005, words), (9005, &restore)], 1);
        let turns = turns(&played);
        let during = Vec::from_iter(turns.iter().filter(|turn| turn.1 < 8900).map(|turn| turn.0));
        assert_eq!((&during[..], turns.last().unwrap().0), (expected, "lhr"), "{words}: {turns:?}");
    }
    assert_eq!(untried, [""; 0]);
}

#[test]
fn delay_and_loss_are_as_much_as_they_say() {
    let played = ping_for(
        40,
        &plan(&format!("{TINY}bfd: off\nhold_time: 90s")),
        &[(15, "delay lhr 40ms"), (15, "loss lhr 10%")],
        1,
    );
    let times = Vec::from_iter(played.samples[0].iter().filter_map(|it| Some(millis(it.outcome.as_ref().ok()?.total))));
    assert!((times[times.len() - 1] - times[0] - 40.0).abs() < 0.01, "{times:?}");
    // A probe crosses the link twice.
    assert!((times.len() as f64 / 4000.0 - 0.81).abs() < 0.02, "{} were answered", times.len());
}

#[test]
fn a_handshake_is_answered_by_a_frozen_server_and_sent_again_after_a_loss() {
    let plan = plan(&format!("{TINY}bfd: off"));
    let handshake = |steps: &[(u64, &str)]| {
        let series = Series::new(Target::tcp(&plan, None, None).unwrap(), Reuse::Fresh, ms(1), 1, ms(2000));
        let sender = Sender { client: plan.clients().next().unwrap().0, series, first: BEGINNING + ms(10) };
        let sample = with_script(&plan, steps, 1, |script| play(script, &[sender])).samples.remove(0).remove(0);
        sample.outcome.map(|answer| answer.total.as_secs()).map_err(|failure| failure.kind)
    };
    assert_eq!(handshake(&[(0, "freeze lhr")]), Ok(0));
    assert_eq!(handshake(&[(0, "blackhole lhr"), (500, "restore lhr")]), Ok(1));
    assert_eq!(handshake(&[(0, "fail-service lhr")]), Err(FailureKind::Timeout));
    assert_eq!(handshake(&[(0, "cut atlantic-lhr:atlantic-iad"), (0, "cut lhr")]), Err(FailureKind::Unreachable));
}

#[test]
fn a_seed_decides_everything() {
    let plan = plan(TINY);
    let run = |seed| {
        let played = ping_for(2, &plan, &[(100, "loss lhr 20%"), (1000, "blackhole lhr")], seed);
        format!("{:?} {:?}", played.samples, played.events)
    };
    assert!(run(1) == run(1) && run(1) != run(2));
}
