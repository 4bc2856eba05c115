//! Faults: from the words that users write, such as `blackhole lhr`, to what is in force in a lab.
//!
//! ```text
//!  words ──► Fault ──► its row of VERBS ──► Effects ──► FaultState ──► the lab, the model, the dashboard
//! ```

mod carry;
mod effect;
mod hit;
mod link;
mod one_way;
mod party;
mod route;
mod scope;
mod state;
mod target;
mod value;
mod verbs;

use std::fmt;

use edgelab_base::suggest::did_you_mean;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::effect::{Break, Duty, Effect, Halt, Offer, Part, Side, Until};
use self::hit::Hit;
pub use self::link::{Direction, Link};
pub use self::one_way::OneWay;
pub use self::party::{BadFault, Party};
pub use self::route::Route;
use self::route::find_prefix;
use self::scope::Scope;
pub use self::state::{FaultState, InForce, LinkState};
pub use self::target::{Kind, Target};
use self::value::Value;
pub use self::value::{MAX_PREPEND, ValueForm};
use self::verbs::RESTORE;
pub use self::verbs::{VERBS, Verb};
use crate::plan::{Plan, is_default};

/// Something to do to a lab.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    verb: Row,
    pub target: Target,
    value: Value,
    #[serde(default)]
    scope: Scope,
    /// Whether it ends the fault that the rest describes, and no other.
    #[serde(default, skip_serializing_if = "is_default")]
    lifts: bool,
}

/// The word before a fault's own words that ends it.
const LIFT: &str = "lift";

impl Fault {
    /// Reads `[lift] VERB TARGET [VALUE]`.
    pub fn parse(text: &str, plan: &Plan) -> Result<Self, BadFault> {
        let text = text.to_ascii_lowercase();
        let words: Vec<&str> = text.split_whitespace().collect();
        if let [LIFT, ref own @ ..] = words[..] {
            if let [] | [_] | [LIFT | RESTORE, ..] = own {
                return Err(BadFault("`lift` takes the words of a fault, as in `lift delay lhr 40ms`".into()));
            }
            return Ok(Self::parse(&own.join(" "), plan)?.lift());
        }
        let [word, target, ref rest @ ..] = words[..] else {
            return Err(BadFault("a fault is a verb and a target, such as `blackhole lhr`".into()));
        };
        let verb = Verb::named(word).ok_or_else(|| {
            BadFault(format!("there is no fault `{word}`{}", did_you_mean(word, VERBS.iter().map(|verb| verb.word))))
        })?;
        let (target, rest) = if is_about_a_prefix(verb, target, rest, plan) {
            read_route(verb, target, rest, plan).map(|(route, rest)| (Target::Route(route), rest))?
        } else if target == "all" && verb.targets.contains(&Kind::Users) && verb.word != RESTORE {
            (Target::Users(1.0), rest)
        } else if let Some(phrase) = Target::parse_phrase(&words[1..], plan) {
            phrase?
        } else if target.contains(':') && verb.targets.contains(&Kind::Sessions) && !verb.targets.contains(&Kind::Link)
        {
            (Target::parse_sessions(target, plan)?, rest)
        } else {
            (Target::parse(target, plan)?, rest)
        };
        if !verb.targets.contains(&target.kind()) {
            let (takes, kind) = (Kind::list(verb.targets), target.kind());
            return Err(BadFault(format!("`{word}` takes {takes}, not {kind}{}", target.hint(plan))));
        }
        let (scope, rest) =
            if verb.has_scope { (Scope::parse(rest, plan)?, &[][..]) } else { (Scope::default(), rest) };
        let value = read_value(verb, &rest.join(" "))?;
        let hit = Hit { plan, target: &target, value, scope: &scope };
        match (verb.refuses)(&hit) {
            Some(why) => Err(BadFault(why)),
            None if target.kind() == Kind::Place && verb.word != RESTORE && (verb.effects)(&hit).is_empty() => {
                Err(BadFault(format!("`{}` has nothing that `{word}` acts on", target.describe(plan))))
            }
            None => Ok(Self { verb: Row(verb), target, value, scope, lifts: false }),
        }
    }

    /// The fault that undoes all on this one's target.
    pub fn restore(&self) -> Self {
        let verb = Row(Verb::named(RESTORE).expect("the table has it"));
        Self { verb, target: self.target.clone(), value: Value::None, scope: Scope::default(), lifts: false }
    }

