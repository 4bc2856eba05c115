//! Gives a serving process its Workers.

use std::io;
use std::sync::Arc;

use edge_deployments::Catalogue;
use edgelab_bundle::Version;
use edgelab_bundle::feed::{Feed, Order, Receipt};
use tokio::sync::watch;

/// Brings a new process up to date, lets it serve, and then passes on each change.
pub async fn keep_in_step(
    mut feed: Feed<Order, Receipt>,
    quarantined: &[Version],
    catalogue: &mut watch::Receiver<Arc<Catalogue>>,
    live: &watch::Sender<Version>,
) -> io::Result<()> {
    let mut given = catalogue.borrow_and_update().clone();
    let mut orders = changes(&Catalogue::default(), &given);
    orders.extend(quarantined.iter().map(|&version| Order::Quarantine { version }));
    orders.push(Order::Serve);
    let mut has_new_files = true;
    loop {
        if let Some((log, places)) = given.files.as_ref().filter(|_| has_new_files) {
            feed.give_files(log, places.clone()).await?;
        }
        for order in &orders {
            feed.order(order).await?.map_err(io::Error::other)?;
        }
        live.send_replace(given.head);
        catalogue.changed().await.map_err(io::Error::other)?;
        let wanted = catalogue.borrow_and_update().clone();
        orders = changes(&given, &wanted);
        let both = given.files.as_ref().zip(wanted.files.as_ref());
        has_new_files = both.is_none_or(|(old, new)| !Arc::ptr_eq(&old.0, &new.0) || old.1 != new.1);
        given = wanted;
    }
}

/// In the log's order, so that a Worker is never live before one that was deployed for it to call.
fn changes(old: &Catalogue, new: &Catalogue) -> Vec<Order> {
    let is_new = |name, bundle| old.workers.get(name).is_none_or(|(_, had)| !Arc::ptr_eq(had, bundle));
    let mut puts: Vec<_> = new.workers.iter().filter(|(name, (_, bundle))| is_new(*name, bundle)).collect();
    puts.sort_by_key(|(_, (version, _))| *version);
    let puts = puts.into_iter().map(|(_, (version, bundle))| Order::Put { version: *version, bundle: bundle.clone() });
    let gone = old.workers.keys().filter(|name| !new.workers.contains_key(*name));
    puts.chain(gone.map(|name| Order::Remove { name: name.clone() })).collect()
}
