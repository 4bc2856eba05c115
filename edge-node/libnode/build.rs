//! Links libnode, which scripts/setup puts beside the `v8` crate's C++ binding.

use std::env;
use std::path::PathBuf;

fn main() {
    println!("cargo::rerun-if-env-changed=RUSTY_V8_ARCHIVE");
    let binding = env::var_os("RUSTY_V8_ARCHIVE").expect("RUSTY_V8_ARCHIVE is not set: run `. scripts/env.sh` first");
    let folder = PathBuf::from(binding).with_file_name("");
    println!("cargo::rustc-link-search=native={}", folder.display());
    println!("cargo::rustc-link-lib=dylib:+verbatim=libnode.so.147");
    println!("cargo::rustc-link-lib=dylib=stdc++");
}
