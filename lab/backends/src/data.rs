//! Where a lab's stores keep their data. It is on a disk, since /run is memory and a reboot empties it.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use edgelab_base::Name;
use edgelab_state::data::{DataDir, LESSON, POSTGRES, SEED};
use edgelab_state::{StateDir, users};

use crate::Owner;

/// Why the user's kept data, or their seed, gives no store or no database.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadData(pub(crate) String);

/// Where a lab of this name finds its data when it comes up.
pub fn of(lab: &Name) -> DataDir {
    let variable = |name| std::env::var_os(name).and_then(|path| std::path::absolute(path).ok());
    // Labs that are kept apart from the machine's own must not meet their data either.
    let beside_labs = || variable("EDGELAB_RUN_DIR").map(|labs| labs.with_added_extension("data"));
    let all = variable("EDGELAB_DATA_DIR").or_else(beside_labs).unwrap_or_else(|| PathBuf::from("/var/lib/edgelab"));
    DataDir::new(all.join(&**lab))
}

/// Fails unless `owner` has no kept data under this name, or a new lab can have it.
pub async fn check(lab: &Name, owner: Owner) -> Result<()> {
    let data = of(lab);
    if data.is_used() {
        let path = data.path();
        let is_theirs = fs::metadata(path)?.uid() == owner.uid;
        ensure!(is_theirs, "{} holds another user's data; `--lab NAME` picks another", path.display());
        let bad = |error| BadData(format!("{:#}", anyhow::Error::from(error)));
        data.check().map_err(bad)?;
        data.lock().await.map_err(bad)?;
    }
    Ok(())
}

/// Gives a new lab its folder, with whatever an earlier one of its name has left there.
pub(crate) fn attach(lab: &Name, state: &StateDir, owner: Owner) -> Result<()> {
    let data = of(lab);
    let path = data.path();
    let make = || {
        DirBuilder::new().recursive(true).mode(0o755).create(path.parent().unwrap_or(path))?;
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        owner.adopt(path)?;
        fs::remove_file(path.join(LESSON)).ok();
        symlink(path, state.data().path())
    };
    make().with_context(|| format!("cannot make {}; EDGELAB_DATA_DIR picks another place", path.display()))
}

/// Deletes data that no lab has.
pub fn delete(data: &DataDir) -> Result<()> {
    remove_folder(data.path())
}

/// One that is not there is no error.
pub(crate) fn remove_folder(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome.with_context(|| format!("cannot delete {}", path.display())),
    }
}

/// Gives what the core wrote to the lab's owner.
pub fn keep(data: &DataDir) -> Result<()> {
    data.remove_if_unused();
    if !data.is_used() {
        return Ok(());
    }
    data.give_back().with_context(|| format!("cannot change the owner of what is in {}", data.path().display()))
}

/// Lets the next lab start the kept databases, whatever its seeds are.
pub fn forget_seeds(data: &DataDir) -> Result<()> {
    let folder = fs::metadata(data.path())?;
    users::with_file_rights(folder.uid(), folder.gid(), || {
        let origins = fs::read_dir(data.path().join(POSTGRES)).into_iter().flatten().flatten();
        origins.for_each(|origin| _ = fs::remove_file(origin.path().join(SEED)));
    });
    Ok(())
}
