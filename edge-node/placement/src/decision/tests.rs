//! Singapore's server and a database in Virginia, in virtual time.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::latency_map::RoundTrips;
use crate::wait_log::Wait;

const BETWEEN_REQUESTS: Duration = Duration::from_millis(100);

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

fn ms(count: f64) -> Duration {
    Duration::from_secs_f64(count / 1e3)
}

fn database() -> Destination {
    Destination::Node(name("virginia"))
}

#[derive(Clone, Copy)]
enum Queries {
    Dependent(u32),
    Parallel(u32),
    Cached(u32),
}
use Queries::*;

struct Lab {
    decision: Decision,
    now: Instant,
    /// Each PoP's round trips in ms: to Singapore, and to the database.
    pops: HashMap<&'static str, (f64, f64)>,
    /// By what share a measurement may be too long.
    noise: f64,
    random: ChaCha8Rng,
    moves: Vec<Move>,
    surveys: usize,
}

impl Lab {
    fn new(seed: u64) -> Self {
        Self {
            decision: Decision::new(name("sin"), 1),
            now: Instant::now(),
            pops: [("sin", (0.0, 220.0)), ("lhr", (170.0, 80.0)), ("iad", (220.0, 2.0))].into(),
            noise: 0.0,
            random: ChaCha8Rng::seed_from_u64(seed),
            moves: Vec::new(),
            surveys: 0,
        }
    }

    fn place(&self) -> &str {
        &self.decision.place
    }

    fn measure(&mut self, truth: f64) -> Duration {
        ms(truth * (1.0 + self.noise * self.random.random::<f64>()))
    }

    fn request(&mut self, queries: Queries) {
        self.now += BETWEEN_REQUESTS;
        let trip = self.measure(self.pops[self.place()].1 + 1.0);
        let (count, step, length) = match queries {
            Dependent(count) => (count, trip, trip),
            Parallel(count) => (count, ms(0.01), trip),
            Cached(count) => (count, ms(0.2), ms(0.2)),
        };
        let waits = (0..count).map(|n| Wait { to: database(), began: step * n, ended: step * n + length }).collect();
        self.moves.extend(self.decision.answered(self.now, Sample { ran_in: name(self.place()), waits }));
        if let Some(destinations) = self.decision.survey_due(self.now) {
            let mut latencies = LatencyMap { destinations, ..LatencyMap::default() };
            let mut pops = Vec::from_iter(self.pops.clone());
            pops.sort_by_key(|(pop, _)| *pop);
            for (pop, (hop, onward)) in pops {
                let (hop, onward) = (self.measure(hop), [(database(), self.measure(onward))].into());
                latencies.pops.insert(name(pop), RoundTrips { server: name(&format!("{pop}-1")), hop, onward });
            }
            self.surveys += 1;
            self.moves.extend(self.decision.surveyed(self.now, latencies));
        }
    }

    fn repeat(&mut self, times: usize, queries: Queries) {
        (0..times).for_each(|_| self.request(queries));
    }

    /// How many requests it takes to get there.
    fn until_in(&mut self, pop: &str, queries: Queries) -> usize {
        let arrived = (1..=5000).find(|_| {
            self.request(queries);
            self.place() == pop
        });
        arrived.unwrap_or_else(|| panic!("it stays in {}", self.place()))
    }
}

#[test]
fn three_requests_move_a_worker_to_the_best_pop_and_three_bring_it_back() {
    let mut lab = Lab::new(0);
    assert_eq!(lab.until_in("iad", Dependent(5)), 3);
    let reason = Reason::Gain { now: ms(220.0) * 5, then: ms(220.0) + ms(2.0) * 5 };
    assert_eq!(lab.moves, [Move { from: name("sin"), to: name("iad"), reason }]);
    assert_eq!(lab.decision.away(), Some((name("iad"), name("iad-1"))));
    lab.repeat(100, Dependent(5));
    assert_eq!(lab.until_in("sin", Cached(5)), 3);
    assert_eq!((lab.moves.len(), lab.decision.away()), (2, None));
}

