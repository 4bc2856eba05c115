//! Running a command in a node, without being root.
//!
//! The caller passes the node's init its three streams and its own mount namespace. The init
//! starts the command in the node's network, with the caller's user, files and streams.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::path::PathBuf;

use edgelab_base::lines;
use edgelab_topology::plan::NodeId;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::UnixStream;

use crate::{Error, Lab, Result, failed_to, socket};

/// The name of the socket in each node's folder.
pub const SOCKET: &str = "exec.sock";

/// A command, as its caller would have run it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Command {
    pub argv: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub cwd: OsString,
    pub umask: u32,
    /// The lab's state folder, as the caller's files name it.
    pub state: OsString,
}

/// The open files that come with a [`Command`].
#[derive(Debug)]
pub struct Handles {
    pub stdio: [OwnedFd; 3],
    pub mount_namespace: OwnedFd,
}

/// A command that runs in a node. Dropping it kills the command.
#[derive(Debug)]
pub struct Child {
    node: String,
    stream: UnixStream,
}

impl Lab {
    /// Starts `argv` in `node`, with `stdio` as its input, output and error.
    pub async fn spawn(&self, node: NodeId, argv: Vec<OsString>, stdio: [BorrowedFd<'_>; 3]) -> Result<Child> {
        let node = self.plan[node].name.to_string();
        let command = Command {
            argv,
            env: std::env::vars_os().collect(),
            cwd: std::env::current_dir().unwrap_or_else(|_| PathBuf::from("/")).into(),
            umask: current_umask(),
            state: self.state.path().into(),
        };
        let mut stream = socket::connect(&self.state, &node, SOCKET).await?;
        let hand_over = async {
            let mounts = File::open("/proc/self/ns/mnt")?;
            let fds = [stdio[0], stdio[1], stdio[2], mounts.as_fd()].map(|fd| fd.as_raw_fd());
            let rights = [ControlMessage::ScmRights(&fds)];
            let send =
                || Ok(sendmsg::<()>(stream.as_raw_fd(), &[IoSlice::new(&[0])], &rights, MsgFlags::empty(), None)?);
            stream.async_io(Interest::WRITABLE, send).await?;
            lines::send(&mut stream, &command).await?;
            lines::receive::<std::result::Result<(), String>>(&mut stream).await
        };
        match hand_over.await.map_err(failed_to("start a command in", &node))? {
            Ok(()) => {
                // Signal 0 does nothing. It tells the init that its first line has been read.
                let mut child = Child { node, stream };
                child.signal(0).await;
                Ok(child)
            }
            Err(reason) => Err(Error::Refused { node, reason }),
        }
    }
}

impl Child {
    /// Sends a signal to the command's process group, if it is still there.
    pub async fn signal(&mut self, signal: u8) {
        self.stream.write_all(&[signal]).await.ok();
    }

    /// The exit status, as a shell gives it: 128 plus the signal's number if one ended the command.
    pub async fn wait(&mut self) -> Result<u8> {
        lines::receive(&mut self.stream).await.map_err(failed_to("wait for the command in", &self.node))
    }
}

/// Read from /proc, since the system call can only tell by changing it under other threads.
fn current_umask() -> u32 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let umask = status.lines().find_map(|line| u32::from_str_radix(line.strip_prefix("Umask:")?.trim(), 8).ok());
    umask.unwrap_or(0o022)
}

/// The init's side of [`Lab::spawn`].
pub async fn receive(stream: &mut UnixStream) -> io::Result<(Command, Handles)> {
    let fds = stream.async_io(Interest::READABLE, || receive_fds(stream.as_raw_fd())).await?;
    let [input, output, error, mount_namespace] = fds.try_into().map_err(|_| io::ErrorKind::InvalidData)?;
    Ok((lines::receive(stream).await?, Handles { stdio: [input, output, error], mount_namespace }))
}

#[allow(unsafe_code)]
fn receive_fds(socket: RawFd) -> io::Result<Vec<OwnedFd>> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!([RawFd; 4]));
    let mut data = [IoSliceMut::new(&mut byte)];
    let message = recvmsg::<()>(socket, &mut data, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    let fds = message.cmsgs()?.flat_map(|control| match control {
        ControlMessageOwned::ScmRights(fds) => fds,
        _ => Vec::new(),
    });
    // SAFETY: the kernel has just made these descriptors for this process, so nothing else owns them.
    Ok(fds.map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }).collect())
}
