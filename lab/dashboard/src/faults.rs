//! The faults in force, as the page lists and draws them.

use std::collections::BTreeSet;

use edgelab_base::Name;
use edgelab_topology::Plan;
use edgelab_topology::fault::{FaultState, InForce, Part};
use serde::Serialize;

use crate::world;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shown {
    pub words: String,
    pub restore: String,
    pub nodes: BTreeSet<Name>,
    pub links: Vec<String>,
}

impl Shown {
    pub fn all(faults: &FaultState, plan: &Plan) -> Vec<Self> {
        faults.in_force().iter().map(|held| Self::of(held, faults, plan)).collect()
    }

    fn of(InForce { fault, effects }: &InForce, faults: &FaultState, plan: &Plan) -> Self {
        let restores_others = faults.clone().apply(plan, &fault.restore()).iter().any(|it| !effects.contains(it));
        let parts = Vec::from_iter(effects.iter().map(|effect| effect.part()));
        let nodes = parts.iter().filter_map(|part| part.node());
        let named = plan.find_node(&fault.target.describe(plan));
        let links = world::links(plan).filter(|&(link, [a, b], _)| {
            [Part::Link(link), Part::Session((a, b)), Part::Session((b, a))].iter().any(|part| parts.contains(part))
        });
        Self {
            words: fault.describe(plan),
            restore: if restores_others { fault.lift() } else { fault.restore() }.describe(plan),
            nodes: nodes.chain(named).map(|node| plan[node].name.clone()).collect(),
            links: links.map(|(link, ..)| link.describe(plan)).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use edgelab_topology::Source;
    use edgelab_topology::fault::Fault;

    use super::*;

    fn after(faults: &str) -> Vec<Shown> {
        let tiny = Source::new("tiny.yaml", include_str!("../../../topology/examples/tiny.yaml").into());
        let (plan, mut state) = (edgelab_model::load(&tiny).unwrap(), FaultState::default());
        faults.split("; ").for_each(|words| _ = state.apply(&plan, &Fault::parse(words, &plan).unwrap()));
        Shown::all(&state, &plan)
    }

    #[test]
    fn each_comes_with_the_words_that_undo_it() {
        let faults = ["freeze lhr-1", "flap lhr 1s", "shutdown lhr:atlantic", "announce 192.0.2.0/25 from atlantic"];
        for words in faults {
            assert_eq!(after(&format!("{words}; {}", after(words)[0].restore)), []);
        }
        let all = faults.join("; ");
        for shown in after(&all) {
            let left = after(&format!("{all}; {}", shown.restore));
            assert!(left.len() == faults.len() - 1 && left.iter().all(|it| it.words != shown.words), "{shown:?}");
        }
    }

    #[test]
    fn a_partly_restored_fault_names_only_what_it_still_holds() {
        let nodes = after("crash lhr; restore lhr-1").remove(0).nodes;
        assert_eq!(Vec::from_iter(nodes.iter().map(|name| &**name)), ["lhr", "lhr-2", "lhr-3"]);
    }
}
