//! The `setup` key.

use edgelab_probe::Protocol;
use edgelab_topology::yaml::Value;

use super::reader::Reader;
use crate::SetupRequest;

impl Reader {
    pub(super) fn setup_request(&self, value: Value) -> Option<SetupRequest> {
        let map = value.map(&["from", "url", "to", "method", "headers", "body"])?;
        let client = map.require("from").and_then(|value| self.client(value));
        // The one protocol that serves both `http` and `https`.
        let target = map.require("url").and_then(|_| self.target(map, Some(Protocol::H1)));
        Some(SetupRequest { client: client?, target: target? })
    }
}
