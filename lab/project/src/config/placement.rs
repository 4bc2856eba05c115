//! The `placement` setting.

use edgelab_bundle::Placement;

use super::reader::{Reader, lacking_on_deploy};
use super::tree::Node;

const TARGETS: &str = "placement by name, only by measurement, with `mode = \"smart\"`";

pub fn read(reader: &mut Reader, node: &Node) {
    let [mode, targets @ ..] = reader.fields(node, ["mode", "hint", "region", "host", "hostname"]);
    for target in targets.into_iter().flatten() {
        lacking_on_deploy(reader, target, TARGETS);
    }
    let Some(mode) = mode else { return };
    match reader.choice(mode, &["smart", "off", "targeted"]) {
        Some("smart") => reader.config.placement = Placement::Smart,
        Some("targeted") => lacking_on_deploy(reader, mode, TARGETS),
        _ => {}
    }
}
