//! Room for thousands of connections, where a process usually starts with 1,024 descriptors.

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// All but the connections of clients.
const OTHERS: usize = edge_ingress::SPARE_DESCRIPTORS + edge_outbound::MOST_CONNECTIONS;

/// Raises the limit on descriptors, and returns how many of `connections` fit under it.
pub fn make_room(connections: usize) -> Result<usize> {
    let wanted = (connections + OTHERS) as u64;
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE).context("cannot read the limit on descriptors")?;
    // Raising the hard limit takes a capability that a container may lack.
    if setrlimit(Resource::RLIMIT_NOFILE, wanted.max(hard), wanted.max(hard)).is_ok() {
        return Ok(connections);
    }
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard).context("cannot raise the limit on descriptors")?;
    let hard = hard as usize;
    Ok((hard - OTHERS.min(hard / 2)).min(connections))
}
