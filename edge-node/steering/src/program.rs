//! The XDP program in the kernel, and its maps.

use std::array;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::IpAddr;
use std::path::Path;

use aya::maps::{Array, MapData};
use aya::programs::links::{FdLink, PinnedLink};
use aya::programs::{Xdp, XdpMode};
use aya::{Ebpf, EbpfLoader, Pod};
use edge_xdp_shared::filter::{Node, Step};
use edge_xdp_shared::{self as shared, Addresses, BUCKETS, Config, MAX_ADDRESSES, Meter, Server, words};
use edgelab_control::mitigation::Tree;
use edgelab_control::steering::{ServerIndex, Table};
use edgelab_topology::demand::Rule;
use edgelab_topology::plan::Mac;

use crate::error::failed_to;
use crate::{Counters, Error, Guard};

static OBJECT: &[u8] = aya::include_bytes_aligned!(concat!(env!("OUT_DIR"), "/edge-xdp"));

/// What the program is told of its PoP.
#[derive(Clone, Debug, PartialEq)]
pub struct Setup {
    pub me: ServerIndex,
    /// Those of all the PoP's servers, in order.
    pub macs: Vec<Mac>,
    /// The first server's ID in QUIC connection IDs. The others' follow it.
    pub first_id: u16,
    pub service_addresses: Vec<IpAddr>,
    pub rules: Vec<Rule>,
    /// Whether the lab has one, so that packets of load are counted and go no further.
    pub has_capacity: bool,
}

/// The program, past the verifier.
pub struct Program {
    ebpf: Ebpf,
    entry: &'static str,
    pub guard: Guard,
    tables: Array<MapData, Value<shared::Table>>,
    /// In the order of `tables`.
    addresses: Vec<IpAddr>,
    counters: Counters,
    servers: u8,
}

/// A shared type as the value of a map.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Value<T>(pub T);

#[allow(unsafe_code)]
// SAFETY: it is `repr(C)`, holds only integers, and has no padding.
unsafe impl Pod for Value<Config> {}

#[allow(unsafe_code)]
// SAFETY: it is `repr(C)`, holds only integers, and has no padding.
unsafe impl Pod for Value<shared::Table> {}

#[allow(unsafe_code)]
// SAFETY: it is `repr(C)`, holds only integers, and has no padding.
unsafe impl Pod for Value<Meter> {}

#[allow(unsafe_code)]
// SAFETY: it is an array of integers.
unsafe impl Pod for Value<Node> {}

impl Program {
    /// Loads the program. With `pins`, a folder of a BPF file system, its tables and counters are kept there.
    pub fn load(setup: &Setup, pins: Option<&Path>) -> Result<Self, Error> {
        let tree = Tree::of(&setup.rules)?;
        let config = setup.config(tree.roots)?;
        let mut loader = EbpfLoader::new();
        // The program reads no kernel structure, so it needs none of the kernel's type information.
        loader.btf(None);
        let mut addresses = setup.service_addresses.clone();
        addresses.sort_by_key(IpAddr::is_ipv6);
        loader.map_max_entries("TABLES", addresses.len() as u32);
        for (map, entries) in [("TREE", tree.nodes.len()), ("HITS", setup.rules.len()), ("LIMITS", setup.rules.len())] {
            loader.map_max_entries(map, entries.max(1) as u32);
        }
        if let Some(pins) = pins {
            loader.map_pin_path("TABLES", pins.join(tables_pin(&addresses)));
            loader.map_pin_path("COUNTERS", pins.join(Counters::PIN));
        }
        let mut ebpf = loader.load(OBJECT).map_err(failed_to("create the XDP program's maps"))?;
        let name = if setup.rules.is_empty() && !setup.has_capacity { "steer" } else { "guard" };
        entry(&mut ebpf, name).load().map_err(failed_to("load the XDP program"))?;
        let guard = Guard::new(&mut ebpf, &setup.rules, &tree)?;

        let mut map = |name| ebpf.take_map(name).expect("the program has this map");
        Array::try_from(map("CONFIG"))
            .and_then(|mut map| map.set(0, Value(config), 0))
            .map_err(failed_to("configure the XDP program"))?;
        let tables = map("TABLES").try_into().map_err(failed_to("open the steering tables"))?;
        let counters = Counters::new(map("COUNTERS"))?;
        Ok(Self { ebpf, entry: name, guard, tables, addresses, counters, servers: config.servers })
    }

    /// Takes the counts of the rules and the tables of the addresses that an earlier program also has, and lets that one's pinned map go.
    pub fn inherit(&mut self, earlier: &Self, pins: &Path) -> Result<(), Error> {
        self.guard.inherit(&earlier.guard)?;
        if self.addresses == earlier.addresses {
            return Ok(());
        }
        for (from, address) in (0..).zip(&earlier.addresses) {
            if let Some(to) = self.addresses.iter().position(|own| own == address) {
                let copied = earlier.tables.get(&from, 0).and_then(|table| self.tables.set(to as u32, table, 0));
                copied.map_err(failed_to("copy a steering table"))?;
            }
        }
        std::fs::remove_file(pins.join(tables_pin(&earlier.addresses))).map_err(failed_to("unpin the old tables"))
    }

