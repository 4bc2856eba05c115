//! Unix sockets in a folder, however long its path is.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use tokio::net::{UnixListener, UnixStream};

use crate::{Result, failed_to};

/// Listens in place of any socket that a dead process left.
pub fn listen(path: &Path) -> Result<UnixListener> {
    fs::remove_file(path).ok();
    ShortPath::to(path).and_then(|short| UnixListener::bind(&short.path)).map_err(failed_to("listen on", path))
}

pub async fn connect(path: &Path) -> io::Result<UnixStream> {
    UnixStream::connect(&ShortPath::to(path)?.path).await
}

/// A socket's path stops at 108 bytes, so it is reached through an open handle on its folder.
struct ShortPath {
    path: PathBuf,
    _folder: File,
}

impl ShortPath {
    fn to(path: &Path) -> io::Result<Self> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        let folder = File::open(folder)?;
        Ok(Self { path: Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name), _folder: folder })
    }
}