#[test]
fn one_trip_parallel_trips_and_cached_answers_gain_nothing() {
    for queries in [Dependent(0), Dependent(1), Parallel(6), Cached(5)] {
        let mut lab = Lab::new(0);
        // As when a cache is cold.
        lab.request(Dependent(5));
        lab.repeat(200, queries);
        assert_eq!(lab.moves, []);
    }
}

#[test]
fn a_cold_cache_at_home_does_not_send_a_worker_away_again() {
    let mut lab = Lab::new(0);
    lab.repeat(30, Dependent(5));
    lab.until_in("sin", Cached(5));
    lab.request(Dependent(5));
    lab.repeat(100, Cached(5));
    assert_eq!(lab.moves.len(), 2, "{:?}", lab.moves);
}

#[test]
fn surveys_are_rare_and_need_a_destination() {
    let (mut idle, mut busy) = (Lab::new(0), Lab::new(0));
    idle.repeat(300, Dependent(0));
    busy.repeat(300, Dependent(5));
    assert_eq!((idle.surveys, busy.surveys), (0, 3));
}

#[test]
fn a_worker_follows_the_delays_as_they_change() {
    let mut lab = Lab::new(0);
    lab.until_in("iad", Dependent(5));
    lab.pops.insert("iad", (220.0, 200.0));
    assert!(lab.until_in("lhr", Dependent(5)) <= 100, "one survey is enough");
    assert_eq!(lab.moves.len(), 2);
}

#[test]
fn a_pop_that_fails_is_left_at_once_and_for_longer_each_time() {
    let mut lab = Lab::new(0);
    lab.until_in("iad", Dependent(5));
    let absences = [(); 5].map(|()| {
        let (iad, failed_at) = (name("iad"), lab.now);
        assert_eq!(lab.decision.failed(lab.now, &iad, Reason::Silent).unwrap().to, name("sin"));
        assert_eq!(lab.decision.failed(lab.now, &iad, Reason::Silent), None);
        assert!(lab.until_in("lhr", Dependent(5)) <= 3, "the next best is better than home");
        lab.until_in("iad", Dependent(5));
        lab.now - failed_at
    });
    for (absence, doublings) in absences.into_iter().zip(0..) {
        let bar = FIRST_BAR * 2u32.pow(doublings);
        assert!((bar..=bar + MAP_LASTS).contains(&absence), "{absences:?}");
    }
}

#[test]
fn a_pop_that_misses_a_survey_is_left() {
    let mut lab = Lab::new(0);
    lab.until_in("iad", Dependent(5));
    let moved = lab.decision.surveyed(lab.now, LatencyMap::default());
    assert_eq!(moved, Some(Move { from: name("iad"), to: name("sin"), reason: Reason::Silent }));
}

#[test]
fn noise_in_the_delays_moves_a_worker_once_at_most() {
    for seed in 0..20 {
        let mut lab = Lab::new(seed);
        // Two PoPs that are as good as each other, and a gain that is anywhere from none to plain.
        let hop = lab.random.random_range(200.0..450.0);
        lab.pops.extend([("iad", (hop, 2.0)), ("lhr", (hop, 2.0))]);
        lab.noise = 0.15;
        for _ in 0..200 {
            lab.now += Duration::from_secs(5);
            lab.request(Dependent(2));
        }
        assert!(lab.moves.len() <= 1, "seed {seed}: {:?}", lab.moves);
    }
}

/// Each request needs five trips or none. The two places are equal when one in five needs them.
#[test]
fn mixed_traffic_settles_where_its_mean_is_best() {
    for (share, best) in [(0.02, Some("sin")), (0.2, None), (0.7, Some("iad"))] {
        for seed in 0..8 {
            let mut lab = Lab::new(seed);
            lab.pops.remove("lhr");
            lab.noise = 0.1;
            for _ in 0..1000 {
                let is_cached = !lab.random.random_bool(share);
                lab.request(if is_cached { Cached(5) } else { Dependent(5) });
            }
            assert!(lab.moves.len() <= 3, "share {share}, seed {seed}: {:?}", lab.moves);
            assert!(best.is_none_or(|best| best == lab.place()), "share {share}, seed {seed}: {:?}", lab.moves);
        }
    }
}
