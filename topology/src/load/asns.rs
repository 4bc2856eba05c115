//! The `asn` keys. The lab is closed, so a public number does no harm.

use std::collections::{HashMap, HashSet};

use super::numbering::POP_ASN;
use crate::plan::Asn;
use crate::yaml::Value;

/// RFC 7607, RFC 6793 and RFC 7300.
const RESERVED: [u32; 4] = [0, 23_456, 65_535, u32::MAX];

/// The numbers that the file chooses.
#[derive(Default)]
pub struct Claims {
    /// Each with its owner and its line. PoPs may share one, so they all count as the owner `None`.
    owners: HashMap<Asn, (Option<String>, usize)>,
}

impl Claims {
    pub fn for_pops(&mut self, value: Value) -> Option<Asn> {
        self.claim(value, None)
    }

    /// `owner` is worded for an error, as in "the transit `atlantic`".
    pub fn exclusive(&mut self, value: Value, owner: String) -> Option<Asn> {
        self.claim(value, Some(owner))
    }

    fn claim(&mut self, value: Value, owner: Option<String>) -> Option<Asn> {
        let asn = value.convert("an AS number from 1 to 4294967294, such as `64500` or `AS64500`", parse)?;
        if RESERVED.contains(&asn.0) {
            return value.reject(format_args!("AS {} is reserved, and no router may use it", asn.0));
        }
        let (first, line) = self.owners.entry(asn).or_insert((owner.clone(), value.position().line));
        if *first != owner {
            let first = first.as_deref().unwrap_or("PoPs");
            return value.reject(format_args!("duplicate ASN: line {line} gives {} to {first}", asn.0));
        }
        Some(asn)
    }

    /// The ASN of the PoPs that are given none.
    pub fn usual_for_pops(&mut self) -> Asn {
        let is_free = |asn: &Asn| self.owners.get(asn).is_none_or(|(owner, _)| owner.is_none());
        let asn = (POP_ASN.0..u32::MAX).filter(|it| !RESERVED.contains(it)).map(Asn).find(is_free).unwrap_or(POP_ASN);
        self.owners.entry(asn).or_default();
        asn
    }

    pub fn unclaimed(&self) -> Unclaimed {
        Unclaimed { taken: self.owners.keys().map(|asn| asn.0).chain(RESERVED).collect() }
    }
}

/// Also reads the dotted form of RFC 5396, in which `1.10` is 65546.
fn parse(text: &str) -> Option<Asn> {
    let text = text.to_ascii_lowercase();
    let digits = text.strip_prefix("as").unwrap_or(&text).trim_start();
    match digits.split_once('.') {
        // `64500.0` is more likely a spreadsheet's 64500.
        Some((_, "0")) => None,
        Some((high, low)) => {
            Some(Asn(u32::from(high.parse::<u16>().ok()?) << 16 | u32::from(low.parse::<u16>().ok()?)))
        }
        None => digits.parse().ok().map(Asn),
    }
}

/// Gives out numbers to those that the file gives none.
pub struct Unclaimed {
    taken: HashSet<u32>,
}

impl Unclaimed {
    /// The `chosen` number, or else the first free one from `usual` on.
    pub fn unless(&mut self, chosen: Option<Asn>, usual: Asn) -> Asn {
        chosen.or_else(|| (usual.0..u32::MAX).find(|&number| self.taken.insert(number)).map(Asn)).unwrap_or(usual)
    }
}
