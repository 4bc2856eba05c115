//! Which buckets a server's TCP connections are in.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::{fs, io};

use edgelab_control::steering::BucketIndex;

/// The kernel's numbers for the states in which a socket has no client left to serve.
const TIME_WAIT: &str = "06";
const LISTEN: &str = "0A";

/// The bucket that the XDP program gives to packets from `client` to `service`.
pub fn bucket_of(client: SocketAddr, service: SocketAddr) -> BucketIndex {
    BucketIndex(edge_xdp_shared::bucket_of(client, service))
}

/// The buckets of the connections to `service_addresses` in this thread's network namespace, in order.
/// It blocks for milliseconds, while the kernel walks the sockets of every namespace.
pub fn busy_buckets(service_addresses: &[IpAddr]) -> io::Result<Vec<BucketIndex>> {
    let mut buckets = BTreeSet::new();
    for file in ["/proc/thread-self/net/tcp", "/proc/thread-self/net/tcp6"] {
        let sockets = fs::read_to_string(file)?;
        let to_service = sockets.lines().filter_map(connection).filter(|(_, to)| service_addresses.contains(&to.ip()));
        buckets.extend(to_service.map(|(client, service)| bucket_of(client, service)));
    }
    Ok(buckets.into_iter().collect())
}

/// The remote and local ends in a line such as `0: 010200C0:01BB 070012C6:D431 01 …`.
fn connection(line: &str) -> Option<(SocketAddr, SocketAddr)> {
    let mut fields = line.split_whitespace().skip(1);
    let (local, remote, state) = (fields.next()?, fields.next()?, fields.next()?);
    if [TIME_WAIT, LISTEN].contains(&state) { None } else { endpoint(remote).zip(endpoint(local)) }
}

/// The kernel prints an address as 32-bit words in the machine's byte order.
fn endpoint(field: &str) -> Option<SocketAddr> {
    let (address, port) = field.split_once(':')?;
    let mut octets = Vec::new();
    for start in (0..address.len()).step_by(8) {
        octets.extend(u32::from_str_radix(address.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let address = match <[u8; 4]>::try_from(octets) {
        Ok(octets) => IpAddr::from(octets),
        // A socket that listens on both families shows its IPv4 clients as mapped addresses.
        Err(octets) => IpAddr::from(<[u8; 16]>::try_from(octets).ok()?).to_canonical(),
    };
    Some(SocketAddr::new(address, u16::from_str_radix(port, 16).ok()?))
}
