//! The requests about a running lab.

use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use edgelab_control::{Lab, fault};
use edgelab_topology::fault::Fault;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::actions;
use crate::forecast::{Forecast, is_chancy};
use crate::panels::Refusal;
use crate::view::View;

pub struct Live {
    pub lab: Arc<Lab>,
    /// The one that the clients probe.
    pub address: IpAddr,
    pub world: Bytes,
    pub views: watch::Sender<View>,
}

impl Live {
    pub async fn apply(&self, words: &str) -> Result<Value, Refusal> {
        let lab = self.lab.clone();
        let fault = Fault::parse(words, &lab.plan).map_err(Refusal::bad_input)?;
        let words = fault.describe(&lab.plan);
        // In a task of its own, so that a page that closes cannot leave it half done.
        let applied = tokio::spawn(async move { lab.apply(&fault).await });
        applied.await.map_err(Refusal::lab_failed)?.map_err(Refusal::lab_failed)?;
        Ok(json!({ "command": actions::command(&self.lab.plan.name, &words), "words": words }))
    }

    /// The clients that a fault would give another PoP, by the model.
    pub async fn preview(&self, words: &str) -> Result<Value, Refusal> {
        let lab = self.lab.clone();
        let fault = Fault::parse(words, &lab.plan).map_err(Refusal::bad_input)?;
        let faults = fault::in_force(&lab.state).map_err(Refusal::lab_failed)?;
        // A large lab's model takes a while, and the probes' samples must go on being read.
        let ask_model = move || {
            let before = Forecast::under(&lab.plan, faults);
            let mut after = before.clone();
            after.take(&lab.plan, &fault);
            let changed = before.clients.iter().zip(&after.clients).filter(|(old, new)| old.pop != new.pop);
            let moves = changed
                .filter(|(_, new)| new.unknown.is_none())
                .map(|(old, new)| json!({ "from": old.pop, "to": new }));
            let by_chance = after.faults.effects().any(is_chancy).then_some("a link flaps or loses frames");
            let doubt = by_chance.or(after.clients.iter().find_map(|it| it.unknown.as_deref()));
            json!({ "words": fault.describe(&lab.plan), "moves": Vec::from_iter(moves), "doubt": doubt })
        };
        tokio::task::spawn_blocking(ask_model).await.map_err(Refusal::lab_failed)
    }
}
