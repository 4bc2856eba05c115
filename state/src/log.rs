//! A node's files of lines: its log and its events. They are kept short, since /run is memory.
//!
//! Several processes hold each open, so a long one is copied to `NAME.old` and emptied in place.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::{Result, StateDir, failed_to};

/// Of a file, and of its older part.
pub const MAX_BYTES: u64 = 2 << 20;

fn older_part(path: &Path) -> PathBuf {
    path.with_added_extension("old")
}

/// Moves the lines of a file that has passed the limit to its older part. Returns the length that it found.
pub fn rotate(state: &StateDir, path: &Path) -> Result<u64> {
    let length = fs::metadata(path).map_or(0, |file| file.len());
    if length > MAX_BYTES {
        let empty = || {
            let (mut file, mut bytes) = (File::options().read(true).write(true).open(path)?, Vec::new());
            file.seek(SeekFrom::Start(length - MAX_BYTES))?;
            file.read_to_end(&mut bytes)?;
            file.set_len(0).map(|()| bytes)
        };
        let bytes = empty().map_err(failed_to("shorten", path))?;
        let newest = &bytes[bytes.len().saturating_sub(MAX_BYTES as usize)..];
        let whole_lines = newest.splitn(2, |&byte| byte == b'\n').last().unwrap_or_default();
        state.write(&older_part(path), whole_lines)?;
    }
    Ok(length)
}

/// All that is left of a file. One that is not there is empty.
pub fn read(path: &Path) -> Result<String> {
    let older = read_older(path)?;
    Ok(older + &read_part(path)?)
}

/// What has been moved out of a file.
pub fn read_older(path: &Path) -> Result<String> {
    read_part(&older_part(path))
}

fn read_part(path: &Path) -> Result<String> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        bytes => Ok(String::from_utf8_lossy(&bytes.map_err(failed_to("read", path))?).into_owned()),
    }
}

/// Its last `lines` lines, for a message.
pub fn tail(path: &Path, lines: usize) -> String {
    let text = read(path).unwrap_or_default();
    let all: Vec<&str> = text.lines().collect();
    all[all.len().saturating_sub(lines)..].join("\n")
}

/// Follows a file as it grows.
#[derive(Debug)]
pub struct Follower {
    path: PathBuf,
    read: u64,
}

impl Follower {
    pub fn from_start(path: PathBuf) -> Self {
        Self { path, read: 0 }
    }

    pub fn from_end(path: PathBuf) -> Self {
        Self { read: fs::metadata(&path).map_or(0, |file| file.len()), path }
    }

    /// The whole lines that were added since the last call. A file that is not there has none.
    pub fn lines(&mut self) -> String {
        let added = self.added().unwrap_or_default();
        let whole = added.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        self.read += whole as u64;
        String::from_utf8_lossy(&added[..whole]).into_owned()
    }

    /// The same, for a file of JSON lines.
    pub fn news<T: DeserializeOwned>(&mut self) -> Vec<T> {
        self.lines().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    fn added(&mut self) -> io::Result<Vec<u8>> {
        let (length, mut added) = (fs::metadata(&self.path)?.len(), Vec::new());
        if length < self.read {
            self.read = 0;
        }
        if length > self.read {
            let mut file = File::open(&self.path)?;
            file.seek(SeekFrom::Start(self.read))?;
            file.read_to_end(&mut added)?;
        }
        Ok(added)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_follower_gives_each_line_once_and_only_when_it_is_whole() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let mut follower = Follower::from_start(file.path().into());
        for (written, read) in [("1\n2", vec![1]), ("", vec![]), ("3\nnoise\n4\n", vec![23, 4])] {
            file.write_all(written.as_bytes()).unwrap();
            assert_eq!(follower.news::<u8>(), read);
        }
    }

    #[test]
    fn a_long_file_keeps_its_newest_lines_and_its_writers() {
        let folder = tempfile::tempdir().unwrap();
        let (state, path) = (StateDir::new(folder.path()), folder.path().join("log"));
        let mut writer = state.append_to(&path).unwrap();
        let numbers: String = (0..1_000_000).map(|number| format!("{number}\n")).collect();
        writer.write_all(numbers.as_bytes()).unwrap();
        let mut follower = Follower::from_end(path.clone());
        rotate(&state, &path).unwrap();
        writer.write_all(b"1000000\n").unwrap();

        let left = read(&path).unwrap();
        assert!((MAX_BYTES - 16..MAX_BYTES + 16).contains(&(left.len() as u64)), "{}", left.len());
        let newest_first = left.lines().rev().map(|line| line.parse::<u32>().unwrap());
        assert!(newest_first.zip((0..=1_000_000).rev()).all(|(found, written)| found == written));
        assert_eq!(follower.news::<u32>(), [1_000_000]);
    }
}
