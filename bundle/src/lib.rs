//! A Worker as it is deployed, and the messages about it that pass between `edgelab` and `edge-node`.

pub mod assets;
mod bundle;
mod compatibility;
pub mod feed;
pub mod node;
mod route;
mod router;
pub mod tail;
pub mod work;

pub use bundle::{
    Binding, Bundle, Class, Code, Limits, Module, ModuleKind, Placement, RateLimit, Script, Syntax, Version,
};
pub use compatibility::{BadFlag, Compatibility};
pub use route::{BadRoute, Route};
pub use router::Router;
