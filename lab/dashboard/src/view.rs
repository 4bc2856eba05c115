//! All that changes in a lab, as one value, and the updates that bring a page up to date with it.

use std::collections::VecDeque;
use std::sync::Arc;

use edgelab_control::event::What;
use edgelab_control::load::Level;
use futures::Stream;
use serde::Serialize;
use tokio::sync::watch;

use crate::actions::Action;
use crate::faults::Shown;
use crate::track::Reach;

#[derive(Clone, Default)]
pub struct View {
    pub now_ms: f64,
    pub clients: Vec<Client>,
    pub load: Vec<Level>,
    pub faults: Arc<Vec<Shown>>,
    pub actions: Arc<Vec<Action>>,
    pub events: Arc<VecDeque<Event>>,
    pub gone: Option<String>,
    /// Whether the lab has another Plan, which has views of its own.
    pub revised: bool,
}

#[derive(Clone, Serialize)]
pub struct Client {
    pub name: String,
    #[serde(flatten)]
    pub reach: Reach,
    pub path: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct Event {
    /// Rises by one with each.
    pub id: u64,
    pub at_ms: f64,
    pub node: String,
    #[serde(flatten)]
    pub what: What,
}

#[derive(Serialize)]
pub struct Update<'a> {
    now_ms: f64,
    clients: &'a [Client],
    load: &'a [Level],
    #[serde(skip_serializing_if = "Option::is_none")]
    faults: Option<&'a [Shown]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    actions: Option<&'a [Action]>,
    events: Vec<&'a Event>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gone: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    revised: bool,
}

/// A line of JSON for each new view. A slow page skips views, so nothing queues for it.
pub fn updates(views: watch::Receiver<View>) -> impl Stream<Item = String> {
    futures::stream::unfold((views, None::<View>), |(mut views, sent)| async move {
        match &sent {
            Some(View { gone: Some(_), .. } | View { revised: true, .. }) => return None,
            Some(_) => views.changed().await.ok()?,
            None => {}
        }
        let view = views.borrow_and_update().clone();
        let line = serde_json::to_string(&view.since(sent.as_ref())).expect("a view is plain data") + "\n";
        Some((line, (views, Some(view))))
    })
}

impl View {
    /// What a page that has had `sent` lacks.
    pub fn since(&self, sent: Option<&Self>) -> Update<'_> {
        let last_event = sent.and_then(|sent| sent.events.back()).map(|event| event.id);
        Update {
            now_ms: self.now_ms,
            clients: &self.clients,
            load: &self.load,
            faults: sent.is_none_or(|sent| sent.faults != self.faults).then_some(&self.faults[..]),
            actions: sent.is_none_or(|sent| sent.actions != self.actions).then_some(&self.actions[..]),
            events: self.events.iter().filter(|event| Some(event.id) > last_event).collect(),
            gone: self.gone.as_deref(),
            revised: self.revised,
        }
    }
}
