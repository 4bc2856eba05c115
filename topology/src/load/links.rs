//! The `links` key: exceptions to the physics that links get by default.

use std::collections::HashMap;
use std::time::Duration;

use crate::plan::{Medium, NodeId, Plan, SegmentId};
use crate::yaml::{Map, Value};

const MAX_RTT: Duration = Duration::from_secs(2);
/// IPv6 needs this much.
const MIN_MTU: u32 = 1280;
const MAX_MTU: u32 = 9000;
/// Below this, BFD and BGP alone would fill the link.
const MIN_BITS_PER_SECOND: u64 = 64_000;

/// A segment, and which of its lines: a link has one, and an exchange one for each end.
type LineId = (SegmentId, usize);

pub struct Exception<'a> {
    between: Value<'a>,
    ends: [Value<'a>; 2],
    rtt: Option<Duration>,
    jitter: Option<(Duration, Value<'a>)>,
    loss: Option<f64>,
    rate: Option<u64>,
    mtu: Option<(u32, Value<'a>)>,
}

pub fn read(file: Map<'_>) -> Vec<Exception<'_>> {
    file.get("links").map(Value::list).unwrap_or_default().into_iter().filter_map(exception).collect()
}

fn exception(value: Value<'_>) -> Option<Exception<'_>> {
    let map = value.map(&["between", "rtt", "jitter", "loss", "rate", "mtu"])?;
    let rtt = map.get("rtt").and_then(|rtt| rtt.duration_in(Duration::ZERO..=MAX_RTT));
    let jitter = map.get("jitter").and_then(|jitter| Some((jitter.duration()?, jitter)));
    let loss = map.get("loss").and_then(Value::percentage);
    let rate = map.get("rate").and_then(|value| {
        let enough = Some(value.rate()?).filter(|&rate| rate >= MIN_BITS_PER_SECOND);
        enough.or_else(|| value.expected(format_args!("a rate of {}kbit/s or more", MIN_BITS_PER_SECOND / 1000)))
    });
    let mtu = map.get("mtu").and_then(|mtu| Some((mtu.integer(MIN_MTU..=MAX_MTU)?, mtu)));
    let between = map.require("between")?;
    let ends =
        between.list().try_into().ok().or_else(|| between.reject("`between` takes two nodes, as in `[a, b]`"))?;
    Some(Exception { between, ends, rtt, jitter, loss, rate, mtu })
}

/// `sound` says that the Plan has every link that the user meant it to have.
pub fn apply(exceptions: &[Exception], plan: &mut Plan, sound: bool) {
    if exceptions.is_empty() {
        return;
    }
    let nodes: HashMap<String, NodeId> = plan.each_node().map(|(id, node)| (node.name.to_string(), id)).collect();
    let mut links: HashMap<[NodeId; 2], LineId> = HashMap::new();
    for (id, segment) in plan.each_segment().filter(|(_, segment)| segment.medium != Medium::Bridge) {
        let is_exchange = matches!(segment.medium, Medium::Exchange(_));
        // A member's port goes by the names of the member and the route server.
        for (index, end) in segment.ends.iter().enumerate().skip(1) {
            let (a, b, line) = (segment.ends[0].node, end.node, (id, if is_exchange { index } else { 0 }));
            links.extend([([a, b], line), ([b, a], line)]);
        }
    }
    let mut lines = HashMap::new();
    for exception in exceptions {
        let ends = exception.ends.map(|end| {
            let id = nodes.get(&*end.name()?).copied();
            id.or_else(|| end.unknown("node", plan.nodes.iter().map(|node| &*node.name)))
        });
        let [Some(a), Some(b)] = ends else { continue };
        let between = exception.between;
        match links.get(&[a, b]) {
            Some(&id) => match lines.insert(id, between.position().line) {
                Some(line) => between.error(format_args!("this link is already set on line {line}")),
                None => exception.apply(plan, id, sound),
            },
            None if sound => between.error_with(|| no_link(plan, &links, a, b)),
            None => {}
        }
    }
}

fn no_link(plan: &Plan, links: &HashMap<[NodeId; 2], LineId>, a: NodeId, b: NodeId) -> String {
    let neighbours = plan.each_node().filter(|&(other, _)| links.contains_key(&[a, other]));
    let names: Vec<&str> = neighbours.map(|(_, node)| &*node.name).collect();
    let (a, b) = (&plan[a].name, &plan[b].name);
    let hint = if names.is_empty() { String::new() } else { format!("; `{a}` has links to {}", names.join(", ")) };
    format!("no long-haul link joins `{a}` and `{b}`{hint}")
}

impl Exception<'_> {
    fn apply(&self, plan: &mut Plan, (id, index): LineId, sound: bool) {
        let segment = &mut plan.segments[id.0];
        let line = match &mut segment.medium {
            Medium::LongHaul(line) => {
                segment.mtu = self.mtu.map_or(segment.mtu, |(mtu, _)| mtu);
                line
            }
            Medium::Exchange(lines) => {
                self.mtu.inspect(|(_, value)| value.error("all ports of an exchange have one MTU, which is 1500"));
                &mut lines[index]
            }
            Medium::Bridge => return,
        };
        line.rtt = self.rtt.unwrap_or(line.rtt);
        line.loss = self.loss.unwrap_or(line.loss);
        line.bits_per_second = self.rate.unwrap_or(line.bits_per_second);
        if let Some((jitter, value)) = self.jitter {
            line.jitter = jitter;
            if sound && jitter > line.rtt / 2 {
                value.error(format_args!("jitter cannot exceed the link's one-way delay, which is {:?}", line.rtt / 2));
            }
        }
    }
}
