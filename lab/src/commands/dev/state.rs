//! The folder in which `dev` keeps what its Workers store.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use edgelab_backends::Owner;
use edgelab_state::data::DataDir;
use nix::unistd::{AccessFlags, access};

use crate::context::bad_input;

const HIDDEN: &str = ".edgelab";

/// The folder of a project that was given none: in the project, as wrangler has it. For one that cannot be written,
/// such as an installed example, it is under the user's home.
pub async fn of_project(root: &Path) -> Result<PathBuf> {
    let hidden = if access(root, AccessFlags::W_OK).is_ok() {
        root.join(HIDDEN)
    } else {
        let home = std::env::home_dir().context("there is no home to keep data in; --state names a folder")?;
        home.join(".local/state/edgelab").join(root.strip_prefix("/")?)
    };
    let state = hidden.join("state");
    prepare(&state).await?;
    fs::write(hidden.join(".gitignore"), "*\n").with_context(|| format!("cannot write in {}", hidden.display()))?;
    eprintln!("Data is kept in {}", state.display());
    Ok(state)
}

/// Fails unless a serving process can take the folder.
pub async fn prepare(state: &Path) -> Result<()> {
    make(state)?;
    let data = DataDir::new(state);
    data.check().map_err(bad_input)?;
    data.lock().await.map(drop).map_err(|error| bad_input(format!("{error}; --state names another folder")))
}

/// Makes a folder for data, closed to other users. One that holds other files too is left as it is, and each store
/// closes its own part.
pub fn make(state: &Path) -> Result<()> {
    let make = || {
        Owner::of_this_process().create_dir_all(state)?;
        match fs::read_dir(state)?.next() {
            None => fs::set_permissions(state, Permissions::from_mode(0o700)),
            Some(_) => Ok(()),
        }
    };
    make().map_err(|cause| bad_input(format!("cannot make the folder {}: {cause}", state.display())))
}
