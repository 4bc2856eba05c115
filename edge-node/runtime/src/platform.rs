//! V8's process-wide set-up, and the tasks that it posts to an isolate's thread.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use deno_core::{JsRuntime, v8};
use tokio::sync::mpsc;

const FLAGS: [&str; 6] = [
    // It would map a copy of the built-ins for each isolate.
    "--no-short-builtin-calls",
    // Or every new isolate would wake, seconds later, to collect next to nothing.
    "--no-memory-reducer-for-small-heaps",
    // While a function is being optimised on another thread, its loops look for an interruption only once
    // in 2^30 bytes of bytecode, which takes seconds, unless they are in TurboFan's code. These two flags
    // move a hot loop straight there, without waiting for a thread that a busy machine may hold up.
    "--no-maglev",
    "--no-concurrent-osr",
    // The count of buffers must be right as soon as a collection ends.
    "--no-concurrent-array-buffer-sweeping",
    // Or the heap of an evicted isolate would stay in the process, outside the budget.
    "--no-memory-pool-share-memory-on-teardown",
];

/// For V8's compilers and collectors. A lab has hundreds of these processes.
const HELPER_THREADS: u32 = 1;

/// A task, and how long it is to wait.
type Posted = (v8::Task, Duration);

pub type Tasks = mpsc::UnboundedReceiver<Posted>;

#[allow(unsafe_code)]
pub fn initialise() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: V8 has no threads yet, and Rust's own readers of the environment take a lock.
        unsafe {
            // A Worker must behave alike wherever it runs, and ICU then reads no file.
            std::env::set_var("TZ", "UTC");
            std::env::set_var("LC_ALL", "en_US");
        }
        v8::V8::set_flags_from_string(&FLAGS.join(" "));
        // Protection keys would tie every isolate to this thread.
        let unprotected = true;
        JsRuntime::init_platform(Some(v8::new_custom_platform(HELPER_THREADS, false, unprotected, Post).make_shared()));
    });
}

/// By the isolate's address.
fn mailboxes() -> MutexGuard<'static, BTreeMap<usize, mpsc::UnboundedSender<Posted>>> {
    static MAILBOXES: Mutex<BTreeMap<usize, mpsc::UnboundedSender<Posted>>> = Mutex::new(BTreeMap::new());
    MAILBOXES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Receives an isolate's tasks until it is dropped.
pub struct Mailbox(usize);

impl Mailbox {
    #[allow(unsafe_code)]
    pub fn new(isolate: &v8::Isolate) -> (Self, Tasks) {
        // SAFETY: the type is a transparent pointer, and only its address is used.
        let address = unsafe { std::mem::transmute::<v8::UnsafeRawIsolatePtr, usize>(isolate.as_raw_isolate_ptr()) };
        let (sender, tasks) = mpsc::unbounded_channel();
        mailboxes().insert(address, sender);
        (Self(address), tasks)
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        let _sender = mailboxes().remove(&self.0);
    }
}

struct Post;

impl v8::PlatformImpl for Post {
    fn post_task(&self, isolate: *mut c_void, task: v8::Task) {
        self.post_delayed_task(isolate, task, 0.0);
    }

    fn post_non_nestable_task(&self, isolate: *mut c_void, task: v8::Task) {
        self.post_delayed_task(isolate, task, 0.0);
    }

    fn post_delayed_task(&self, isolate: *mut c_void, task: v8::Task, seconds: f64) {
        let mailbox = mailboxes().get(&isolate.addr()).cloned();
        if let Some(mailbox) = mailbox {
            _ = mailbox.send((task, Duration::try_from_secs_f64(seconds).unwrap_or_default()));
        }
    }

    fn post_non_nestable_delayed_task(&self, isolate: *mut c_void, task: v8::Task, seconds: f64) {
        self.post_delayed_task(isolate, task, seconds);
    }
}
