//! Starting a Worker once, so that one that cannot start never reaches a server.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use edgelab_bundle::feed::{Feed, Order, Refusal};
use edgelab_bundle::{Binding, Code, Version};
use tokio::process::Command;

use crate::{Built, Error};

/// The runtime holds a script to a far shorter limit. This one is for a process that is stuck.
const PATIENCE: Duration = Duration::from_secs(60);

/// The program with the runtime in it, which is beside this one.
pub fn edge_node() -> io::Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("edge-node"))
}

impl Built {
    /// Runs the script's global scope in a process of its own. Gives what goes into [`Bundle::code`](edgelab_bundle::Bundle::code).
    pub async fn check(&self) -> Result<Vec<Code>, Error> {
        if !self.bundle.has_script() {
            return Ok(Vec::new());
        }
        let failed = |cause: io::Error| Error::Failed(format!("cannot run `edge-node check`: {cause}"));
        let (mut feed, input) = Feed::new().map_err(failed)?;
        let program = edge_node().map_err(failed)?;
        let mut process = Command::new(program).arg("check").stdin(input).kill_on_drop(true).spawn().map_err(failed)?;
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
