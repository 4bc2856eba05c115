//! A word in a shared file that says which Worker has the serving thread, and after it the id of the process.
//!
//! A process that V8 aborts can say nothing more, so its agent reads the culprit here afterwards.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use edgelab_bundle::Version;
use edgelab_state::StateDir;

use memmap2::MmapRaw;

/// The unit of times in /proc.
const CLOCK_TICK: Duration = Duration::from_millis(10);

pub struct CrashMarker(PathBuf);

impl CrashMarker {
    pub fn of(state: &StateDir, node: &str) -> Self {
        Self(state.node(node).join("running"))
    }

    /// The word, at 0, for the runtime to keep. It stays mapped for the life of the process.
    pub fn share(&self) -> io::Result<&'static AtomicU64> {
        let file = File::options().read(true).write(true).create(true).truncate(true).open(&self.0)?;
        file.write_all_at([0, std::process::id().into()].map(u64::to_ne_bytes).as_flattened(), 0)?;
        let map = Box::leak(Box::new(MmapRaw::map_raw(&file)?));
        // SAFETY: a mapping is aligned to a page, this one is never undone, and nothing else writes to it.
        Ok(unsafe { AtomicU64::from_ptr(map.as_mut_ptr().cast()) })
    }

    /// The version that was running when the process ended, if any was. It is given only once.
    pub fn take(&self) -> Option<Version> {
        let [word, _] = self.read()?;
        fs::remove_file(&self.0).ok();
        word.checked_sub(1).map(Version)
    }

    /// All the CPU time that the serving thread has had, if it is computing for a Worker now. One that is frozen or
    /// blocked is not.
    pub fn computing(&self) -> Option<Duration> {
        let [_, pid] = self.read().filter(|[word, _]| *word != 0)?;
        let stat = fs::read_to_string(format!("/proc/{pid}/task/{pid}/stat")).ok()?;
        // After its name come its state and, ten fields on, its times in user mode and in the kernel.
        let fields = stat.rsplit_once(") ")?.1.strip_prefix("R ")?.split(' ');
        Some(CLOCK_TICK * fields.skip(10).take(2).map(str::parse::<u32>).sum::<Result<u32, _>>().ok()?)
    }

    fn read(&self) -> Option<[u64; 2]> {
        let bytes = fs::read(&self.0).ok()?;
        let ([word, pid], []) = bytes.as_chunks() else { return None };
        Some([*word, *pid].map(u64::from_ne_bytes))
    }
}
