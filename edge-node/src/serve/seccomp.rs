//! The system calls that are left to a serving process.
//!
//! Code that broke out of V8 could still use the lab's network and this process's memory, but could
//! open no file, start no program and signal no other process.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use libc::*;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

#[rustfmt::skip]
const ALLOWED: &[&[c_long]] = &[
    // Descriptors that it already has.
    &[SYS_read, SYS_pread64, SYS_readv, SYS_write, SYS_writev, SYS_close, SYS_fcntl, SYS_fstat],
    // Waiting.
    &[SYS_epoll_ctl, SYS_epoll_pwait, SYS_ppoll, SYS_futex, SYS_nanosleep, SYS_clock_nanosleep, SYS_sched_yield],
    #[cfg(target_arch = "x86_64")]
    &[SYS_epoll_wait, SYS_poll],
    // Sockets.
    &[SYS_accept4, SYS_bind, SYS_connect, SYS_shutdown, SYS_getsockname, SYS_getpeername, SYS_getsockopt, SYS_setsockopt],
    &[SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_sendto, SYS_sendmsg, SYS_sendmmsg],
    // Memory. V8 compiles to machine code, so pages can be made executable.
    &[SYS_brk, SYS_mmap, SYS_mprotect, SYS_mremap, SYS_munmap, SYS_madvise, SYS_pkey_mprotect, SYS_membarrier],
    // Its own threads, signals and end.
    &[SYS_set_robust_list, SYS_rseq, SYS_sched_getaffinity, SYS_getpid, SYS_gettid, SYS_exit, SYS_exit_group],
    &[SYS_sched_getparam, SYS_sched_getscheduler],
    &[SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_restart_syscall],
    // Time, chance, and the kernel's version, by which quinn decides whether to batch its packets.
    &[SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_getrusage, SYS_getrandom, SYS_uname],
];

/// Applies to every thread, for good.
pub fn confine() -> Result<()> {
    let filter = filter().context("cannot compile the seccomp filter")?;
    seccompiler::apply_filter_all_threads(&filter).context("cannot apply the seccomp filter")
}

fn filter() -> Result<BpfProgram> {
    const BPF_MAP_LOOKUP_ELEM: u64 = 1;
    let when = |argument, test, value| {
        SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value)?])
    };
    let is = |argument, value| when(argument, SeccompCmpOp::Eq, value);
    let thread = CLONE_THREAD as u64;
    let mut rules: BTreeMap<_, _> = ALLOWED.concat().into_iter().map(|call| (call, Vec::new())).collect();
    rules.extend([
        (SYS_socket, vec![is(0, AF_INET as u64)?, is(0, AF_INET6 as u64)?]),
        (SYS_clone, vec![when(0, SeccompCmpOp::MaskedEq(thread), thread)?]),
        (SYS_tgkill, vec![is(0, std::process::id().into())?]),
        (SYS_ioctl, vec![is(1, FIONBIO)?]),
        (SYS_prctl, vec![is(0, PR_SET_NAME as u64)?]),
        // To read the XDP program's counters.
        (SYS_bpf, vec![is(0, BPF_MAP_LOOKUP_ELEM)?]),
    ]);
    // A library takes ENOSYS for an old kernel, and falls back: from `clone3`, whose flags no filter can read, to `clone`.
    let refused = SeccompAction::Errno(ENOSYS as u32);
    Ok(SeccompFilter::new(rules, refused, SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?.try_into()?)
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};
    use std::os::unix::net::UnixDatagram;
    use std::{fs, io, process, thread};

    use super::*;

    #[test]
    fn the_network_and_threads_are_left_and_files_and_processes_are_not() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let confined = thread::spawn(move || {
            seccompiler::apply_filter(&filter().unwrap()).unwrap();
            let refused = |outcome: io::Result<()>| assert_eq!(outcome.unwrap_err().raw_os_error(), Some(ENOSYS));
            refused(fs::File::open("Cargo.toml").map(drop));
            refused(fs::read_dir(".").map(drop));
            refused(process::Command::new("true").spawn().and_then(|mut child| child.wait()).map(drop));
            refused(UnixDatagram::unbound().map(drop));
            refused(nix::sys::signal::kill(nix::unistd::getpid(), None).map_err(io::Error::from));
            TcpStream::connect(address).unwrap();
            thread::spawn(|| {}).join().unwrap();
        });
        confined.join().unwrap();
    }
}
