//! A Worker as it is deployed, and the messages about it that pass between `edgelab` and `edge-node`.

mod bundle;
mod compatibility;
pub mod feed;
mod route;
mod router;
pub mod tail;

pub use bundle::{Binding, Bundle, Class, Limits, Module, ModuleKind, Placement, Script, Syntax, Version};
pub use compatibility::{BadFlag, Compatibility};
pub use route::{BadRoute, Route};
pub use router::Router;
