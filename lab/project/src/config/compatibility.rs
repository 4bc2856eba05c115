//! The settings that pick among the runtime's old and new behaviours.

use edgelab_topology::yaml::quote;

use super::reader::Reader;
use super::tree::Node;

pub fn date(reader: &mut Reader, node: &Node) {
    let Some(date) = reader.text(node) else { return };
    if date.parse::<toml::value::Datetime>().is_ok_and(|parsed| parsed.time.is_none()) {
        reader.config.compatibility.date = Some(date.into());
    } else {
        reader.refuse(node, format_args!("must be a date as YYYY-MM-DD, not {}", quote(date)));
    }
}

pub fn flags(reader: &mut Reader, node: &Node) {
    for item in reader.list(node) {
        let Some(flag) = reader.text(item) else { continue };
        if let Err(why) = reader.config.compatibility.add_flag(flag) {
            reader.refuse(item, format_args!("has {}, which {why}", quote(flag)));
        }
    }
}

/// Warns of what the date asks for in vain. It needs the flags too, so it comes after both settings.
pub fn check_date(reader: &mut Reader, node: &Node) {
    let forced: Vec<_> = reader.config.compatibility.forced().map(quote).collect();
    if !forced.is_empty() {
        reader.warn(node, format_args!("is honoured, except that the Worker runs as with {}", forced.join(", ")));
    }
}
