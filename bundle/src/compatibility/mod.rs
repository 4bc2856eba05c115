//! Which of the runtime's behaviours a Worker gets, where they have changed over time.
//!
//! Each change is on from some date. One flag turns it on sooner, and another keeps it off.

mod changes;
#[cfg(test)]
mod tests;

use edgelab_base::suggest::did_you_mean;

use serde::{Deserialize, Serialize};

use self::changes::{CHANGES, Change, DEFAULT_DATE, IMPLIED, IRRELEVANT, NEVER, NOT_BY_DEFAULT, Support};

/// A project's `compatibility_date` and `compatibility_flags`, as they were written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compatibility {
    /// As YYYY-MM-DD.
    pub date: Option<String>,
    pub flags: Vec<String>,
}

/// Why a flag is refused. The text continues a sentence that names the flag.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadFlag {
    #[error("is not a compatibility flag, or is an experimental one{hint}")]
    Unknown { hint: String },
    #[error("is given twice")]
    Repeated,
    #[error("contradicts `{0}`")]
    Contradicts(&'static str),
    #[error("is not supported: edgelab's runtime does not have that behaviour")]
    Unsupported,
}

fn changes() -> impl Iterator<Item = (Support, Change)> {
    CHANGES.iter().flat_map(|&(support, changes)| changes.iter().map(move |&change| (support, change)))
}

/// Every flag, with its opposite.
fn flags() -> impl Iterator<Item = (&'static str, &'static str)> {
    let pairs = changes().map(|(_, (_, enable, disable))| (enable, disable)).chain(IRRELEVANT.iter().copied());
    pairs.flat_map(|(enable, disable)| [(enable, disable), (disable, enable)]).filter(|(flag, _)| !flag.is_empty())
}

impl Compatibility {
    pub fn is_unstated(&self) -> bool {
        *self == Self::default()
    }

    pub fn add_flag(&mut self, flag: &str) -> Result<(), BadFlag> {
        let Some((_, opposite)) = flags().find(|&(known, _)| known == flag) else {
            return Err(BadFlag::Unknown { hint: did_you_mean(flag, flags().map(|(known, _)| known)) });
        };
        let asks_for_what_is_missing = |(support, (_, enable, disable)): (Support, Change)| match support {
            Support::Both => false,
            Support::New | Support::Corrected => flag == disable,
            Support::Old => flag == enable,
        };
        if self.names(flag) {
            Err(BadFlag::Repeated)
        } else if self.names(opposite) {
            Err(BadFlag::Contradicts(opposite))
        } else if changes().any(asks_for_what_is_missing) {
            Err(BadFlag::Unsupported)
        } else {
            self.flags.push(flag.into());
            Ok(())
        }
    }

    /// Whether the Worker has the change that `flag` enables.
    pub fn has(&self, flag: &str) -> bool {
        // The second version of Node's support includes the first.
        self.is_on(flag) || flag == "nodejs_compat" && self.is_on("nodejs_compat_v2")
    }

    /// The enabling flags of the changes that are off, of those that the runtime has both sides of.
    pub fn lacks(&self) -> impl Iterator<Item = &'static str> {
        let chosen = changes().filter(|&(support, _)| support == Support::Both);
        chosen.map(|(_, (_, enable, _))| enable).filter(|enable| !self.has(enable))
    }

    /// Where the runtime cannot do as the date asks, the flags that name what it does instead.
    pub fn forced(&self) -> impl Iterator<Item = &'static str> {
        changes().filter_map(|(support, (_, enable, disable))| match (support, self.is_on(enable)) {
            (Support::New, false) => Some(enable),
            (Support::Old, true) => Some(disable),
            _ => None,
        })
    }

    fn names(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own == flag)
    }

    fn has_reached(&self, date: &str) -> bool {
        date != NEVER && self.date.as_deref().unwrap_or(DEFAULT_DATE) >= date
    }

    fn is_on(&self, flag: &str) -> bool {
        let (_, (since, _, disable)) =
            changes().find(|&(_, (_, enable, _))| enable == flag).expect("the flag enables one of `CHANGES`");
        let by_date = self.has_reached(since) && (self.date.is_some() || !NOT_BY_DEFAULT.contains(&flag));
        let is_implied =
            || IMPLIED.iter().any(|&(since, by, implied)| implied == flag && self.has_reached(since) && self.is_on(by));
        self.names(flag) || !self.names(disable) && (by_date || is_implied())
    }
}
