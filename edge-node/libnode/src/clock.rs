//! The wall clock that scripts see.
//!
//! `Date`, `Intl` and `Temporal` all ask V8's platform for the time. The `v8` crate has no way to
//! override that method, so its symbol is defined here, in front of libnode's.

use std::cell::Cell;
use std::ffi::c_void;

thread_local! {
    static NOW_MS: Cell<f64> = const { Cell::new(0.0) };
}

/// Sets the time, in Unix milliseconds, for every isolate of this thread. It stays until the next call.
pub fn set(now_ms: f64) {
    NOW_MS.set(now_ms);
}

/// `v8::platform::DefaultPlatform::CurrentClockTimeMillis`
#[unsafe(export_name = "_ZN2v88platform15DefaultPlatform22CurrentClockTimeMillisEv")]
extern "C" fn current_clock_time_millis(_platform: *mut c_void) -> f64 {
    NOW_MS.get()
}
