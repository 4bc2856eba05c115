//! Names, units, framing and the clock. Nothing here knows of a lab, so every crate may import it.

mod clock;
pub mod lines;
mod load;
mod memory;
mod name;
mod program;
mod store;
pub mod suggest;
pub mod units;

pub use clock::Timestamp;
pub use load::MachineLoad;
pub use memory::give_back_freed_memory;
pub use name::{BadName, Name, SERVICE_DOMAIN};
pub use program::this_program;
pub use store::StoreKind;
