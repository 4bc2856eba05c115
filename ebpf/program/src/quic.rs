//! From a QUIC packet to the server that its connection ID names.
//!
//! One socket serves all of a server's QUIC connections, so no socket lookup can tell whose a packet is.

use edge_xdp_shared::{Config, Server, Table, quic};

use crate::frame::{Frame, Header};

/// The start of a packet once the handshake is over. Only the server knows how long the ID is.
#[derive(Clone, Copy)]
#[repr(C)]
struct Short {
    flags: u8,
    id: [u8; quic::PREFIX_LENGTH],
}

impl Header for Short {}

#[derive(Clone, Copy)]
#[repr(C)]
struct Long {
    flags: u8,
    version: [u8; 4],
    id_length: u8,
    id: [u8; quic::PREFIX_LENGTH],
}

impl Header for Long {}

const LONG_FORM: u8 = 0x80;

/// The server of the packet at `offset`, if that is one of this PoP's and is live.
///
/// A long header's type is not read. A client's first Initial has an ID of its own invention, which
/// names nobody. Its later ones have the server's, and share a datagram with the end of the handshake,
/// so they must reach that server even if the table has changed in between.
#[inline(always)]
pub fn named_server(frame: &Frame, offset: usize, config: &Config, table: &Table) -> Option<Server> {
    let Short { flags, mut id } = frame.read(offset).ok()?;
    if flags & LONG_FORM != 0 {
        id = frame.read::<Long>(offset).ok().filter(|long| usize::from(long.id_length) == quic::LENGTH)?.id;
    }
    let server = Server(u8::try_from(quic::server_id(&id)?.wrapping_sub(config.first_id)).ok()?);
    // Otherwise the compiler checks one copy of the index and uses another, which Linux 6.1's verifier cannot follow.
    let server = core::hint::black_box(server);
    (server == config.me || table.live[usize::from(server.0)] != 0).then_some(server)
}
