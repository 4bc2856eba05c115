//! The tests that run the built programs, as one binary.
//!
//! A test that makes a lab is marked `#[ignore = "needs root"]`. `make check` runs the others, and `make test` then
//! runs the marked ones, one at a time, with `-- --ignored`.

mod alarms;
mod apply;
mod assets;
mod budget;
mod campaigns;
mod cases;
mod chat;
mod compatibility;
mod containerlab;
mod d1;
mod dashboard;
mod deploy;
mod dev;
mod dns;
mod examples;
mod experiments;
mod files;
mod frr;
mod guests;
mod harness;
mod health;
mod host;
mod hyperdrive;
mod ingress;
mod install;
mod internet;
mod isolation;
mod keeping;
mod killed;
mod kv;
mod lab;
mod lessons;
mod lifecycle;
mod linearizability;
mod links;
mod load;
mod node;
mod objects;
mod packages;
mod placement;
mod policy;
mod postgres;
mod prediction;
mod projects;
mod released_run;
mod released_stores;
mod report;
mod restart;
mod rights;
mod run;
mod services;
mod setup;
mod steering;
mod subrequests;
mod tools;
mod virtual_time;
mod work;

#[test]
fn every_file_of_tests_is_listed_above() {
    for entry in std::fs::read_dir("tests").unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        if let Some(module) = file.strip_suffix(".rs").filter(|&module| module != "main") {
            assert!(include_str!("main.rs").contains(&format!("\nmod {module};")), "tests/main.rs lacks {module}");
        }
    }
}

#[test]
fn the_tests_and_the_programs_that_they_start_have_their_checks_on() {
    assert!(std::panic::catch_unwind(|| std::hint::black_box(u8::MAX) + 1).is_err(), "run `make check`");
    assert!(std::panic::catch_unwind(|| debug_assert!(std::hint::black_box(false))).is_err(), "run `make check`");
    assert_eq!(harness::have_checks(std::path::Path::new(harness::EDGELAB).parent().unwrap()), [true; 2]);
}
