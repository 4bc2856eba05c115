//! The web's standard APIs.

/// The part of deno_web that nearly every Worker uses.
pub const DENO_WEB_IN_SNAPSHOT: &[&str] = &["00_url.js", "01_console.js", "01_dom_exception.js", "08_text_encoding.js"];

deno_core::extension!(
    web,
    deps = [deno_web],
    esm_entry_point = "ext:web/globals.js",
    esm = [dir "js/web", "console.js", "globals.js"],
);
