//! Which of the runtime's behaviours a Worker gets, where they have changed over time.

use serde::{Deserialize, Serialize};

/// A project's `compatibility_date` and `compatibility_flags`, as they were written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compatibility {
    /// As YYYY-MM-DD.
    pub date: Option<String>,
    pub flags: Vec<String>,
}

impl Compatibility {
    pub fn is_unstated(&self) -> bool {
        *self == Self::default()
    }

    /// Whether the Worker has the change that workerd turns on with `flag`.
    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own == flag || (flag, &**own) == ("nodejs_compat", "nodejs_compat_v2"))
    }
}
