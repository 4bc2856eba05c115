//! A flood: `flood WHO AMOUNT [port N] [length N]`.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::amount;
use crate::plan::NodeId;

/// From the headers of IPv6 and UDP, to what every link carries.
const LENGTHS: RangeInclusive<u16> = 48..=1280;

/// Who sends a flood.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Senders {
    Client(NodeId),
    /// The users in the AS of this router, and the clients that buy transit from it.
    As(NodeId),
    /// This share of all users.
    Share(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flood {
    /// Of all its senders together.
    pub demand: f64,
    pub shape: Shape,
}

/// What a filter can tell of some UDP packets, apart from their source.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub port: u16,
    /// From the start of the IP header.
    pub length: u16,
}

impl Shape {
    /// That of users' demand. It goes to the echo's port, as a UDP probe does, so a rule for a port takes both or neither.
    pub const OF_USERS: Self = Self { port: 7, length: 100 };
    /// That of a flood that states no other. The port is the discard service's.
    pub const USUAL: Self = Self { port: 9, length: 100 };
}

impl FromStr for Flood {
    /// `None` if the amount is what is wrong.
    type Err = Option<String>;

    fn from_str(text: &str) -> Result<Self, Option<String>> {
        let mut words = text.split_whitespace();
        let demand = words.next().and_then(amount).ok_or(None)?;
        let (mut port, mut length) = (None, None);
        while let Some(word) = words.next() {
            let (slot, range) = match word {
                "port" => (&mut port, 1..=u16::MAX),
                "length" => (&mut length, LENGTHS),
                _ => {
                    return Err(Some(format!(
                        "only `port N` and `length N` can follow a flood's amount, not `{word}`"
                    )));
                }
            };
            let value = words.next().and_then(|value| value.parse().ok()).filter(|value| range.contains(value));
            let value = value.ok_or(format!("`{word}` needs a number from {} to {}", range.start(), range.end()))?;
            if slot.replace(value).is_some() {
                return Err(Some(format!("`{word}` is given twice")));
            }
        }
        let shape = Shape { port: port.unwrap_or(Shape::USUAL.port), length: length.unwrap_or(Shape::USUAL.length) };
        Ok(Self { demand, shape })
    }
}

impl fmt::Display for Flood {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Shape { port, length }, usual) = (self.shape, Shape::USUAL);
        write!(f, "{}", self.demand)?;
        let unusual = [("port", port, usual.port), ("length", length, usual.length)];
        unusual.iter().filter(|(_, own, usual)| own != usual).try_for_each(|(word, own, _)| write!(f, " {word} {own}"))
    }
}
