//! Projects in temporary folders, built by the real esbuild.

mod assets;
mod code;
mod config;
mod node;
mod secrets;
mod storage;

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::{Built, Options, build};

const HELLO: &str = "export default { fetch: () => new Response('hello') };";

/// A folder named `shop`.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, contents)| folder.write(name, contents));
        folder
    }

    /// A project whose `wrangler.toml` has these settings from its third line on.
    fn configured(settings: &str) -> Self {
        Self::with(&[("wrangler.toml", &format!("name = 'app'\nmain = 'index.js'\n{settings}")), ("index.js", HELLO)])
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("shop").join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// Messages lose the folder's path.
    fn build(&self, name: &str, options: &Options) -> Result<Built, String> {
        let mut built = build(&self.path(name), options).map_err(|error| {
            assert!(error.is_bad_input(), "{error}");
            self.shorten(&error.to_string())
        })?;
        built.warnings = built.warnings.iter().map(|warning| self.shorten(warning)).collect();
        Ok(built)
    }

    fn shorten(&self, text: &str) -> String {
        text.replace(&self.path("").display().to_string(), "")
    }

    #[track_caller]
    fn built(&self) -> Built {
        self.build("", &Options::default()).unwrap()
    }

    #[track_caller]
    fn refused(&self) -> String {
        self.build("", &Options::default()).map(|built| built.warnings).unwrap_err()
    }
}

fn in_env(name: &str) -> Options {
    Options { env: Some(name.to_owned()), ..Options::default() }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
