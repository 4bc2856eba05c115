//! V8, taken from Node's shared library.
//!
//! The `v8` crate downloads a V8 of its own, and building one takes hours. Node 26's libnode holds
//! the same branch, so scripts/setup compiles only the crate's C++ binding, and this crate links
//! the two. It also covers every difference between the two builds, so that the rest of the project
//! is plain `v8` and `deno_core` code. Call [`check_version`] before anything else in V8.

#![allow(unsafe_code)]

pub mod clock;
pub mod pages;

use std::ffi::c_char;

/// libnode's own definition of a function that this crate defines too. The caller vouches for its type.
macro_rules! original {
    ($name:literal, fn($($argument:ty),*) $(-> $result:ty)?) => {{
        static ORIGINAL: std::sync::OnceLock<unsafe extern "C" fn($($argument),*) $(-> $result)?> =
            std::sync::OnceLock::new();
        *ORIGINAL.get_or_init(|| {
            let address = libc::dlsym(libc::RTLD_NEXT, $name.as_ptr());
            assert!(!address.is_null(), "libnode has no {:?}", $name);
            std::mem::transmute::<*mut std::ffi::c_void, unsafe extern "C" fn($($argument),*) $(-> $result)?>(address)
        })
    }};
}
use original;

/// The branch whose headers the binding was compiled against.
const BRANCH: [u32; 3] = [v8::MAJOR_VERSION, v8::MINOR_VERSION, v8::BUILD_NUMBER];

/// Flags that this V8 does not know. It would complain, and drop every flag after them.
const UNKNOWN_FLAGS: [&str; 1] = ["--js-float16array"];

/// Flags without which a script can kill the process; tests/traps.rs has a script for each.
const REQUIRED_FLAGS: [&str; 2] = [
    // libnode keeps small typed arrays on the heap, and the crate's fast calls assume that none is.
    "--no-turbo-fast-api-calls",
    // An unrolled loop can lose its interrupt check, and then ignores `terminate_execution`.
    "--no-turboshaft-loop-unrolling",
];

/// The loaded libnode holds a V8 whose objects may be laid out differently from the binding's.
#[derive(Debug, thiserror::Error)]
#[error("libnode holds V8 {0}, but this program needs {branch}: install the Node that it was built with", branch = branch())]
pub struct WrongVersion(String);

/// Refuses any V8 but the branch that the binding was compiled for.
pub fn check_version() -> Result<(), WrongVersion> {
    check(v8::V8::get_version())
}

fn branch() -> String {
    BRANCH.map(|part| part.to_string()).join(".")
}

/// The test that [`check_version`] applies.
pub fn check(version: &str) -> Result<(), WrongVersion> {
    if version.starts_with(&(branch() + ".")) { Ok(()) } else { Err(WrongVersion(version.to_owned())) }
}

fn corrected(flags: &str) -> String {
    let name = |flag: &str| flag.trim_start_matches("--").trim_start_matches("no-").replace('_', "-");
    let ours = |flag: &str| UNKNOWN_FLAGS.iter().chain(&REQUIRED_FLAGS).any(|other| name(other) == name(flag));
    flags.split_whitespace().filter(|flag| !ours(flag)).chain(REQUIRED_FLAGS).collect::<Vec<_>>().join(" ")
}

/// Stands in front of libnode's `v8::V8::SetFlagsFromString`.
///
/// deno_core sets its flags and initialises V8, which freezes them, in one step. The linker prefers
/// a program's own symbol to a library's, so defining this one lets us correct them on their way.
#[unsafe(export_name = "_ZN2v82V818SetFlagsFromStringEPKcm")]
unsafe extern "C" fn set_flags_from_string(flags: *const c_char, length: usize) {
    // SAFETY: the caller passes `length` readable bytes.
    let flags = corrected(&String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(flags.cast(), length) }));
    // SAFETY: the mangled name spells out this signature, and V8 copies the text.
    unsafe {
        original!(c"_ZN2v82V818SetFlagsFromStringEPKcm", fn(*const c_char, usize))(flags.as_ptr().cast(), flags.len());
    }
}

/// deno_core hands its ICU data to this function. libnode has its own ICU, with its own data.
#[unsafe(export_name = "udata_setCommonData_77")]
extern "C" fn ignore_icu_data(_data: *const u8, _error: *mut i32) {}
