//! Copying the frames of one of this node's interfaces to a caller.
//!
//! The kernel makes the copies, and drops those that find this socket's buffer full. So a slow
//! caller loses frames of its capture, and holds up neither the wire nor the node.

use std::io::{self, IoSliceMut, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use edgelab_base::lines::{receive, send};
use edgelab_control::capture::{Frame, Record};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{
    AddressFamily, ControlMessageOwned, LinkAddr, MsgFlags, SockFlag, SockProtocol, SockType, bind, recvmsg,
    setsockopt, socket, sockopt,
};
use tokio::net::{UnixListener, UnixStream};

const BUFFER_BYTES: usize = 4 << 20;
/// The kernel may have merged several of a flow's frames into one, up to the size of an IP packet.
const LONGEST_FRAME: usize = 66_000;

pub async fn serve(listener: UnixListener) -> Result<()> {
    loop {
        let (stream, _) = listener.accept().await.context("cannot accept a capture")?;
        tokio::spawn(async move {
            if let Err(error) = start(stream).await {
                tracing::warn!("a capture was lost: {error:#}");
            }
        });
    }
}

async fn start(mut stream: UnixStream) -> Result<()> {
    let interface: String = receive(&mut stream).await?;
    // Binding and closing a packet socket both wait for the kernel, which the init's thread must not.
    let tap = tokio::task::spawn_blocking(move || Tap::open(&interface)).await?;
    send(&mut stream, &tap.as_ref().map(drop).map_err(|error| format!("{error:#}"))).await?;
    let (tap, stream) = (tap?, stream.into_std()?);
    stream.set_nonblocking(false)?;
    match tokio::task::spawn_blocking(move || tap.copy_to(stream)).await? {
        Err(error) if matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset) => Ok(()),
        result => Ok(result?),
    }
}

struct Tap {
    socket: OwnedFd,
    interface: LinkAddr,
}

impl Tap {
    fn open(name: &str) -> Result<Self> {
        let mut named = nix::ifaddrs::getifaddrs()?.filter(|entry| entry.interface_name == name);
        let interface = named.find_map(|entry| entry.address?.as_link_addr().copied());
        let interface = interface.with_context(|| format!("it has no interface {name:?}"))?;
        let flags = SockFlag::SOCK_NONBLOCK | SockFlag::SOCK_CLOEXEC;
        let socket = socket(AddressFamily::Packet, SockType::Raw, flags, SockProtocol::EthAll)
            .context("cannot open a packet socket")?;
        setsockopt(&socket, sockopt::RcvBufForce, &BUFFER_BYTES)?;
        setsockopt(&socket, sockopt::ReceiveTimestampns, &true)?;
        bind(socket.as_raw_fd(), &interface).with_context(|| format!("cannot listen on {name}"))?;
        Ok(Self { socket, interface })
    }

    /// Runs until the caller closes its half of the connection.
    fn copy_to(&self, mut caller: std::os::unix::net::UnixStream) -> io::Result<()> {
        let mut buffer = vec![0; LONGEST_FRAME];
        loop {
            let mut waits = [self.socket.as_fd(), caller.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            match poll(&mut waits, PollTimeout::NONE) {
                Ok(_) | Err(Errno::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
            let (is_over, woke) = (waits[1].any() == Some(true), now());
            while let Some(frame) = self.next(&mut buffer)? {
                let caught_up = frame.at >= woke;
                caller.write_all(&Record::Frame(frame).encode())?;
                if caught_up {
                    break;
                }
            }
            if is_over {
                return caller.write_all(&Record::End { dropped: self.dropped()? }.encode());
            }
        }
    }

    fn next(&self, buffer: &mut [u8]) -> io::Result<Option<Frame>> {
        loop {
            let (mut data, mut space) = ([IoSliceMut::new(buffer)], nix::cmsg_space!(libc::timespec));
            let message =
                match recvmsg::<LinkAddr>(self.socket.as_raw_fd(), &mut data, Some(&mut space), MsgFlags::empty()) {
                    Err(Errno::EAGAIN) => return Ok(None),
                    // Said once when the port is cut. Its frames come again when it is restored.
                    Err(Errno::ENETDOWN) => continue,
                    message => message?,
                };
            let stamp = message.cmsgs()?.find_map(|control| match control {
                ControlMessageOwned::ScmTimestampns(stamp) => Some(stamp.into()),
                _ => None,
            });
            // Until it was bound, the socket heard every interface.
            if message.address.is_some_and(|from| from.ifindex() == self.interface.ifindex()) {
                let length = message.bytes;
                return Ok(Some(Frame { at: stamp.unwrap_or_else(now), bytes: buffer[..length].to_vec() }));
            }
        }
    }

    #[allow(unsafe_code)]
    fn dropped(&self) -> io::Result<u32> {
        let mut counts = libc::tpacket_stats { tp_packets: 0, tp_drops: 0 };
        let mut bytes = size_of_val(&counts) as libc::socklen_t;
        let (socket, target) = (self.socket.as_raw_fd(), (&raw mut counts).cast());
        // SAFETY: the kernel writes at most `bytes` bytes to `counts`.
        Errno::result(unsafe {
            libc::getsockopt(socket, libc::SOL_PACKET, libc::PACKET_STATISTICS, target, &mut bytes)
        })?;
        Ok(counts.tp_drops)
    }
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
