//! A node's copy of the log: one file, to which records are appended, and which is now and then written again
//! without those that have been dropped.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use edgelab_base::Name;
use edgelab_bundle::feed::Places;
use edgelab_bundle::{Bundle, Version};
use edgelab_state::StateDir;
use serde::de::DeserializeOwned;
use tokio::task::spawn_blocking;

use crate::history::{Action, History};
use crate::record::{Header, Position, Record};
use crate::secrets::Secrets;
use crate::upgrade;

/// The file's first line. Its last word is the version of the format.
pub const MAGIC: &[u8] = b"edgelab log 2\n";
/// The extensions of the files beside the log: what could not be read, and a log that is being written.
const DAMAGED: &str = "damaged";
const NEW: &str = "new";

pub struct Store {
    path: PathBuf,
    file: Arc<File>,
    /// Of the records that are kept. The file may hold others between them.
    places: BTreeMap<Version, Place>,
    history: History,
}

struct Place {
    header: Header,
    record: Range<u64>,
    body_size: u64,
}

/// Part of the file, which another task can read while the log grows.
pub struct Extent {
    pub file: Arc<File>,
    pub range: Range<u64>,
}

/// When an append returns.
#[derive(Clone, Copy, PartialEq)]
pub enum Flush {
    /// Once the record is on the disk.
    Now,
    /// Once the kernel has it. If the machine then loses it, the upstream sends it again.
    Soon,
}

impl Store {
    pub fn file(state: &StateDir, node: &str) -> PathBuf {
        state.node(node).join("deployments.log")
    }

    /// Reads as far as the records are sound. The rest moves to a file beside it; the number is its size.
    pub fn open(path: &Path) -> io::Result<(Self, u64)> {
        Self::recover(path).map_err(|error| naming("open", path, error))
    }

    fn recover(path: &Path) -> io::Result<(Self, u64)> {
        let mut file = options().truncate(false).open(path)?;
        let (mut magic, mut damaged) = (Vec::new(), 0);
        (&file).take(MAGIC.len() as u64).read_to_end(&mut magic)?;
        if let Some([format @ b'3'..=b'9', b'\n']) = magic.strip_prefix(b"edgelab log ") {
            return Err(io::Error::other(format!("it has format {}, from a later edgelab", *format as char)));
        } else if magic == upgrade::OLD_MAGIC {
            file = replace(path, |new| {
                let sound = upgrade::convert(&mut BufReader::new(&file), new)?;
                set_aside(path, &file, MAGIC.len() as u64 + sound).map(|bytes| damaged = bytes)
            })?;
        } else if magic != MAGIC {
            damaged = set_aside(path, &file, 0)?;
            file.set_len(0)?;
            file.write_all_at(MAGIC, 0)?;
        }

        let file = Arc::new(file);
        let mut store =
            Self { path: path.into(), file: file.clone(), places: BTreeMap::new(), history: History::default() };
        let mut reader = BufReader::new(&*file);
        reader.seek(SeekFrom::Start(MAGIC.len() as u64))?;
        while let Some(record) = Record::read(&mut reader, store.head())? {
            store.index(record, store.end());
        }
        damaged += set_aside(path, &file, store.end())?;
        file.set_len(store.end())?;
        Ok((store, damaged))
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn headers(&self) -> impl Iterator<Item = Header> {
        self.places.values().map(|place| place.header.clone())
    }

    pub fn position(&self, version: Version) -> Position {
        self.places[&version].header.position
    }

    pub fn head(&self) -> Position {
        self.places.values().next_back().map(|place| place.header.position).unwrap_or_default()
    }

    /// `record` must follow the head. After an error the log is as it was.
    pub async fn append(&mut self, record: Record, flush: Flush) -> io::Result<()> {
        if self.must_compact(&record.entry.drops) {
            return self.compact_and_append(record).await.map_err(|error| naming("compact", &self.path, error));
        }
        let (file, end) = (self.file.clone(), self.end());
        let write = move || {
            let written = file.write_all_at(record.bytes(), end);
            let flushed = written.and_then(|()| if flush == Flush::Now { file.sync_data() } else { Ok(()) });
            flushed.map(|()| record).inspect_err(|_| _ = file.set_len(end))
        };
        let record = spawn_blocking(write).await?.map_err(|error| naming("write", &self.path, error))?;
        self.index(record, end);
        if flush == Flush::Soon {
            let file = self.file.clone();
            spawn_blocking(move || {
                file.sync_data().inspect_err(|error| tracing::warn!("cannot flush the log: {error}"))
            });
        }
        Ok(())
    }

    /// Secrets leave the file at once. Other records wait until they are half of it, so that few changes pay for a copy.
    fn must_compact(&self, drops: &[Version]) -> bool {
        let holds_secrets = |version: &Version| {
            self.places.contains_key(version) && matches!(self.history.entry(*version).action, Action::Secrets { .. })
        };
        let kept_size = || self.kept(drops).map(|range| range.end - range.start).sum::<u64>();
        !drops.is_empty() && (drops.iter().any(holds_secrets) || 2 * kept_size() < self.end())
    }

    /// Where the records are that are not among `drops`.
    fn kept(&self, drops: &[Version]) -> impl Iterator<Item = Range<u64>> {
        self.places.iter().filter(|(version, _)| !drops.contains(version)).map(|(_, place)| place.record.clone())
    }

    async fn compact_and_append(&mut self, record: Record) -> io::Result<()> {
        let (path, old, kept) = (self.path.clone(), self.file.clone(), Vec::from_iter(self.kept(&record.entry.drops)));
        let write = move || {
            remove_leftovers(&path)?;
            let file = replace(&path, |new| {
                for range in kept {
                    (&*old).seek(SeekFrom::Start(range.start))?;
                    io::copy(&mut (&*old).take(range.end - range.start), new)?;
                }
                new.write_all(record.bytes())
            })?;
            io::Result::Ok((file, record))
        };
        let (file, record) = spawn_blocking(write).await??;
        self.file = Arc::new(file);
        self.index(record, 0);
        let mut start = MAGIC.len() as u64;
        for Place { record, .. } in self.places.values_mut() {
            *record = start..start + (record.end - record.start);
            start = record.end;
        }
        Ok(())
    }

    pub fn clear(&mut self) -> io::Result<()> {
        (self.places, self.history) = Default::default();
        // A serving process may have the old file mapped, so that is left as it is.
        let emptied = remove_leftovers(&self.path).and_then(|()| replace(&self.path, |_| Ok(())));
        self.file = emptied.map_err(|error| naming("empty", &self.path, error))?.into();
        Ok(())
    }

    /// Where each static file lies in the log's own file.
    pub fn files(&self) -> (Arc<File>, Places) {
        let mut places = Places::new();
        for (version, files) in self.history.files() {
            let Place { record, body_size, .. } = &self.places[&version];
            let mut end = record.end - body_size;
            for &(hash, size) in files {
                end += u64::from(size);
                places.push((hash, end - u64::from(size)..end));
            }
        }
        (self.file.clone(), places)
    }

    pub fn record(&self, version: Version) -> Extent {
        Extent { file: self.file.clone(), range: self.places[&version].record.clone() }
    }

    /// The bundle that `version` deployed. It has no secrets.
    pub async fn bundle(&self, version: Version) -> io::Result<Bundle> {
        self.body(version).await
    }

    pub async fn secrets(&self, worker: &Name) -> io::Result<Secrets> {
        let Some(version) = self.history.secrets(worker) else { return Ok(Secrets::new()) };
        self.body(version).await
    }

    async fn body<T: DeserializeOwned + Send + 'static>(&self, version: Version) -> io::Result<T> {
        let Place { record, body_size, .. } = &self.places[&version];
        let (file, start, size) = (self.file.clone(), record.end - body_size, *body_size as usize);
        let read = move || {
            let mut json = vec![0; size];
            file.read_exact_at(&mut json, start)?;
            Ok(serde_json::from_slice(&json)?)
        };
        spawn_blocking(read).await?.map_err(|error| naming("read", &self.path, error))
    }

