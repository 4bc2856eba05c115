//! Giving up root, which only the low ports and the lab's key need.

use anyhow::{Context, Result, ensure};
use edgelab_state::users::NOBODY;
use nix::sys::prctl;
use nix::unistd::{Gid, Uid, getppid, setgroups, setresgid, setresuid};

pub fn give_up() -> Result<()> {
    become_user(NOBODY)
}

pub fn become_user(id: u32) -> Result<()> {
    let (parent, signal) = (getppid(), prctl::get_pdeathsig()?);
    if Uid::effective().is_root() {
        let (user, group) = (Uid::from_raw(id), Gid::from_raw(id));
        setgroups(&[])
            .and_then(|()| setresgid(group, group, group))
            .and_then(|()| setresuid(user, user, user))
            .with_context(|| format!("cannot become user {id}"))?;
    }
    prctl::set_no_new_privs().context("cannot renounce new privileges")?;
    // A change of user clears the signal that ends this process with its parent.
    prctl::set_pdeathsig(signal)?;
    ensure!(signal.is_none() || getppid() == parent, "the process that started this one has exited");
    Ok(())
}
