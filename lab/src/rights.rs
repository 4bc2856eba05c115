//! Only making the lab needs root. A topology or a lesson names files to read, and sudo is not for those.

use std::ffi::CString;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};
use edgelab_backends::Owner;
use nix::unistd::{self, AccessFlags, Gid, Uid, User};

/// Root's rights, while the process works with those of the user who called sudo.
pub struct SetAside {
    /// `None` if sudo was not used.
    rights: Option<(Owner, Gid, Vec<Gid>)>,
}

pub fn set_aside() -> Result<SetAside> {
    let user = Owner::of_this_process();
    if user.uid == unistd::geteuid().as_raw() {
        return Ok(SetAside { rights: None });
    }
    let rights = Some((user, unistd::getegid(), unistd::getgroups()?));
    act_as(user)?;
    Ok(SetAside { rights })
}

/// Does `work` as the user who called sudo, if they could have changed `file`, or which file that path leads to.
/// A lecturer's own file is read as root, for a student who may have no way to it.
pub fn as_author_of<T>(file: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let paths = [std::path::absolute(file), file.canonicalize()];
    let root = set_aside()?;
    let is_theirs = |path: &Path| {
        // In a sticky folder, such as /tmp, they can replace only their own files.
        let may_write = |mode| mode & nix::libc::S_ISVTX == 0 && unistd::eaccess(path, AccessFlags::W_OK).is_ok();
        path.symlink_metadata().is_ok_and(|found| found.uid() == unistd::geteuid().as_raw() || may_write(found.mode()))
    };
    if !paths.iter().flatten().flat_map(|path| path.ancestors()).any(is_theirs) {
        root.take_up()?;
        return work();
    }
    let outcome = work();
    root.take_up().and(outcome)
}

impl SetAside {
    /// Takes them up for the length of `work`.
    pub async fn lend<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.take_up()?;
        let outcome = work.await;
        self.rights.iter().try_for_each(|(user, ..)| act_as(*user))?;
        outcome
    }

    fn take_up(&self) -> Result<()> {
        let Some((_, gid, groups)) = &self.rights else { return Ok(()) };
        unistd::seteuid(Uid::from_raw(0))?;
        unistd::setegid(*gid)?;
        Ok(unistd::setgroups(groups)?)
    }

    /// For good, and for the processes that this one starts.
    pub fn give_up(self) -> Result<()> {
        let Some((user, ..)) = self.rights else { return Ok(()) };
        let (uid, gid) = (Uid::from_raw(user.uid), Gid::from_raw(user.gid));
        unistd::setresgid(gid, gid, gid)?;
        Ok(unistd::setresuid(uid, uid, uid)?)
    }
}

fn act_as(Owner { uid, gid }: Owner) -> Result<()> {
    let change = || -> Result<()> {
        let groups = match User::from_uid(uid.into())? {
            Some(user) => unistd::getgrouplist(&CString::new(user.name)?, gid.into())?,
            None => vec![gid.into()],
        };
        unistd::setgroups(&groups)?;
        unistd::setegid(gid.into())?;
        Ok(unistd::seteuid(uid.into())?)
    };
    change().with_context(|| format!("cannot become user {uid}"))
}
