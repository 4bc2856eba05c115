//! Checked access to the bytes of a frame.

#![allow(unsafe_code)]

use aya_ebpf::bindings::xdp_md;
use aya_ebpf::helpers::bpf_xdp_adjust_head;
use aya_ebpf::programs::XdpContext;
use edge_xdp_shared::{Mac, Verdict};

/// An `Err` is a verdict that was reached early, so that `?` can return it.
pub type Result<T> = core::result::Result<T, Verdict>;

/// A header as it lies in a frame: integers only, in network byte order, aligned to two bytes at most.
pub trait Header: Copy {
    const LEN: usize = size_of::<Self>();
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Ethernet {
    pub destination: Mac,
    pub source: Mac,
    pub ether_type: u16,
}

impl Header for Ethernet {}

impl Ethernet {
    #[inline(always)]
    pub fn is_for(&self, mac: Mac) -> bool {
        (0..mac.len()).all(|word| self.destination[word] == mac[word])
    }
}

/// The frame that the program was called for.
pub struct Frame(XdpContext);

impl Frame {
    #[inline(always)]
    pub fn new(context: XdpContext) -> Self {
        Self(context)
    }

    #[inline(always)]
    pub fn context(&self) -> *mut xdp_md {
        self.0.ctx
    }

    /// Where a header lies, if all of it is inside the frame. The verifier follows this comparison,
    /// and refuses a program that touches a byte of the frame without one.
    #[inline(always)]
    pub fn locate<H: Header>(&self, offset: usize) -> Result<*mut H> {
        // SAFETY: the context is the kernel's. The reads are volatile because the verifier wants each
        // at a fixed offset from it, and the compiler would otherwise share their addresses between branches.
        let (start, end) = unsafe {
            ((&raw const (*self.0.ctx).data).read_volatile(), (&raw const (*self.0.ctx).data_end).read_volatile())
        };
        let header = (start as usize as *mut u8).wrapping_add(offset);
        if header.wrapping_add(H::LEN) > end as usize as *mut u8 { Err(Verdict::Malformed) } else { Ok(header.cast()) }
    }

    /// A copy of a header. The compiler loads only the fields that are used.
    #[inline(always)]
    pub fn read<H: Header>(&self, offset: usize) -> Result<H> {
        let header = self.locate::<H>(offset)?;
        // SAFETY: it is inside the frame, every offset is even, and any bytes are a valid header.
        Ok(unsafe { header.read() })
    }

    #[inline(always)]
    pub fn write<H: Header>(&self, offset: usize, value: H) -> Result<()> {
        let header = self.locate::<H>(offset)?;
        // SAFETY: it is inside the frame, and every offset is even.
        unsafe { header.write(value) };
        Ok(())
    }

    /// Moves the frame's first byte: backwards to make room, forwards to drop bytes.
    #[inline(always)]
    pub fn move_start(&self, bytes: i32) -> Result<()> {
        // SAFETY: the context is the kernel's, and the verifier refuses any later use of an older pointer.
        if unsafe { bpf_xdp_adjust_head(self.context(), bytes) } == 0 { Ok(()) } else { Err(Verdict::Failed) }
    }
}
