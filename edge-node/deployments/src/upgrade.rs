//! From a log of format 1, in which each deployment held its secrets, to today's.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use edgelab_bundle::{Bundle, Version};

use crate::history::{Action, Entry, History, Outline};
use crate::record::{Position, Record};
use crate::secrets::{self, Secrets};

pub const OLD_MAGIC: &[u8] = b"edgelab log 1\n";

/// Writes every sound record of `old` under its own version, and then a record for the secrets of each Worker
/// that is served. The same records give the same bytes on every node. Returns how many bytes were sound.
pub fn convert(old: &mut impl Read, new: &mut impl Write) -> io::Result<u64> {
    let mut log = Converted { history: History::default(), head: Position::default(), new };
    let (mut old_head, mut sound, mut time) = (Position::default(), 0, 0);
    let mut found: BTreeMap<Version, Secrets> = BTreeMap::new();
    while let Some(record) = Record::read(old, old_head)? {
        (old_head, time) = (record.position(), record.entry.time);
        sound += record.bytes().len() as u64;
        let (Entry { worker, mut action, canary, .. }, mut body) = (Entry::clone(&record.entry), Vec::new());
        if let Action::Deploy(outline) = &mut action {
            let mut bundle: Bundle = serde_json::from_slice(record.body())?;
            found.insert(old_head.version, secrets::take(&mut bundle));
            (*outline, body) = (Outline::of(&bundle), serde_json::to_vec(&bundle)?);
        }
        log.add(log.history.next_entry(worker, time, action, canary), &body)?;
    }

    // A Worker's own secrets come last, and so prevail over its canary's.
    let mut by_worker: BTreeMap<_, Secrets> = BTreeMap::new();
    for (worker, version) in Vec::from_iter(log.history.served()).into_iter().rev() {
        let secrets = found.get(&log.history.source(version)).cloned().unwrap_or_default();
        by_worker.entry(worker.clone()).or_default().extend(secrets);
    }
    for (worker, secrets) in by_worker.into_iter().filter(|(_, secrets)| !secrets.is_empty()) {
        // With no code, it changes nothing about which versions are served.
        let action = Action::Secrets { names: secrets.keys().cloned().collect(), code: None };
        log.add(log.history.next_entry(worker, time, action, None), &serde_json::to_vec(&secrets)?)?;
    }
    Ok(sound)
}

struct Converted<W> {
    history: History,
    head: Position,
    new: W,
}

impl<W: Write> Converted<W> {
    fn add(&mut self, entry: Entry, body: &[u8]) -> io::Result<()> {
        let record = Record::new(self.head, entry, body);
        self.new.write_all(record.bytes())?;
        self.head = record.position();
        self.history.push(self.head.version, *record.entry);
        Ok(())
    }
}
