//! The files that a build depended on, and whether they have changed since.
//!
//! They are polled. That sees a file that is renamed into place or does not exist yet, a save in the middle of
//! a build, and a folder that WSL or a VM shares, for which the kernel sends no events.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Files and folders, each as it was just before the build read it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Watched(BTreeMap<PathBuf, Option<Stamp>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

fn stamp(path: &Path) -> Option<Stamp> {
    let file = fs::metadata(path).ok()?;
    Some(Stamp { inode: file.ino(), size: file.size(), changed: (file.ctime(), file.ctime_nsec()) })
}

impl Watched {
    /// The same paths, as they are now. It equals `self` if nothing has changed.
    pub fn now(&self) -> Self {
        Self(self.0.keys().map(|path| (path.clone(), stamp(path))).collect())
    }

    /// `path` need not exist. A folder changes when a name in it does.
    pub(crate) fn add(&mut self, path: &Path) {
        self.0.entry(path.to_owned()).or_insert_with(|| stamp(path));
    }

    /// Adds all that is below `path`, but for what is hidden, installed or compiled.
    pub(crate) fn add_tree(&mut self, path: &Path) {
        self.add(path);
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if name.as_encoded_bytes().starts_with(b".") || name == "node_modules" || name == "target" {
                continue;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.add_tree(&entry.path());
            } else {
                self.add(&entry.path());
            }
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        for (path, stamp) in other.0 {
            self.0.entry(path).or_insert(stamp);
        }
    }
}
