//! In random worlds, BIRD and the model send every client to the same PoP.
//!
//! Each measurement is taken once, when the routers themselves say that nothing changes any more.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use edgelab_control::message::InitRequest;
use edgelab_control::{Lab, StateDir};
use edgelab_topology::predict::{Scenario, round_trips};
use futures::future::join_all;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::column;
use crate::harness::{Sandbox, eventually};

const WORLDS: u64 = 20;
const LABS_AT_ONCE: usize = 5;
/// Near each other, so that labs converge fast; and few, so that distances tie.
const CITIES: [&str; 4] = ["lhr", "ams", "fra", "cdg"];
const TRANSITS: [&str; 5] = ["t0", "t1", "t2", "t3", "t4"];
const POPS: [&str; 3] = ["p0", "p1", "p2"];
const CLIENTS: usize = 6;
/// Several times the longest link's delay, so no update is under way for this long.
const QUIET: Duration = Duration::from_millis(100);

/// `t0` and `t1` peer, and each later transit buys from earlier ones, so every client reaches every PoP.
fn world(seed: u64) -> String {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let some = |random: &mut ChaCha8Rng, among: &[&'static str], most: usize| {
        let mut chosen = among.to_vec();
        chosen.shuffle(random);
        chosen.truncate(random.random_range(1..=most));
        chosen
    };
    // BFD would let a busy machine break sessions.
    let mut text = format!("version: 1\nname: random-{seed}\nbfd: off\nhold_time: 90s\ntransits:\n");
    for (index, name) in TRANSITS.iter().enumerate() {
        let earlier = some(random, &TRANSITS[..index], 3);
        let (providers, peers) = earlier.split_at(if index < 2 { 0 } else { random.random_range(1..=earlier.len()) });
        let (sites, add_paths) = (some(random, &CITIES, 3), random.random_bool(0.7));
        text += &format!(
            "  {name}: {{ sites: {sites:?}, transit: {providers:?}, peers: {peers:?}, add_paths: {add_paths} }}\n"
        );
    }
    let stub = |random: &mut ChaCha8Rng| {
        format!("at: {}, transit: {:?}", CITIES.choose(random).unwrap(), some(random, &TRANSITS, 2))
    };
    text += "pops:\n";
    for name in POPS {
        text += &format!("  {name}: {{ {}, prepend: {} }}\n", stub(random), u8::from(random.random_bool(0.2)));
    }
    text += "clients:\n";
    for index in 0..CLIENTS {
        text += &format!("  c{index}: {{ {} }}\n", stub(random));
    }
    text
}

/// What the worlds turned out to exercise, in clients.
#[derive(Debug, Default)]
struct Coverage {
    on_a_tie: AtomicUsize,
    moved_by_withdrawal: AtomicUsize,
    moved_by_prepending: AtomicUsize,
    kept_despite_prepending: AtomicUsize,
}

#[test]
fn every_client_of_twenty_random_worlds_lands_where_predicted() {
    let (sandbox, next_seed, coverage) = (Sandbox::new(), AtomicU64::new(0), Coverage::default());
    std::thread::scope(|scope| {
        for _ in 0..LABS_AT_ONCE {
            scope.spawn(|| {
                while let seed @ ..WORLDS = next_seed.fetch_add(1, Relaxed) {
                    World::up(&sandbox, seed).check(&coverage);
                }
            });
        }
    });
    println!("{coverage:?}");
    let Coverage { on_a_tie, moved_by_withdrawal, moved_by_prepending, kept_despite_prepending } = coverage;
    for count in [on_a_tie, moved_by_withdrawal, moved_by_prepending, kept_despite_prepending] {
        assert!(count.into_inner() >= 10, "the worlds are too plain to test the model");
    }
}

struct World<'a> {
    sandbox: &'a Sandbox,
    file: String,
    text: String,
    lab: Lab,
    runtime: Runtime,
}

impl<'a> World<'a> {
    fn up(sandbox: &'a Sandbox, seed: u64) -> Self {
        let (file, text) = (format!("{seed}.yaml"), world(seed));
        sandbox.write(&file, &text);
        sandbox.ok(&["up", &file, "--backend", "netns"]);
        let lab = Lab::open(StateDir::new(sandbox.run_dir().join(format!("random-{seed}")))).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Self { sandbox, file, text, lab, runtime }
    }

