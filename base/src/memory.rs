//! Giving freed memory back to the system.

/// The allocator keeps what was freed below its newest block, until it is told otherwise.
#[allow(unsafe_code)]
pub fn give_back_freed_memory() {
    // SAFETY: it touches only blocks that are free.
    unsafe { nix::libc::malloc_trim(0) };
}
