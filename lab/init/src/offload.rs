//! Switching an interface's offloads, as `ethtool -K` does.

use std::io;
use std::net::UdpSocket;
use std::os::fd::AsRawFd;

/// The ethtool command that sets each.
#[derive(Clone, Copy, Debug)]
pub enum Offload {
    /// With it, a veth leaves checksums and segmentation undone, and neither the wire nor XDP would do them.
    TransmitChecksum = 0x17,
    /// A veth receives what its peer's XDP program sends back only if it has this, or a program itself.
    GenericReceive = 0x2c,
}

#[allow(unsafe_code)]
pub fn set(interface: &str, offload: Offload, on: bool) -> io::Result<()> {
    let mut setting = [offload as u32, on.into()];
    let mut name = [0; libc::IFNAMSIZ];
    for (to, from) in name[..libc::IFNAMSIZ - 1].iter_mut().zip(interface.bytes()) {
        *to = from as libc::c_char;
    }
    let data = libc::__c_anonymous_ifr_ifru { ifru_data: setting.as_mut_ptr().cast() };
    let mut request = libc::ifreq { ifr_name: name, ifr_ifru: data };
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    // SAFETY: the request names an `ethtool_value`, two 32-bit words, and both outlive the call.
    match unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCETHTOOL, &mut request) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
