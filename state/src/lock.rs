//! How a process shows that it is alive: by a lock that only those who may write the file can take.
//!
//! `flock` would not do, since anybody who can read a file can hold that on it.

use std::fs::File;
use std::io;
use std::path::Path;

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{F_RDLCK, F_UNLCK, F_WRLCK, SEEK_SET, c_int, flock};

/// Locks a file until its last copy is closed, in this process and in those that inherit it.
pub fn hold(file: &File) -> io::Result<()> {
    Ok(fcntl(file, FcntlArg::F_OFD_SETLK(&whole_file(F_WRLCK))).map(drop)?)
}

/// Locks a file for this process alone, which [`holder`] can then name.
pub fn hold_by_id(file: &File) -> io::Result<()> {
    Ok(fcntl(file, FcntlArg::F_SETLK(&whole_file(F_WRLCK))).map(drop)?)
}

pub fn is_held(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(write_lock_on(&file), Ok(Some(_))))
}

/// The process that called [`hold_by_id`], while it lives.
pub fn holder(file: &File) -> io::Result<Option<i32>> {
    Ok(write_lock_on(file)?.map(|lock| lock.l_pid).filter(|&pid| pid > 0))
}

fn write_lock_on(file: &File) -> io::Result<Option<flock>> {
    // Only a writer's lock is in a reader's way.
    let mut lock = whole_file(F_RDLCK);
    fcntl(file, FcntlArg::F_GETLK(&mut lock))?;
    Ok((c_int::from(lock.l_type) != F_UNLCK).then_some(lock))
}

fn whole_file(kind: c_int) -> flock {
    flock { l_type: kind as _, l_whence: SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_cannot_make_a_file_seem_held() {
        let writer = tempfile::NamedTempFile::new().unwrap();
        let reader = File::open(&writer).unwrap();
        assert!(hold(&reader).is_err());
        reader.lock().unwrap();
        fcntl(&reader, FcntlArg::F_OFD_SETLK(&whole_file(F_RDLCK))).unwrap();
        assert!(!is_held(writer.path()));
        drop(reader);
        hold(writer.as_file()).unwrap();
        assert!(is_held(writer.path()));
    }
}
