//! The API that a Worker sees: the JavaScript in `js/`, and the ops behind it.
//!
//! This is a crate of its own because two programs need the very same ops: edge-runtime's build
//! script, which makes the snapshot, and the runtime that starts isolates from it.

mod body;
mod exchange;
mod ops;

use std::borrow::Cow;

pub use body::{Body, BoxError, full};
use deno_core::{Extension, ExtensionFileSource};
pub use exchange::{Cf, ExchangeId, Exchanges};

/// The part of deno_web that nearly every Worker uses. Anything in the snapshot costs each isolate
/// time and memory, so the rest is compiled on first use.
const IN_SNAPSHOT: [&str; 4] = ["00_url.js", "01_console.js", "01_dom_exception.js", "08_text_encoding.js"];

deno_core::extension!(
    workers,
    deps = [deno_web],
    ops = [
        ops::op_log,
        ops::op_request_headers,
        ops::op_request_cf,
        ops::op_request_read,
        ops::op_respond,
        ops::op_response_write,
        ops::op_response_end,
        ops::op_release,
    ],
    esm_entry_point = "ext:workers/globals.js",
    esm = [dir "js", "body.js", "dispatch.js", "globals.js", "headers.js", "lazy.js", "request.js", "response.js"],
    state = |state| state.put(Exchanges::default()),
);

fn web() -> Extension {
    deno_web::deno_web::init(Default::default(), None, Default::default())
}

fn in_snapshot(file: &ExtensionFileSource) -> bool {
    IN_SNAPSHOT.iter().any(|name| file.specifier.ends_with(name))
}

/// The modules that the snapshot leaves out. They can be read only on the machine that builds.
pub fn lazy_modules() -> Vec<ExtensionFileSource> {
    web().esm_files.iter().filter(|file| !in_snapshot(file)).cloned().collect()
}

/// An isolate's extensions, given an embedded copy of [`lazy_modules`]. The snapshot needs none.
pub fn extensions(lazy_modules: &'static [ExtensionFileSource]) -> Vec<Extension> {
    let mut web = web();
    web.esm_files.to_mut().retain(in_snapshot);
    web.lazy_loaded_esm_files = Cow::Borrowed(lazy_modules);
    vec![deno_webidl::deno_webidl::init(), web, workers::init()]
}
