//! Tells the binary where to find libnode: beside an installation first, then in the toolchain.

fn main() {
    println!("cargo::rerun-if-env-changed=EDGELAB_TOOLCHAIN");
    let toolchain = std::env::var("EDGELAB_TOOLCHAIN").expect("EDGELAB_TOOLCHAIN is not set: run `. scripts/env.sh`");
    println!("cargo::rustc-link-arg=-Wl,-rpath,$ORIGIN/../lib/edgelab:{toolchain}/lib");
}
