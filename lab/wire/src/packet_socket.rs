//! One AF_PACKET socket for all of the wire's ports. Closing such a socket waits for the kernel,
//! so one for each port would make `down` take seconds.

use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::{Duration, SystemTime};

use edgelab_base::Timestamp;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::socket::{
    AddressFamily, ControlMessageOwned, LinkAddr, MsgFlags, SockFlag, SockProtocol, SockType, SockaddrLike, recvmsg,
    sendto, setsockopt, socket, sockopt,
};

use crate::links::PortIndex;

const BUFFER_BYTES: usize = 8 << 20;
/// An older stamp means that the wall clock was set, not that the frame waited.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub struct PacketSocket(OwnedFd);

/// A frame that has been read.
pub struct Arrival {
    pub port: PortIndex,
    pub length: usize,
    /// When the kernel got it, so the time that the wire took to wake is not added to its delay.
    pub at: Timestamp,
    /// How many frames have found the socket's buffer full.
    pub dropped_so_far: u32,
}

impl PacketSocket {
    pub fn open() -> io::Result<Self> {
        let flags = SockFlag::SOCK_NONBLOCK | SockFlag::SOCK_CLOEXEC;
        let fd = socket(AddressFamily::Packet, SockType::Raw, flags, SockProtocol::EthAll)?;
        setsockopt(&fd, sockopt::RcvBufForce, &BUFFER_BYTES)?;
        setsockopt(&fd, sockopt::SndBufForce, &BUFFER_BYTES)?;
        setsockopt(&fd, sockopt::ReceiveTimestampns, &true)?;
        setsockopt(&fd, sockopt::RxqOvfl, &1)?;
        Ok(Self(fd))
    }

    /// Whether a frame came before the timeout.
    pub fn wait(&self, timeout: Option<Duration>) -> io::Result<bool> {
        match ppoll(&mut [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)], timeout.map(Into::into), None) {
            Err(Errno::EINTR) => Ok(false),
            ready => Ok(ready? > 0),
        }
    }

    pub fn receive(&self, buffer: &mut [u8]) -> io::Result<Option<Arrival>> {
        let mut space = nix::cmsg_space!(libc::timespec, u32);
        let mut data = [IoSliceMut::new(buffer)];
        let message = match recvmsg::<LinkAddr>(self.0.as_raw_fd(), &mut data, Some(&mut space), MsgFlags::empty()) {
            Err(Errno::EAGAIN) => return Ok(None),
            message => message?,
        };
        let port = PortIndex(message.address.map_or(0, |address| address.ifindex() as u32));
        let mut arrival = Arrival { port, length: message.bytes, at: Timestamp::now(), dropped_so_far: 0 };
        let wall_clock = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        for control in message.cmsgs()? {
            match control {
                ControlMessageOwned::ScmTimestampns(stamp) => {
                    let waited = wall_clock.saturating_sub(stamp.into()).min(LONGEST_WAIT);
                    arrival.at.0 -= waited.as_nanos() as u64;
                }
                ControlMessageOwned::RxqOvfl(count) => arrival.dropped_so_far = count,
                _ => {}
            }
        }
        Ok(Some(arrival))
    }

    /// Returns `false` if the socket had no room for the frame.
    pub fn send(&self, port: PortIndex, frame: &[u8]) -> io::Result<bool> {
        match sendto(self.0.as_raw_fd(), frame, &address_of(port), MsgFlags::empty()) {
            Err(Errno::EAGAIN) => Ok(false),
            // The link is down, gone or too narrow, or its far end refused: an ordinary loss.
            Ok(_) | Err(Errno::ENETDOWN | Errno::ENXIO | Errno::EMSGSIZE | Errno::ENOBUFS) => Ok(true),
            Err(error) => Err(error.into()),
        }
    }
}

#[allow(unsafe_code)]
fn address_of(PortIndex(index): PortIndex) -> LinkAddr {
    let raw = libc::sockaddr_ll {
        sll_family: libc::AF_PACKET as u16,
        sll_protocol: 0,
        sll_ifindex: index as i32,
        sll_hatype: 0,
        sll_pkttype: 0,
        sll_halen: 0,
        sll_addr: [0; 8],
    };
    // SAFETY: `raw` is a whole `sockaddr_ll`, which is copied before the call returns.
    unsafe { LinkAddr::from_raw((&raw const raw).cast(), None) }.expect("the family is AF_PACKET")
}
