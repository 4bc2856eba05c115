//! Numbers with units, as people write them in files and on the command line.

use std::time::Duration;

/// Reads `50ms`, `50 ms` or `0.05s`. The units are `ns`, `us`, `ms`, `s`, `min` and `h`.
pub fn duration(text: &str) -> Option<Duration> {
    /// Far beyond any use, and small enough that sums of durations cannot overflow.
    const MAX_NANOS: f64 = 366.0 * 86_400e9;
    let (number, unit) = split(text)?;
    let nanos_each = match unit.to_ascii_lowercase().as_str() {
        "ns" => 1.0,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1e3,
        "ms" | "msec" | "millisecond" | "milliseconds" => 1e6,
        "s" | "sec" | "secs" | "second" | "seconds" => 1e9,
        "m" | "min" | "mins" | "minute" | "minutes" => 60e9,
        "h" | "hour" | "hours" => 3600e9,
        _ => return None,
    };
    let nanos = (number * nanos_each).round();
    (nanos <= MAX_NANOS).then(|| Duration::from_nanos(nanos as u64))
}

/// Reads `2%` as 0.02. A bare number could mean either, so the only one taken is 0.
pub fn percentage(text: &str) -> Option<f64> {
    let (number, unit) = split(text)?;
    ((unit == "%" && number <= 100.0) || (unit.is_empty() && number == 0.0)).then_some(number / 100.0)
}

/// Reads `100Mbit/s`, `100 mbit` or `0.1Gbps` as bits a second.
pub fn rate(text: &str) -> Option<u64> {
    let (number, unit) = split(text)?;
    // A capital B means bytes, and reading it as bits would be wrong by a factor of eight.
    if unit.ends_with("B/s") || unit.ends_with("Bps") {
        return None;
    }
    let unit = unit.to_ascii_lowercase();
    let scale = match ["bit/s", "bits/s", "bit", "bps", "b/s"].iter().find_map(|bits| unit.strip_suffix(bits))? {
        "" => 1.0,
        "k" => 1e3,
        "m" => 1e6,
        "g" => 1e9,
        _ => return None,
    };
    let bits = (number * scale).round();
    (1.0..=1e12).contains(&bits).then_some(bits as u64)
}

/// Reads `500MB`, `0.5 gb` or `64KiB` as bytes.
pub fn size(text: &str) -> Option<u64> {
    let (number, unit) = split(text)?;
    let scale = match unit.to_ascii_lowercase().as_str() {
        "b" | "byte" | "bytes" => 1,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "tb" => 1_000_000_000_000,
        "kib" => 1 << 10,
        "mib" => 1 << 20,
        "gib" => 1 << 30,
        "tib" => 1_u64 << 40,
        _ => return None,
    };
    let bytes = (number * scale as f64).round();
    (bytes <= 1e15).then_some(bytes as u64)
}

/// A number that is not negative, and the unit after it.
fn split(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.rfind(|c: char| c.is_ascii_digit())? + 1);
    let number: f64 = number.parse().ok()?;
    number.is_sign_positive().then_some((number, unit.trim_start()))
}
