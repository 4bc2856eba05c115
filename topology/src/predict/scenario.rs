//! What to predict, as the user names it, and the announcements that follow from it.

use super::routes::Origin;
use crate::fault::MAX_PREPEND;
use crate::plan::{Name, NodeId, Plan, Prefix};
use crate::suggest::did_you_mean;
use crate::yaml::quote;

/// What to predict.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scenario {
    /// The prefix's name. By default, the Plan's first.
    pub prefix: Option<String>,
    /// PoPs that have withdrawn it.
    pub without: Vec<String>,
    /// PoPs that announce this many more copies of their ASN than the file says.
    /// As with the fault, a PoP's last count replaces any before it.
    pub prepend: Vec<(String, u8)>,
}

/// A scenario that the lab cannot be in.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadScenario(String);

impl Scenario {
    /// The prefix that the scenario is about.
    pub fn prefix<'a>(&self, plan: &'a Plan) -> Result<&'a Prefix, BadScenario> {
        let name = self.prefix.as_deref().or(plan.prefixes.first().map(|first| &*first.name)).unwrap_or_default();
        find(plan, "prefix", name, &plan.prefixes, |prefix| &prefix.name)
    }

    /// The PoPs' routers that announce the prefix, and how.
    pub(super) fn origins<'a>(&self, plan: &'a Plan) -> Result<Vec<Origin<'a>>, BadScenario> {
        let router = |name: &str| find(plan, "PoP", name, &plan.pops, |pop| &pop.name).map(|pop| pop.router);
        let withdrawn: Vec<NodeId> = self.without.iter().map(|name| router(name)).collect::<Result<_, _>>()?;
        let mut prepends = Vec::new();
        for (name, times) in &self.prepend {
            prepends.push((router(name)?, *times));
            if *times > MAX_PREPEND {
                return Err(BadScenario(format!("a PoP prepends up to {MAX_PREPEND} times, not {times}")));
            }
        }
        let mut origins = Origin::all_of(plan, self.prefix(plan)?);
        origins.retain(|origin| !withdrawn.contains(&origin.router));
        for origin in &mut origins {
            origin.prepend += prepends.iter().rfind(|(router, _)| *router == origin.router).map_or(0, |last| last.1);
        }
        Ok(origins)
    }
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
