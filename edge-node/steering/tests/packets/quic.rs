//! Steering by QUIC connection ID.

use edge_steering::Verdict::{Forwarded, QuicForwarded, QuicLocal, Received};
use edge_xdp_shared::quic::encode;
use edgelab_control::steering::ServerIndex;

use crate::flows;
use crate::frames::{NO_HOP, Packet, ROUTER};
use crate::kernel::{FIRST_ID, SERVERS, isolate, run, server, table};

fn short(id: &[u8]) -> Vec<u8> {
    [&[0x41][..], id, &[0; 20]].concat()
}

fn long(flags: u8, id: &[u8]) -> Vec<u8> {
    [&[flags, 0, 0, 0, 1, id.len() as u8][..], id, &[0; 20]].concat()
}

#[test]
#[ignore = "needs root"]
fn a_connection_id_leads_to_its_server_from_any_address() {
    isolate();
    let (first, named) = (server(0, 1, Some(0)), server(2, 1, Some(0)));
    let id = encode(FIRST_ID + 2, [7; 9]);
    // With and without the bit that a peer may grease; then a Handshake, and an Initial that acknowledges the server's.
    let payloads = [short(&id), [&[0x01][..], &id].concat(), long(0xe0, &id), long(0xc0, &id)];
    for (client, service) in flows() {
        for payload in &payloads {
            let packet = Packet::datagram(client, service, payload);
            assert_eq!(run(&first, &packet.plain(ROUTER, 0)), (QuicForwarded, packet.tunnelled(0, 2, NO_HOP)));
            assert_eq!(run(&named, &packet.tunnelled(0, 2, NO_HOP)).0, Received);
            assert_eq!(run(&named, &packet.plain(ROUTER, 2)).0, QuicLocal);
        }
    }
}

#[test]
#[ignore = "needs root"]
fn an_id_that_names_no_live_server_of_this_pop_is_hashed() {
    isolate();
    let (mut program, mut table) = (server(0, 1, None), table(1, None));
    table.live = vec![ServerIndex(0), ServerIndex(1)];
    program.install(&table).unwrap();
    let own = encode(FIRST_ID, [7; 9]);
    let [dead, below, above, far] = [FIRST_ID + 2, FIRST_ID - 1, FIRST_ID + u16::from(SERVERS), FIRST_ID + 256];
    let mut payloads = [dead, below, above, far].map(|id| short(&encode(id, [7; 9]))).to_vec();
    payloads.extend([long(0xc0, &own[..8]), short(&[0x2b, 1, 0xff]), short(&own)[..3].into(), Vec::new()]);
    for (client, service) in flows() {
        let echo = Packet::datagram(client, (service.ip(), 7).into(), &short(&own));
        for packet in payloads.iter().map(|payload| Packet::datagram(client, service, payload)).chain([echo]) {
            assert_eq!(run(&program, &packet.plain(ROUTER, 0)), (Forwarded, packet.tunnelled(0, 1, NO_HOP)));
        }
    }
}
