//! The `exchanges` key: where each exchange is, and who has a port there.

use edgelab_base::Name;

use super::numbering::MAX_MEMBERS;
use super::pops::Pop;
use super::reader::{Entry, Reader, TransitId, bird_file};
use super::transits::Transit;
use crate::plan::{Asn, Place};
use crate::yaml::Value;

/// An exchange as the file states it.
pub struct Exchange {
    pub name: Name,
    pub asn: Option<Asn>,
    pub place: Place,
    pub members: Vec<Member>,
    pub bird: Option<String>,
    /// False if an error cost it a member.
    pub whole: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Member {
    /// An index into the PoPs.
    Pop(usize),
    /// The router at one of a transit's sites.
    Site(TransitId, usize),
}

pub fn read(reader: &mut Reader, Entry { key, name, body }: Entry, transits: &[Transit], pops: &[Pop]) -> Exchange {
    let map = body.map(&["at", "members", "asn", "bird"]);
    reader.claim(name.to_string(), "exchange", key);
    if reader.transits.contains(&name) {
        key.error(format_args!("the exchange `{name}` has the same name as a transit"));
    }
    let place = reader.place(map.and_then(|map| map.require("at")));
    let list = map.and_then(|map| map.require("members"));
    let members = reader.needed(list.and_then(|list| members(list, &place, transits, pops)));
    Exchange {
        asn: map.and_then(|map| reader.asns.exclusive(map.get("asn")?, format!("the exchange `{name}`"))),
        whole: members.is_some(),
        members: members.unwrap_or_default(),
        bird: map.and_then(bird_file),
        name,
        place,
    }
}

fn members(list: Value, place: &Place, transits: &[Transit], pops: &[Pop]) -> Option<Vec<Member>> {
    let count = list.list().len();
    if !(2..=MAX_MEMBERS).contains(&count) {
        return list.reject(format_args!("an exchange has 2 to {MAX_MEMBERS} members, not {count}"));
    }
    let mut seen = Vec::new();
    list.list_of(|item| {
        let (member, router) = member(item, place, transits, pops)?;
        if seen.contains(&member) {
            return item.reject(format_args!("`{router}` is listed twice"));
        }
        seen.push(member);
        Some(member)
    })
}

/// A member, with its router's name. A transit joins at its nearest site, unless one of its routers is named.
fn member<'n>(item: Value, at: &Place, transits: &'n [Transit], pops: &'n [Pop]) -> Option<(Member, &'n Name)> {
    let name = item.name()?;
    let pop_routers = pops.iter().enumerate().map(|(index, pop)| (Member::Pop(index), &pop.name));
    let sites = |index: usize| {
        let sites = transits[index].sites.iter().enumerate();
        sites.map(move |(site, (router, place))| ((Member::Site(TransitId(index), site), router), place))
    };
    let mut routers = pop_routers.chain((0..transits.len()).flat_map(sites).map(|(router, _)| router));
    match (routers.find(|(_, router)| **router == name), transits.iter().position(|transit| transit.name == name)) {
        (Some(router), None) => Some(router),
        (None, Some(index)) => {
            sites(index).min_by(|one, other| at.km_to(one.1).total_cmp(&at.km_to(other.1))).map(|(router, _)| router)
        }
        (Some(_), Some(_)) => item.reject(format_args!("`{name}` is both a router and a transit; rename one")),
        (None, None) => {
            let names = pops.iter().map(|pop| &*pop.name).chain(transits.iter().map(|transit| &*transit.name));
            item.unknown("PoP or transit", names)
        }
    }
}
