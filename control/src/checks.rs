//! What the health checkers of DNS steering have found.
//!
//! Each keeps its opinions in a file of its own, which the resolvers read. That stands for a DNS provider's
//! own network, which no fault of the lab touches.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use edgelab_base::{Name, Timestamp};
use edgelab_topology::dns;
use edgelab_topology::plan::NodeId;

use crate::{Error, Lab, Result};

/// Whether each PoP that one checker checks is up.
pub type Opinions = BTreeMap<Name, bool>;

const PATIENCE: Duration = Duration::from_secs(30);

fn file(lab: &Lab, checker: NodeId) -> PathBuf {
    lab.state.node(&lab.plan[checker].name).join("checks.json")
}

pub fn publish(lab: &Lab, checker: NodeId, opinions: &Opinions) -> Result<()> {
    Ok(lab.state.write(&file(lab, checker), serde_json::to_vec(opinions).expect("opinions are plain data"))?)
}

/// `None` until the checker has started.
fn read(lab: &Lab, checker: NodeId) -> Option<Opinions> {
    serde_json::from_slice(&fs::read(file(lab, checker)).ok()?).ok()
}

/// The checkers' verdict on a PoP.
pub fn is_healthy(lab: &Lab, pop: &Name) -> bool {
    let checkers = lab.plan.dns.iter().flat_map(|dns| &dns.checks.from);
    dns::is_healthy(checkers.filter_map(|&checker| read(lab, checker)?.remove(pop)))
}

/// Waits until every checker thinks that every PoP is up.
pub async fn await_all_up(lab: &Lab) -> Result<()> {
    let Some(dns::Steering { checks, .. }) = &lab.plan.dns else { return Ok(()) };
    let deadline = Timestamp::now() + PATIENCE + checks.timeout + checks.every * checks.failures.into();
    let lack = |checker| match read(lab, checker) {
        None => Some("its health checks for DNS steering have not started".to_owned()),
        Some(opinions) => opinions.iter().find(|(_, is_up)| !**is_up).map(|(pop, _)| {
            format!("`{pop}` fails its health checks for DNS steering, whose timeout is {:?}", checks.timeout)
        }),
    };
    while let Some((checker, reason)) = checks.from.iter().find_map(|&checker| Some((checker, lack(checker)?))) {
        if Timestamp::now() > deadline {
            return Err(Error::Refused { node: lab.plan[checker].name.to_string(), reason });
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}
