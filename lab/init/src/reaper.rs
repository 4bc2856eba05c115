//! The one place that waits for children. The first process of a node also inherits every
//! orphan, so it waits for any child, and hands the exits on to whoever asked.

use std::collections::HashMap;
use std::io;
use std::process::Child;
use std::sync::{Mutex, MutexGuard};

use anyhow::Result;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

/// How a child ended.
#[derive(Clone, Copy, Debug)]
pub enum Exit {
    Status(u8),
    Signal(Signal),
}

pub struct Reaper {
    waiting: Mutex<HashMap<Pid, oneshot::Sender<Exit>>>,
}

impl Reaper {
    pub fn new() -> Self {
        Self { waiting: Mutex::default() }
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<Pid, oneshot::Sender<Exit>>> {
        self.waiting.lock().expect("nothing panics while it holds the list")
    }

    /// Starts a child, and gives its id and its end.
    pub fn watch(&self, spawn: impl FnOnce() -> io::Result<Child>) -> io::Result<(Pid, oneshot::Receiver<Exit>)> {
        let mut waiting = self.waiting();
        let pid = Pid::from_raw(spawn()?.id() as i32);
        let (sender, receiver) = oneshot::channel();
        waiting.insert(pid, sender);
        Ok((pid, receiver))
    }

    pub async fn run(&self) -> Result<()> {
        let mut child_ended = signal(SignalKind::child())?;
        loop {
            self.reap();
            child_ended.recv().await;
        }
    }

    fn reap(&self) {
        let mut waiting = self.waiting();
        loop {
            let (pid, exit) = match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(pid, status)) => (pid, Exit::Status(status as u8)),
                Ok(WaitStatus::Signaled(pid, signal, _)) => (pid, Exit::Signal(signal)),
                _ => return,
            };
            if let Some(sender) = waiting.remove(&pid) {
                sender.send(exit).ok();
            }
        }
    }
}

impl Exit {
    /// The number that a shell would put in `$?`.
    pub fn shell_status(self) -> u8 {
        match self {
            Self::Status(status) => status,
            Self::Signal(signal) => 128 + signal as u8,
        }
    }
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Status(status) => write!(f, "exited with status {status}"),
            Self::Signal(signal) => write!(f, "was ended by {signal}"),
        }
    }
}
