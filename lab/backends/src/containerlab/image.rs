//! The nodes' image, made from the programs on this machine.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::docker::Docker;
use crate::programs;

pub const IMAGE: &str = "edgelab:latest";
const DOCKERFILE: &str = include_str!("../../../../containerlab/Dockerfile");
/// Says which programs an image holds.
const FINGERPRINT: &str = "edgelab.fingerprint";
/// For people who `docker exec` into a node. The lab works without them.
const CONVENIENCES: [&str; 2] = ["sh", "ip"];

/// Builds the image, unless it already holds these very programs. `announce` is called first if it builds.
pub fn ensure_image(docker: &Docker, announce: impl FnOnce()) -> Result<()> {
    let programs = programs_to_copy()?;
    let mut hasher = DefaultHasher::new();
    DOCKERFILE.hash(&mut hasher);
    for program in &programs {
        fs::read(program).with_context(|| format!("cannot read {}", program.display()))?.hash(&mut hasher);
    }
    let fingerprint = format!("{:016x}", hasher.finish());
    let format = format!(r#"{{{{.Id}}}} {{{{index .Config.Labels "{FINGERPRINT}"}}}}"#);
    let existing = docker.run(&["image", "inspect", "--format", &format, IMAGE]).unwrap_or_default();
    let old = existing.split_once(' ');
    if old.is_some_and(|(_, found)| found == fingerprint) {
        return Ok(());
    }

    announce();
    let context = tempfile::tempdir().context("cannot make a folder to build the image in")?;
    fs::write(context.path().join("Dockerfile"), DOCKERFILE)?;
    for (inside, source) in files(&programs)? {
        let target = context.path().join("rootfs").join(inside.strip_prefix("/")?);
        fs::create_dir_all(target.parent().context("a file has a folder")?)?;
        fs::copy(&source, &target).with_context(|| format!("cannot copy {}", source.display()))?;
    }
    let label = format!("{FINGERPRINT}={fingerprint}");
    docker.run(&["build", "--quiet", "--tag", IMAGE, "--label", &label, &context.path().to_string_lossy()])?;
    if let Some((id, _)) = old.filter(|(_, found)| found.len() == fingerprint.len()) {
        // Docker refuses while a lab still uses it.
        docker.run(&["image", "rm", id]).ok();
    }
    Ok(())
}

fn programs_to_copy() -> Result<Vec<PathBuf>> {
    let edgelab = std::env::current_exe()?;
    let mut found = vec![edgelab.with_file_name("edge-node"), edgelab];
    for name in ["bird", "birdc"] {
        found.push(programs::find(name).with_context(|| format!("{name} is not installed"))?);
    }
    found.extend(CONVENIENCES.into_iter().filter_map(programs::find));
    Ok(found)
}

/// Each file of the image, and where it is on this machine.
fn files(programs: &[PathBuf]) -> Result<BTreeMap<PathBuf, PathBuf>> {
    let mut files = BTreeMap::new();
    for program in programs {
        files.insert(Path::new("/usr/local/bin").join(program.file_name().unwrap_or_default()), program.clone());
        let output =
            Command::new("ldd").arg(program).env_remove("LD_LIBRARY_PATH").output().context("cannot run ldd")?;
        let listing = String::from_utf8_lossy(&output.stdout);
        ensure!(!listing.contains("not found"), "{} lacks a library:\n{listing}", program.display());
        files.extend(libraries(&listing).map(|library| (place_of(library), library.to_owned())));
    }
    Ok(files)
}

/// The paths in the output of `ldd`.
fn libraries(listing: &str) -> impl Iterator<Item = &Path> {
    let paths = listing.lines().filter_map(|line| line.rsplit(" => ").next()?.trim().rsplit_once(" (0x"));
    paths.map(|(path, _)| Path::new(path)).filter(|path| path.is_absolute())
}

/// The system's libraries keep their paths, which the loader knows. Ours go where the Dockerfile says.
fn place_of(library: &Path) -> PathBuf {
    let of_system = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].iter().any(|folder| library.starts_with(folder));
    match library.file_name() {
        Some(name) if !of_system => Path::new("/usr/local/lib/edgelab").join(name),
        _ => library.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libraries_are_placed_where_they_will_be_found() {
        let listing = "\tlinux-vdso.so.1 (0x00007f)\n\
            \tlibnode.so.147 => /home/a b/bin/../lib/edgelab/libnode.so.147 (0x00007f)\n\
            \tlibc.so.6 => /lib/aarch64-linux-gnu/libc.so.6 (0x00007f)\n\
            \t/lib/ld-linux-aarch64.so.1 (0x00007f)\n";
        let places: Vec<PathBuf> = libraries(listing).map(place_of).collect();
        let expected =
            ["/usr/local/lib/edgelab/libnode.so.147", "/lib/aarch64-linux-gnu/libc.so.6", "/lib/ld-linux-aarch64.so.1"];
        assert_eq!(places, expected.map(PathBuf::from));
    }
}
