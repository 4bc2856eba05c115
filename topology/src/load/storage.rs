//! The `storage` key.

use std::time::Duration;

use edgelab_base::{StoreKind, units};

use crate::plan::{Limits, Storage};
use crate::yaml::{Map, Value};

const MAX_KV_CACHE: Duration = Duration::from_secs(60);
/// An empty SQLite database with a few tables fits.
const MIN_LIMIT: u64 = 64_000;

pub fn read(file: Map) -> Storage {
    let storage = file.get("storage").and_then(|storage| storage.map(&["kv_cache", "limit"]));
    let get = |key| storage?.get(key);
    Storage {
        kv_cache: get("kv_cache").and_then(|time| time.duration_in(Duration::ZERO..=MAX_KV_CACHE)),
        limits: get("limit").and_then(limits).unwrap_or_default(),
    }
}

fn limits(value: Value) -> Option<Limits> {
    if !value.is_map() {
        return limit(value).map(|bytes| Limits::new(|_| Some(bytes)));
    }
    let names = Vec::from_iter(StoreKind::ALL.iter().map(|kind| kind.name()));
    let kinds = value.map(&names)?;
    Some(Limits::new(|kind| kinds.get(kind.name()).and_then(limit)))
}

fn limit(value: Value) -> Option<u64> {
    let what = "a size from `64kB`, such as `500MB` or `1GiB`";
    value.convert(what, |text| units::size(text).filter(|&bytes| bytes >= MIN_LIMIT))
}
