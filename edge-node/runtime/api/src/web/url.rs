//! URLs, by ada, which Node and workerd parse them with too. js/web/url.js keeps a URL's text and the places of its parts.

use ada_url::Url;
use deno_core::{op2, v8};

/// Stands for a part that is absent.
const NONE: u32 = u32::MAX;

/// The URL's text, or `true` if that is `known`. `places` is filled in the order of ada's components.
fn describe<'s>(scope: &v8::PinScope<'s, '_>, url: &Url, known: &str, places: &mut [u32]) -> v8::Local<'s, v8::Value> {
    let it = url.components();
    let optional = [it.port, it.pathname_start, it.search_start, it.hash_start].map(|part| part.unwrap_or(NONE));
    let parts = [it.protocol_end, it.username_end, it.host_start, it.host_end].into_iter().chain(optional);
    places.iter_mut().zip(parts).for_each(|(place, part)| *place = part);
    if url.href() == known {
        return v8::Boolean::new(scope, true).into();
    }
    v8::String::new(scope, url.href()).map_or_else(|| v8::null(scope).into(), Into::into)
}

/// Null if it is no URL.
#[op2]
pub fn op_ada_parse<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    #[string] input: &str,
    #[string] base: Option<String>,
    #[buffer] places: &mut [u32],
) -> v8::Local<'s, v8::Value> {
    match Url::parse(input, base.as_deref()) {
        Ok(url) => describe(scope, &url, input, places),
        Err(_) => v8::null(scope).into(),
    }
}

/// As the standard says, a value that does not fit changes nothing.
#[op2]
pub fn op_ada_set<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    #[string] href: &str,
    #[string] part: &str,
    #[string] value: &str,
    #[buffer] places: &mut [u32],
) -> v8::Local<'s, v8::Value> {
    let Ok(mut url) = Url::parse(href, None) else { return v8::null(scope).into() };
    match part {
        "protocol" => _ = url.set_protocol(value),
        "username" => _ = url.set_username(Some(value)),
        "password" => _ = url.set_password(Some(value)),
        "host" => _ = url.set_host(Some(value)),
        "hostname" => _ = url.set_hostname(Some(value)),
        "port" => _ = url.set_port(Some(value)),
        "pathname" => _ = url.set_pathname(Some(value)),
        "search" => url.set_search(Some(value)),
        _ => url.set_hash(Some(value)),
    }
    describe(scope, &url, href, places)
}