    /// Attaches it to `interface` by a link that is pinned in `pins`, or swaps it into the link that is there.
    pub fn attach(&mut self, interface: &str, pins: &Path) -> Result<(), Error> {
        let program = entry(&mut self.ebpf, self.entry);
        let pin = pins.join("steering-link");
        let action = format!("attach the XDP program to {interface} in native mode");
        if pin.exists() {
            let link = FdLink::from(PinnedLink::from_pin(&pin).map_err(failed_to(&action))?);
            program.attach_to_link(link.try_into().map_err(failed_to(&action))?).map_err(failed_to(&action))?;
        } else {
            let id = program.attach(interface, XdpMode::Driver).map_err(failed_to(&action))?;
            let link = program.take_link(id).map_err(failed_to(&action))?;
            let link = FdLink::try_from(link).map_err(failed_to(&action))?;
            link.pin(&pin).map_err(failed_to(format!("pin the XDP program at {}", pin.display())))?;
        }
        Ok(())
    }

    /// Makes the program steer the addresses of `table` by it, from its next packet on.
    pub fn install(&mut self, table: &Table) -> Result<(), Error> {
        if table.buckets.len() != BUCKETS || table.servers().any(|server| server.0 >= self.servers) {
            return Err(Error::BadTable(table.number));
        }
        let server = |index: Option<ServerIndex>| index.map_or(Server::NONE, |index| Server(index.0));
        let buckets = array::from_fn(|index| shared::Bucket {
            owner: server(table.buckets[index].owner),
            second_hop: server(table.buckets[index].second_hop),
        });
        let live = array::from_fn(|index| table.live.contains(&ServerIndex(index as u8)).into());
        let value = Value(shared::Table { number: table.number, buckets, live });
        // The conductor takes up a new Plan a moment before its servers do, so it may name an address that is not ours.
        for (index, _) in self.addresses.iter().enumerate().filter(|(_, own)| table.addresses.contains(own)) {
            self.tables.set(index as u32, value, 0).map_err(failed_to("install a steering table"))?;
        }
        Ok(())
    }

    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    /// Loads a program that passes every frame, for the benchmark to compare with.
    pub fn pass_all(&mut self) -> Result<&Xdp, Error> {
        let program = entry(&mut self.ebpf, "pass_all");
        program.load().map_err(failed_to("load the pass-all program"))?;
        Ok(program)
    }

    /// The kernel's handle, by which the program can be run on a made-up frame.
    pub fn xdp(&self) -> &Xdp {
        self.ebpf.program(self.entry).and_then(|program| program.try_into().ok()).expect("the entry is an XDP program")
    }
}

/// A table is found by its address's place in the list, so each list has a map of its own.
fn tables_pin(addresses: &[IpAddr]) -> String {
    format!("steering-tables-{:x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(addresses))
}

fn entry<'a>(ebpf: &'a mut Ebpf, name: &str) -> &'a mut Xdp {
    ebpf.program_mut(name).and_then(|program| program.try_into().ok()).expect("the entry is an XDP program")
}

impl Setup {
    fn config(&self, roots: [Step; 2]) -> Result<Config, Error> {
        let too_many = |_| Error::TooMany { what: "servers in a PoP", limit: u8::MAX.into() };
        let servers = u8::try_from(self.macs.len()).map_err(too_many)?;
        let mut macs = [[0; 3]; 256];
        for (words, mac) in macs.iter_mut().zip(&self.macs) {
            *words = array::from_fn(|word| u16::from_ne_bytes(mac.0.as_chunks().0[word]));
        }
        let (mut ipv4, mut ipv6) = (Vec::new(), Vec::new());
        for address in &self.service_addresses {
            match address {
                IpAddr::V4(address) => ipv4.push(words(&address.octets())),
                IpAddr::V6(address) => ipv6.push(words(&address.octets())),
            }
        }
        let (me, own_mac) = (Server(self.me.0), macs[usize::from(self.me.0)]);
        let (ipv4, ipv6) = (addresses(&ipv4)?, addresses(&ipv6)?);
        let has_capacity = self.has_capacity.into();
        Ok(Config { ipv4, ipv6, roots, macs, own_mac, first_id: self.first_id, has_capacity, me, servers })
    }
}

fn addresses<const WORDS: usize>(given: &[[u32; WORDS]]) -> Result<Addresses<WORDS>, Error> {
    let mut list = [[0; WORDS]; MAX_ADDRESSES];
    let too_many = Error::TooMany { what: "service addresses in each family", limit: MAX_ADDRESSES };
    list.get_mut(..given.len()).ok_or(too_many)?.copy_from_slice(given);
    Ok(Addresses { count: given.len() as u32, list })
}
