//! Reading the files of the user's own services, from beside their topology.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use anyhow::Result;
use edgelab_topology::Plan;
use include_dir::DirEntry;

use super::file::{Input, read_at_most};
use crate::context::bad_input;

/// Every server keeps its copy in memory.
const MAX_BYTES: usize = 64 << 20;
const MAX_FILES: usize = 10_000;

#[derive(Default)]
struct Found {
    files: BTreeMap<String, Vec<u8>>,
    bytes: usize,
}

/// Each file, by its path from the topology's folder.
pub fn read(topology: &Input, plan: &Plan) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut found = Found::default();
    for (service, command) in plan.commands() {
        for name in &command.files {
            let added = match topology.shipped {
                Some(folder) => folder.get_entry(name).map(|entry| found.add_shipped(entry)).ok_or_else(|| {
                    io::Error::other(format!("{name} is not shipped; copy the topology, and put it beside that"))
                }),
                None => found.add(topology.folder(), name),
            };
            let place = topology.path.display();
            added
                .map_err(|error| bad_input(format!("{place}: the files of the service `{}`: {error}", service.name)))?;
        }
    }
    Ok(found.files)
}

impl Found {
    fn add_shipped(&mut self, entry: &DirEntry) {
        if let Some(file) = entry.as_file() {
            self.files.insert(file.path().to_string_lossy().into_owned(), file.contents().into());
        }
        entry.children().iter().for_each(|child| self.add_shipped(child));
    }

    /// Links are followed. The kernel's limit on them ends a loop.
    fn add(&mut self, folder: &Path, name: &str) -> io::Result<()> {
        let path = folder.join(name);
        let about = |error: io::Error| io::Error::other(format!("{}: {error}", path.display()));
        let refuse = |why: &str| Err(about(io::Error::other(why)));
        let metadata = fs::metadata(&path).map_err(about)?;
        if metadata.is_dir() {
            for entry in fs::read_dir(&path).map_err(about)? {
                let Ok(child) = entry?.file_name().into_string() else { return refuse("a name in it is not UTF-8") };
                self.add(folder, &format!("{name}/{child}"))?;
            }
        } else if !metadata.is_file() {
            return refuse("it is neither a file nor a folder");
        } else if !self.files.contains_key(name) {
            let contents = read_at_most(&path, MAX_BYTES + 1).map_err(about)?;
            self.bytes += contents.len();
            self.files.insert(name.to_owned(), contents);
            if self.bytes > MAX_BYTES || self.files.len() > MAX_FILES {
                return refuse(&format!("services can have {MAX_FILES} files, of {} MiB in all", MAX_BYTES >> 20));
            }
        }
        Ok(())
    }
}
