//! `predict` and virtual time at the Internet's size, as whole commands, and the generated graph's shape beside the real one's.
//!
//! `EDGELAB_INTERNET` names a folder with CAIDA's `*.bz2`, `places.csv`, `users.csv` and `DC-Colos.csv`.

#[path = "../tests/harness/mod.rs"]
mod harness;

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use edgelab_topology::internet::AsId;
use edgelab_topology::plan::Relation::{Customer, Peer, Provider};
use edgelab_topology::{Source, read_internet};
use harness::{EDGELAB, Sandbox, succeeded};
use nix::sys::resource::{UsageWho, getrusage};

const RUNS: usize = 5;
const GENERATED: &str = include_str!("../../topology/examples/internet.yaml");
const ONE_TRIAL: &str =
    "version: 1\nname: run\ntopology: lab.yaml\ntrials: 1\nduration: 10min\nprobes: { protocol: udp, every: 100ms }\n";
const FIVE_POPS: &str = "pops:
  lhr: { transit: [AS3356, AS1299], peers: [AS6939] }
  iad: { transit: [AS174, AS3356] }
  sin: { transit: [AS6453, AS2914] }
  gru: { transit: [AS12956] }
  syd: { transit: [AS4637], prepend: 1 }";
const THIRTY: &str = "lhr ams fra cdg mad mxp waw arn iad ord dfw lax sjc sea mia yyz gru scl bog jnb nbo dxb bom maa sin hkg nrt icn syd akl";
const CARRIERS: [&str; 3] = ["AS3356, AS1299", "AS174, AS2914", "AS1299, AS6453"];
/// About a tenth of all users.
const CAPACITY: f64 = 1200.0;

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    if let [flag, program, rest @ ..] = &arguments[..]
        && flag == "--measure"
    {
        // The kernel keeps only the largest child's peak, so each command gets a parent of its own.
        let started = Instant::now();
        assert!(Command::new(program).args(rest).stdout(Stdio::null()).status().unwrap().success());
        return println!(
            "{} {}",
            started.elapsed().as_secs_f64(),
            getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss()
        );
    }
    let sandbox = Sandbox::without_root();
    println!("The median of {RUNS} runs");
    let [small, large] = [20_000, 200_000].map(|count| {
        sandbox.write("lab.yaml", GENERATED.replace("20000", &count.to_string()));
        measure(&sandbox, &format!("{count} generated ASes"), &[EDGELAB, "predict", "lab.yaml"])
    });
    println!(
        "  ten times the ASes take {:.1} times the time, and {:.1} times the memory",
        large.0 / small.0,
        large.1 / small.1
    );
    [20_000, 78_643].into_iter().for_each(|count| shape(&sandbox, &format!("generate: {count}"), "AS1"));
    match std::env::var("EDGELAB_INTERNET") {
        Ok(folder) => real(&sandbox, &std::path::absolute(folder).unwrap()),
        Err(_) => println!("NOT MEASURED: the real graph, since EDGELAB_INTERNET names no folder"),
    }
}

fn real(sandbox: &Sandbox, folder: &Path) {
    let mut files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let graph = files.find(|path| path.extension().is_some_and(|it| it == "bz2")).expect("the folder has a graph");
    let [places, users, sites] = ["places.csv", "users.csv", "DC-Colos.csv"].map(|name| folder.join(name));
    let predict = |title, users: &str, pops: &str, flags: &[&str]| {
        let internet = format!("relationships: {graph:?}, places: {places:?}{users}");
        sandbox.write("lab.yaml", format!("version: 1\nname: real\ninternet: {{ {internet} }}\n{pops}"));
        measure(sandbox, title, &[&[EDGELAB, "predict", "lab.yaml"], flags].concat()).0
    };
    let (users, (unpacking, _)) =
        (format!(", users: {users:?}"), measure(sandbox, "bzcat", &["bzcat", graph.to_str().unwrap()]));
    let (five, allowed) = (predict("five PoPs", &users, FIVE_POPS, &[]), 2.0 * unpacking + 1.0);
    println!("  that is {:.2} of twice bzcat's time plus 1 s", five / allowed);
    let playbook = predict("their playbook", &users, FIVE_POPS, &["--playbook"]);
    let plays = sandbox.json(&["predict", "lab.yaml", "--playbook"]).as_array().unwrap().len();
    let each = (playbook - five) / plays as f64;
    println!(
        "  each of {plays} plays adds {:.3} of that allowance, and {:.3} of predict's time",
        each / allowed,
        each / five
    );
    let many = format!("pops: {{ csv: {sites:?}, transit: [AS174, AS1299, AS2914, AS3356] }}");
    println!("  that is {:.2} times five PoPs' time", predict("DC-Colos.csv", &users, &many, &[]) / five);
    let thirty = THIRTY
        .split(' ')
        .zip(CARRIERS.iter().cycle())
        .map(|(site, carriers)| format!("\n  {site}: {{ transit: [{carriers}], capacity: {CAPACITY} }}"));
    let once = predict("30 PoPs", &users, &format!("pops:{}", String::from_iter(thirty)), &[]);
    for (title, flags) in [("their plan", &["--without", "lhr"][..]), ("their new sites", &["--add-site"])] {
        let (seconds, _) = measure(sandbox, title, &[&[EDGELAB, "plan", "lab.yaml"], flags].concat());
        println!("  that is {:.0} times predict's time", seconds / once);
    }
    predict("five PoPs, every AS a user", "", FIVE_POPS, &[]);
    for (fault, mrai) in [("withdraw lhr", ""), ("withdraw anycast from all", ", mrai: 5s")] {
        let internet = format!("relationships: {graph:?}, places: {places:?}{users}{mrai}");
        sandbox.write("lab.yaml", format!("version: 1\nname: real\ninternet: {{ {internet} }}\n{FIVE_POPS}"));
        sandbox.write("run.yaml", format!("{ONE_TRIAL}steps: {{ at: 1s, fault: {fault} }}"));
        let run = [EDGELAB, "run", "run.yaml", "--backend", "virtual", "--out", "out", "--force"];
        println!("  in virtual time, that is {:.1} times predict's time", measure(sandbox, fault, &run).0 / five);
    }
    shape(sandbox, &format!("relationships: {graph:?}"), "AS3356");
}

