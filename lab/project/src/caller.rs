//! Giving up root for a build. A project names files to read and a command to run, and sudo is not for those.

use std::ffi::CString;
use std::io;

use edgelab_backends::Owner;
use nix::errno::Errno;
use nix::unistd::{Gid, User, geteuid, getgrouplist};

use crate::Error;

/// Does `work` as the user who called sudo, if one did. So do the processes that it starts.
pub fn with_their_rights<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    let user = Owner::of_this_process();
    if user.uid == geteuid().as_raw() {
        return work();
    }
    let on_its_own_thread = || {
        become_for_good(user).map_err(|cause| Error::Failed(format!("cannot become user {}: {cause}", user.uid)))?;
        work()
    };
    std::thread::scope(|scope| scope.spawn(on_its_own_thread).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Changes this thread alone. The kernel keeps ids by thread, but the C library's calls change them all.
#[allow(unsafe_code)]
fn become_for_good(Owner { uid, gid }: Owner) -> io::Result<()> {
    let groups = match User::from_uid(uid.into())? {
        Some(user) => getgrouplist(&CString::new(user.name)?, gid.into())?.into_iter().map(Gid::as_raw).collect(),
        None => vec![gid],
    };
    // SAFETY: the one pointer is to as many group ids as are stated, and the kernel only reads them.
    unsafe {
        Errno::result(libc::syscall(libc::SYS_setgroups, groups.len(), groups.as_ptr()))?;
        Errno::result(libc::syscall(libc::SYS_setresgid, gid, gid, gid))?;
        Errno::result(libc::syscall(libc::SYS_setresuid, uid, uid, uid))?;
    }
    Ok(())
}
