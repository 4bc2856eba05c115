//! Reading a project's folder of static files.

mod rules;

use std::fs;
use std::path::Path;

use edgelab_bundle::assets::{Assets, File, Hash};
use ignore::WalkBuilder;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::config::NamedFile;
use crate::files::{self, cannot_read, read_text, shown};
use crate::{Error, Watched};

const IGNORE_FILE: &str = ".assetsignore";
/// The folder may be the project's own, with its secrets and its data. A line of the ignore file can undo one of these.
const IGNORED: [&str; 9] =
    ["/.assetsignore", "/_headers", "/_redirects", ".dev.vars*", ".env", ".env.*", ".edgelab", ".git", ".wrangler"];

/// Adds the files and their rules to `assets`.
pub fn read(
    root: &Path,
    folder: &NamedFile,
    assets: &mut Assets,
    warnings: &mut Vec<String>,
    watched: &mut Watched,
) -> Result<(), Error> {
    let path = root.join(&folder.path);
    watched.add(&path);
    let real = fs::read_dir(&path).and_then(|_| fs::canonicalize(&path)).map_err(|cause| {
        Error::BadInput(format!("{}: {}; has the project been built?", folder.place, cannot_read(&path, cause)))
    })?;
    let mut text_of = |name| {
        let file = real.join(name);
        watched.add(&file);
        file.exists().then(|| inside(&real, &file).and_then(|()| read_text(&file))).transpose()
    };
    let ignored = ignored(&real, text_of(IGNORE_FILE)?.as_ref().map_or("", |source| source.text()))?;
    if let Some(source) = text_of("_redirects")? {
        assets.redirects = rules::redirects(&source, assets.html, warnings)?;
    }
    if let Some(source) = text_of("_headers")? {
        assets.headers = rules::headers(&source, warnings)?;
    }
    for (name, path) in list(&real, ignored, watched)? {
        let bytes = files::read(&path, Assets::LARGEST_FILE).map_err(|cause| cannot_read(&path, cause))?;
        let hash = Hash::of(&bytes);
        assets.contents.insert(hash, bytes.into());
        assets.files.insert(name, File { hash, content_type: content_type(&path) });
    }
    Ok(())
}

fn ignored(folder: &Path, lines: &str) -> Result<Gitignore, Error> {
    let bad = |error: ignore::Error| Error::BadInput(format!("{}: {error}", shown(&folder.join(IGNORE_FILE))));
    let mut builder = GitignoreBuilder::new(folder);
    builder.case_insensitive(true).map_err(bad)?;
    for line in IGNORED.into_iter().chain(lines.lines()) {
        builder.add_line(None, line).map_err(bad)?;
    }
    builder.build().map_err(bad)
}

/// Each file, after the path at which it is served. Nothing is read until all are known to be within the limits.
fn list(folder: &Path, ignored: Gitignore, watched: &mut Watched) -> Result<Vec<(String, std::path::PathBuf)>, Error> {
    let is_wanted = move |entry: &ignore::DirEntry| !ignored.matched(entry.path(), entry.path().is_dir()).is_ignore();
    let mut found = Vec::new();
    for entry in WalkBuilder::new(folder).standard_filters(false).follow_links(true).filter_entry(is_wanted).build() {
        let entry = entry.map_err(|error| Error::BadInput(format!("cannot read {}: {error}", shown(folder))))?;
        let path = entry.path();
        let refuse = |why: &str| Err(Error::BadInput(format!("{}: {why}", shown(path))));
        watched.add(path);
        if entry.path_is_symlink() {
            inside(folder, path)?;
        }
        let Some(name) = path.strip_prefix(folder).ok().and_then(Path::to_str) else {
            return refuse("its name is not UTF-8");
        };
        let about = fs::metadata(path).map_err(|cause| cannot_read(path, cause))?;
        if name == "_worker.js" && !folder.join(IGNORE_FILE).exists() {
            return refuse("this looks like a Worker's own code, and would be public: list it in .assetsignore");
        } else if about.len() > Assets::LARGEST_FILE as u64 {
            return refuse(&format!("it is larger than the limit of {} MiB", Assets::LARGEST_FILE >> 20));
        } else if !about.is_dir() {
            found.push((format!("/{name}"), path.to_owned()));
        }
        if found.len() > Assets::MOST_FILES {
            return Err(Error::BadInput(format!("{} has more than {} files", shown(folder), Assets::MOST_FILES)));
        }
    }
    Ok(found)
}

fn inside(folder: &Path, path: &Path) -> Result<(), Error> {
    if fs::canonicalize(path).map_err(|cause| cannot_read(path, cause))?.starts_with(folder) {
        return Ok(());
    }
    Err(Error::BadInput(format!("{} is a link out of the folder: copy it, or list it in {IGNORE_FILE}", shown(path))))
}

fn content_type(path: &Path) -> Option<String> {
    let known = match &*path.extension()?.to_str()?.to_ascii_lowercase() {
        // Where the library's answer is not Cloudflare's.
        "ico" => "image/vnd.microsoft.icon",
        "map" => "application/json",
        "mjs" => "text/javascript",
        "otf" => "font/otf",
        "woff" => "font/woff",
        "xml" => "application/xml",
        extension => mime_guess::from_ext(extension).first_raw()?,
    };
    Some(if known.starts_with("text/") { format!("{known}; charset=utf-8") } else { known.to_owned() })
}
