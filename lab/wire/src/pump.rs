//! The thread that moves frames between the socket and the links, on time.

use std::io;
use std::sync::{Mutex, MutexGuard};

use edgelab_base::Timestamp;

use crate::links::Links;
use crate::packet_socket::PacketSocket;

/// Frames read before those that are due get their turn.
const BATCH: usize = 32;

pub fn lock(links: &Mutex<Links>) -> MutexGuard<'_, Links> {
    links.lock().expect("the wire ends if either of its threads panics")
}

/// Runs until the socket fails.
pub fn run(socket: &PacketSocket, links: &Mutex<Links>) -> io::Error {
    keep_time();
    let mut buffer = vec![0; 65_536];
    let mut dropped = 0;
    loop {
        if let Err(error) = turn(socket, links, &mut buffer, &mut dropped) {
            return error;
        }
    }
}

fn turn(socket: &PacketSocket, links: &Mutex<Links>, buffer: &mut [u8], dropped: &mut u32) -> io::Result<()> {
    let next_due = lock(links).next_due();
    let readable = socket.wait(next_due.map(|due| due.since(Timestamp::now())))?;
    let mut links = lock(links);
    for _ in 0..if readable { BATCH } else { 0 } {
        let Some(arrival) = socket.receive(buffer)? else { break };
        links.enter(arrival.port, &buffer[..arrival.length], arrival.at);
        links.overran(arrival.dropped_so_far.wrapping_sub(*dropped).into());
        *dropped = arrival.dropped_so_far;
    }
    let turn_began = Timestamp::now();
    // Sending runs the receiving node's network stack, so each frame's lateness needs a fresh time.
    while links.next_due().is_some_and(|due| due <= turn_began)
        && let Some(frame) = links.leave(Timestamp::now())
    {
        if !socket.send(frame.exit, &frame.bytes)? {
            links.overran(1);
        }
    }
    Ok(())
}

/// Puts this thread before all ordinary ones. Otherwise a busy machine makes frames 10 ms late.
#[allow(unsafe_code)]
pub fn run_in_real_time() -> io::Result<()> {
    let parameters = libc::sched_param { sched_priority: 50 };
    // SAFETY: the parameters outlive the call, which changes only this thread.
    nix::errno::Errno::result(unsafe { libc::sched_setscheduler(0, libc::SCHED_FIFO, &parameters) })?;
    Ok(())
}

#[allow(unsafe_code)]
fn keep_time() {
    if let Err(error) = run_in_real_time() {
        tracing::warn!("no real-time scheduling ({error}): delays will be less exact");
        // SAFETY: both calls take plain numbers, and change only this thread.
        unsafe {
            libc::setpriority(libc::PRIO_PROCESS, 0, -20);
            libc::prctl(libc::PR_SET_TIMERSLACK, 1);
        }
    }
}
