//! The generated containerlab file.

use edgelab_model::load;
use edgelab_render::containerlab;
use edgelab_topology::{Plan, Source};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use saphyr_parser::{Event, Parser};

const TINY: &str = include_str!("../../../topology/examples/tiny.yaml");

fn plan(text: &str) -> Plan {
    load(&Source::new("lab.yaml", text.into())).unwrap_or_else(|faults| panic!("{faults}"))
}

#[test]
fn tiny_reads_as_recorded() {
    insta::assert_snapshot!("tiny", containerlab::render(&plan(TINY), "edgelab:1"));
}

#[test]
fn names_that_yaml_would_convert_are_quoted() {
    let file = containerlab::render(&plan(&TINY.replace("tiny", "007").replace("paris", "no")), "edgelab");
    for wanted in [r#"name: "007""#, r#"edgelab.lab: "007""#, r#"    "no": {"#, r#"["no:eth1", "#] {
        assert!(file.contains(wanted), "wanted {wanted} in:\n{file}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// The folder of a bind and the image's name come from outside the topology, so nothing has checked them.
    #[test]
    fn any_text_reads_back_and_starts_no_template(text in r#"(\{\{|\$|["'\\\n\r#: ]|.){1,20}"#) {
        let file = containerlab::render(&plan(TINY), &text);
        prop_assert!(!file.contains("{{") && !file.contains('$'));
        let events: Vec<Event> = Parser::new_from_str(&file).map(|event| event.unwrap().0).collect();
        let is = |event: &Event, wanted: &str| matches!(event, Event::Scalar(found, ..) if found == wanted);
        prop_assert!(events.windows(2).any(|pair| is(&pair[0], "image") && is(&pair[1], &text)));
    }
}
