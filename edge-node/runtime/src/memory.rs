//! The memory limit of an isolate: its heap, its ArrayBuffers and its Wasm memories together.
//!
//! Buffers are counted as they are made, and a large one that does not fit is refused. The rest is
//! measured after each collection. What looks like too much may be garbage, so an isolate is judged
//! only after a full collection.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use deno_core::v8;
use edge_libnode::pages::Payer;

/// V8 aborts if it cannot have a buffer for a small typed array, so these are never refused.
const SMALL_BUFFER: usize = 4 << 10;

/// Room for the allocation that passed the limit, which may be V8's largest. Without it V8 aborts.
const HEADROOM: usize = 1280 << 20;

/// The most that new objects may take. It grows to this only under load.
const YOUNG_GENERATION: usize = 24 << 20;

/// What an isolate uses, and the way to stop it from any thread.
#[derive(Default)]
pub struct Account {
    limit: usize,
    buffers: AtomicUsize,
    /// As of the last collection: the heap, and the buffers and strings that Rust made.
    rest: AtomicUsize,
    /// The most that the heap's pages have taken since [`Self::collect`]. V8 keeps those that other collections empty.
    pages: AtomicUsize,
    /// As of the last weighing: the buffers and strings that Rust made.
    foreign: AtomicUsize,
    suspect: AtomicBool,
    refused: AtomicBool,
    exceeded: AtomicBool,
    collecting: AtomicBool,
    stopping: AtomicBool,
    isolate: OnceLock<v8::IsolateHandle>,
}

impl Account {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, ..Self::default() })
    }

    pub fn create_params(self: &Arc<Self>) -> v8::CreateParams {
        // SAFETY: the allocator owns this reference, and gives it back through `drop_account`.
        let allocator = unsafe { v8::new_rust_allocator(Arc::into_raw(self.clone()), &ALLOCATOR) };
        v8::CreateParams::default()
            .set_max_old_generation_size_in_bytes(self.limit)
            .set_max_young_generation_size_in_bytes(YOUNG_GENERATION)
            .array_buffer_allocator(allocator)
    }

    /// Begins to watch the isolate that was made with [`Self::create_params`].
    pub fn attach(self: &Arc<Self>, isolate: &mut v8::Isolate) {
        self.isolate.get_or_init(|| isolate.thread_safe_handle());
        isolate.add_near_heap_limit_callback(heap_is_full, self.as_data());
        isolate.add_gc_prologue_callback(before_collection, self.as_data(), v8::GCType::kGCTypeAll);
        isolate.add_gc_epilogue_callback(after_collection, self.as_data(), v8::GCType::kGCTypeAll);
    }

    fn as_data(&self) -> *mut c_void {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    /// Ends the turn, wherever V8 can be interrupted.
    pub fn stop(&self) {
        self.stopping.store(true, Relaxed);
        self.isolate.get().map(v8::IsolateHandle::terminate_execution);
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }

    /// Lets the isolate run again. Returns whether it had been stopped.
    pub fn resume(&self) -> bool {
        let stopped = self.is_stopping();
        if stopped {
            self.stopping.store(false, Relaxed);
            self.isolate.get().map(v8::IsolateHandle::cancel_terminate_execution);
        }
        stopped
    }

    pub fn exceed(&self) {
        self.exceeded.store(true, Relaxed);
        self.stop();
    }

    pub fn is_exceeded(&self) -> bool {
        self.exceeded.load(Relaxed) || self.refused.load(Relaxed)
    }

    pub fn is_collecting(&self) -> bool {
        self.collecting.load(Relaxed)
    }

    fn is_over(&self) -> bool {
        self.buffers.load(Relaxed) + self.rest.load(Relaxed) > self.limit
    }

    /// The bytes that it takes from the machine.
    pub fn footprint(&self) -> usize {
        self.buffers.load(Relaxed) + self.pages.load(Relaxed) + self.foreign.load(Relaxed)
    }

    /// Brings [`Self::footprint`] up to date. Returns the bytes in use, apart from the allocator's buffers.
    pub fn weigh(&self, isolate: &mut v8::Isolate) -> usize {
        let heap = isolate.get_heap_statistics();
        let foreign = heap.external_memory().saturating_sub(self.buffers.load(Relaxed));
        self.pages.fetch_max(heap.total_physical_size(), Relaxed);
        self.foreign.store(foreign, Relaxed);
        heap.used_heap_size() + foreign
    }

    fn measure(&self, isolate: &mut v8::Isolate) {
        self.rest.store(self.weigh(isolate), Relaxed);
    }

    /// A full collection, which also shrinks the heap.
    pub fn collect(&self, isolate: &mut v8::Isolate) {
        isolate.memory_pressure_notification(v8::MemoryPressureLevel::Critical);
        isolate.memory_pressure_notification(v8::MemoryPressureLevel::None);
        self.pages.store(0, Relaxed);
        self.measure(isolate);
    }

    fn suspect_if_over(&self) {
        if self.is_over() && !self.suspect.swap(true, Relaxed) {
            self.isolate.get().map(|isolate| isolate.request_interrupt(interrupted, self.as_data()));
        }
    }

    /// Settles any suspicion. It must be called where V8 may collect.
    pub fn judge(&self, isolate: &mut v8::Isolate) {
        if self.suspect.load(Relaxed) && !self.is_exceeded() {
            self.collect(isolate);
            if self.is_over() {
                self.exceed();
            }
            self.suspect.store(false, Relaxed);
        }
    }
}

