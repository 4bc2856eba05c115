//! Clients on three continents share one list through crashes, freezes and partitions: in an object, and in KV.

mod history;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use history::{Call, is_linearizable};
use nix::sched::{CloneFlags, setns};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::harness::{Sandbox, eventually};

const FILES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/linearizability");
const CLIENTS: [&str; 3] = ["paris", "boston", "osaka"];
const TIMEOUT: Duration = Duration::from_millis(1200);
/// Another seed gives other calls, and another order of faults.
const SEED: &str = "EDGELAB_TEST_SEED";

/// One store's list, and every call on it that has ended.
struct Shared {
    store: &'static str,
    numbers: AtomicU32,
    calls: Mutex<Vec<Call>>,
}

impl Shared {
    /// From a thread in the client's network.
    fn call(&self, client: &'static str, appends: bool) {
        let appends = appends.then(|| self.numbers.fetch_add(1, Relaxed));
        let sent = Instant::now();
        let answer = request(&format!("/{}/{}", self.store, appends.map_or(String::new(), |n| n.to_string())));
        self.calls.lock().unwrap().push(Call { client, appends, sent, ended: Instant::now(), answer });
    }

    /// The first append that one of `clients` sent after `time` and had acknowledged.
    fn append_since(&self, time: Instant, clients: &[&str]) -> Option<Call> {
        let is_it = |call: &&Call| call.sent > time && call.appends.is_some() && call.answer.is_some();
        self.calls.lock().unwrap().iter().filter(is_it).find(|call| clients.contains(&call.client)).cloned()
    }
}

fn request(path: &str) -> Option<Vec<u32>> {
    let mut stream = TcpStream::connect_timeout(&SocketAddr::from(([192, 0, 2, 1], 80)), TIMEOUT / 2).ok()?;
    stream.set_read_timeout(Some(TIMEOUT)).ok()?;
    // HTTP/1.0, so that the body is not in chunks.
    stream.write_all(format!("GET {path} HTTP/1.0\r\nhost: log.edge.test\r\n\r\n").as_bytes()).ok()?;
    let mut response = String::new();
    stream.read_to_string(&mut response).ok()?;
    let (head, body) = response.split_once("\r\n\r\n")?;
    // A server that dies in mid-body must not seem to have lost the list's end.
    let list = body.strip_suffix('.').filter(|_| head.split(' ').nth(1) == Some("200"))?;
    Some(list.split_whitespace().map(|number| number.parse().unwrap()).collect())
}

/// A node numbers its processes in its own way, so its namespace is found by its identity.
fn network_of(lab: &Sandbox, client: &str) -> File {
    let identity = PathBuf::from(lab.ok(&["exec", client, "--", "readlink", "/proc/self/ns/net"]).trim());
    assert_ne!(identity, fs::read_link("/proc/self/ns/net").unwrap(), "no call may be made outside the lab");
    let mut networks = lab.processes().into_iter().filter_map(|(id, _)| File::open(format!("/proc/{id}/ns/net")).ok());
    let is_it = |file: &File| identity == Path::new(&format!("net:[{}]", file.metadata().unwrap().ino()));
    networks.find(is_it).expect("the client's init is in its network")
}

/// The server that holds the object, and its epoch.
fn owner(lab: &Sandbox) -> (String, u64) {
    let mut found = None;
    eventually("the object has an owner", || {
        let object = &lab.json(&["objects", "list"])[0];
        found = object["owner"].as_str().map(str::to_owned).zip(object["epoch"].as_u64());
        found.is_some()
    });
    found.unwrap()
}

/// Each fault hits the owner of the moment, and lasts until the object has taken a write elsewhere.
fn harass(lab: &Sandbox, object: &Shared, random: &mut ChaCha8Rng) {
    let all_write = || {
        let now = Instant::now();
        eventually("every client writes", || CLIENTS.iter().all(|&one| object.append_since(now, &[one]).is_some()));
    };
    let mut verbs = ["crash", "freeze", "blackhole"];
    verbs.shuffle(random);
    for verb in verbs {
        all_write();
        let (server, epoch) = owner(lab);
        // Where it can, a partition leaves the owner its own client, to whom it must not give old answers.
        let target = match (verb, &*server) {
            ("blackhole", "lhr-1") => "atlantic-lhr:atlantic-iad",
            ("blackhole", "nrt-1") => "pacific-nrt:pacific-iad",
            ("blackhole", _) => "iad",
            _ => &server,
        };
        lab.ok(&["fault", verb, target]);
        let struck = Instant::now();
        eventually("the object takes a write again", || object.append_since(struck, &CLIENTS).is_some());
        let (heir, later) = owner(lab);
        assert!(heir != server && later > epoch, "{verb} {target}: {server} at {epoch}, then {heir} at {later}");
        println!("{verb} {target}: from {server} to {heir} within {:?}", struck.elapsed());
        lab.ok(&["fault", "restore", target]);
    }
    all_write();
}

/// Ends the clients however the test does.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
#[ignore = "needs root"]
fn an_object_is_linearizable_through_faults_and_kv_is_not() {
    let seed: u64 = std::env::var(SEED).map_or(1, |seed| seed.parse().unwrap());
    let lab = Sandbox::with_lab(&format!("{FILES}/lab.yaml"));
    lab.ok(&["deploy", &format!("{FILES}/worker")]);
    let networks = CLIENTS.map(|client| (client, network_of(&lab, client)));
    let stores = ["object", "kv"].map(|store| Shared { store, numbers: 0.into(), calls: Mutex::default() });
    let (mut random, stopped) = (ChaCha8Rng::seed_from_u64(seed), &AtomicBool::new(false));
    thread::scope(|scope| {
        let _stop = Stop(stopped);
        for (client, network) in &networks {
            // Two callers for each client, with the same choices on both stores.
            for choices in [(); 2].map(|()| ChaCha8Rng::from_rng(&mut random)) {
                for store in &stores {
                    let mut choices = choices.clone();
                    scope.spawn(move || {
                        setns(network, CloneFlags::CLONE_NEWNET).unwrap();
                        while !stopped.load(Relaxed) {
                            store.call(client, choices.random());
                            thread::sleep(Duration::from_millis(choices.random_range(20..200)));
                        }
                    });
                }
            }
        }
        harass(&lab, &stores[0], &mut random);
    });

    // A last read, after every other call has ended.
    thread::scope(|scope| {
        scope.spawn(|| {
            setns(&networks[1].1, CloneFlags::CLONE_NEWNET).unwrap();
            eventually("the list can be read", || {
                stores[0].call(CLIENTS[1], false);
                stores[0].calls.lock().unwrap().last().unwrap().answer.is_some()
            });
        });
    });
    let [object, kv] = stores.map(|store| store.calls.into_inner().unwrap());
    let last = object.last().unwrap().answer.as_ref().unwrap();
    let acknowledged = object.iter().filter(|call| call.answer.is_some()).filter_map(|call| call.appends);
    let lost = Vec::from_iter(acknowledged.filter(|number| !last.contains(number)));
    let failed = object.iter().filter(|call| call.answer.is_none()).count();
    println!("seed {seed}: {} calls on the object, {failed} failed, {} appended", object.len(), last.len());
    assert!(lost.is_empty(), "seed {seed}: acknowledged and lost: {lost:?}");
    assert!(failed > 0, "the faults caught no call");
    assert!(is_linearizable(&object), "seed {seed}: {object:?}");
    assert!(!is_linearizable(&kv), "seed {seed}: {kv:?}");
}
