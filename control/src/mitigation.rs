//! From a PoP's rules to the tree that its servers' XDP program follows.

use std::collections::{BTreeSet, HashMap};

use edge_xdp_shared::filter::{self, DEPTH, Node, Step};
use edgelab_topology::demand::{Action, MAX_RULES, Match, Protocol, Rule, Span};
use ipnet::IpNet;

/// Each takes 1 KiB on each server.
const MAX_NODES: usize = 32_768;

pub struct Tree {
    /// For IPv4 and for IPv6.
    pub roots: [Step; 2],
    pub nodes: Vec<Node>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TooMany {
    #[error("a PoP has at most {MAX_RULES} rules")]
    Rules,
    #[error("these rules overlap in so many ways that their tree would pass its limit of {MAX_NODES} nodes")]
    Nodes,
}

/// The least and the greatest value of each byte of a key. A rule is one pattern, or a few if it has a range.
type Ranges = [[u8; 2]; DEPTH];
const ANY: [u8; 2] = [0, u8::MAX];

struct Pattern {
    ranges: Ranges,
    /// One past the last byte that it looks at.
    end: usize,
    drops: bool,
    verdict: Step,
}

impl Tree {
    pub fn of(rules: &[Rule]) -> Result<Self, TooMany> {
        if rules.len() > MAX_RULES {
            return Err(TooMany::Rules);
        }
        let (mut patterns, mut families) = (Vec::new(), [Vec::new(), Vec::new()]);
        for (index, &Rule { action, packets }) in rules.iter().enumerate() {
            for ranges in ranges_of(packets) {
                let is_for = |is_ipv6| packets.source.is_none_or(|net| net.addr().is_ipv6() == is_ipv6);
                families
                    .iter_mut()
                    .zip([false, true])
                    .filter(|it| is_for(it.1))
                    .for_each(|it| it.0.push(patterns.len() as u16));
                let (end, drops) =
                    (ranges.iter().rposition(|&it| it != ANY).map_or(0, |last| last + 1), action == Action::Drop);
                patterns.push(Pattern { ranges, end, drops, verdict: Step::by_rule(index, drops) });
            }
        }
        let mut builder = Builder { patterns, nodes: Vec::new(), known: HashMap::new() };
        let [ipv4, ipv6] = families.map(|alive| builder.step(0, alive));
        Ok(Self { roots: [ipv4?, ipv6?], nodes: builder.nodes })
    }
}

struct Builder {
    patterns: Vec<Pattern>,
    nodes: Vec<Node>,
    /// Packets that have the same patterns left share the rest of their way.
    known: HashMap<(usize, Vec<u16>), Step>,
}

impl Builder {
    /// For a packet whose bytes before `from` fit the patterns that are `alive`, of which the oldest come first.
    fn step(&mut self, from: usize, mut alive: Vec<u16>) -> Result<Step, TooMany> {
        let pattern = |&index: &u16| &self.patterns[usize::from(index)];
        if let Some(dropping) = alive.iter().map(pattern).find(|it| it.drops && it.end <= from) {
            return Ok(dropping.verdict);
        }
        if let Some(&limiting) = alive.iter().find(|it| pattern(it).end <= from) {
            alive.retain(|it| *it <= limiting || pattern(it).drops);
        }
        let Some(byte) = (from..DEPTH).find(|&byte| alive.iter().any(|it| pattern(it).ranges[byte] != ANY)) else {
            return Ok(alive.first().map_or(Step::PASS, |it| pattern(it).verdict));
        };
        if let Some(&step) = self.known.get(&(byte, alive.clone())) {
            return Ok(step);
        }

        let ranges = Vec::from_iter(alive.iter().map(|it| pattern(it).ranges[byte].map(usize::from)));
        let edges = ranges.iter().flat_map(|&[least, greatest]| [least, greatest + 1]).chain([0, 256]);
        let mut node = [Step::PASS; 256];
        for &[first, end] in Vec::from_iter(BTreeSet::from_iter(edges)).array_windows() {
            let fitting =
                alive.iter().zip(&ranges).filter(|(_, [least, greatest])| (*least..=*greatest).contains(&first));
            node[first..end].fill(self.step(byte + 1, fitting.map(|(&it, _)| it).collect())?);
        }
        if self.nodes.len() == MAX_NODES {
            return Err(TooMany::Nodes);
        }
        let step = Step::look(byte, self.nodes.len());
        self.nodes.push(node);
        self.known.insert((byte, alive), step);
        Ok(step)
    }
}

fn ranges_of(Match { protocol, source, port, source_port, length }: Match) -> Vec<Ranges> {
    let mut ranges = [ANY; DEPTH];
    if let Some(protocol) = protocol {
        ranges[filter::PROTOCOL] = [number_of(protocol); 2];
    }
    let (first, last) = match source {
        Some(IpNet::V4(net)) => (net.network().octets().to_vec(), net.broadcast().octets().to_vec()),
        Some(IpNet::V6(net)) => (net.network().octets().to_vec(), net.broadcast().octets().to_vec()),
        None => Default::default(),
    };
    ranges[filter::SOURCE..].iter_mut().zip(first.into_iter().zip(last)).for_each(|(byte, range)| *byte = range.into());

    let spans = [(filter::PORT, port), (filter::SOURCE_PORT, source_port), (filter::LENGTH, length)];
    spans.into_iter().filter_map(|(start, span)| Some((start, by_bytes(span?)))).fold(
        vec![ranges],
        |all, (start, parts)| {
            let with = |mut ranges: Ranges, part: &[[u8; 2]; 2]| {
                ranges[start..start + 2].copy_from_slice(part);
                ranges
            };
            all.into_iter().flat_map(|ranges| parts.iter().map(move |part| with(ranges, part))).collect()
        },
    )
}

fn number_of(protocol: Protocol) -> u8 {
    match protocol {
        Protocol::Icmp => 1,
        Protocol::Tcp => 6,
        Protocol::Udp => 17,
    }
}

/// As ranges of a high byte and a low one: the rest of its first 256 numbers, the whole ones, and the start of its last.
fn by_bytes(Span(first, last): Span) -> Vec<[[u8; 2]; 2]> {
    let ([first_high, first_low], [last_high, last_low]) = (first.to_be_bytes(), last.to_be_bytes());
    if first_high == last_high {
        return vec![[[first_high; 2], [first_low, last_low]]];
    }
    let ends = [[[first_high; 2], [first_low, u8::MAX]], [[last_high; 2], [0, last_low]]];
    ends.into_iter().chain((last_high - first_high > 1).then_some([[first_high + 1, last_high - 1], ANY])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(rules: impl Iterator<Item = String>) -> Result<usize, TooMany> {
        Tree::of(&Vec::from_iter(rules.map(|words| words.parse().unwrap()))).map(|tree| tree.nodes.len())
    }

    #[test]
    fn the_most_rules_fit_unless_their_kinds_multiply() {
        let source =
            |index: usize| format!("drop from {}", std::net::Ipv6Addr::from_bits(index as u128 * (u128::MAX / 2003)));
        let port = |action, index: usize| format!("{action} udp port {}", 1 + index * 31);
        assert!(tree((0..MAX_RULES).map(source)).is_ok());
        assert!(tree((0..1000).flat_map(|index| [source(index), port("drop", index)])).is_ok());
        assert_eq!(tree((0..=MAX_RULES).map(source)), Err(TooMany::Rules));
        assert_eq!(tree((0..1000).flat_map(|index| [source(index), port("limit 5", index)])), Err(TooMany::Nodes));
    }
}