impl Payer for Account {
    fn charge(&self, bytes: usize) -> bool {
        if bytes > SMALL_BUFFER {
            let fits = bytes.saturating_add(self.buffers.load(Relaxed) + self.rest.load(Relaxed)) <= self.limit;
            // V8 collects and asks again, so only a refusal that no grant follows is final.
            self.refused.store(!fits, Relaxed);
            if !fits {
                return false;
            }
        }
        self.buffers.fetch_add(bytes, Relaxed);
        self.suspect_if_over();
        true
    }

    fn refund(&self, bytes: usize) {
        self.buffers.fetch_sub(bytes, Relaxed);
    }
}

/// # Safety
/// `data` must come from [`Account::as_data`], in a callback of that account's isolate, whose allocator
/// keeps the account alive.
unsafe fn account<'a>(data: *mut c_void) -> &'a Account {
    // SAFETY: the caller's promise.
    unsafe { &*data.cast() }
}

unsafe extern "C" fn heap_is_full(data: *mut c_void, limit: usize, first_limit: usize) -> usize {
    // SAFETY: `attach` registered this with the account.
    unsafe { account(data) }.exceed();
    limit.max(first_limit + HEADROOM)
}

unsafe extern "C" fn before_collection(
    isolate: v8::UnsafeRawIsolatePtr,
    _: v8::GCType,
    _: v8::GCCallbackFlags,
    data: *mut c_void,
) {
    // SAFETY: `attach` registered this with the account, and V8 calls it on the isolate's thread.
    let (account, mut isolate) = unsafe { (account(data), v8::Isolate::from_raw_isolate_ptr(isolate)) };
    account.weigh(&mut isolate);
    account.collecting.store(true, Relaxed);
}

unsafe extern "C" fn after_collection(
    isolate: v8::UnsafeRawIsolatePtr,
    _: v8::GCType,
    _: v8::GCCallbackFlags,
    data: *mut c_void,
) {
    // SAFETY: `attach` registered this with the account, and V8 calls it on the isolate's thread.
    let (account, mut isolate) = unsafe { (account(data), v8::Isolate::from_raw_isolate_ptr(isolate)) };
    account.collecting.store(false, Relaxed);
    account.measure(&mut isolate);
    account.suspect_if_over();
}

unsafe extern "C" fn interrupted(isolate: v8::UnsafeRawIsolatePtr, data: *mut c_void) {
    // SAFETY: the account asked for this, and V8 calls it on the isolate's thread.
    let (account, mut isolate) = unsafe { (account(data), v8::Isolate::from_raw_isolate_ptr(isolate)) };
    account.judge(&mut isolate);
}

static ALLOCATOR: v8::RustAllocatorVtable<Account> =
    v8::RustAllocatorVtable { allocate, allocate_uninitialized: allocate, free, drop: drop_account };

/// Always zeroed: this memory was last some other Worker's.
extern "C" fn allocate(account: &Account, length: usize) -> *mut c_void {
    if !account.charge(length) {
        return std::ptr::null_mut();
    }
    // SAFETY: calloc takes any size.
    let data = unsafe { libc::calloc(length.max(1), 1) };
    if data.is_null() {
        account.refund(length);
    }
    data
}

unsafe extern "C" fn free(account: &Account, data: *mut c_void, length: usize) {
    account.refund(length);
    // SAFETY: V8 gives back what `allocate` gave it, once.
    unsafe { libc::free(data) };
}

unsafe extern "C" fn drop_account(account: *const Account) {
    // SAFETY: this is the reference that `create_params` gave away.
    drop(unsafe { Arc::from_raw(account) });
}
