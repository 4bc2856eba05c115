//! Taking a trial's steps on schedule.

use std::cell::RefCell;

use anyhow::{Context, Result};
use edge_deployments::client;
use edgelab_base::{Name, Timestamp};
use edgelab_bundle::Bundle;
use edgelab_control::Lab;
use edgelab_control::event::{Event, What};
use futures::channel::mpsc;
use futures::{StreamExt, TryStreamExt};

use crate::{Action, Deployed, Lateness, Step};

/// What a trial's steps did.
pub(crate) struct Taken {
    /// When each began, and when it was in force.
    pub events: Vec<Event>,
    pub deployed: Vec<Deployed>,
    pub late: Lateness,
}

/// A fault is in force before the next step begins. A deployment goes on beside the later steps, since it
/// waits for the farthest server, and longer for one that is cut off.
pub(crate) async fn take(lab: &Lab, steps: &[Step], start: Timestamp) -> Result<Taken> {
    let events = RefCell::new(Vec::new());
    let note = |step: &Step, what: fn(String) -> What| {
        let node = step.fault().map_or("core".into(), |fault| fault.target.describe(&lab.plan));
        events.borrow_mut().push(Event { at: Timestamp::now(), node, what: what(step.describe(&lab.plan)) });
    };
    let (begin, begun) = mpsc::unbounded();
    let schedule = async move {
        let mut delays = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            if index == 0 || steps[index - 1].at != step.at {
                let due = start + step.at;
                tokio::time::sleep(due.since(Timestamp::now())).await;
                delays.push(Timestamp::now().since(due));
            }
            match &step.action {
                Action::Fault(fault) => {
                    note(step, |step| What::Fault { step });
                    lab.apply(fault).await.with_context(|| format!("cannot {}", step.describe(&lab.plan)))?;
                    note(step, |step| What::FaultApplied { step });
                }
                Action::Deploy { bundle, canary } => {
                    note(step, |step| What::Deploy { step });
                    begin.unbounded_send((index, Bundle::clone(bundle), canary.clone())).ok();
                }
            }
        }
        anyhow::Ok(Lateness::of(delays))
    };
    let deploy = async |(step, bundle, canary): (usize, Bundle, Option<Name>)| {
        let name = bundle.name.clone();
        let rollout = match canary {
            Some(pop) => client::deploy_canary(lab, bundle, &pop).await,
            None => client::deploy(lab, bundle).await,
        };
        let rollout = rollout.with_context(|| format!("cannot deploy `{name}`"))?;
        let live = rollout.live.iter().map(|live| (live.server.to_string(), live.after)).collect();
        Ok(Deployed { step, live })
    };
    let (late, deployed) = tokio::try_join!(schedule, begun.map(deploy).buffered(steps.len().max(1)).try_collect())?;
    Ok(Taken { events: events.into_inner(), deployed, late })
}