/// Seconds and megabytes.
fn measure(sandbox: &Sandbox, title: &str, command: &[&str]) -> (f64, f64) {
    let mut runs = [(); RUNS].map(|()| {
        let mut parent = Command::new(std::env::current_exe().unwrap());
        let text = succeeded(parent.arg("--measure").args(command).current_dir(sandbox.path()).output().unwrap());
        let (seconds, kibibytes) = text.trim().split_once(' ').unwrap();
        (seconds.parse::<f64>().unwrap(), kibibytes.parse::<f64>().unwrap() * 1.024e-3)
    });
    runs.sort_by(|one, other| one.0.total_cmp(&other.0));
    println!("{title:30} {:.2} s, {:.0} MB", runs[RUNS / 2].0, runs[RUNS / 2].1);
    runs[RUNS / 2]
}

/// Path lengths are to one PoP behind `carrier`, the largest.
fn shape(sandbox: &Sandbox, internet: &str, carrier: &str) {
    let text =
        format!("version: 1\nname: shape\ninternet: {{ {internet} }}\npops: {{ iad: {{ transit: {carrier} }} }}");
    let open = |path: &str| Ok(Box::new(File::open(path)?) as Box<dyn Read>);
    let graph = read_internet(&Source::new("shape.yaml", text.clone().into()), &open, &[]).unwrap().1.graph;
    let (all, count) = (graph.asns().len(), |id, kind| graph.neighbours(id, kind).len());
    let mean = |of: &dyn Fn(AsId) -> usize| graph.ids().map(of).sum::<usize>() as f64 / all as f64;
    let percent = |is_so: &dyn Fn(AsId) -> bool| 100.0 * mean(&|id| is_so(id).into());
    let mut degrees = Vec::from_iter(graph.ids().map(|id| graph.all_neighbours(id).count()));
    degrees.sort_unstable();
    sandbox.write("shape.yaml", text);
    let rows = sandbox.json(&["predict", "shape.yaml"]);
    let lengths =
        Vec::from_iter(rows.as_array().unwrap().iter().filter_map(|row| Some(row["as_path"].as_array()?.len())));
    let within = |most| 100 * lengths.iter().filter(|&&length| length <= most).count() / lengths.len();
    println!(
        "{internet}\n  no provider and over 100 customers: {}; no customers: {:.0}%; one provider: {:.0}%; with peers: {:.0}%",
        graph.ids().filter(|&id| count(id, Provider) == 0 && count(id, Customer) > 100).count(),
        percent(&|id| count(id, Customer) == 0),
        percent(&|id| count(id, Provider) == 1),
        percent(&|id| count(id, Peer) > 0),
    );
    let (providers, peers) = (mean(&|id| count(id, Provider)), mean(&|id| count(id, Peer)));
    let degrees = [all / 2, all * 9 / 10, all * 99 / 100, all - 1].map(|index| degrees[index]);
    println!("  providers: {providers:.2}; peers: {peers:.1}; neighbours at 50, 90, 99 and 100%: {degrees:?}");
    let length = lengths.iter().sum::<usize>() as f64 / lengths.len() as f64;
    println!("  AS path: {length:.2}; % of at most 2, 3, 4 and 5: {:?}", [2, 3, 4, 5].map(within));
}
