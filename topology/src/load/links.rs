//! The `links` key, with exceptions to the physics that links get by default, and the `link_groups` key.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use edgelab_base::Name;

use super::capacity;
use crate::demand::Uplink;
use crate::fault::Link;
use crate::plan::{Medium, NodeId, Plan, Queueing};
use crate::yaml::{Map, Value};

const MAX_RTT: Duration = Duration::from_secs(2);
/// IPv6 needs this much.
const MIN_MTU: u32 = 1280;
const MAX_MTU: u32 = 9000;
/// Below this, BFD and BGP alone would fill the link.
const MIN_BITS_PER_SECOND: u64 = 64_000;

pub struct Exception<'a> {
    between: Value<'a>,
    rtt: Option<Duration>,
    jitter: Option<(Duration, Value<'a>)>,
    loss: Option<f64>,
    rate: Option<u64>,
    queue: Option<Queueing>,
    mtu: Option<(u32, Value<'a>)>,
    capacity: Option<(f64, Value<'a>)>,
}

pub fn read(file: Map<'_>) -> Vec<Exception<'_>> {
    file.get("links").map(Value::list).unwrap_or_default().into_iter().filter_map(exception).collect()
}

fn exception(value: Value<'_>) -> Option<Exception<'_>> {
    let map = value.map(&["between", "rtt", "jitter", "loss", "rate", "queue", "mtu", "capacity"])?;
    let rtt = map.get("rtt").and_then(|rtt| rtt.duration_in(Duration::ZERO..=MAX_RTT));
    let jitter = map.get("jitter").and_then(|jitter| Some((jitter.duration()?, jitter)));
    let loss = map.get("loss").and_then(Value::percentage);
    let rate = map.get("rate").and_then(|value| {
        let enough = Some(value.rate()?).filter(|&rate| rate >= MIN_BITS_PER_SECOND);
        enough.or_else(|| value.expected(format_args!("a rate of {}kbit/s or more", MIN_BITS_PER_SECOND / 1000)))
    });
    let queue = map
        .get("queue")
        .and_then(|it| it.choice("queue", &[("priority", Queueing::Priority), ("fifo", Queueing::Fifo)]));
    let mtu = map.get("mtu").and_then(|mtu| Some((mtu.integer(MIN_MTU..=MAX_MTU)?, mtu)));
    let capacity = map.get("capacity").and_then(|value| Some((capacity::amount(value)?, value)));
    Some(Exception { between: map.require("between")?, rtt, jitter, loss, rate, queue, mtu, capacity })
}

/// `sound` says that the Plan has every link that the user meant it to have.
pub fn apply(exceptions: &[Exception], plan: &mut Plan, sound: bool) {
    if exceptions.is_empty() {
        return;
    }
    let (links, mut lines) = (Links::of(plan, sound), HashMap::new());
    for exception in exceptions {
        let between = exception.between;
        let Some(link) = links.find(plan, between, "`between` takes") else { continue };
        match lines.insert(link, between.position().line) {
            Some(line) => between.error(format_args!("this link is already set on line {line}")),
            None => exception.apply(plan, link, sound),
        }
    }
}

pub fn groups(file: Map, plan: &Plan, sound: bool) -> BTreeMap<Name, Vec<Link>> {
    let Some(groups) = file.get("link_groups") else { return BTreeMap::new() };
    let links = Links::of(plan, sound);
    let group = |(name, list): (Value, Value)| {
        let (pairs, mut members) = (list.list(), Vec::new());
        if pairs.is_empty() {
            name.error("a group needs at least one link, as in `[[a, b]]`");
        }
        for pair in pairs {
            match links.find(plan, pair, "each link of a group is") {
                Some(link) if members.contains(&link) => pair.error("this link is already in the group"),
                link => members.extend(link),
            }
        }
        Some((name.name()?, members))
    };
    groups.entries().into_iter().filter_map(group).collect()
}

/// A Plan's links, by the names of their ends.
struct Links {
    nodes: HashMap<Name, NodeId>,
    by_ends: HashMap<[NodeId; 2], Link>,
    sound: bool,
}

impl Links {
    fn of(plan: &Plan, sound: bool) -> Self {
        let mut by_ends = HashMap::new();
        for (id, segment) in plan.each_segment().filter(|(_, segment)| segment.medium != Medium::Bridge) {
            let is_exchange = matches!(segment.medium, Medium::Exchange(_));
            for end in &segment.ends[1..] {
                let link = if is_exchange { Link::Port(id, end.node) } else { Link::LongHaul(id) };
                let [a, b] = link.ends(plan);
                by_ends.extend([([a, b], link), ([b, a], link)]);
            }
        }
        Self { nodes: plan.each_node().map(|(id, node)| (node.name.clone(), id)).collect(), by_ends, sound }
    }

    /// `subject` begins the error if `pair` is not two nodes.
    fn find(&self, plan: &Plan, pair: Value, subject: &str) -> Option<Link> {
        let Ok(ends) = <[Value; 2]>::try_from(pair.list()) else {
            return pair.reject(format_args!("{subject} two nodes, as in `[a, b]`"));
        };
        let [a, b] = ends.map(|end| {
            let id = self.nodes.get(&end.name()?).copied();
            id.or_else(|| end.unknown("node", plan.nodes.iter().map(|node| &*node.name)))
        });
        let (a, b) = (a?, b?);
        let link = self.by_ends.get(&[a, b]).copied();
        if link.is_none() && self.sound {
            pair.error_with(|| self.no_link(plan, a, b));
        }
        link
    }

    fn no_link(&self, plan: &Plan, a: NodeId, b: NodeId) -> String {
        let neighbours = plan.each_node().filter(|&(other, _)| self.by_ends.contains_key(&[a, other]));
        let names: Vec<&str> = neighbours.map(|(_, node)| &*node.name).collect();
        let (a, b) = (&plan[a].name, &plan[b].name);
        let hint = if names.is_empty() { String::new() } else { format!("; `{a}` has links to {}", names.join(", ")) };
        format!("no long-haul link joins `{a}` and `{b}`{hint}")
    }
}

impl Exception<'_> {
    fn apply(&self, plan: &mut Plan, link: Link, sound: bool) {
        let (Link::LongHaul(id) | Link::Port(id, _)) = link;
        let ends @ [member, _] = link.ends(plan);
        if let Some((capacity, value)) = self.capacity {
            match &mut Vec::from_iter(plan.pops.iter_mut().filter(|pop| ends.contains(&pop.router)))[..] {
                [pop] => pop.capacity.uplinks.push(Uplink { link, capacity }),
                _ => value.error("only a PoP's link to a transit or an exchange can have a `capacity`"),
            }
        }
        let segment = &mut plan.segments[id.0];
        let line = match &mut segment.medium {
            Medium::LongHaul(line) => {
                segment.mtu = self.mtu.map_or(segment.mtu, |(mtu, _)| mtu);
                line
            }
            Medium::Exchange(lines) => {
                self.mtu.inspect(|(_, value)| value.error("all ports of an exchange have one MTU, which is 1500"));
                &mut lines[segment.ends.iter().position(|end| end.node == member).expect("it is a member")]
            }
            Medium::Bridge => return,
        };
        line.rtt = self.rtt.unwrap_or(line.rtt);
        line.loss = self.loss.unwrap_or(line.loss);
        line.bits_per_second = self.rate.unwrap_or(line.bits_per_second);
        line.queue = self.queue.unwrap_or(line.queue);
        if let Some((jitter, value)) = self.jitter {
            line.jitter = jitter;
            if sound && jitter > line.rtt / 2 {
                value.error(format_args!("jitter cannot exceed the link's one-way delay, which is {:?}", line.rtt / 2));
            }
        }
    }
}
