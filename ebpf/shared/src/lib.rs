//! What the XDP program and its loader must agree on: the layout of the maps, and the flow hash.
//!
//! Addresses and ports are in network byte order throughout, exactly as they lie in a packet.

#![no_std]

pub mod filter;
mod meter;
pub mod quic;
mod verdict;

use core::array;
use core::net::{IpAddr, SocketAddr};

pub use meter::{LOAD_DSCP, Meter};
pub use verdict::Verdict;

/// How many buckets a table has.
pub const BUCKETS: usize = 1 << BUCKET_BITS;
const BUCKET_BITS: u32 = 10;

/// How many service addresses a server can have in each family.
pub const MAX_ADDRESSES: usize = 32;

/// The EtherType of a packet on its way between two servers: IEEE 802's first for local experiments.
/// No router passes it on, so no client can forge one.
pub const TUNNEL_ETHER_TYPE: u16 = 0x88b5;
pub const TUNNEL_VERSION: u8 = 1;

/// An Ethernet address, in the widest words that its place in a frame allows.
pub type Mac = [u16; 3];

/// A server, by its position in its PoP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Server(pub u8);

impl Server {
    pub const NONE: Self = Self(u8::MAX);
}

/// What never changes while a program is loaded.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Config {
    pub ipv4: Addresses<1>,
    pub ipv6: Addresses<4>,
    /// Where the filter's tree starts, for IPv4 and for IPv6.
    pub roots: [filter::Step; 2],
    /// One for every value of a [`Server`], so that the verifier needs no proof of an index.
    pub macs: [Mac; 256],
    pub own_mac: Mac,
    /// The first server's ID in QUIC connection IDs. The others' follow it.
    pub first_id: u16,
    /// 1 if the lab has a capacity. Its size leaves the compiler no padding to add.
    pub has_capacity: u16,
    pub me: Server,
    /// How many servers the PoP has.
    pub servers: u8,
}

impl Config {
    /// Whether a packet can be sent to `server`: it exists, and is not this one.
    #[inline(always)]
    pub fn is_neighbour(&self, server: Server) -> bool {
        server.0 < self.servers && server != self.me
    }
}

/// The service addresses of a family whose addresses have `WORDS` 32-bit words.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Addresses<const WORDS: usize> {
    pub count: u32,
    pub list: [[u32; WORDS]; MAX_ADDRESSES],
}

impl<const WORDS: usize> Addresses<WORDS> {
    #[inline(always)]
    pub fn position(&self, address: &[u32; WORDS]) -> Option<u32> {
        // `==` on arrays is a call to `memcmp`, which in BPF is a loop over single bytes.
        let differences = |known: &[u32; WORDS]| (0..WORDS).fold(0, |bits, word| bits | (known[word] ^ address[word]));
        self.list.iter().take(self.count as usize).position(|known| differences(known) == 0).map(|index| index as u32)
    }
}

/// One service address's steering table. It is one value in its map, so that one system call installs it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Table {
    /// Zero until the first table is installed.
    pub number: u64,
    pub buckets: [Bucket; BUCKETS],
    /// For each [`Server`], 1 if a QUIC connection ID may lead to it.
    pub live: [u8; 256],
}

/// Where the flows that hash to one bucket go.
#[derive(Clone, Copy)]
#[repr(C, align(2))]
pub struct Bucket {
    pub owner: Server,
    pub second_hop: Server,
}

/// A client's packets to one port of the service. Its layout is the kernel's `bpf_sock_tuple`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Flow<const WORDS: usize> {
    pub source: [u32; WORDS],
    pub destination: [u32; WORDS],
    /// The source's, then the destination's.
    pub ports: [u16; 2],
}

impl<const WORDS: usize> Flow<WORDS> {
    /// The flow's bucket, which is the same on every server.
    #[inline(always)]
    pub fn bucket(&self) -> usize {
        // Fibonacci hashing: a product's top bits depend on all of the input. The rotation brings
        // them down, to be spread again by the next product.
        let mix = |hash: u64, word: u64| (hash.rotate_left(32) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let addresses = (0..WORDS).fold(0, |hash, word| mix(hash, pair(self.source[word], self.destination[word])));
        let hash = mix(addresses, pair(self.ports[0].into(), self.ports[1].into()));
        (mix(hash, 0) >> (u64::BITS - BUCKET_BITS)) as usize
    }
}

/// The bucket of the packets from `client` to `service`.
pub fn bucket_of(client: SocketAddr, service: SocketAddr) -> usize {
    let ports = [client.port().to_be(), service.port().to_be()];
    let v6 = |address| match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().octets(),
        IpAddr::V6(address) => address.octets(),
    };
    match (client.ip(), service.ip()) {
        (IpAddr::V4(from), IpAddr::V4(to)) => {
            Flow::<1> { source: words(&from.octets()), destination: words(&to.octets()), ports }.bucket()
        }
        (from, to) => Flow::<4> { source: words(&v6(from)), destination: words(&v6(to)), ports }.bucket(),
    }
}

/// An address as the program loads it from a packet.
pub fn words<const WORDS: usize>(octets: &[u8]) -> [u32; WORDS] {
    array::from_fn(|word| u32::from_ne_bytes(octets.as_chunks().0[word]))
}
