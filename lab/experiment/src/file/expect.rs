//! The `expect` key.

use edge_xdp_shared::Verdict;
use edgelab_base::Name;
use edgelab_probe::Handshake;
use edgelab_topology::plan::{NodeId, Role};
use edgelab_topology::yaml::Value;

use super::bounds::{figure_max, label_total, label_value};
use super::probes::header_name;
use super::{Reader, evidence, filled, optional};
use crate::{Claim, Expectation, Variant};

/// Those that say what a line covers, and then its claims.
const KEYS: &[&str] = &[
    "variant",
    "client",
    "probe",
    "step",
    "pop",
    "outage_below",
    "outage_above",
    "moved_below",
    "lost_at_most",
    "spanning_at_least",
    "rollout_overhead_below",
    "failed_at_most",
    "failed_at_least",
    "broken_at_most",
    "broken_at_least",
    "failures_only_on",
    "failures_only_with",
    "servers_at_least",
    "rebinds_at_least",
    "p50_below",
    "p50_above",
    "p99_below",
    "p50_excess",
    "stale_at_most",
    "stale_at_least",
    "staleness_below",
    "figure_max",
    "label_total",
    "label_seen",
    "label_at_end",
    "served_by",
    "handshake",
    "counter_rises",
];
const CLAIMS: &[&str] = KEYS.split_at(4).1;

/// A line, once for each variant that it covers, and checked against that variant. `sound` has those of the
/// `variants` that have no fault.
pub(super) fn line(value: Value, variants: &[Reader], sound: &[Option<Variant>]) -> Option<Vec<Expectation>> {
    let map = filled(value, KEYS)?;
    if CLAIMS.iter().all(|key| map.get(key).is_none()) && value.file_is_sound() {
        value.error(format_args!("this line expects nothing; give it one of: {}", CLAIMS.join(", ")));
    }
    let named = |name: Value| {
        let found = variants.iter().find(|variant| name.is(&variant.name));
        found.or_else(|| name.unknown("variant", variants.iter().map(|variant| &*variant.name)))
    };
    let covered = map.get("variant").map_or(Some(variants.iter().collect()), |names| names.list_of(named))?;
    if covered.is_empty() {
        return value.reject("this line covers no variant");
    }
    let read = |reader: &Reader| {
        let expectation = reader.expectation(value)?;
        let variant = sound.iter().flatten().find(|variant| variant.name == reader.name)?;
        evidence::check(value, &expectation, variant, reader.duration?).map(|()| expectation)
    };
    let expectations: Vec<_> = covered.into_iter().map(read).collect();
    expectations.into_iter().collect()
}

fn one_of<'a>(value: Value, kind: &str, names: impl Iterator<Item = &'a Name> + Clone) -> Option<Name> {
    let found = names.clone().find(|name| value.is(name)).cloned();
    found.or_else(|| value.unknown(kind, names.map(|name| &**name)))
}

fn label(value: Value) -> Option<(String, String)> {
    let entries = if value.is_map() { value.entries() } else { Vec::new() };
    let [(name, text)] = entries[..] else {
        return value.expected("one label and its value, as in `{ x-version: v2 }`");
    };
    let name = header_name(name)?;
    label_value(&name, text).map(|text| (name, text))
}

impl Reader {
    pub(super) fn probe_name(&self, value: Value) -> Option<Name> {
        let names: Vec<&Name> = self.probes.iter().map(|(name, _)| name.as_ref()).collect::<Option<_>>()?;
        one_of(value, "probe", names.into_iter())
    }

    fn expectation(&self, value: Value) -> Option<Expectation> {
        let map = value.map(KEYS)?;
        let client = optional(map, "client", |value| self.client(value));
        let probe = optional(map, "probe", |value| self.probe_name(value));
        let claims: Vec<_> = CLAIMS.iter().filter_map(|key| Some(self.claim(key, map.get(key)?))).collect();
        let claims = claims.into_iter().collect::<Option<Vec<_>>>()?;
        if let Some(step) = map.get("step").filter(|_| !claims.iter().all(Claim::is_about_a_step)) {
            return step.reject("this line also claims something of the whole trial; give that a line without `step`");
        }
        let step = match self.steps.len().checked_sub(1) {
            Some(last) => optional(map, "step", |value| value.integer(0..=last)),
            None if claims.iter().any(Claim::is_about_a_step) => {
                value.reject("this line is about what follows a step, and there are no `steps`")
            }
            None => Some(None),
        };

        let (plan, client, probe) = (self.plan.as_ref()?, client?, probe?);
        let deploys = self
            .steps
            .iter()
            .enumerate()
            .any(|(index, &deploys)| deploys && step.flatten().is_none_or(|step| step == index));
        if let Some(claim) = map.get("rollout_overhead_below").filter(|_| !deploys) {
            return claim.reject("this line covers no step with a `deploy`");
        }
        claims.iter().try_for_each(|claim| self.check_recorded(value, claim, probe.as_ref(), client))?;
        let mut probes = self.probes.iter().filter(|(name, _)| probe.is_none() || *name == probe);
        if let Some(id) = client
            && !probes.any(|(_, clients)| clients.as_ref().is_none_or(|clients| clients.contains(&id)))
        {
            return value.reject(format_args!("`{}` sends no such probe: it is not in `from`", plan[id].name));
        }
        let client = client.map(|id| plan[id].name.clone());
        Some(Expectation { variant: self.name.clone(), client, probe, step: step?, claims })
    }

