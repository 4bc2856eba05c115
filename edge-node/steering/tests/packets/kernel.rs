//! The real program in a network namespace of the test's own.

use std::array;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::Path;

use aya::programs::{TestRun, TestRunOptions};
use edge_steering::{Program, Rates, Setup, Verdict};
use edge_xdp_shared::BUCKETS;
use edgelab_control::steering::{Bucket, ServerIndex, Table};
use edgelab_topology::plan::Mac;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use rtnetlink::{Handle, LinkUnspec, LinkVeth};

use crate::frames::mac;

/// The loopback addresses stand for the service's, so that real sockets can have them.
pub const SERVICE: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
pub const SERVERS: u8 = 3;
/// The IDs of the servers then differ in both bytes.
pub const FIRST_ID: u16 = 0x01ff;

const XDP_DROP: u32 = 1;
const XDP_PASS: u32 = 2;
const XDP_TX: u32 = 3;

/// Moves this thread to a new network namespace, with its loopback up.
pub fn isolate() {
    unshare(CloneFlags::CLONE_NEWNET).expect("the packet tests need root");
    netlink(async |handle| handle.link().set(LinkUnspec::new_with_name("lo").up().build()).execute().await.unwrap());
}

/// Gives this thread a BPF file system of its own.
pub fn own_pins() -> &'static Path {
    let (pins, none) = (Path::new("/sys/fs/bpf"), None::<&str>);
    unshare(CloneFlags::CLONE_NEWNS).unwrap();
    mount(none, "/", none, MsFlags::MS_REC | MsFlags::MS_PRIVATE, none).unwrap();
    mount(Some("bpf"), pins, Some("bpf"), MsFlags::empty(), none).unwrap();
    pins
}

pub fn add_link(one: &str, other: &str) {
    netlink(async |handle| {
        handle.link().add(LinkVeth::new(one, other).build()).execute().await.unwrap();
        for name in [one, other] {
            handle.link().set(LinkUnspec::new_with_name(name).up().build()).execute().await.unwrap();
        }
    });
}

fn netlink<T>(work: impl AsyncFnOnce(Handle) -> T) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let (connection, handle, _) = rtnetlink::new_connection().unwrap();
        tokio::spawn(connection);
        work(handle).await
    })
}

pub fn setup(me: u8) -> Setup {
    let macs = (0..SERVERS).map(|server| Mac(mac(server))).collect();
    Setup {
        me: ServerIndex(me),
        macs,
        first_id: FIRST_ID,
        service_addresses: SERVICE.to_vec(),
        rules: Vec::new(),
        has_capacity: false,
    }
}

pub fn load(me: u8) -> Program {
    Program::load(&setup(me), None).unwrap_or_else(|error| panic!("the packet tests need root: {error:#?}"))
}

/// A table whose buckets are all alike.
pub fn table(owner: u8, second_hop: Option<u8>) -> Table {
    let bucket = Bucket { owner: Some(ServerIndex(owner)), second_hop: second_hop.map(ServerIndex) };
    let live = (0..SERVERS).map(ServerIndex).collect();
    Table { addresses: SERVICE.to_vec(), number: 1, buckets: vec![bucket; BUCKETS], live }
}

/// The program of server `me`, with that table.
pub fn server(me: u8, owner: u8, second_hop: Option<u8>) -> Program {
    let mut program = load(me);
    program.install(&table(owner, second_hop)).unwrap();
    program
}

/// The program of server 0, which owns every bucket, with these rules. A unit is a packet a second.
pub fn guarded(rules: &[String], capacity: Option<f64>) -> Program {
    let rules = rules.iter().map(|words| words.parse().unwrap()).collect();
    let mut program = Program::load(&Setup { rules, has_capacity: capacity.is_some(), ..setup(0) }, None).unwrap();
    program.guard.set_rates(Rates { scale: 1.0, capacity }).unwrap();
    program.install(&table(0, None)).unwrap();
    program
}

pub fn is_sent_on(verdict: Verdict) -> bool {
    verdict == Verdict::SecondHop || verdict.name().ends_with("forwarded")
}

/// Runs the program on a frame. Checks that one counter rose, by one, and that the action suits it.
pub fn run(program: &Program, frame: &[u8]) -> (Verdict, Vec<u8>) {
    let counters = || Verdict::ALL.map(|verdict| program.counters().get(verdict).unwrap());
    let before = counters();
    let mut out = vec![0; 2048];
    let options = TestRunOptions { data_in: Some(frame), data_out: Some(&mut out), ..TestRunOptions::default() };
    let result = program.xdp().test_run(options).unwrap();
    out.truncate(result.data_size_out as usize);

    let after = counters();
    let rises: [u64; Verdict::ALL.len()] = array::from_fn(|index| after[index] - before[index]);
    assert_eq!(rises.iter().sum::<u64>(), 1);
    let verdict = Verdict::ALL[rises.iter().position(|&rise| rise == 1).unwrap()];
    let action = match verdict {
        _ if is_sent_on(verdict) => XDP_TX,
        Verdict::Malformed | Verdict::Failed | Verdict::Filtered | Verdict::RateLimited => XDP_DROP,
        Verdict::LoadServed | Verdict::LoadDropped | Verdict::Overloaded => XDP_DROP,
        _ => XDP_PASS,
    };
    assert_eq!(result.return_value, action, "for {verdict:?}");
    (verdict, out)
}
