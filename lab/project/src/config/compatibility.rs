//! The settings that pick among the runtime's old and new behaviours.

use edgelab_topology::yaml::quote;

use super::reader::Reader;
use super::tree::Node;

/// At Cloudflare, an earlier date keeps some behaviour of URLs, streams or `fetch` that the standards do not have.
const STANDARD_SINCE: &str = "2024-06-03";

pub fn date(reader: &mut Reader, node: &Node) {
    let Some(date) = reader.text(node) else { return };
    reader.config.compatibility.date = Some(date.into());
    if !date.parse::<toml::value::Datetime>().is_ok_and(|parsed| parsed.time.is_none()) {
        reader.refuse(node, format_args!("must be a date as YYYY-MM-DD, not {}", quote(date)));
    } else if date < STANDARD_SINCE {
        reader.warn(node, format_args!("is ignored: the runtime has none of the ways of before {STANDARD_SINCE}"));
    }
}

pub fn flags(reader: &mut Reader, node: &Node) {
    for item in reader.list(node) {
        let Some(flag) = reader.text(item) else { continue };
        reader.config.compatibility.flags.push(flag.into());
        if ["nodejs_compat", "nodejs_compat_v2"].contains(&flag) {
            continue;
        }
        let reason = if flag.contains("nodejs_") {
            "`nodejs_compat` alone gives all that edgelab has of Node.js"
        } else {
            "the runtime behaves the same for every Worker"
        };
        reader.warn(item, format_args!("has {}, which is ignored: {reason}", quote(flag)));
    }
}
