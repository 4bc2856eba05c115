//! The web's APIs: js/web, and the ops that it needs beyond deno_web's.

mod codec;
mod crypto;
mod rewriter;
mod timers;
mod url;

use crate::turn;

/// The part of deno_web that nearly every Worker uses.
pub const DENO_WEB_IN_SNAPSHOT: [&str; 3] = ["01_console.js", "01_dom_exception.js", "08_text_encoding.js"];

deno_core::extension!(
    web,
    ops = [
        codec::op_codec_close,
        codec::op_codec_feed,
        codec::op_codec_flush,
        codec::op_codec_open,
        codec::op_codec_read,
        crypto::op_aes,
        crypto::op_agree,
        crypto::op_digest,
        crypto::op_equal,
        crypto::op_hkdf,
        crypto::op_hmac,
        crypto::op_is_prime,
        crypto::op_key_assemble,
        crypto::op_key_generate,
        crypto::op_key_parts,
        crypto::op_oaep,
        crypto::op_pbkdf2,
        crypto::op_random,
        crypto::op_rsa_from_primes,
        crypto::op_scrypt,
        crypto::op_sign,
        crypto::op_verify,
        rewriter::op_check_selector,
        rewriter::op_rewriter_close,
        rewriter::op_rewriter_edit,
        rewriter::op_rewriter_open,
        rewriter::op_rewriter_read,
        timers::op_frozen_now,
        timers::op_timer_end,
        timers::op_timer_start,
        turn::op_current_request,
        url::op_ada_parse,
        url::op_ada_set,
    ],
    esm = [dir "js/web", "body_stream.js", "bytes.js", "globals.js", "report.js", "search_params.js", "source.js", "timers.js", "url.js"],
    lazy_loaded_esm = [
        dir "js/web",
        "async_context.js",
        "blob.js",
        "clone.js",
        "codec.js",
        "compression.js",
        "console.js",
        "crypto/crypto.js",
        "crypto/curves.js",
        "crypto/digest_stream.js",
        "crypto/key.js",
        "crypto/rsa.js",
        "crypto/secret.js",
        "crypto/subtle.js",
        "event_source.js",
        "events.js",
        "form_data.js",
        "form_encoding.js",
        "identity_stream.js",
        "message_channel.js",
        "performance.js",
        "rewriter.js",
        "rewriter_tokens.js",
        "streams.js",
    ],
);
