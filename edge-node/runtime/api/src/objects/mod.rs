//! Durable Objects, as an isolate holds them: js/objects, and the ops behind it.
//!
//! An object is one request that does not end. It owns every timer, body and WebSocket that its code
//! makes, whichever call that code is serving. A call is a request too, but holds only a head and an answer.
//!
//! ```text
//!  calls ── order ─┐                                            ┌─ responses, subrequests
//!  alarms ─────────┼─ input gate ── turn ── commit ── output gate ┤
//!  its own waits ──┘                                            └─ chunks, messages
//! ```

mod calls;
mod gated_host;
mod ids;
mod input;
mod object;
mod order;
mod output;
mod sections;
mod storage;
mod stored;

pub(crate) use gated_host::GatedHost;
pub(crate) use input::OUTSIDE;
pub use object::{Event, Object};
pub use order::Visit;
pub use storage::{Interrupt, KeyRange, Rows, SqlValue, Storage};

deno_core::extension!(
    objects,
    ops = [
        ids::op_object_namespace,
        calls::op_object_abort,
        sections::op_section_close,
        sections::op_section_enter,
        sections::op_section_invite,
        sections::op_section_open,
        sections::op_section_ready,
        stored::op_alarm_get,
        stored::op_alarm_set,
        stored::op_sql,
        stored::op_storage_clear,
        stored::op_storage_delete,
        stored::op_storage_get,
        stored::op_storage_list,
        stored::op_storage_put,
        stored::op_storage_size,
        stored::op_storage_sync,
        stored::op_transaction_begin,
        stored::op_transaction_end,
    ],
    lazy_loaded_esm = [
        dir "js/objects",
        "events.js",
        "id.js",
        "keys.js",
        "namespace.js",
        "sections.js",
        "sockets.js",
        "sql.js",
        "state.js",
        "storage.js",
        "stub.js",
        "values.js",
    ],
);
