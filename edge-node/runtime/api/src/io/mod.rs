//! What a Worker reaches outside its isolate: subrequests, sockets, and the channels behind WebSockets and RPC.

mod channel;
mod socket;
mod stores;
mod subrequest;

pub(crate) use channel::upgraded;

deno_core::extension!(
    io,
    ops = [
        channel::op_channel_close,
        channel::op_channel_drop,
        channel::op_channel_hand_over,
        channel::op_channel_pair,
        channel::op_channel_receive,
        channel::op_channel_send,
        channel::op_channel_unheard,
        socket::op_socket_drop,
        socket::op_socket_finish,
        socket::op_socket_open,
        socket::op_socket_read,
        socket::op_socket_start_tls,
        socket::op_socket_write,
        stores::op_d1_send,
        stores::op_kv_cached,
        subrequest::op_rpc_accept,
        subrequest::op_rpc_open,
        subrequest::op_subrequest,
        subrequest::op_subrequest_abort,
    ],
    esm = [dir "js/io", "globals.js"],
    lazy_loaded_esm = [
        dir "js/io",
        "bindings.js",
        "caches.js",
        "cloudflare_sockets.js",
        "cloudflare_workers.js",
        "fetch.js",
        "fetcher.js",
        "link.js",
        "rpc.js",
        "rpc/session.js",
        "rpc/stub.js",
        "rpc/thrown.js",
        "rpc/values.js",
        "subrequest.js",
        "websocket.js",
    ],
);
