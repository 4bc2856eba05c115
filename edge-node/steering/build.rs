//! Builds the XDP program for the BPF target, for the crate to embed.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const TARGET: &str = "bpfel-unknown-none";

fn main() {
    let ebpf = Path::new("../../ebpf");
    for input in ["program/src", "program/Cargo.toml", "program/Cargo.lock", "shared/src"] {
        println!("cargo::rerun-if-changed={}", ebpf.join(input).display());
    }

    // OUT_DIR is TARGET_DIR/release/build/PACKAGE/out. The outer cargo holds the lock on `release`,
    // so the inner one works beside it, where `build` and `clippy` share its cache.
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let target_dir = out.ancestors().nth(4).expect("OUT_DIR is inside the target folder").join("ebpf");

    let status = Command::new(env::var_os("CARGO").expect("cargo sets CARGO"))
        .current_dir(ebpf.join("program"))
        .args(["build", "--release", "--locked", "-Zbuild-std=core", "--target", TARGET, "--target-dir"])
        .arg(&target_dir)
        .env("RUSTC_BOOTSTRAP", "1")
        // These are meant for the host's code: clippy's driver, and the host's compiler flags.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTFLAGS")
        .status()
        .expect("cannot run cargo");
    assert!(status.success(), "cannot build the XDP program; `scripts/setup` installs the bpf-linker that it needs");

    fs::copy(target_dir.join(TARGET).join("release/edge-xdp"), out.join("edge-xdp")).expect("cannot copy the program");
}
