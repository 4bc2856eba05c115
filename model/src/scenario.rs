//! What to predict, as the user names it, and the conditions that follow from it.

use std::collections::BTreeMap;
use std::net::IpAddr;

use edgelab_base::Name;
use edgelab_base::suggest::did_you_mean;
use edgelab_topology::demand::Strain;
use edgelab_topology::fault::{Fault, FaultState, MAX_PREPEND};
use edgelab_topology::plan::{Plan, Prefix};
use edgelab_topology::yaml::quote;
use ipnet::IpNet;

use super::conditions::Conditions;

/// What to predict.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scenario {
    /// The prefix's name. By default, the Plan's first.
    pub prefix: Option<String>,
    /// Whether it is about the prefix's IPv6 address, and not its first.
    pub ipv6: bool,
    /// A running lab's faults, which come before all that follow here.
    pub in_force: FaultState,
    /// PoPs whose servers have all withdrawn.
    pub without: Vec<String>,
    /// PoPs that announce this many more copies of their ASN than the file says.
    /// As with the fault, a PoP's last count replaces any before it.
    pub prepend: Vec<(String, u8)>,
    /// In the words of `edgelab fault`. They follow the above, in order.
    pub faults: Vec<String>,
    /// The text of each `bird:` file, by its path as the topology writes it.
    pub bird_files: BTreeMap<String, String>,
}

/// A scenario that the lab cannot be in.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadScenario(pub(super) String);

impl Scenario {
    /// The prefix that the scenario is about.
    pub fn prefix<'a>(&self, plan: &'a Plan) -> Result<&'a Prefix, BadScenario> {
        let name = self.prefix.as_deref().or(plan.prefixes.first().map(|first| &*first.name)).unwrap_or_default();
        find(plan, "prefix", name, &plan.prefixes, |prefix| &prefix.name)
    }

    /// Whether the file or a fault says anything of load.
    pub fn has_load(&self, plan: &Plan) -> Result<bool, BadScenario> {
        Ok(Strain::of(&self.faults(plan)?).matters(plan))
    }

    pub(super) fn address(&self, plan: &Plan) -> Result<IpAddr, BadScenario> {
        let prefix = self.prefix(plan)?;
        let address = prefix.addresses().find(|address| address.is_ipv6() || !self.ipv6);
        address.ok_or_else(|| BadScenario(format!("the prefix `{}` has no IPv6 net", prefix.name)))
    }

    pub(super) fn faults(&self, plan: &Plan) -> Result<FaultState, BadScenario> {
        let pop = |name: &str| find(plan, "PoP", name, &plan.pops, |pop| &pop.name);
        let mut words = Vec::new();
        for name in &self.without {
            words.push(format!("withdraw {}", pop(name)?.name));
        }
        for (name, times) in &self.prepend {
            words.push(format!("prepend {} {times}", pop(name)?.name));
            if *times > MAX_PREPEND {
                return Err(BadScenario(format!("a PoP prepends up to {MAX_PREPEND} times, not {times}")));
            }
        }
        let mut faults = self.in_force.clone();
        for words in words.iter().chain(&self.faults) {
            faults.apply(plan, &Fault::parse(words, plan).map_err(|bad| refusal(words, &bad.to_string()))?);
        }
        Ok(faults)
    }

    pub(super) fn conditions(&self, plan: &Plan) -> Result<Conditions, BadScenario> {
        let faults = self.faults(plan)?;
        let mut conditions = Conditions::of(&faults).map_err(|(fault, why)| refusal(&fault.describe(plan), why))?;
        for (router, node) in plan.each_node() {
            let text = node.bird.as_ref().and_then(|path| self.bird_files.get(path));
            conditions.files_nets.extend(text.into_iter().flat_map(|text| nets_in(text)).map(|net| (router, net)));
        }
        Ok(conditions)
    }
}

pub(super) fn refusal(fault: &str, why: &str) -> BadScenario {
    BadScenario(format!("cannot predict {}: {why}", quote(fault)))
}

/// Every net that a BIRD configuration spells out. It has no other way to make a route to one.
fn nets_in(config: &str) -> Vec<IpNet> {
    let code: Vec<&str> = config.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
    let code = code.join(" ").split('/').map(str::trim).collect::<Vec<_>>().join("/");
    let words = code.split(|letter: char| !letter.is_ascii_hexdigit() && !".:/".contains(letter));
    words.filter_map(|word| word.parse().ok()).collect()
}

fn find<'a, T>(
    plan: &Plan,
    kind: &str,
    name: &str,
    among: &'a [T],
    name_of: fn(&T) -> &Name,
) -> Result<&'a T, BadScenario> {
    among.iter().find(|item| name_of(item).eq_ignore_ascii_case(name)).ok_or_else(|| {
        let hint = did_you_mean(name, among.iter().map(|item| &**name_of(item)));
        BadScenario(format!("lab `{}` has no {kind} {}{hint}", plan.name, quote(name)))
    })
}
