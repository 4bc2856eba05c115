//! The log on a server.

use std::sync::Arc;

use edgelab_base::Timestamp;
use edgelab_bundle::Version;
use edgelab_control::Lab;
use edgelab_control::event::What;
use edgelab_topology::plan::NodeId;
use tokio::sync::watch;

use crate::node::Node;
use crate::record::Position;
use crate::replication::Event;
use crate::{Catalogue, Result, seed};

/// What a replica tells the rest of its server, and hears from it.
pub struct Channels {
    pub catalogue: watch::Sender<Arc<Catalogue>>,
    /// The head of the catalogue that is being served.
    pub live: watch::Receiver<Version>,
    /// Turns true, for good, once what is being served is new enough for the server to announce.
    pub fresh: watch::Sender<bool>,
}

/// Returns only if it cannot go on.
pub async fn run(lab: &Lab, server: NodeId, Channels { catalogue, mut live, fresh }: Channels) -> Result<()> {
    let name = &lab.plan[server].name;
    let pop = &lab.plan.pop_of(server).expect("a server is in a PoP").name;
    let mut node = Node::start(lab, server)?;
    let is_first_start = std::fs::remove_file(seed::first_start_marker(&lab.state, name)).is_ok();
    let (mut published, mut served) = (Position::default(), Position::default());
    // The version that it must serve before it announces, once that is known.
    let mut enough = Some(node.store.head().version).filter(|&head| is_first_start && head > Version(0));
    // False once a version may mean another bundle than it did.
    let mut same_log = true;
    loop {
        same_log &= !node.machine.is_rewound();
        if published != node.store.head() && !node.machine.is_rewound() {
            let known = catalogue.borrow().clone();
            catalogue.send_replace(known.brought_up_to(&node.store, pop).await?.into());
            (published, same_log) = (node.store.head(), true);
        }
        if node.machine.is_ready() {
            // The log can have become shorter since, by a rewind.
            enough = Some(enough.unwrap_or(published.version).min(published.version));
        }
        if !*fresh.borrow() && enough.is_some_and(|enough| node.machine.log().reach(served) >= enough) {
            node.events.record(What::ReplicaReady { version: served.version.0 });
            fresh.send_replace(true);
        }

        tokio::select! {
            input = node.next() => node.take(input).await?,
            Ok(()) = live.changed() => {
                let position = node.machine.log().at(*live.borrow_and_update());
                if let Some(position) = position.filter(|&position| same_log && position != served) {
                    served = position;
                    let now = Timestamp::now();
                    node.events.record_at(now, What::Live { version: served.version.0 });
                    node.handle(Event::Live { server: name.clone(), live: served, since: now }).await?;
                }
            }
        }
    }
}
