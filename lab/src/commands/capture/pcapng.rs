//! A capture as a pcapng stream that needs no set-up in Wireshark: it holds the keys.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use edgelab_control::capture::Frame;
use edgelab_topology::plan::Mac;
use pcap_file::pcapng::blocks::enhanced_packet::{EnhancedPacketBlock, EnhancedPacketOption};
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption, InterfaceTsResolution,
};
use pcap_file::pcapng::blocks::interface_statistics::{InterfaceStatisticsBlock, InterfaceStatisticsOption};
use pcap_file::pcapng::blocks::opt_common::CommonOption;
use pcap_file::pcapng::blocks::unknown::UnknownBlock;
use pcap_file::pcapng::{PcapNgBlock, PcapNgWriter};
use pcap_file::{DataLink, Endianness};

const DECRYPTION_SECRETS_BLOCK: u32 = 10;
const TLS_KEY_LOG: u32 = u32::from_be_bytes(*b"TLSK");
/// A block's type, and its length before and after it.
const BLOCK_FRAMING: usize = 12;

/// Each block is written whole and at once, so a live reader never waits for the rest of one.
pub struct Pcapng<W> {
    blocks: PcapNgWriter<Vec<u8>>,
    sink: W,
    server: Option<Mac>,
}

impl<W: Write> Pcapng<W> {
    /// Frames that are tunnelled to `server` will be unwrapped.
    pub fn start(sink: W, link: &str, place: &str, server: Option<Mac>) -> Result<Self> {
        // From a pipe, Wireshark takes only its own machine's byte order.
        let mut file = Self { blocks: PcapNgWriter::with_endianness(Vec::new(), Endianness::native())?, sink, server };
        let options = vec![
            InterfaceDescriptionOption::IfName(link.into()),
            InterfaceDescriptionOption::IfDescription(place.into()),
            InterfaceDescriptionOption::IfTsResol(InterfaceTsResolution::NANO),
        ];
        file.write(InterfaceDescriptionBlock { linktype: DataLink::ETHERNET, snaplen: 0, options })?;
        Ok(file)
    }

    /// The library has no type for a Decryption Secrets Block.
    pub fn keys(&mut self, lines: &str) -> Result<()> {
        let mut body = [&TLS_KEY_LOG.to_ne_bytes(), &(lines.len() as u32).to_ne_bytes(), lines.as_bytes()].concat();
        body.resize(body.len().next_multiple_of(4), 0);
        self.write(UnknownBlock::new(DECRYPTION_SECRETS_BLOCK, (body.len() + BLOCK_FRAMING) as u32, &body))
    }

    pub fn frame(&mut self, Frame { at, mut bytes }: Frame) -> Result<()> {
        let comment = self.server.and_then(|server| unwrap_tunnel(&mut bytes, server));
        let options =
            Vec::from_iter(comment.map(|text| EnhancedPacketOption::Common(CommonOption::Comment(text.into()))));
        let original_len = bytes.len() as u32;
        self.write(EnhancedPacketBlock { interface_id: 0, timestamp: at, original_len, data: bytes.into(), options })
    }

    pub fn finish(mut self, at: Duration, dropped: u32) -> Result<()> {
        let options = vec![InterfaceStatisticsOption::IsbOsDrop(dropped.into())];
        self.write(InterfaceStatisticsBlock { interface_id: 0, timestamp: at, options })
    }

    fn write<'a>(&mut self, block: impl PcapNgBlock<'a>) -> Result<()> {
        self.blocks.write_pcapng_block(block)?;
        Ok(self.sink.write_all(&std::mem::take(self.blocks.get_mut()))?)
    }
}

/// Wireshark does not know the steering tunnel, and would miss half of each forwarded connection.
/// So its header moves from the frame to a comment, which this returns.
fn unwrap_tunnel(frame: &mut Vec<u8>, Mac(server): Mac) -> Option<String> {
    const ETHERTYPE_AT: usize = 12;
    let tunnel = ETHERTYPE_AT..ETHERTYPE_AT + 4;
    // The header ends with the inner EtherType, which takes the tunnel's place.
    let is_tunnelled = frame.get(tunnel.clone())?.starts_with(&edge_xdp_shared::TUNNEL_ETHER_TYPE.to_be_bytes());
    (is_tunnelled && frame.starts_with(&server)).then(|| {
        let removed: Vec<u8> = frame.drain(tunnel).collect();
        format!("Forwarded by another server. Removed from offset {ETHERTYPE_AT}, the steering tunnel's {removed:02x?}")
    })
}