    /// Whether the probes that a line covers record what one of its claims is about.
    fn check_recorded(&self, line: Value, claim: &Claim, probe: Option<&Name>, client: Option<NodeId>) -> Option<()> {
        let covered = self.recorded.iter().filter_map(|(name, recorded)| Some((name.as_ref()?, recorded)));
        let mut covered = covered.filter(|&(name, _)| probe.is_none_or(|probe| probe == name));
        let why = match claim {
            Claim::LabelSeen(label, _)
            | Claim::LabelAtEnd(label, _)
            | Claim::LabelTotal(label, ..)
            | Claim::FailuresOnlyWith(label, _) => covered
                .find(|(_, recorded)| !recorded.labels.contains(label))
                .map(|(name, _)| format!("probe `{name}` does not have `{label}` among its `labels`")),
            Claim::FigureMax(figure, _) => covered
                .find(|(_, recorded)| !recorded.figures.contains(figure))
                .map(|(name, _)| format!("probe `{name}` does not have `{figure}` among its `figures`")),
            Claim::StaleAtMost(_) | Claim::StaleAtLeast(_) | Claim::StalenessBelow(_) => covered
                .find(|(name, _)| !self.readers.contains(name))
                .map(|(name, _)| format!("probe `{name}` has no `reads`, so its staleness is not measured")),
            Claim::P50Excess(reference, _) => match probe {
                Some(probe) => return self.check_pair(line, probe, &reference.probe, client),
                None => Some("`p50_excess` needs a `probe`".into()),
            },
            _ => None,
        };
        why.map_or(Some(()), |why| line.reject(why))
    }

    fn claim(&self, key: &str, value: Value) -> Option<Claim> {
        let (plan, count) = (self.plan.as_ref(), || value.integer(0..=u32::MAX as usize));
        match key {
            "pop" => one_of(value, "PoP", plan?.pops.iter().map(|pop| &pop.name)).map(Claim::Pop),
            "outage_below" => value.duration().map(Claim::OutageBelow),
            "outage_above" => value.duration().map(Claim::OutageAbove),
            "moved_below" => value.duration().map(Claim::MovedBelow),
            "lost_at_most" => count().map(Claim::LostAtMost),
            "spanning_at_least" => count().map(Claim::SpanningAtLeast),
            "failed_at_most" => count().map(Claim::FailedAtMost),
            "failed_at_least" => count().map(Claim::FailedAtLeast),
            "broken_at_most" => count().map(Claim::BrokenAtMost),
            "broken_at_least" => count().map(Claim::BrokenAtLeast),
            "failures_only_on" => {
                let servers = plan?.nodes.iter().filter(|node| matches!(node.role, Role::Server { .. }));
                one_of(value, "server", servers.map(|server| &server.name)).map(Claim::FailuresOnlyOn)
            }
            "failures_only_with" => label(value).map(|(name, value)| Claim::FailuresOnlyWith(name, value)),
            "servers_at_least" => count().map(Claim::ServersAtLeast),
            "rebinds_at_least" => count().map(Claim::RebindsAtLeast),
            "p50_below" => value.duration().map(Claim::P50Below),
            "p50_above" => value.duration().map(Claim::P50Above),
            "p99_below" => value.duration().map(Claim::P99Below),
            "rollout_overhead_below" => value.duration().map(Claim::RolloutOverheadBelow),
            "p50_excess" => self.p50_excess(value),
            "stale_at_most" => count().map(Claim::StaleAtMost),
            "stale_at_least" => count().map(Claim::StaleAtLeast),
            "staleness_below" => value.duration().map(Claim::StalenessBelow),
            "figure_max" => figure_max(value),
            "label_total" => label_total(value),
            "label_seen" => label(value).map(|(name, value)| Claim::LabelSeen(name, value)),
            "label_at_end" => label(value).map(|(name, value)| Claim::LabelAtEnd(name, value)),
            "served_by" => {
                let sites =
                    plan?.nodes.iter().filter(|node| matches!(node.role, Role::PopRouter { .. } | Role::Origin { .. }));
                one_of(value, "PoP or origin", sites.map(|site| &site.name)).map(Claim::ServedBy)
            }
            "handshake" => {
                let kinds = [("full", Handshake::Full), ("resumed", Handshake::Resumed), ("early", Handshake::Early)];
                value.choice("kind of handshake", &kinds).map(Claim::Handshake)
            }
            "counter_rises" => value
                .choice("counter", &Verdict::ALL.map(|verdict| (verdict.name(), verdict.name())))
                .map(Claim::CounterRises),
            _ => unreachable!("every key of a claim has an arm"),
        }
    }
}
