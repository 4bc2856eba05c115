//! The filter's rules, as a tree that looks at one byte of a packet's [`Key`] at a time. A packet takes a step for
//! each byte that matters to it, however many rules there are.

/// What a rule can test, with numbers in network byte order. A packet that has no ports has 0 for both.
pub type Key = [u8; KEY_LENGTH];

/// A power of two, so that the verifier can see that no step leaves the key.
pub const KEY_LENGTH: usize = 32;
/// Where each field starts. The source is as long as its family needs.
pub const PROTOCOL: usize = 0;
pub const PORT: usize = 2;
pub const SOURCE_PORT: usize = 4;
pub const LENGTH: usize = 6;
pub const SOURCE: usize = 8;
/// How many bytes can matter.
pub const DEPTH: usize = SOURCE + 16;

/// For each value of a byte, the next step.
pub type Node = [Step; 256];

/// Its lowest byte is a position in the key, or else a verdict. The rest is the index of a node, or else of a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Step(u32);

const PASS: u32 = 0x80;
const DROP: u32 = 0x81;
const LIMIT: u32 = 0x82;

impl Step {
    pub const PASS: Self = Self(PASS);

    pub fn look(position: usize, node: usize) -> Self {
        Self((node as u32) << 8 | position as u32)
    }

    pub fn by_rule(rule: usize, drops: bool) -> Self {
        Self((rule as u32) << 8 | if drops { DROP } else { LIMIT })
    }

    /// Follows the tree from here. Gives the rule that matches, if one does, and whether it drops or only limits.
    #[inline(always)]
    pub fn decide<'a>(mut self, key: &Key, node: impl Fn(u32) -> Option<&'a Node>) -> Option<(u32, bool)> {
        for _ in 0..DEPTH {
            if self.0 & PASS != 0 {
                break;
            }
            self = node(self.0 >> 8)?[usize::from(key[self.0 as usize % KEY_LENGTH])];
        }
        (self != Self::PASS).then_some((self.0 >> 8, self.0 & 0xff == DROP))
    }
}
