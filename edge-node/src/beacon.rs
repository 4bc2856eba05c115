//! A word in a shared file that says which Worker has the serving thread.
//!
//! A process that V8 aborts can say nothing more, so its agent reads the culprit here afterwards.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;

use edgelab_bundle::Version;
use edgelab_control::StateDir;
use memmap2::MmapRaw;

pub struct Beacon(PathBuf);

impl Beacon {
    pub fn of(state: &StateDir, node: &str) -> Self {
        Self(state.node(node).join("running"))
    }

    /// The word, at 0, for the runtime to keep. It stays mapped for the life of the process.
    pub fn light(&self) -> io::Result<&'static AtomicU64> {
        let file = File::options().read(true).write(true).create(true).truncate(true).open(&self.0)?;
        file.set_len(size_of::<u64>() as u64)?;
        let map = Box::leak(Box::new(MmapRaw::map_raw(&file)?));
        // SAFETY: a mapping is aligned to a page, this one is never undone, and nothing else writes to it.
        Ok(unsafe { AtomicU64::from_ptr(map.as_mut_ptr().cast()) })
    }

    /// The version that was running when the process ended, if any was. It is given only once.
    pub fn take(&self) -> Option<Version> {
        let word = fs::read(&self.0).ok()?;
        fs::remove_file(&self.0).ok();
        u64::from_ne_bytes(word.try_into().ok()?).checked_sub(1).map(Version)
    }
}
