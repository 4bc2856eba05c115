//! Reading BGP communities.

use edgelab_base::suggest::did_you_mean;

use crate::plan::{Community, Plan};
use crate::yaml::{Value, quote};

pub const MAX_COMMUNITIES: usize = 32;
/// RFC 1997 keeps the communities of this ASN for the well-known ones.
const WELL_KNOWN_ASN: u16 = 65_535;

pub fn one(value: Value) -> Option<Community> {
    let Some(text) = value.as_text().map(str::trim) else {
        return value.expected("a community, such as `64500:80` with no space in it");
    };
    let names = Community::WELL_KNOWN.map(|(name, _)| name);
    let flaw = match text.parse() {
        Ok(community @ Community::Standard(WELL_KNOWN_ASN, _)) if !is_well_known(community) => {
            format!("is reserved; the well-known communities that the lab obeys are {}", names.join(" and "))
        }
        Ok(community) => return Some(community),
        Err(_) if text.split(':').map(|part| part.parse::<u32>().is_ok()).eq([true; 2]) => {
            let large = text.replace(':', ":0:");
            format!("does not fit a community, whose halves go up to 65535; use a large one, such as `{large}`")
        }
        Err(_) => format!(
            "is not a community: write `64500:80`, `4200000000:0:80`, {}{}",
            names.map(|name| format!("`{name}`")).join(" or "),
            did_you_mean(text, names)
        ),
    };
    value.reject(format_args!("{} {flaw}", quote(text)))
}

pub fn is_well_known(community: Community) -> bool {
    Community::WELL_KNOWN.iter().any(|&(_, known)| known == community)
}

/// The communities that a router is to put on routes, sorted.
pub fn to_send(list: Value, plan: &Plan) -> Option<Vec<Community>> {
    if let Some(extra) = list.list().get(MAX_COMMUNITIES) {
        return extra.reject(format_args!("a list holds at most {MAX_COMMUNITIES} communities"));
    }
    let mut communities = list.list_of(|item| {
        let community = one(item)?;
        match plan.transits.iter().find(|transit| Community::customer_mark(transit.asn) == community) {
            Some(transit) => item.reject(format_args!(
                "`{community}` is the mark that `{}` puts on its customers' routes; choose another",
                transit.name
            )),
            None => Some(community),
        }
    })?;
    communities.sort();
    communities.dedup();
    Some(communities)
}
