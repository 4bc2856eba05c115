//! QUIC connection IDs that name their server, so that XDP can steer by them.

use std::time::Duration;

use edge_xdp_shared::quic;
use quinn::{ConnectionId, ConnectionIdGenerator};
use quinn_proto::InvalidCid;

#[derive(Clone, Copy)]
pub struct ConnectionIds {
    pub server: u16,
    /// Whether a packet of another server's connection is answered with a stateless reset.
    pub reset_others: bool,
}

impl ConnectionIdGenerator for ConnectionIds {
    fn generate_cid(&mut self) -> ConnectionId {
        ConnectionId::new(&quic::encode(self.server, rand::random()))
    }

    /// quinn asks this about an ID that has no connection here. It resets the valid, and ignores the rest.
    fn validate(&self, id: &ConnectionId) -> Result<(), InvalidCid> {
        quic::server_id(id).filter(|&server| self.reset_others || server == self.server).map(drop).ok_or(InvalidCid)
    }

    fn cid_len(&self) -> usize {
        quic::LENGTH
    }

    fn cid_lifetime(&self) -> Option<Duration> {
        None
    }
}