    /// The fault that undoes this one, and leaves the others on its target.
    pub fn lift(&self) -> Self {
        Self { lifts: true, ..self.clone() }
    }

    /// Whether it is a `restore` or a `lift`.
    pub fn is_restore(&self) -> bool {
        self.lifts || self.verb.0.word == RESTORE
    }

    /// What it does to a lab with no other fault. A restore has none.
    pub fn effects(&self, plan: &Plan) -> Vec<Effect> {
        if self.lifts {
            return Vec::new();
        }
        (self.verb.0.effects)(&Hit { plan, target: &self.target, value: self.value, scope: &self.scope })
    }

    /// The fault in the words that [`Fault::parse`] reads.
    pub fn describe(&self, plan: &Plan) -> String {
        let mut words = Vec::from_iter(self.lifts.then(|| LIFT.to_owned()));
        words.extend([self.verb.0.word.to_owned(), self.target.describe(plan)]);
        if self.value != Value::None {
            words.extend(self.verb.0.value.iter().filter_map(|form| form.keyword).map(str::to_owned));
            words.push(self.value.to_string());
        }
        words.extend(self.scope.words());
        words.join(" ")
    }
}

/// Whether a fault's words are about a prefix. `withdraw` and `restore` also take nodes, which come first.
fn is_about_a_prefix(verb: &Verb, target: &str, rest: &[&str], plan: &Plan) -> bool {
    let names_a_prefix = || {
        let is_prefix = target.contains('/') || plan.prefixes.iter().any(|prefix| *prefix.name == *target);
        is_prefix && Party::parse(target, plan).is_err()
    };
    let takes_no_other = verb.targets == [Kind::Prefix];
    takes_no_other || (verb.targets.contains(&Kind::Prefix) && (rest.first() == Some(&"from") || names_a_prefix()))
}

/// Reads `PREFIX from WHO [to NEIGHBOUR]`, and gives the words of the verb's value.
fn read_route<'w>(
    verb: &Verb,
    prefix: &str,
    mut rest: &'w [&'w str],
    plan: &Plan,
) -> Result<(Route, &'w [&'w str]), BadFault> {
    let (prefix, net) = find_prefix(prefix, plan)?;
    let keyword = verb.value.as_ref().and_then(|form| form.keyword);
    let usage = || {
        let value = keyword
            .map(|keyword| format!(" [{keyword} {}]", if keyword == "prepend" { "N" } else { "C" }))
            .unwrap_or_default();
        BadFault(format!("write `{} PREFIX from WHO [to NEIGHBOUR]{value}`", verb.word))
    };
    let (mut from, mut to, mut value) = (None, None, &[][..]);
    while let Some((pair, later)) = rest.split_at_checked(2) {
        match *pair {
            ["from", who] if from.is_none() => from = Some(Party::parse(who, plan)?),
            ["to", who] if from.is_some() && to.is_none() => to = Some(Party::parse(who, plan)?),
            [word, _] if Some(word) == keyword && value.is_empty() => value = pair,
            _ => return Err(usage()),
        }
        rest = later;
    }
    if !rest.is_empty() || (from.is_none() && verb.word != RESTORE) {
        return Err(usage());
    }
    let route = Route { prefix: prefix.name.clone(), net, from, to };
    if let Some(from) = &route.from {
        from.check_is_ours(plan)?;
        route.to.iter().try_for_each(|to| from.check_meets(to, plan))?;
    }
    if route.to.is_some() && route.sessions(plan).is_empty() {
        return Err(BadFault("no prefix crosses the backbone, only the routes to its service addresses".into()));
    }
    Ok((route, value))
}

fn read_value(verb: &Verb, text: &str) -> Result<Value, BadFault> {
    let word = verb.word;
    match &verb.value {
        None | Some(ValueForm { keyword: Some(_), .. }) if text.is_empty() => Ok(Value::None),
        None => Err(BadFault(format!("`{word}` takes no value, but `{text}` follows its target"))),
        Some(ValueForm { keyword, what, example, read }) => {
            let value = text.strip_prefix(keyword.unwrap_or_default()).map_or(Err(None), |value| read(value.trim()));
            let needs = keyword.map_or_else(|| format!("after its target, `{word}`"), |keyword| format!("`{keyword}`"));
            value.map_err(|cause| {
                BadFault(cause.unwrap_or_else(|| format!("{needs} needs {what}, such as `{example}`")))
            })
        }
    }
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
