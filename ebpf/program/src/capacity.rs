//! A server's capacity, as a rate. A real server has no such code: it is simply too slow for more. A lab's servers share
//! two cores, so theirs would depend on the machine.

#![allow(unsafe_code)]

use aya_ebpf::helpers::{bpf_get_prandom_u32, bpf_ktime_get_ns};
use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;
use edge_xdp_shared::{LOAD_DSCP, Meter, Verdict};

use crate::frame::{Ethernet, Frame, Header, Result};
use crate::ip::{Ip, Ipv4, Ipv6};

#[map]
static CAPACITY: Array<Meter> = Array::with_max_entries(1, 0);

/// For a packet that steering has left with this server. An `Err` if it goes no further.
#[inline(always)]
pub fn admit(frame: &Frame) -> Result<()> {
    let dscp = match frame.read::<Ethernet>(0)?.ether_type {
        Ipv4::ETHER_TYPE => frame.read::<Ipv4>(Ethernet::LEN)?.dscp(),
        _ => frame.read::<Ipv6>(Ethernet::LEN)?.dscp(),
    };
    // SAFETY: the interface has one queue, so no other CPU runs the program on this map meanwhile.
    let (meter, now) = unsafe { (&mut *CAPACITY.get_ptr_mut(0).ok_or(Verdict::Failed)?, bpf_ktime_get_ns()) };
    if dscp == LOAD_DSCP {
        return Err(if meter.admits(now) { Verdict::LoadServed } else { Verdict::LoadDropped });
    }
    // SAFETY: the call takes nothing.
    if meter.spares(now, unsafe { bpf_get_prandom_u32() }) { Ok(()) } else { Err(Verdict::Overloaded) }
}
