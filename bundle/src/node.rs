//! Which of Node's modules a Worker can import. The bundler leaves them to the runtime, so both ask here.

use crate::Compatibility;

const MODULES: &str = "_http_agent _http_client _http_common _http_incoming _http_outgoing _http_server _tls_common \
    _tls_wrap assert assert/strict async_hooks buffer child_process cluster console constants crypto dgram \
    diagnostics_channel dns dns/promises domain events fs fs/promises http http2 https inspector inspector/promises \
    module net os path path/posix path/win32 perf_hooks process punycode querystring readline readline/promises repl \
    stream stream/consumers stream/promises stream/web string_decoder sys timers timers/promises tls trace_events tty \
    url util util/types v8 vm wasi worker_threads zlib";

/// The name, without `node:`, of the module that `specifier` means.
pub fn module<'a>(specifier: &'a str, compatibility: &Compatibility) -> Option<&'a str> {
    let name = specifier.strip_prefix("node:").unwrap_or(specifier);
    // SQLite has no bare name in Node, so a package may have it.
    let exists = specifier == "node:sqlite" || MODULES.split(' ').any(|known| known == name);
    let is_allowed =
        || compatibility.has("nodejs_compat") || specifier == "node:async_hooks" && compatibility.has("nodejs_als");
    (exists && is_allowed()).then_some(name)
}
