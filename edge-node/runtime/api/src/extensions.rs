//! What an isolate is made of: deno's extensions, and ours.
//!
//! Whatever is in the snapshot costs every isolate time and memory, so most modules are left out of it,
//! and [`crate::modules`] loads them on first use.

use std::fmt::Write;

use deno_core::{Extension, ExtensionFileSource, OpDecl};

use crate::{body_ops, io, modules, node, objects, own, respond, uncaught, web, work};

/// Ops of deno's that read a running clock, run code, or reach the process. No Worker can get at an op,
/// so this is a second line of defence.
const DISABLED: [&str; 9] = [
    "op_compile_function",
    "op_eval_context",
    "op_import_sync",
    "op_now",
    "op_panic",
    "op_print",
    "op_time_origin",
    "op_timer_queue",
    "op_timer_queue_system",
];

deno_core::extension!(
    workers,
    ops = [
        body_ops::op_body_close,
        body_ops::op_body_read,
        body_ops::op_body_read_all,
        body_ops::op_body_read_soonest,
        own::op_own_files,
        own::op_own_names,
        respond::op_accepted_encodings,
        respond::op_background_begin,
        respond::op_background_end,
        respond::op_fail,
        respond::op_on_client_gone,
        respond::op_request_cf,
        respond::op_request_headers,
        respond::op_request_props,
        respond::op_respond,
        body_ops::op_body_abandoned,
        body_ops::op_body_end,
        body_ops::op_next_turn,
        body_ops::op_body_open,
        body_ops::op_body_write,
        uncaught::op_log,
        uncaught::op_report,
    ],
    esm = [
        dir "js",
        "body.js",
        "compatibility.js",
        "context.js",
        "dispatch.js",
        "globals.js",
        "headers.js",
        "lazy.js",
        "outgoing.js",
        "rehearsal.js",
        "request.js",
        "response.js",
    ],
    lazy_loaded_esm = [dir "js", "listeners.js", "loopback.js", "mime.js", "negotiation.js"],
    middleware = replace,
);

deno_core::extension!(stores, lazy_loaded_esm = [dir "js/stores", "d1.js", "hyperdrive.js", "kv.js", "operation.js", "r2.js", "r2_object.js", "r2_options.js"]);

deno_core::extension!(legacy, lazy_loaded_esm = [dir "js/legacy", "byob.js", "events.js", "fetcher.js", "streams.js", "url.js"]);

fn replace(op: OpDecl) -> OpDecl {
    match op.name {
        "op_lazy_load_esm" => op.with_implementation_from(&modules::op_load_module()),
        "op_dispatch_exception" => op.with_implementation_from(&uncaught::op_uncaught()),
        name if DISABLED.contains(&name) => op.disable(),
        _ => op,
    }
}

const ENTRY: &str = "ext:entry/main.js";

fn with_every_module() -> Vec<Extension> {
    vec![
        deno_webidl::deno_webidl::init(),
        deno_web_with_stand_ins(),
        web::web::init(),
        io::io::init(),
        stores::init(),
        legacy::init(),
        objects::objects::init(),
        work::work::init(),
        node::node::init(),
        workers::init(),
        Extension { name: "entry", ..Default::default() },
    ]
}

/// Its console imports its `URL`, which is not the standard's in every corner. js/web/url.js takes its place.
const URL: (&str, &str) =
    ("ext:deno_web/00_url.js", r#"import { URL } from "ext:web/url.js"; export const URLPrototype = URL.prototype;"#);

/// Each of its modules imports the console, for a function that only the console calls.
const CONSOLE: (&str, &str) = (
    "ext:deno_web/01_console.js",
    r#"import { core } from "ext:core/mod.js";
    const load = core.createLazyLoader("ext:deno_web/console.js");
    export const createFilteredInspectProxy = (options) => load().createFilteredInspectProxy(options);"#,
);

fn deno_web_with_stand_ins() -> Extension {
    let mut extension = deno_web::deno_web::init(Default::default(), None, Default::default());
    let files = extension.esm_files.to_mut();
    files.retain(|file| file.specifier != URL.0);
    for console in files.iter_mut().filter(|file| file.specifier == CONSOLE.0) {
        console.specifier = "ext:deno_web/console.js";
    }
    files.extend([URL, CONSOLE].map(|(specifier, code)| ExtensionFileSource::new_computed(specifier, code.into())));
    extension
}

fn is_left_out(file: &ExtensionFileSource) -> bool {
    file.specifier.strip_prefix("ext:deno_web/").is_some_and(|name| !web::DENO_WEB_IN_SNAPSHOT.contains(&name))
}

/// The modules that the snapshot leaves out. They can be read only on the machine that builds.
pub fn lazy_modules() -> Vec<ExtensionFileSource> {
    let mut modules = Vec::new();
    for extension in with_every_module() {
        modules.extend(extension.esm_files.iter().filter(|file| is_left_out(file)).cloned());
        modules.extend(extension.lazy_loaded_esm_files.iter().cloned());
    }
    modules
}

/// The extensions of an isolate that starts from the snapshot.
pub fn extensions() -> Vec<Extension> {
    let mut extensions = with_every_module();
    for extension in &mut extensions {
        extension.lazy_loaded_esm_files = Default::default();
    }
    extensions
}

/// The same, ending in a module that leaves `Deno.edgelab` for the runtime to take: the exports of
/// every module in the snapshot, by specifier.
pub fn extensions_for_snapshot() -> Vec<Extension> {
    let mut extensions = extensions();
    let mut specifiers = vec!["ext:core/mod.js", "ext:core/ops"];
    for extension in &mut extensions {
        extension.esm_files.to_mut().retain(|file| !is_left_out(file));
        specifiers.extend(extension.esm_files.iter().map(|file| file.specifier));
    }
    let mut source = String::from("Deno.edgelab = { __proto__: null };\n");
    for (n, specifier) in specifiers.iter().enumerate() {
        _ = writeln!(source, "import * as m{n} from {specifier:?}; Deno.edgelab[{specifier:?}] = m{n};");
    }
    let entry = extensions.last_mut().expect("the list ends in the entry");
    entry.esm_files = vec![ExtensionFileSource::new_computed(ENTRY, source.into())].into();
    entry.esm_entry_point = Some(ENTRY);
    extensions
}
