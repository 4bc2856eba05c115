//! The `dns` key.

use crate::dns::Steering;
use crate::yaml::Map;

pub fn read(_file: Map) -> Option<Steering> {
    None
}
