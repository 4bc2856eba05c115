//! Starting a Worker once, so that one that cannot start never reaches a server.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use edgelab_bundle::feed::{Feed, Order, Receipt, Refusal};
use edgelab_bundle::{Binding, Bundle, Code, Version};
use tokio::process::{Child, Command};

use crate::{Built, Error};

/// The runtime holds a script to a far shorter limit. This one is for a process that is stuck.
const PATIENCE: Duration = Duration::from_secs(60);

/// The program with the runtime in it, which is beside this one.
pub fn edge_node() -> io::Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("edge-node"))
}

fn start_checker() -> io::Result<(Feed<Order, Receipt>, Child)> {
    let (feed, input) = Feed::new()?;
    Ok((feed, Command::new(edge_node()?).arg("check").stdin(input).kill_on_drop(true).spawn()?))
}

fn failed(cause: io::Error) -> Error {
    Error::Failed(format!("cannot run `edge-node check`: {cause}"))
}

/// Gives each the code that `deploy` would ship with it. Those that were one stay one.
pub async fn compile(bundles: Vec<&mut Arc<Bundle>>) -> Result<(), Error> {
    if bundles.is_empty() {
        return Ok(());
    }
    let (mut feed, _process) = start_checker().map_err(failed)?;
    let mut done: Vec<(Arc<Bundle>, Arc<Bundle>)> = Vec::new();
    for bundle in bundles.into_iter().filter(|bundle| bundle.has_script()) {
        let compiled = match done.iter().find(|(plain, _)| Arc::ptr_eq(plain, bundle)) {
            Some((_, compiled)) => compiled.clone(),
            None => {
                Bundle { code: feed.compile(bundle.clone()).await.map_err(failed)?, ..Bundle::clone(bundle) }.into()
            }
        };
        done.push((std::mem::replace(bundle, compiled.clone()), compiled));
    }
    Ok(())
}

impl Built {
    /// Runs the script's global scope in a process of its own. Gives what goes into [`Bundle::code`].
    pub async fn check(&self) -> Result<Vec<Code>, Error> {
        if !self.bundle.has_script() {
            return Ok(Vec::new());
        }
        let (mut feed, mut process) = start_checker().map_err(failed)?;
        let bundle = Arc::new(self.bundle.clone());
        let checked = async {
            Ok::<_, io::Error>(match feed.order(&Order::Try { version: Version(1), bundle: bundle.clone() }).await? {
                Ok(()) => Ok(feed.compile(bundle).await?),
                Err(refusal) => Err(refusal),
            })
        };
        match tokio::time::timeout(PATIENCE, checked).await {
            Ok(Ok(receipt)) => {
                receipt.map_err(|refusal| Error::BadInput(self.source_map.explain(&self.without_secrets(refusal))))
            }
            Ok(Err(_)) => {
                drop(feed);
                let status = process.wait().await.map_err(failed)?;
                Err(Error::BadInput(format!(
                    "{}: the runtime ended while the script was starting ({status}); \
                     its global scope may need too much time or memory",
                    self.source_map.main()
                )))
            }
            Err(elapsed) => Err(failed(elapsed.into())),
        }
    }

    /// What a script throws can quote a secret, as the errors of `JSON.parse` and `new URL` do.
    fn without_secrets(&self, mut refusal: Refusal) -> Refusal {
        for (name, binding) in &self.bundle.bindings {
            if let Binding::Secret { value } = binding
                && !value.is_empty()
            {
                refusal.message = refusal.message.replace(value, &format!("[the secret {name}]"));
            }
        }
        refusal
    }
}
