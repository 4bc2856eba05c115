//! Building an experiment's Workers, and the copies of them in a run's folder.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use edgelab_backends::Owner;
use edgelab_base::suggest::did_you_mean;
use edgelab_bundle::{Binding, Bundle};
use edgelab_experiment::WorkerSource;
use edgelab_project::{Built, Options};
use edgelab_topology::yaml::quote;
use include_dir::{Dir, DirEntry, include_dir};
use serde::{Deserialize, Serialize};

use crate::inputs::Input;
use crate::installation;

static WORKERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../workers");

/// From beside the experiment, or else from among those shipped.
pub fn build(experiment: &Input, source: &WorkerSource) -> Result<Built> {
    let secrets_file = source.secrets_file.as_ref().map(|file| experiment.path.with_file_name("").join(file));
    let options = Options { name: source.name.clone(), env: source.env.clone(), secrets_file, ..Options::default() };
    if let Some(path) = experiment.beside(Path::new(&source.path)).filter(|path| path.exists()) {
        let mut built = edgelab_project::build(&path, &options)?;
        let unsent = |file| format!("{file} is for `dev`, and is not deployed: `secrets_file` gives a Worker secrets");
        built.warnings.extend(built.dev_secrets.as_ref().map(unsent));
        require_secrets(&built.bundle)?;
        return Ok(built);
    }
    let Some(entry) = WORKERS.get_entry(&source.path) else {
        let entries = WORKERS.entries().iter().chain(WORKERS.dirs().flat_map(Dir::entries));
        let hint = did_you_mean(&source.path, entries.map(DirEntry::path).filter_map(Path::to_str));
        bail!("there is no {} beside the experiment, and no such Worker is shipped{hint}", source.path)
    };
    let folder = tempfile::Builder::new().prefix("edgelab-").tempdir()?;
    unpack(folder.path()).context("cannot unpack the shipped Workers")?;
    Ok(edgelab_project::build(&folder.path().join(entry.path()), &options)?)
}

/// An experiment's lab is new, so it has no secrets but those that come with its Workers.
fn require_secrets(bundle: &Bundle) -> Result<()> {
    let is_missing = |name: &&String| !matches!(bundle.bindings.get(*name), Some(Binding::Secret { .. }));
    if let Some(name) = bundle.required_secrets.iter().find(is_missing) {
        bail!("`{}` requires the secret {}: give it in a `secrets_file`", bundle.name, quote(name));
    }
    Ok(())
}

fn unpack(folder: &Path) -> io::Result<()> {
    WORKERS.extract(folder)?;
    symlink(installation::share()?.join("node_modules"), folder.join("node_modules"))?;
    hand_over(&WORKERS, folder)
}

/// Under sudo, the bundler runs as the user. A folder goes last, so that root never works in one of theirs.
fn hand_over(unpacked: &Dir, root: &Path) -> io::Result<()> {
    let owner = Owner::of_this_process();
    unpacked.files().try_for_each(|file| owner.adopt(&root.join(file.path())))?;
    unpacked.dirs().try_for_each(|inner| hand_over(inner, root))?;
    owner.adopt(&root.join(unpacked.path()))
}

/// A Worker as it was built. Runs are made to be shared, so it has no secret's value.
#[derive(Serialize, Deserialize)]
struct Copy {
    version: u32,
    secrets_left_out: Vec<String>,
    bundle: Bundle,
}

const COPY_VERSION: u32 = 1;

pub fn copy_of(bundle: &Bundle) -> Result<Vec<u8>> {
    let mut bundle = bundle.clone();
    let secrets = bundle.bindings.extract_if(.., |_, binding| matches!(binding, Binding::Secret { .. }));
    let secrets_left_out = secrets.map(|(name, _)| name).collect();
    Ok((serde_json::to_string_pretty(&Copy { version: COPY_VERSION, secrets_left_out, bundle })? + "\n").into())
}

impl Copy {
    fn read(path: &Path) -> Result<Self> {
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
        let copy @ Self { version, .. } = read().with_context(|| format!("cannot use {}", path.display()))?;
        ensure!(version == COPY_VERSION, "{} is at version {version}, and not {COPY_VERSION}", path.display());
        ensure!(copy.bundle.code.is_empty(), "{} holds compiled code, which no run writes", path.display());
        Ok(copy)
    }
}

/// Enough to describe the Worker, though not to deploy it.
pub fn without_secrets(path: &Path) -> Result<Bundle> {
    Ok(Copy::read(path)?.bundle)
}

pub fn from_copy(path: &Path) -> Result<Bundle> {
    let Copy { secrets_left_out, bundle, .. } = Copy::read(path)?;
    ensure!(
        secrets_left_out.is_empty(),
        "the secrets of `{}` ({}) are not in the folder; run the experiment's own file",
        bundle.name,
        secrets_left_out.join(", ")
    );
    Ok(bundle)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_names_its_secrets_and_holds_none() {
        let mut bundle = Bundle::from_module("shop".parse().unwrap(), "index.js", "export default {}");
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, copy_of(&bundle).unwrap()).unwrap();
        assert_eq!(from_copy(file.path()).unwrap(), bundle);

        bundle.bindings.insert("TOKEN".into(), Binding::Secret { value: "hunter2".into() });
        fs::write(&file, copy_of(&bundle).unwrap()).unwrap();
        assert!(!fs::read_to_string(&file).unwrap().contains("hunter2"));
        assert!(from_copy(file.path()).unwrap_err().to_string().starts_with("the secrets of `shop` (TOKEN)"));
    }
}
