//! Counts the memory of buffers that can grow: Wasm memories, and resizable or growable ArrayBuffers.
//!
//! These bypass an isolate's ArrayBuffer allocator, and V8's statistics leave out the shared ones. V8
//! reserves addresses for each and makes pages writable as it grows, so this stands in front of three
//! methods of `v8::base::PageAllocator`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::original;

/// Of `v8::PageAllocator::Permission`.
const NO_ACCESS: c_int = 0;
const READ_WRITE: c_int = 2;

/// A buffer is aligned to a Wasm page at most, and the heap's own pages to more.
const WASM_PAGE: usize = 64 << 10;

/// What a reservation costs even when empty, since a process can have only so many mappings.
const RESERVATION: usize = 128 << 10;

/// Whoever pays for pages.
pub trait Payer: Send + Sync {
    /// False refuses them. V8 then collects garbage and asks again, or throws a RangeError.
    fn charge(&self, bytes: usize) -> bool;
    fn refund(&self, bytes: usize);
}

struct Reservation {
    payer: Arc<dyn Payer>,
    size: usize,
    writable: usize,
}

thread_local! {
    static PAYER: RefCell<Option<Arc<dyn Payer>>> = const { RefCell::new(None) };
}

/// Names who pays for the buffers that this thread makes from now on.
pub fn set_payer(payer: Option<Arc<dyn Payer>>) {
    PAYER.set(payer);
}

/// By address.
fn reservations() -> MutexGuard<'static, BTreeMap<usize, Reservation>> {
    static RESERVATIONS: Mutex<BTreeMap<usize, Reservation>> = Mutex::new(BTreeMap::new());
    RESERVATIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

#[unsafe(export_name = "_ZN2v84base13PageAllocator13AllocatePagesEPvmmNS_13PageAllocator10PermissionE")]
unsafe extern "C" fn allocate(this: *mut c_void, hint: usize, size: usize, alignment: usize, access: c_int) -> usize {
    let is_buffer = access == NO_ACCESS && alignment <= WASM_PAGE;
    let payer = PAYER.try_with(|payer| payer.borrow().clone()).ok().flatten().filter(|_| is_buffer);
    if payer.as_ref().is_some_and(|payer| !payer.charge(RESERVATION)) {
        return 0;
    }
    // SAFETY: the mangled name spells out this signature, and the arguments are the caller's.
    let address = unsafe {
        original!(
            c"_ZN2v84base13PageAllocator13AllocatePagesEPvmmNS_13PageAllocator10PermissionE",
            fn(*mut c_void, usize, usize, usize, c_int) -> usize
        )(this, hint, size, alignment, access)
    };
    match payer {
        Some(payer) if address == 0 => payer.refund(RESERVATION),
        Some(payer) => drop(reservations().insert(address, Reservation { payer, size, writable: 0 })),
        None => {}
    }
    address
}

#[unsafe(export_name = "_ZN2v84base13PageAllocator14SetPermissionsEPvmNS_13PageAllocator10PermissionE")]
unsafe extern "C" fn set_permissions(this: *mut c_void, address: usize, size: usize, access: c_int) -> bool {
    if let Some((start, buffer)) = reservations().range_mut(..=address).next_back()
        && address < start + buffer.size
    {
        let (from, to) = (address - start, address - start + size);
        if access == READ_WRITE && to > buffer.writable {
            if !buffer.payer.charge(to - buffer.writable) {
                return false;
            }
            buffer.writable = to;
        } else if access == NO_ACCESS && from < buffer.writable {
            buffer.payer.refund(buffer.writable - from);
            buffer.writable = from;
        }
    }
    // SAFETY: as in `allocate`.
    unsafe {
        original!(
            c"_ZN2v84base13PageAllocator14SetPermissionsEPvmNS_13PageAllocator10PermissionE",
            fn(*mut c_void, usize, usize, c_int) -> bool
        )(this, address, size, access)
    }
}

#[unsafe(export_name = "_ZN2v84base13PageAllocator9FreePagesEPvm")]
unsafe extern "C" fn free(this: *mut c_void, address: usize, size: usize) -> bool {
    if let Some(buffer) = reservations().remove(&address) {
        buffer.payer.refund(RESERVATION + buffer.writable);
    }
    // SAFETY: as in `allocate`.
    unsafe {
        original!(c"_ZN2v84base13PageAllocator9FreePagesEPvm", fn(*mut c_void, usize, usize) -> bool)(
            this, address, size,
        )
    }
}
