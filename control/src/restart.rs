//! When one of a lab's processes ends unasked, its supervisor says so.

/// The kind of event for a process that ended or stuck unasked. The detail says which process, and how.
pub const EVENT: &str = "restart";
