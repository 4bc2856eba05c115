//! Reading the SQL that fills each database, from beside its topology.

use std::collections::BTreeMap;
use std::io;

use anyhow::Result;
use edgelab_topology::Plan;

use super::file::{Input, read_script};
use crate::context::bad_input;

/// Each seed, by its path as written.
pub fn read(topology: &Input, plan: &Plan) -> Result<BTreeMap<String, String>> {
    let text = |path: &str| match topology.shipped {
        None => read_script(&topology.folder().join(path)),
        Some(folder) => {
            let text = folder.get_file(path).and_then(|file| file.contents_utf8()).map(str::to_owned);
            text.ok_or_else(|| io::Error::other("it is not shipped; copy the topology, and put it beside that"))
        }
    };
    let mut seeds = BTreeMap::new();
    for (origin, path) in plan.seeds() {
        let text = text(path).map_err(|error| {
            let (place, path) = (topology.path.display(), topology.folder().join(path));
            bad_input(format!("{place}: the seed of `{origin}`: {}: {error}", path.display()))
        })?;
        seeds.insert(path.to_owned(), text);
    }
    Ok(seeds)
}
