//! A rule of a PoP's filter: `drop|limit N|remove [udp|tcp|icmp] [from NET] [port N] [source-port N] [length N]`.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use edgelab_base::suggest::did_you_mean;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::amount;

/// For one PoP.
pub const MAX_RULES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub action: Action,
    pub packets: Match,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    Drop,
    /// Each server lets this much through, in the unit of demand.
    Limit(f64),
    /// Ends the rule that has the same match.
    Remove,
}

/// A packet matches if it meets every part that is stated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Match {
    pub protocol: Option<Protocol>,
    pub source: Option<IpNet>,
    pub port: Option<Span>,
    pub source_port: Option<Span>,
    pub length: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Protocol {
    Udp,
    Tcp,
    /// That of either version of IP.
    Icmp,
}

const PROTOCOLS: [(&str, Protocol); 3] = [("udp", Protocol::Udp), ("tcp", Protocol::Tcp), ("icmp", Protocol::Icmp)];

/// From the first number to the last, with both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span(pub u16, pub u16);

/// What a rule can see of a packet. One that has no ports has 0 for both.
#[derive(Clone, Copy, Debug)]
pub struct Packet {
    /// `None` for a user of the Internet.
    pub source: Option<IpAddr>,
    pub protocol: Protocol,
    pub port: u16,
    pub source_port: u16,
    pub length: u16,
}

impl Rule {
    /// The index of the rule that decides: any that drops, or else the oldest that limits.
    pub fn deciding(rules: &[Self], packet: &Packet) -> Option<usize> {
        let matching = (0..rules.len()).filter(|&index| rules[index].packets.holds(packet));
        matching.min_by_key(|&index| rules[index].action != Action::Drop)
    }
}

impl Match {
    pub fn holds(&self, packet: &Packet) -> bool {
        let within = |span: Option<Span>, value| span.is_none_or(|Span(first, last)| (first..=last).contains(&value));
        self.protocol.is_none_or(|protocol| protocol == packet.protocol)
            && self.source.is_none_or(|net| packet.source.is_some_and(|source| net.contains(&source)))
            && within(self.port, packet.port)
            && within(self.source_port, packet.source_port)
            && within(self.length, packet.length)
    }

    /// Takes the part that starts with `word`. Returns whether it had that part already.
    fn read_part<'w>(&mut self, word: &str, rest: &mut impl Iterator<Item = &'w str>) -> Result<bool, String> {
        if let Some((_, protocol)) = PROTOCOLS.into_iter().find(|&(own, _)| own == word) {
            return Ok(self.protocol.replace(protocol).is_some());
        }
        let slot = match word {
            "from" => return Ok(self.source.replace(net(rest.next().unwrap_or_default())?).is_some()),
            "port" => &mut self.port,
            "source-port" => &mut self.source_port,
            "length" => &mut self.length,
            _ => {
                let known = ["udp", "tcp", "icmp", "from", "port", "source-port", "length"];
                let hint = Some(did_you_mean(word, known)).filter(|hint| !hint.is_empty());
                let hint = hint.unwrap_or_else(|| format!("; expected one of: {}", known.join(", ")));
                return Err(format!("`{word}` is no part of a rule{hint}"));
            }
        };
        let span = rest.next().and_then(span);
        let span = span.ok_or(format!("`{word}` needs a number from 1 to 65535, or a range such as `1000-2000`"))?;
        Ok(slot.replace(span).is_some())
    }
}

fn net(text: &str) -> Result<IpNet, String> {
    let net = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    match net.map_err(|_| format!("`from` needs an address or a net, such as `198.18.128.0/24`, not `{text}`"))? {
        net if net == net.trunc() => Ok(net),
        net => Err(format!("`{net}` has host bits set; did you mean `{}`?", net.trunc())),
    }
}

fn span(text: &str) -> Option<Span> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(Span(first.parse().ok()?, last.parse().ok()?)).filter(|&Span(first, last)| (1..=last).contains(&first))
}

impl FromStr for Rule {
    /// `None` if the action is what is wrong.
    type Err = Option<String>;

    fn from_str(text: &str) -> Result<Self, Option<String>> {
        let mut words = text.split_whitespace();
        let action = match words.next() {
            Some("drop") => Action::Drop,
            Some("remove") => Action::Remove,
            Some("limit") => {
                let limit = words.next().and_then(amount).filter(|&limit| limit > 0.0);
                Action::Limit(limit.ok_or("`limit` needs an amount above 0, as in `limit 50 udp`".to_owned())?)
            }
            _ => return Err(None),
        };
        let mut packets = Match::default();
        while let Some(word) = words.next() {
            if packets.read_part(word, &mut words)? {
                return Err(Some(format!("`{word}` is one too many: a rule has each part once, so write two rules")));
            }
        }
        if packets.protocol == Some(Protocol::Icmp) && packets.port.or(packets.source_port).is_some() {
            return Err(Some("ICMP has no ports".into()));
        }
        Ok(Self { action, packets })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Match { protocol, source, port, source_port, length } = self.packets;
        match self.action {
            Action::Drop => f.write_str("drop"),
            Action::Limit(amount) => write!(f, "limit {amount}"),
            Action::Remove => f.write_str("remove"),
        }?;
        PROTOCOLS.iter().filter(|it| Some(it.1) == protocol).try_for_each(|(word, _)| write!(f, " {word}"))?;
        source.iter().try_for_each(|net| write!(f, " from {net}"))?;
        [("port", port), ("source-port", source_port), ("length", length)].into_iter().try_for_each(|part| match part {
            (word, Some(Span(first, last))) if first == last => write!(f, " {word} {first}"),
            (word, Some(Span(first, last))) => write!(f, " {word} {first}-{last}"),
            (_, None) => Ok(()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_reads_back_in_one_order_and_a_wrong_one_is_refused_by_cause() {
        let read = |text: &str| text.parse::<Rule>().map(|rule| rule.to_string()).map_err(Option::unwrap_or_default);
        let whole = "limit 2.5 udp from 2001:db8::/32 port 53 source-port 1-1023 length 400-65535";
        assert_eq!(read(whole).as_deref(), Ok(whole));
        assert_eq!(read("drop port 7-7 from 10.0.0.1 tcp").as_deref(), Ok("drop tcp from 10.0.0.1/32 port 7"));
        for (text, cause) in [
            ("limit 0", "above 0"),
            ("limit nan", "above 0"),
            ("drop udp tcp", "one too many"),
            ("drop prot 53", "did you mean `port`"),
            ("drop port 0", "from 1 to 65535"),
            ("drop length 9-8", "from 1 to 65535"),
            ("drop port", "from 1 to 65535"),
            ("drop from 10.0.0.1/8", "did you mean `10.0.0.0/8`"),
            ("drop from paris", "an address or a net"),
            ("drop icmp port 1", "no ports"),
        ] {
            assert!(read(text).is_err_and(|error| error.contains(cause)), "{text}: {:?}", read(text));
        }
    }
}
