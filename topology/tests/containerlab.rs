//! The generated containerlab file.

use edgelab_topology::{Plan, Source, containerlab, load};

fn plan(text: &str) -> Plan {
    load(&Source::new("lab.yaml", text.into())).unwrap_or_else(|faults| panic!("{faults}"))
}

#[test]
fn tiny_reads_as_recorded() {
    insta::assert_snapshot!("tiny", containerlab::render(&plan(include_str!("../examples/tiny.yaml")), "edgelab:1"));
}
