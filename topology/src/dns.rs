//! Steering clients by DNS.

use serde::{Deserialize, Serialize};

/// How the lab's resolver chooses a PoP for a client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Steering {}
