//! Finding and reading one file: the user's, or else one that is shipped.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use edgelab_base::suggest::did_you_mean;
use edgelab_topology::Source;
use include_dir::Dir;

use crate::context::bad_input;

const MAX_SCRIPT_BYTES: usize = 64 << 20;

/// A file that has been read.
#[derive(Clone, Debug)]
pub struct Input {
    /// As the user wrote it, or the bare name of a shipped file.
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    /// The shipped folder that it came from.
    pub(super) shipped: Option<&'static Dir<'static>>,
}

impl Input {
    /// Reads `path`. If there is no such file, a bare name means a shipped one, with or without `.yaml`.
    pub fn find(path: &Path, shipped: &[&'static Dir<'static>]) -> Result<Self> {
        Self::find_in(Path::new(""), path, shipped)
    }

    /// Reads a file that this one names: from beside it, or else from among those shipped.
    pub fn find_beside(&self, path: &Path, shipped: &[&'static Dir<'static>]) -> Result<Self> {
        match self.shipped {
            None => Self::find_in(self.folder(), path, shipped),
            Some(own) => Self::find_shipped(path, &[&[own], shipped].concat()),
        }
    }

    /// Where a file that this one names would be. `None` if this one is shipped.
    pub fn beside(&self, path: &Path) -> Option<PathBuf> {
        self.shipped.is_none().then(|| self.folder().join(path))
    }

    pub fn source(&self) -> Source {
        Source::new(self.path.display().to_string(), self.bytes.clone())
    }

    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    fn find_in(folder: &Path, name: &Path, shipped: &[&'static Dir<'static>]) -> Result<Self> {
        let path = folder.join(name);
        let is_bare = name.parent() == Some(Path::new(""));
        // One byte past the limit is enough for the reader to refuse it.
        match read_at_most(&path, Source::MAX_BYTES + 1) {
            Ok(bytes) => Ok(Self { path, bytes, shipped: None }),
            Err(error) if is_bare && matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::IsADirectory) => {
                Self::find_shipped(name, shipped)
            }
            Err(error) => Err(bad_input(format!("cannot read {}: {error}", path.display()))),
        }
    }

    fn find_shipped(name: &Path, folders: &[&'static Dir<'static>]) -> Result<Self> {
        let files = || folders.iter().flat_map(|&folder| folder.files().map(move |file| (folder, file)));
        let found = files().find(|(_, file)| file.path() == name || file.path().with_extension("") == name);
        let Some((folder, file)) = found else {
            let names = files().filter_map(|(_, file)| file.path().file_stem()?.to_str());
            let hint = did_you_mean(&name.with_extension("").to_string_lossy(), names);
            return Err(bad_input(format!(
                "there is no file {}, and none of that name is shipped{hint}",
                name.display()
            )));
        };
        Ok(Self { path: file.path().into(), bytes: file.contents().into(), shipped: Some(folder) })
    }
}

/// UTF-8 text, without the byte order mark that some editors put first.
pub fn text(bytes: &[u8]) -> io::Result<Cow<'_, str>> {
    match encoding_rs::UTF_8.decode_with_bom_removal(bytes) {
        (text, false) => Ok(text),
        (_, true) => Err(io::Error::other("it is not UTF-8 text")),
    }
}

pub(super) fn read_at_most(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(super) fn read_script(path: &Path) -> io::Result<String> {
    let bytes = read_at_most(path, MAX_SCRIPT_BYTES + 1)?;
    if bytes.len() > MAX_SCRIPT_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_SCRIPT_BYTES >> 20)));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text"))
}