    /// The newest record is never dropped, so the file ends with it.
    fn end(&self) -> u64 {
        self.places.values().next_back().map_or(MAGIC.len() as u64, |place| place.record.end)
    }

    fn index(&mut self, record: Record, start: u64) {
        let (header, end) = (record.header(), start + record.bytes().len() as u64);
        let version = header.position.version;
        header.drops.iter().for_each(|dropped| _ = self.places.remove(dropped));
        self.places.insert(version, Place { header, record: start..end, body_size: record.body().len() as u64 });
        self.history.push(version, *record.entry);
    }
}

fn options() -> fs::OpenOptions {
    File::options().read(true).write(true).create(true).truncate(true).mode(0o600).clone()
}

/// Puts a log with the records that `write` gives in the place of `path`, whole or not at all.
fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<File> {
    let new = path.with_added_extension(NEW);
    let mut file = options().open(&new)?;
    let written = file.write_all(MAGIC).and_then(|()| write(&mut file)).and_then(|()| file.sync_data());
    written.and_then(|()| fs::rename(&new, path)).inspect_err(|_| _ = fs::remove_file(&new))?;
    // The new log is in place by now, so its caller must go on with it.
    if let Err(error) = File::open(path.with_file_name(".")).and_then(|folder| folder.sync_all()) {
        tracing::warn!("cannot flush the log's folder: {error}");
    }
    Ok(file)
}

/// Copies what follows the first `sound` bytes to a file beside the log, and returns its size.
fn set_aside(path: &Path, mut log: &File, sound: u64) -> io::Result<u64> {
    if log.metadata()?.len() == sound {
        return Ok(0);
    }
    log.seek(SeekFrom::Start(sound))?;
    io::copy(&mut log, &mut options().open(path.with_added_extension(DAMAGED))?)
}

/// They may hold secrets that the log is about to lose.
fn remove_leftovers(path: &Path) -> io::Result<()> {
    [DAMAGED, NEW].into_iter().try_for_each(|extension| match fs::remove_file(path.with_added_extension(extension)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    })
}

fn naming(action: &str, path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {action} {}: {error}", path.display()))
}
