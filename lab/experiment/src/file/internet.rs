//! What an experiment on a whole Internet cannot have. Its users are followed by their routes, and send nothing.

use edgelab_model::internet::why_out_of_reach;
use edgelab_topology::internet::Internet;
use edgelab_topology::yaml::{Map, Value};

use super::reader::Parts;
use crate::Variant;

/// The keys of a probe that say which address is followed, and how often.
const PROBE_KEYS: [&str; 7] = ["name", "protocol", "every", "prefix", "family", "from", "query"];
/// Each of them may have to follow every user.
const MAX_LOOKS: u32 = 20_000;

pub(super) fn check(file: Map, parts: &Parts, variant: &Variant, internet: &Internet) {
    for (written, set) in parts.probes.into_iter().flat_map(Value::list).zip(&variant.probes) {
        let is_for_some = |key: Value, value: Value| key.is("from") && !value.is("all");
        let entries = written.entries().into_iter();
        for (key, _) in
            entries.filter(|&(key, value)| !PROBE_KEYS.iter().any(|it| key.is(it)) || is_for_some(key, value))
        {
            let key_name = key.as_text().unwrap_or_default();
            key.error(format_args!(
                "`{key_name}` has no effect on an `internet`, where a probe follows every user's routes"
            ));
        }
        if set.series.count > MAX_LOOKS {
            let looks = set.series.count;
            written.error(format_args!(
                "this would look at every user {looks} times in a trial, and the limit is {MAX_LOOKS}"
            ));
        }
    }
    for (written, step) in parts.steps.into_iter().flat_map(Value::list).zip(&variant.steps) {
        step.fault()
            .and_then(|fault| why_out_of_reach(fault, &variant.plan, internet))
            .inspect(|why| written.error(why));
    }
    if variant.steps.is_empty() {
        file.value().error("an experiment on an `internet` needs `steps`; `edgelab predict` gives its catchment");
    }
    if variant.plan.dns.is_some() {
        parts
            .topology
            .inspect(|value| value.error("an Internet's users look up no names, so `dns` steering needs a slice"));
    }
    file.get("warm_up")
        .inspect(|value| value.error("`warm_up` has no effect on an `internet`, whose users send nothing"));
}
