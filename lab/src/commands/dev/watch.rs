//! Building a project again whenever it is saved.

use std::path::PathBuf;
use std::time::Duration;

use edgelab_project::{Built, Error, Options, Watched, build_watching};
use tokio::time::sleep;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// An editor's save is several steps, and a formatter may follow it.
const QUIET_TIME: Duration = Duration::from_millis(30);

pub struct Project {
    path: PathBuf,
    options: Options,
    watched: Watched,
}

impl Project {
    pub fn new(path: PathBuf, options: Options) -> Self {
        Self { path, options, watched: Watched::default() }
    }

    pub async fn build(&mut self) -> Result<Built, Error> {
        let (path, options) = (self.path.clone(), self.options.clone());
        let building = tokio::task::spawn_blocking(move || {
            let mut watched = Watched::default();
            (build_watching(&path, &options, &mut watched), watched)
        });
        let (outcome, watched) = building.await.map_err(|panic| Error::Failed(panic.to_string()))?;
        self.watched = watched;
        outcome
    }

    /// Returns once a file of the last build has changed, and the changes have stopped.
    pub async fn saved(&self) {
        let mut seen = self.watched.now();
        while seen == self.watched {
            sleep(POLL_INTERVAL).await;
            seen = self.watched.now();
        }
        loop {
            sleep(QUIET_TIME).await;
            if std::mem::replace(&mut seen, self.watched.now()) == seen {
                return;
            }
        }
    }
}
