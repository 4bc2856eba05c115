//! Room for thousands of connections, where a process usually starts with 1,024 descriptors.

use anyhow::{Context, Result};
use edge_ingress::SPARE_DESCRIPTORS;
use edge_outbound::MOST_CONNECTIONS;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// Raises the limit on descriptors, and returns how many of `connections` fit under it.
pub fn make_room(connections: usize) -> Result<usize> {
    let wanted = (connections + MOST_CONNECTIONS + SPARE_DESCRIPTORS) as u64;
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE).context("cannot read the limit on descriptors")?;
    // Raising the hard limit takes a capability that a container may lack.
    if setrlimit(Resource::RLIMIT_NOFILE, wanted.max(hard), wanted.max(hard)).is_ok() {
        return Ok(connections);
    }
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard).context("cannot raise the limit on descriptors")?;
    Ok((hard as usize).saturating_sub(SPARE_DESCRIPTORS).min(connections))
}
