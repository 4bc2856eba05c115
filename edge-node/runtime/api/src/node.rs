//! Node's modules: js/node. Node's own files join them when the runtime is built.

use deno_core::{OpState, op2, v8};

use crate::turn::{self, Turns};

deno_core::extension!(
    node,
    ops = [op_node_module, op_request_own],
    lazy_loaded_esm = [
        dir "js/node",
        "bindings/buffer.js",
        "bindings/url.js",
        "bindings/util.js",
        "bindings/webstreams.js",
        "bindings/zlib.js",
        "crypto/asymmetric.js",
        "crypto/ciphers.js",
        "crypto/data.js",
        "crypto/der.js",
        "crypto/hashes.js",
        "crypto/keys.js",
        "emitter.js",
        "errors.js",
        "http/client.js",
        "http/cloudflare_node.js",
        "http/server.js",
        "http/wire.js",
        "internals.js",
        "load.js",
        "missing.js",
        "modules/async_hooks.js",
        "modules/buffer.js",
        "modules/console.js",
        "modules/crypto.js",
        "modules/fs.js",
        "modules/fs/promises.js",
        "modules/http.js",
        "modules/https.js",
        "modules/module.js",
        "modules/net.js",
        "modules/os.js",
        "modules/perf_hooks.js",
        "modules/process.js",
        "modules/stream/web.js",
        "modules/string_decoder.js",
        "modules/timers.js",
        "modules/timers/promises.js",
        "modules/tls.js",
        "modules/tty.js",
        "modules/url.js",
        "modules/util.js",
        "modules/zlib.js",
        "socket.js",
    ],
);

/// Which of Node's modules a specifier means, if the Worker may have it.
#[op2]
#[string]
fn op_node_module(state: &mut OpState, #[string] specifier: &str) -> Option<String> {
    edgelab_bundle::node::module(specifier, &state.borrow::<Turns>().bundle.compatibility).map(str::to_owned)
}

#[derive(Default)]
struct Own(Option<v8::Global<v8::Value>>);

/// The first value that the current request has offered, which is let go when it ends. Null in global scope.
#[op2]
fn op_request_own<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    offered: v8::Local<'s, v8::Value>,
) -> v8::Local<'s, v8::Value> {
    let Ok(exchange) = turn::current(state) else { return v8::null(scope).into() };
    let own = exchange.own::<Own>().0.get_or_insert_with(|| v8::Global::new(scope, offered));
    v8::Local::new(scope, &*own)
}
