//! The claims of `expect` whose values are maps: `p50_excess`, `label_total` and `figure_max`.

use std::time::Duration;

use edgelab_base::Name;
use edgelab_model::Model;
use edgelab_probe::MAX_LABEL_CHARS;
use edgelab_topology::plan::NodeId;

use edgelab_topology::yaml::{Map, Value};

use super::probes::header_name;
use super::{Reader, filled, optional};
use crate::{Bounds, Claim, Reference};

/// Up to here, a float holds every whole number.
const MAX_FIGURE: f64 = 9e15;
/// Each costs a run of the model.
const MAX_ROUND_TRIPS: usize = 16;

/// One that a probe can record. No response would be counted for any other.
pub(super) fn label_value(label: &str, value: Value) -> Option<String> {
    if label == "status" {
        return value.integer(100..=999_u16).map(|status| status.to_string());
    }
    let fits = |text: &str| {
        (1..=MAX_LABEL_CHARS).contains(&text.chars().count()) && !text.contains(|c: char| c.is_control() && c != '\t')
    };
    let what = format_args!("a label's value of 1 to {MAX_LABEL_CHARS} characters, with no control character");
    value.convert(what, |text| fits(text).then(|| text.to_owned()))
}

pub(super) fn label_total(value: Value) -> Option<Claim> {
    let map = filled(value, &["label", "value", "at_least", "at_most"])?;
    let label = map.require("label").and_then(header_name);
    let text = map.require("value").and_then(|text| label_value(label.as_deref()?, text));
    let bounds = inclusive(map, |count| count.integer(0..=u32::MAX as usize));
    Some(Claim::LabelTotal(label?, text?, bounds?))
}

pub(super) fn figure_max(value: Value) -> Option<Claim> {
    let map = filled(value, &["figure", "at_least", "at_most"])?;
    let figure = map.require("figure").and_then(header_name);
    let bounds = inclusive(map, |number| number.number(-MAX_FIGURE..=MAX_FIGURE));
    Some(Claim::FigureMax(figure?, bounds?))
}

fn inclusive<T: PartialOrd>(map: Map, read: impl Fn(Value) -> Option<T>) -> Option<Bounds<T>> {
    let [low, high] = ["at_least", "at_most"].map(|key| optional(map, key, &read));
    match (low?, high?) {
        (None, None) => map.value().reject("give it `at_least`, `at_most` or both"),
        (Some(low), Some(high)) if low > high => map.value().reject("`at_least` is more than `at_most`"),
        (low, high) => Some(Bounds { low, high }),
    }
}

impl Reader {
    pub(super) fn p50_excess(&self, value: Value) -> Option<Claim> {
        let map = filled(value, &["over", "times", "round_trips", "above", "below"])?;
        let probe = map.require("over").and_then(|value| self.probe_name(value));
        let times = map.get("times").map_or(Some(1.0), |value| value.number(0.0..=1e6));
        let round_trips = optional(map, "round_trips", |list| match list.list().get(MAX_ROUND_TRIPS) {
            Some(extra) => extra.reject(format_args!("this list passes the limit of {MAX_ROUND_TRIPS} items")),
            None => list.list_of(|ends| self.round_trip(ends)),
        });
        let [low, high] = ["above", "below"].map(|key| optional(map, key, Value::duration));
        let reference = Reference { probe: probe?, times: times?, round_trips: round_trips?.unwrap_or_default() };
        match (low?, high?) {
            (None, None) => value.reject("give it `above`, `below` or both"),
            (Some(low), Some(high)) if low >= high => value.reject("`above` is not less than `below`"),
            (low, high) => Some(Claim::P50Excess(reference, Bounds { low, high })),
        }
    }

    /// There and back between two nodes. A PoP stands for its servers.
    fn round_trip(&self, value: Value) -> Option<(String, Duration)> {
        let (from, to) = value.convert("two PoPs or nodes, as in `lhr:core`", |text| text.split_once(':'))?;
        let plan = self.plan.as_ref()?;
        let find = |name: &str| {
            let node = plan.find_node(name.trim());
            let node = node.or_else(|| value.reject(format_args!("there is no PoP or node `{name}`")))?;
            let server = plan.pops.iter().find(|pop| pop.router == node).and_then(|pop| pop.servers.first());
            Some((&plan[node].name, *server.unwrap_or(&node)))
        };
        let ((from, here), (to, there)) = (find(from)?, find(to)?);
        let model = Model::new(plan);
        match model.path(here, there).zip(model.path(there, here)) {
            Some((out, back)) => Some((format!("{from}:{to}"), out.delay + back.delay)),
            None => value.reject(format_args!("there is no route between `{from}` and `{to}`")),
        }
    }

    /// A line compares `probe` with `other` at each client that it covers, so each must send both.
    pub(super) fn check_pair(&self, line: Value, probe: &Name, other: &Name, client: Option<NodeId>) -> Option<()> {
        let clients = |name| self.probes.iter().find(|(own, _)| own.as_ref() == Some(name))?.1.as_ref();
        let (ours, theirs) = (clients(probe)?, clients(other)?);
        match ours.iter().find(|&id| client.is_none_or(|client| client == *id) && !theirs.contains(id)) {
            _ if probe == other => line.reject(format_args!("this line compares `{probe}` with itself")),
            Some(&id) => {
                line.reject(format_args!("`{}` sends no `{other}` to compare with", self.plan.as_ref()?[id].name))
            }
            None => Some(()),
        }
    }
}
