//! How large an experiment may be. Each limit is checked before the work that it bounds.

use std::collections::HashMap;
use std::time::Duration;

use edgelab_probe::Reuse;
use edgelab_topology::yaml::{Map, Value};

use crate::Variant;

/// In each of a variant's `workers`, `setup`, `probes` and `steps`.
const MAX_ITEMS: usize = 1000;
/// Every variant holds its own copy of what it takes from the file.
const MAX_EXPANDED_BYTES: usize = 16 << 20;
/// What a value costs beside its text.
const BYTES_PER_VALUE: usize = 16;
/// A line counts once for each variant that it covers.
const MAX_EXPECTATIONS: usize = 10_000;
/// A run holds its samples in memory, at about 300 bytes each.
const MAX_SAMPLES: u64 = 5_000_000;
/// The summary has one for each trial, probe, client and step.
const MAX_ROWS: u64 = 500_000;
/// Each probe of each client is a process.
const MAX_SENDERS: u64 = 2000;
/// Linux gives a client 28,232 source ports.
const MAX_CONNECTIONS_OF_A_CLIENT: u64 = 25_000;
const MAX_CONNECTIONS: u64 = 50_000;

/// Of the lists and the settings of each named variant, when each is read for `copies` values of a sweep.
pub(super) fn check_parts<'a>(parts: impl Iterator<Item = Value<'a>>, copies: usize) -> Option<()> {
    let mut bytes = 0;
    for part in parts {
        if let Some(extra) = part.list().get(MAX_ITEMS) {
            return extra.reject(format_args!("this list passes the limit of {MAX_ITEMS} items"));
        }
        bytes += size(part) * copies;
        if bytes > MAX_EXPANDED_BYTES {
            let mebibytes = MAX_EXPANDED_BYTES >> 20;
            return part.reject(format_args!("with a copy for each variant, this passes the limit of {mebibytes} MiB"));
        }
    }
    Some(())
}

fn size(value: Value) -> usize {
    BYTES_PER_VALUE
        + match value.as_text() {
            Some(text) => text.len(),
            None if value.is_map() => value.entries().into_iter().map(|(key, value)| size(key) + size(value)).sum(),
            None => value.list().into_iter().map(size).sum(),
        }
}

pub(super) fn check_expectations(lines: Value, variants: usize) -> Option<()> {
    let covered = |line: Value| {
        let entries = if line.is_map() { line.entries() } else { Vec::new() };
        entries
            .iter()
            .find(|(key, _)| key.as_text() == Some("variant"))
            .map_or(variants, |(_, names)| names.list().len())
    };
    let count: usize = lines.list().into_iter().map(covered).sum();
    if count > MAX_EXPECTATIONS {
        return lines.reject(format_args!(
            "these are {count} expectations, one for each line and variant, and the limit is {MAX_EXPECTATIONS}"
        ));
    }
    Some(())
}

/// Of what the run would send and hold.
pub(super) fn check_run<'a>(
    file: Map,
    variants: impl Iterator<Item = &'a Variant>,
    trials: u32,
    warm_up: Duration,
) -> Option<()> {
    let limit = |count: u64, most: u64, [before, after]: [&str; 2]| {
        if count > most {
            let culprit = file.get("probes").unwrap_or(file.value());
            return culprit.reject(format_args!("{before} {count} {after}, and the limit is {most}"));
        }
        Some(())
    };
    let (mut samples, mut rows, mut warm_up_samples) = (0, 0, 0);
    for variant in variants {
        let senders = variant.probes.iter().map(|set| set.clients.len() as u64).sum();
        limit(senders, MAX_SENDERS, ["a trial would run", "probes, one for each probe and client"])?;
        let mut connections: HashMap<_, u64> = HashMap::new();
        for (set, client) in variant.senders().filter(|(set, _)| set.series.reuse == Reuse::Kept) {
            *connections.entry(client).or_default() += u64::from(set.series.connections);
        }
        limit(connections.values().sum(), MAX_CONNECTIONS, ["a trial would keep", "connections"])?;
        let most = connections.into_values().max().unwrap_or_default();
        limit(most, MAX_CONNECTIONS_OF_A_CLIENT, ["one client would keep", "connections"])?;
        samples += variant.samples() * u64::from(trials);
        rows += senders * variant.steps.len().max(1) as u64 * u64::from(trials);
        // Only one trial's are held at a time.
        warm_up_samples =
            warm_up_samples.max(variant.senders().map(|(set, _)| u64::from(set.warm_up(warm_up).1)).sum());
    }
    limit(samples + warm_up_samples, MAX_SAMPLES, ["the run would take", "samples"])?;
    limit(rows, MAX_ROWS, ["the summary would have", "rows, one for each trial, probe, client and step"])
}
