//! What a new Worker costs: the time of its first request, and its memory once idle.

use std::thread::sleep;
use std::time::Duration;

use crate::client::Client;
use crate::server::{Bench, Edgelab, Server};
use crate::{report, script};

const STARTS: usize = 51;
/// Before each start, so that neither server is still busy with the last: edgelab makes its next spare then.
const PAUSE: Duration = Duration::from_millis(30);
const IDLE: usize = 2000;

/// Both servers, ready to start any number of Workers from one script.
struct Pair<'a> {
    ours: Edgelab<'a>,
    theirs: Server,
    clients: [Client; 2],
    source: String,
}

impl<'a> Pair<'a> {
    fn new(bench: &'a Bench, file: &str, flags: &[&str]) -> Self {
        let source = script(file);
        let (ours, theirs) = (bench.edgelab(&source, flags), bench.workerd_loader(&source));
        Self { clients: [&ours.server, &theirs].map(Client::of), ours, theirs, source }
    }

    /// Returns its name. As in loader.js, each script's text is its own, so that none is found in a cache.
    fn add(&mut self, number: usize) -> String {
        let name = format!("w{number}");
        self.ours.put(&name, &format!("{}\n// {name}", self.source));
        name
    }

    fn time(&mut self, worker: &str, expected: &str, pause: Duration) -> [f64; 2] {
        self.clients.each_mut().map(|client| {
            sleep(pause);
            client.time(worker, "/", expected)
        })
    }

    fn resident(&self) -> [f64; 2] {
        [&self.ours.server, &self.theirs].map(|server| server.megabytes("VmRSS"))
    }
}

pub fn first_requests(bench: &Bench) {
    println!("A new Worker's first request on an open connection, in ms: {STARTS} Workers");
    for (name, file, expected, flags) in [
        ("one line", "counter.js", "1", &[][..]),
        ("one line, with no spare", "counter.js", "1", &["--spares", "0"]),
        ("hono.js", "hono.js", "Hello, world!\n", &[]),
    ] {
        let mut pair = Pair::new(bench, file, flags);
        let start = |number| {
            let worker = pair.add(number);
            pair.time(&worker, expected, PAUSE)
        };
        // The first also pays for what a process does only once.
        report(name, 2, &Vec::from_iter((0..=STARTS).map(start))[1..]);
    }
}

pub fn idle_memory(bench: &Bench) {
    let mut pair = Pair::new(bench, "counter.js", &["--budget", "8192"]);
    pair.time("main", "1", PAUSE);
    let before = pair.resident();
    let start = |number| {
        let worker = pair.add(number);
        pair.time(&worker, "1", Duration::ZERO);
        worker
    };
    let workers = Vec::from_iter((0..IDLE).map(start));
    let after = pair.resident();
    // An isolate that had been dropped would count from 1 again.
    for worker in &workers {
        pair.time(worker, "2", Duration::ZERO);
    }
    println!("{IDLE} idle isolates, each of which has answered once");
    report("resident MB for each", 2, &[[0, 1].map(|side| (after[side] - before[side]) / IDLE as f64)]);
}
