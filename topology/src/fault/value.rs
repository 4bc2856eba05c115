//! What can follow a fault's target, and how each kind is written.

use std::time::Duration;

use edgelab_base::units;

use crate::demand::{Flood, Rule};
use crate::plan::Community;

/// The most extra copies of its ASN that a PoP can be told to announce.
pub const MAX_PREPEND: u8 = 16;

/// How a verb's value is written, after its target.
pub struct ValueForm {
    /// A word before it. Only a value that has one can be left out.
    pub keyword: Option<&'static str>,
    pub what: &'static str,
    pub example: &'static str,
    /// The error has the cause, if `what` and `example` do not say it.
    pub(super) read: fn(&str) -> Result<Value, Option<String>>,
}

pub const PERIOD: ValueForm = ValueForm {
    keyword: None,
    what: "how long each state lasts, from 10ms to an hour",
    example: "500ms",
    read: |text| time_within(text, Duration::from_millis(10), Duration::from_secs(3600)),
};
pub const ROUND_TRIP: ValueForm = ValueForm {
    keyword: None,
    what: "a duration of up to 10s",
    example: "40ms",
    read: |text| time_within(text, Duration::ZERO, Duration::from_secs(10)),
};
pub const SHARE: ValueForm = ValueForm {
    keyword: None,
    what: "a share from 0% to 100%",
    example: "2%",
    read: |text| units::percentage(text).map(Value::Share).ok_or(None),
};
pub const COPIES: ValueForm = ValueForm {
    keyword: None,
    what: "a count of up to 16",
    example: "3",
    read: |text| text.parse().ok().filter(|&times| times <= u32::from(MAX_PREPEND)).map(Value::Number).ok_or(None),
};
pub const OWN_COPIES: ValueForm = ValueForm { keyword: Some("prepend"), ..COPIES };
pub const PREFERENCE: ValueForm = ValueForm {
    keyword: None,
    what: "a local preference",
    example: "80",
    read: |text| text.parse().map(Value::Number).or(Err(None)),
};
pub const COMMUNITY: ValueForm = ValueForm {
    keyword: Some("community"),
    what: "a community",
    example: "64500:80",
    read: |text| text.parse().map(Value::Community).or(Err(None)),
};
pub const FLOOD: ValueForm = ValueForm {
    keyword: None,
    what: "an amount, as a plain number in the unit of `demand`",
    example: "500",
    read: |text| text.parse().map(Value::Flood),
};
pub const RULE: ValueForm = ValueForm {
    keyword: None,
    what: "a rule that starts with `drop`, `limit N` or `remove`",
    example: "drop udp port 123",
    read: |text| text.parse().map(Value::Rule),
};
pub const SPEED: ValueForm = ValueForm {
    keyword: None,
    what: "a share from 10% to 100%",
    example: "50%",
    read: |text| units::percentage(text).filter(|&share| share >= 0.1).map(Value::Share).ok_or(None),
};

fn time_within(text: &str, least: Duration, most: Duration) -> Result<Value, Option<String>> {
    units::duration(text).filter(|time| (least..=most).contains(time)).map(Value::Time).ok_or(None)
}

/// What follows a fault's target.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Value {
    None,
    Time(Duration),
    Share(f64),
    Number(u32),
    Community(Community),
    Flood(Flood),
    Rule(Rule),
}

impl Value {
    pub fn time(self) -> Duration {
        if let Self::Time(time) = self { time } else { Duration::ZERO }
    }

    pub fn share(self) -> f64 {
        if let Self::Share(share) = self { share } else { 0.0 }
    }

    pub fn number(self) -> u32 {
        if let Self::Number(number) = self { number } else { 0 }
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::None => Ok(()),
            Self::Time(time) => write!(f, "{}ms", time.as_micros() as f64 / 1e3),
            Self::Share(share) => write!(f, "{}%", (share * 1e8).round() / 1e6),
            Self::Number(number) => number.fmt(f),
            Self::Community(community) => community.fmt(f),
            Self::Flood(flood) => flood.fmt(f),
            Self::Rule(rule) => rule.fmt(f),
        }
    }
}
