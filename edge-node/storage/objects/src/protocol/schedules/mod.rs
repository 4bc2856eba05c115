//! The protocol under seeded schedules, in virtual time. Each object is a list, to which a write appends.
//! A schedule is some seconds of faults, then calm.

mod judge;
mod nodes;
mod world;

use judge::Violation;
use world::{Bug, World};

const SCHEDULES: u64 = 4000;

#[test]
fn every_schedule_is_safe_and_ends_in_progress() {
    let half = |first| {
        let (mut replies, mut takeovers) = (0, 0);
        for seed in (first..SCHEDULES).step_by(2) {
            let tally = World::new(seed, None).run().unwrap_or_else(|found| panic!("seed {seed}: {found:?}"));
            replies += tally.replies;
            takeovers += tally.takeovers;
        }
        // Schedules in which nothing is served, or no owner is ever lost, would prove nothing.
        assert!(replies > 5 * SCHEDULES && takeovers > SCHEDULES / 4, "{replies} replies, {takeovers} takeovers");
    };
    std::thread::scope(|threads| {
        threads.spawn(|| half(0));
        half(1);
    });
}

fn assert_found(bug: Bug, violation: Violation) {
    let shows = |seed| World::new(seed, Some(bug)).run().is_err_and(|found| found.contains(&violation));
    assert!((0..SCHEDULES).any(shows), "no schedule shows {violation:?} with {bug:?}");
}

#[test]
fn without_the_lease_check_a_former_owner_serves_stale_state() {
    assert_found(Bug::NoLeaseCheck, Violation::TwoOwners);
    assert_found(Bug::NoLeaseCheck, Violation::StaleRead);
}

#[test]
fn a_lease_counted_from_the_cores_reply_outlasts_the_cores() {
    assert_found(Bug::LeaseFromReply, Violation::TwoOwners);
}

#[test]
fn a_restarted_core_that_does_not_wait_makes_two_owners() {
    assert_found(Bug::HastyCore, Violation::TwoOwners);
}

#[test]
fn a_reply_that_does_not_wait_for_the_disk_loses_a_write() {
    assert_found(Bug::EarlyReply, Violation::LostWrite);
}
