//! The `backbone` key: links between the PoPs' own routers.

use std::collections::HashMap;

use super::pops::{self, Pop};
use crate::plan::Asn;
use crate::yaml::Value;

/// The pairs of PoPs to join, by index. `usual` is the ASN of a PoP that has none of its own.
pub fn read(value: Value, pops: &[Pop], usual: Asn) -> Option<Vec<[usize; 2]>> {
    if value.is("mesh") {
        let pairs = (0..pops.len()).flat_map(|later| (0..later).map(move |earlier| [earlier, later]));
        return pairs.map(|pair| in_one_as(value, pair, pops, usual)).collect();
    }
    if value.is("off") {
        return Some(Vec::new());
    }
    if value.as_text().is_some() {
        return value.expected("`mesh`, or pairs of PoPs, as in `[[lhr, fra], [fra, iad]]`");
    }
    let mut lines = HashMap::new();
    let mut link = |item: Value| {
        let Ok::<[Value; 2], _>(ends) = item.list().try_into() else {
            return item.reject("a backbone link joins two PoPs, as in `[[lhr, fra], [fra, iad]]`");
        };
        let [one, other] = ends.map(|end| pops::find(end, pops));
        let (one, other) = (one?, other?);
        if one == other {
            return item.reject(format_args!("a backbone link cannot join `{}` to itself", pops[one].name));
        }
        if let Some(line) = lines.insert([one.min(other), one.max(other)], item.position().line) {
            let (one, other) = (&pops[one].name, &pops[other].name);
            return item.reject(format_args!("`{one}` and `{other}` are already joined on line {line}"));
        }
        in_one_as(item, [one, other], pops, usual)
    };
    let is_one_link = value.list().first().is_some_and(|first| first.as_text().is_some());
    if is_one_link { link(value).map(|pair| vec![pair]) } else { value.list_of(link) }
}

fn in_one_as(at: Value, pair: [usize; 2], pops: &[Pop], usual: Asn) -> Option<[usize; 2]> {
    let [one, other] = pair.map(|index| &pops[index]);
    if one.asn.unwrap_or(usual) != other.asn.unwrap_or(usual) {
        return at.reject(format_args!(
            "the backbone runs iBGP, so it cannot join `{}` and `{}`, which have different ASNs",
            one.name, other.name
        ));
    }
    Some(pair)
}
