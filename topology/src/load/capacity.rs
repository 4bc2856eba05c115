//! The `demand`, `capacity` and `overload` keys.

use std::time::Duration;

use crate::demand::{MAX_AMOUNT, Overload, Reaction};
use crate::fault::MAX_PREPEND;
use crate::yaml::Value;

const USUAL_AFTER: Duration = Duration::from_secs(2);
const USUAL_BACK_AFTER: Duration = Duration::from_secs(30);
const USUAL_PREPEND: u8 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// A demand or a capacity.
pub fn amount(value: Value) -> Option<f64> {
    let what = format_args!("a plain number from 0 to {MAX_AMOUNT:e}, with no unit");
    value.convert(what, |text| text.parse().ok().filter(|amount| (0.0..=MAX_AMOUNT).contains(amount)).map(f64::abs))
}

/// One word, or a map with that word under `action`. `None` if the PoP absorbs.
pub fn overload(value: Value) -> Option<Overload> {
    let map = if value.is_map() { Some(value.map(&["action", "after", "back_after", "prepend"])?) } else { None };
    let actions =
        [("absorb", None), ("prepend", Some(Reaction::Prepend(USUAL_PREPEND))), ("withdraw", Some(Reaction::Withdraw))];
    let reaction = map.map_or(Some(value), |map| map.require("action"))?.choice("action", &actions)?;
    let get = |key| map?.get(key);
    let wait = |key, usual| {
        get(key).inspect(|it| it.needs(reaction.is_some(), format_args!("`{key}` has no effect: the PoP absorbs")));
        get(key).and_then(|value| value.duration_in(Duration::ZERO..=LONGEST_WAIT)).unwrap_or(usual)
    };
    let (after, back_after) = (wait("after", USUAL_AFTER), wait("back_after", USUAL_BACK_AFTER));
    let prepends = matches!(reaction, Some(Reaction::Prepend(_)));
    get("prepend").inspect(|value| value.needs(prepends, "`prepend` has no effect: the `action` is another"));
    let times = get("prepend").filter(|_| prepends).and_then(|value| value.integer(1..=MAX_PREPEND));
    Some(Overload { reaction: times.map(Reaction::Prepend).or(reaction)?, after, back_after })
}
