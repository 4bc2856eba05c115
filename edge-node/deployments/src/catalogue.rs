//! What a server should serve.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::sync::Arc;

use edgelab_base::Name;
use edgelab_bundle::feed::Places;
use edgelab_bundle::{Bundle, Version};

use crate::record::Position;
use crate::secrets;
use crate::store::Store;

/// The Workers that one PoP serves, as of one version of the log.
#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    pub head: Version,
    pub workers: BTreeMap<Name, (Version, Arc<Bundle>)>,
    /// The log, and where the static files are in it, if there are any.
    pub files: Option<(Arc<File>, Places)>,
    /// Of those versions. After a rewind, the same number may be another record's.
    positions: BTreeMap<Version, Position>,
}

impl Catalogue {
    /// What `store` now holds for `pop`. It reads only the bundles that `self` lacks.
    pub(crate) async fn brought_up_to(&self, store: &Store, pop: &Name) -> io::Result<Self> {
        let history = store.history();
        let (mut workers, mut positions) = (BTreeMap::new(), BTreeMap::new());
        // A compacted log that was torn can lack a version's code until it has caught up.
        let whole = history.served().filter(|&(_, version)| history.outline(version).is_some());
        for (name, version) in whole.filter(|&(name, version)| history.served_at(pop, name) == Some(version)) {
            let position = store.position(version);
            let bundle = match self.workers.get(name) {
                Some((known, bundle)) if self.positions[known] == position => bundle.clone(),
                _ => {
                    let mut bundle = store.bundle(history.source(version)).await?;
                    secrets::bind(&mut bundle, store.secrets(name).await?);
                    Arc::new(bundle)
                }
            };
            workers.insert(name.clone(), (version, bundle));
            positions.insert(version, position);
        }
        let files = Some(store.files()).filter(|(_, places)| !places.is_empty());
        Ok(Self { head: history.head(), workers, files, positions })
    }
}
