//! The files of objects and parts. Each is written under a draft's name, and published by rename.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::task::{Poll, ready};

use bytes::Bytes;
use edge_calls::{Body, generate};
use tokio::io::{AsyncRead, ReadBuf};

use crate::encryption::Key;

/// How much of a file is in memory at a time.
pub const CHUNK: usize = 128 << 10;

#[derive(Clone)]
pub struct Files(PathBuf);

/// A file that the index does not name yet. It is removed on drop unless it has been kept.
pub struct Draft {
    pub name: String,
    /// Of its contents, without what encryption adds.
    pub size: u64,
    file: File,
    path: Option<PathBuf>,
    folder: PathBuf,
}

pub fn random_name() -> String {
    format!("{:032x}", rand::random::<u128>())
}

impl Files {
    /// Removes whatever a crash has left: every file but those `named`.
    pub fn open(folder: &Path, named: &HashSet<String>) -> io::Result<Self> {
        let files = folder.join("files");
        fs::create_dir_all(&files)?;
        File::open(folder)?.sync_all()?;
        for file in fs::read_dir(&files)? {
            let file = file?;
            if !file.file_name().to_str().is_some_and(|name| named.contains(name)) {
                fs::remove_file(file.path())?;
            }
        }
        Ok(Self(files))
    }

    pub fn draft(&self) -> io::Result<Draft> {
        let name = random_name();
        let path = self.0.join(format!("{name}.draft"));
        Ok(Draft { file: File::create_new(&path)?, name, size: 0, path: Some(path), folder: self.0.clone() })
    }

    /// The open file stays readable whatever happens to its name.
    pub fn read(&self, name: &str) -> io::Result<File> {
        File::open(self.0.join(name))
    }

    /// One that cannot be removed now goes at the next start.
    pub fn remove(&self, names: impl IntoIterator<Item = String>) {
        for name in names {
            fs::remove_file(self.0.join(name)).ok();
        }
    }
}

impl Draft {
    /// With a key, each write but the last must be of whole segments.
    pub fn write(&mut self, bytes: &[u8], key: Option<Key>) -> io::Result<()> {
        match key {
            Some(key) => self.file.write_all(&key.seal(self.size, bytes))?,
            None => self.file.write_all(bytes)?,
        }
        self.size += bytes.len() as u64;
        Ok(())
    }

    pub fn append(&mut self, mut other: File, size: u64) -> io::Result<()> {
        io::copy(&mut other, &mut self.file)?;
        self.size += size;
        Ok(())
    }

    /// Puts the bytes and the name on the disk.
    pub fn publish(&mut self) -> io::Result<()> {
        self.file.sync_all()?;
        if let Some(path) = &mut self.path {
            let published = self.folder.join(&self.name);
            fs::rename(&*path, &published)?;
            *path = published;
        }
        File::open(&self.folder)?.sync_all()
    }

    pub fn keep(mut self) {
        self.path = None;
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(path) = &self.path {
            fs::remove_file(path).ok();
        }
    }
}

/// What `reader` gives, as fast as it is taken: `length` bytes, or else all of it.
pub fn stream(mut reader: impl AsyncRead + Send + Unpin + 'static, length: Option<u64>) -> Body {
    let mut buffer = vec![0; length.unwrap_or(u64::MAX).min(CHUNK as u64) as usize];
    generate(length, move |cx, sent| {
        let left = length.map(|length| length - sent);
        let wanted = left.unwrap_or(u64::MAX).min(buffer.len() as u64) as usize;
        let mut chunk = ReadBuf::new(&mut buffer[..wanted]);
        ready!(Pin::new(&mut reader).poll_read(cx, &mut chunk))?;
        Poll::Ready(match chunk.filled() {
            [] => left.map(|left| Err(format!("the file ends {left} bytes early").into())),
            bytes => Some(Ok(Bytes::copy_from_slice(bytes))),
        })
    })
}
