//! The log as replication sees it: which records it has, and none of their contents.

use std::collections::BTreeMap;

use edgelab_bundle::Version;

use crate::record::{Header, Position};

#[derive(Debug, Default)]
pub struct Log(BTreeMap<Version, Header>);

impl FromIterator<Header> for Log {
    fn from_iter<I: IntoIterator<Item = Header>>(headers: I) -> Self {
        let mut log = Self::default();
        headers.into_iter().for_each(|header| log.push(header));
        log
    }
}

impl Log {
    pub(super) fn push(&mut self, header: Header) {
        header.drops.iter().for_each(|version| _ = self.0.remove(version));
        self.0.insert(header.position.version, header);
    }

    pub fn head(&self) -> Position {
        self.0.values().next_back().map(|header| header.position).unwrap_or_default()
    }

    pub fn at(&self, version: Version) -> Option<Position> {
        if version == Version(0) { Some(Position::default()) } else { Some(self.0.get(&version)?.position) }
    }

    /// How much of this log a position stands for: none, if it is another log's or has been dropped.
    pub fn reach(&self, position: Position) -> Version {
        if self.at(position.version) == Some(position) { position.version } else { Version(0) }
    }

    /// The records that bring a log at `position` up to this one. `None` if it is another log, or if some are gone.
    pub(super) fn since(&self, position: Position) -> Option<Vec<Version>> {
        let (mut at, mut versions) = (position, Vec::new());
        for (&version, header) in self.0.range(Version(position.version.0.saturating_add(1))..) {
            // An empty log has nothing to drop, so gaps do it no harm.
            if header.after != at && position != Position::default() {
                return None;
            }
            at = header.position;
            versions.push(version);
        }
        (at == self.head()).then_some(versions)
    }
}
