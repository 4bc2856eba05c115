//! Keeping to a schedule more closely than an async runtime's millisecond timers can.

use edgelab_base::Timestamp;
use nix::errno::Errno;
use nix::sys::time::TimeSpec;
use nix::time::{ClockId, ClockNanosleepFlags, clock_nanosleep};

/// Sleeps to an absolute time, so that errors do not add up.
pub(crate) fn sleep_until(due: Timestamp) {
    let due = TimeSpec::from(due.since(Timestamp::default()));
    while clock_nanosleep(ClockId::CLOCK_MONOTONIC, ClockNanosleepFlags::TIMER_ABSTIME, &due) == Err(Errno::EINTR) {}
}

/// Makes this thread wake on time, as far as its rights allow. A refusal shows as lateness in the samples.
#[allow(unsafe_code)]
pub(crate) fn be_punctual() {
    nix::sys::prctl::set_timerslack(1).ok();
    // The lowest real-time priority: before every ordinary process, and never before the wire.
    let lowest = libc::sched_param { sched_priority: 1 };
    // SAFETY: the call only reads `lowest`, which outlives it.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_FIFO, &lowest) };
}

/// Favours this thread if its rights allow. Unlike a real-time thread, it cannot starve the routers when it is busy.
#[allow(unsafe_code)]
pub(crate) fn be_favoured() {
    // SAFETY: the call takes no pointers.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, -20) };
}