    fn check(&self, coverage: &Coverage) {
        self.compare_paths();
        let normal = self.compare(&[], coverage);
        let clients_of = |pop: &str, pops: &[Value]| pops.iter().filter(|&at| at == pop).count();
        for pop in POPS {
            self.fault(&["prepend", pop, "3"]);
            let kept = clients_of(pop, &self.compare(&["--prepend", &format!("{pop}=3")], coverage));
            coverage.kept_despite_prepending.fetch_add(kept, Relaxed);
            coverage.moved_by_prepending.fetch_add(clients_of(pop, &normal).saturating_sub(kept), Relaxed);

            self.fault(&["withdraw", pop]);
            self.compare(&["--without", pop], coverage);
            coverage.moved_by_withdrawal.fetch_add(clients_of(pop, &normal), Relaxed);

            self.fault(&["restore", pop]);
            self.runtime.block_on(edgelab_backends::settle(&self.lab)).unwrap();
        }
        // BGP must not remember: the same announcements give the same catchment.
        self.compare(&[], &Coverage::default());
        self.sandbox.ok(&["down", &self.lab.plan.name]);
    }

    fn json(&self, args: &[&str]) -> Value {
        self.sandbox.json(&[&["--lab", &self.lab.plan.name], args].concat())
    }

    /// Returns once the fault has changed some route, and routes have stopped changing.
    fn fault(&self, words: &[&str]) {
        let before = self.route_changes();
        self.sandbox.ok(&[&["--lab", &self.lab.plan.name, "fault"], words].concat());
        eventually("routes stop changing", || {
            let count = self.route_changes();
            std::thread::sleep(QUIET);
            count != before && count == self.route_changes()
        });
    }

    /// Outside the PoPs, whose own routes change before the news has left.
    fn route_changes(&self) -> u64 {
        let plan = &self.lab.plan;
        let outside = plan.each_node().filter(|&(id, _)| plan.pop_of(id).is_none() && plan.sessions_of(id).count() > 0);
        let statuses = self.runtime.block_on(join_all(outside.map(|(id, _)| self.lab.call(id, InitRequest::Routing))));
        statuses.into_iter().map(|status| status.unwrap().routing.unwrap().changes).sum()
    }

    /// Returns each client's PoP.
    fn compare(&self, flags: &[&str], coverage: &Coverage) -> Vec<Value> {
        let (predicted, measured) = (self.json(&[&["predict", &self.file], flags].concat()), self.json(&["catchment"]));
        let case = format!("with {flags:?} in\n{}predicted {predicted}\nmeasured {measured}", self.text);
        assert_eq!(column(&measured, "pop"), column(&predicted, "pop"), "{case}");
        for (predicted, measured) in predicted.as_array().unwrap().iter().zip(measured.as_array().unwrap()) {
            // A busy machine only ever adds time. The probe rounds to a microsecond.
            assert!(measured["rtt_ms"].as_f64().unwrap() > predicted["rtt_ms"].as_f64().unwrap() - 0.001, "{case}");
            coverage.on_a_tie.fetch_add(usize::from(predicted["ties"] != json!([])), Relaxed);
        }
        column(&measured, "pop").as_array().unwrap().clone()
    }

    /// Each client's way to its PoP and the way back, router by router, over IPv6.
    fn compare_paths(&self) {
        let plan = &self.lab.plan;
        for (client, trip) in round_trips(plan, &Scenario::default()).unwrap() {
            let (client, trip) = (&*plan[client].name, trip.unwrap());
            let server = format!("{}-1", trip.pop);
            for (from, to, path, beyond) in
                [(client, "anycast", trip.forward, Some(&*server)), (&*trip.pop, client, trip.back, None)]
            {
                let predicted: Value = path.nodes[1..].iter().map(|&node| &*plan[node].name).chain(beyond).collect();
                let traced = column(&self.json(&["trace", from, to, "-6"])["hops"], "node");
                assert_eq!(traced, predicted, "from {from} to {to} in\n{}", self.text);
            }
        }
    }
}
