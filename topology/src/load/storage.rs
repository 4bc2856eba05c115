//! The `storage` key.

use std::time::Duration;

use edgelab_base::units;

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
        return limit(value).map(Limits::each);
    }
    let (kinds, default) = (value.map(&["kv", "r2", "d1", "objects"])?, Limits::default());
    let of = |kind, default| kinds.get(kind).and_then(limit).unwrap_or(default);
    Some(Limits {
        kv: of("kv", default.kv),
        r2: of("r2", default.r2),
        d1: of("d1", default.d1),
        objects: of("objects", default.objects),
    })
}

fn limit(value: Value) -> Option<u64> {
    let what = "a size from `64kB`, such as `500MB` or `1GiB`";
    value.convert(what, |text| units::size(text).filter(|&bytes| bytes >= MIN_LIMIT))
}
