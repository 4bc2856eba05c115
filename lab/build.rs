//! The shipped topologies, experiments, Workers and lessons are embedded, so a change to one must rebuild the binary.

fn main() {
    // A lab runs this program a thousand times over. At a fixed address it needs no relocation, which would give each
    // process its own copy of a megabyte of tables. No Worker runs in it.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    println!("cargo::rerun-if-changed=../topology/examples");
    println!("cargo::rerun-if-changed=../experiments");
    println!("cargo::rerun-if-changed=../workers");
    println!("cargo::rerun-if-changed=../docs/lessons");
}
