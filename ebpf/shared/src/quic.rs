//! The layout of a server's QUIC connection IDs: QUIC-LB's, in plaintext.
//!
//! | Byte | Field |
//! |---|---|
//! | 0 | three bits of configuration ID, zero, then five that count the bytes which follow |
//! | 1–2 | the server's ID, big-endian, unique in the whole lab |
//! | 3–11 | a random nonce |

/// The only UDP port whose packets are read as QUIC.
pub const PORT: u16 = 443;

/// The length of a server's connection IDs.
pub const LENGTH: usize = PREFIX_LENGTH + NONCE_LENGTH;
/// How much of a connection ID it takes to find its server.
pub const PREFIX_LENGTH: usize = 3;
pub const NONCE_LENGTH: usize = 9;

const FIRST_OCTET: u8 = LENGTH as u8 - 1;

/// A connection ID that leads to the server whose node has the ID `server_id`.
pub fn encode(server_id: u16, nonce: [u8; NONCE_LENGTH]) -> [u8; LENGTH] {
    let [high, low] = server_id.to_be_bytes();
    let mut id = [0; LENGTH];
    id[..PREFIX_LENGTH].copy_from_slice(&[FIRST_OCTET, high, low]);
    id[PREFIX_LENGTH..].copy_from_slice(&nonce);
    id
}

/// The server that a connection ID names, if it begins as ours do. Only its prefix is read.
#[inline(always)]
pub fn server_id(id: &[u8]) -> Option<u16> {
    match *id {
        [FIRST_OCTET, high, low, ..] => Some(u16::from_be_bytes([high, low])),
        _ => None,
    }
}
