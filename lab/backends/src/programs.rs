//! Finding the system's programs.

use std::path::PathBuf;

pub use edgelab_topology::service::PATH;

/// Looks where a lab's processes will.
pub fn find(name: &str) -> Option<PathBuf> {
    find_on(PATH, name)
}

pub(crate) fn find_on(path: &str, name: &str) -> Option<PathBuf> {
    std::env::split_paths(path).map(|folder| folder.join(name)).find(|file| file.is_file())
}

/// The numbers in a version, to compare: `2.0.12-7` gives 2, 0, 12, 7.
pub fn version_numbers(version: &str) -> Vec<u32> {
    version.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect()
}
