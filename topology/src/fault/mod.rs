//! Faults: from the words that users write, such as `blackhole lhr`, to what is in force in a lab.
//!
//! ```text
//!  words ──► Fault ──► its row of VERBS ──► Effects ──► FaultState ──► the lab, the model, the dashboard
//! ```

mod effect;
mod route;
mod state;
mod target;
mod verbs;

use std::fmt;

use edgelab_base::suggest::did_you_mean;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::effect::{Break, Duty, Effect, Halt, Part, Side};
pub use self::route::{Party, Route};
pub use self::state::{FaultState, InForce, LinkState};
pub use self::target::{Kind, Link, Target};
use self::verbs::{Hit, RESTORE, Value};
pub use self::verbs::{MAX_PREPEND, VERBS, ValueForm, Verb};
use crate::plan::Plan;

/// Something to do to a lab.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    verb: Row,
    pub target: Target,
    value: Value,
}

/// Why some words are not a fault in this lab.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadFault(String);

impl Fault {
    /// Reads `VERB TARGET [VALUE]`.
    pub fn parse(text: &str, plan: &Plan) -> Result<Self, BadFault> {
        let text = text.to_ascii_lowercase();
        let words: Vec<&str> = text.split_whitespace().collect();
        let [word, target, ref rest @ ..] = words[..] else {
            return Err(BadFault("a fault is a verb and a target, such as `blackhole lhr`".into()));
        };
        let verb = Verb::named(word).ok_or_else(|| {
            BadFault(format!("there is no fault `{word}`{}", did_you_mean(word, VERBS.iter().map(|verb| verb.word))))
        })?;
        let (target, rest) = if Route::is_meant(verb, target, rest, plan) {
            Route::parse(verb, target, rest, plan).map(|(route, rest)| (Target::Route(route), rest))?
        } else if target.contains(':') && verb.targets.contains(&Kind::Sessions) && !verb.targets.contains(&Kind::Link)
        {
            (Target::parse_sessions(target, plan)?, rest)
        } else {
            (Target::parse(target, plan)?, rest)
        };
        let value = read_value(verb, &rest.join(" "))?;
        if !verb.targets.contains(&target.kind()) {
            let (takes, kind) = (Kind::list(verb.targets), target.kind());
            return Err(BadFault(format!("`{word}` takes {takes}, not {kind}{}", target.hint(plan))));
        }
        match (verb.refuses)(&Hit { plan, target: &target, value }) {
            Some(why) => Err(BadFault(why)),
            None => Ok(Self { verb: Row(verb), target, value }),
        }
    }

    /// The fault that undoes all on this one's target.
    pub fn restore(&self) -> Self {
        let verb = Row(Verb::named(RESTORE).expect("the table has it"));
        Self { verb, target: self.target.clone(), value: Value::None }
    }

    fn is_restore(&self) -> bool {
        self.verb.0.word == RESTORE
    }

    /// What it does to a lab with no other fault. A restore has none.
    pub fn effects(&self, plan: &Plan) -> Vec<Effect> {
        (self.verb.0.effects)(&Hit { plan, target: &self.target, value: self.value })
    }

    /// The fault in the words that [`Fault::parse`] reads.
    pub fn describe(&self, plan: &Plan) -> String {
        let mut words = vec![self.verb.0.word.to_owned(), self.target.describe(plan)];
        if self.value != Value::None {
            words.extend(self.verb.0.value.iter().filter_map(|form| form.keyword).map(str::to_owned));
            words.push(self.value.to_string());
        }
        words.join(" ")
    }
}

fn read_value(verb: &Verb, text: &str) -> Result<Value, BadFault> {
    let word = verb.word;
    match &verb.value {
        None | Some(ValueForm { keyword: Some(_), .. }) if text.is_empty() => Ok(Value::None),
        None => Err(BadFault(format!("`{word}` takes no value, but `{text}` follows its target"))),
        Some(ValueForm { keyword, what, example, read }) => {
            let value = text.strip_prefix(keyword.unwrap_or_default()).and_then(|value| read(value.trim()));
            let needs = keyword.map_or_else(|| format!("after its target, `{word}`"), |keyword| format!("`{keyword}`"));
            value.ok_or_else(|| BadFault(format!("{needs} needs {what}, such as `{example}`")))
        }
    }
}

/// Outside a PoP and a transit, only the backbone joins two routers of one AS.
fn is_backbone(plan: &Plan, (router, neighbour): Side) -> bool {
    plan[router].asn == plan[neighbour].asn
}

/// A row of the table, which is compared and sent as its word.
#[derive(Clone, Copy)]
struct Row(&'static Verb);

impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        self.0.word == other.0.word
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.word)
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.0.word)
    }
}

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Verb::named(&String::deserialize(from)?)
            .map(Self)
            .ok_or_else(|| serde::de::Error::custom("there is no such verb"))
    }
}
