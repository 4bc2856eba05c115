//! Static files in the log. Each is in one record, which every version that has that file shares.

use std::collections::{BTreeSet, HashMap};

use edgelab_base::Name;
use edgelab_bundle::assets::Hash;
use edgelab_bundle::{Bundle, Version};

use super::{Action, Entry, History};

impl History {
    /// Each record of files, with their hashes and sizes.
    pub(crate) fn files(&self) -> impl Iterator<Item = (Version, &[(Hash, u32)])> {
        self.entries.iter().filter_map(|(&version, entry)| match &entry.action {
            Action::Files(files) => Some((version, &files[..])),
            _ => None,
        })
    }

    /// The record that holds each file.
    pub(crate) fn holders(&self) -> HashMap<Hash, Version> {
        self.files().flat_map(|(version, files)| files.iter().map(move |&(hash, _)| (hash, version))).collect()
    }

    pub(super) fn files_of(&self, bundle: &Bundle) -> Result<BTreeSet<Version>, String> {
        let Some(assets) = &bundle.assets else { return Ok(BTreeSet::new()) };
        let holders = self.holders();
        let found: Option<_> = assets.files.values().map(|file| holders.get(&file.hash).copied()).collect();
        found
            .ok_or_else(|| format!("another deployment has dropped files of `{}` meanwhile: deploy again", bundle.name))
    }

    /// The records of files that no version needs, once `dropped` have gone and `next` has come.
    pub(super) fn unused_files(&self, next: &Entry, dropped: &[Version]) -> Vec<Version> {
        let used_by = |entry: &Entry| match &entry.action {
            Action::Deploy(outline) => outline.files.clone(),
            _ => BTreeSet::new(),
        };
        let kept = self.entries.iter().filter(|(version, _)| !dropped.contains(version)).map(|(_, entry)| entry);
        let needed: BTreeSet<_> = kept.chain([next]).flat_map(used_by).collect();
        let freed: BTreeSet<_> = dropped.iter().filter_map(|it| self.entries.get(it)).flat_map(used_by).collect();
        // Any other may have been sent for a deployment that is about to come.
        let is_left_over =
            |worker: &Name| *worker == next.worker && matches!(next.action, Action::Deploy(_) | Action::Delete);
        let unneeded = self.files().map(|(version, _)| version).filter(|version| !needed.contains(version));
        unneeded.filter(|version| freed.contains(version) || is_left_over(&self.entry(*version).worker)).collect()
    }
}
