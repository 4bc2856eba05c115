//! Giving each trial the same data to start from: empty stores, and then what its set-up requests put there.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use edgelab_base::Timestamp;
use edgelab_bundle::Binding;
use edgelab_control::{Lab, socket};
use edgelab_probe::Response;
use edgelab_state::data;
use http::Request;
use http_body_util::BodyExt;

use crate::{Action, SetupRequest, Variant};

/// How long the stores may take to be emptied, and a set-up request to succeed.
const PATIENCE: Duration = Duration::from_secs(15);
const BETWEEN_TRIES: Duration = Duration::from_millis(200);
const MAX_CHARS_QUOTED: usize = 200;

impl SetupRequest {
    /// A restored PoP can be routed to before it reaches the stores again, so a server's error is tried again.
    pub(crate) async fn make(&self, lab: &Lab) -> Result<()> {
        let deadline = Timestamp::now() + PATIENCE;
        loop {
            let is_last = Timestamp::now() >= deadline;
            match edgelab_probe::request(lab, self.client, self.target.clone(), PATIENCE / 3).await {
                Ok(Response { status: ..400, .. }) => return Ok(()),
                Ok(Response { status, body, .. }) if status < 500 || is_last => {
                    let text = String::from_iter(String::from_utf8_lossy(&body).trim().chars().take(MAX_CHARS_QUOTED));
                    bail!("it was answered with status {status}: {}", text.escape_debug());
                }
                Err(error) if is_last => return Err(error),
                _ => tokio::time::sleep(BETWEEN_TRIES).await,
            }
        }
    }
}

/// `variant`, with KV namespaces that no other attempt has used. Emptying the core does not reach the servers' caches,
/// which would otherwise have to be waited out.
pub(crate) fn with_own_namespaces(variant: &Variant, attempt: u32) -> Variant {
    let mut variant = variant.clone();
    let later = variant.steps.iter_mut().filter_map(|step| match &mut step.action {
        Action::Deploy { bundle, .. } => Some(bundle),
        Action::Fault(_) => None,
    });
    for bundle in variant.workers.iter_mut().chain(later) {
        for binding in Arc::make_mut(bundle).bindings.values_mut() {
            if let Binding::Kv { namespace } = binding {
                *namespace = format!("{namespace}-{attempt}");
            }
        }
    }
    variant
}

/// Removes whatever `last` stored.
pub(crate) async fn empty_stores(lab: &Lab, last: &Variant) -> Result<()> {
    let mut bindings = last.bundles().flat_map(|bundle| bundle.bindings.values());
    if bindings.any(|binding| binding.store().is_some()) || last.bundles().any(|bundle| !bundle.classes.is_empty()) {
        let reset = tokio::time::timeout(PATIENCE, reset(lab)).await;
        reset.context("the core did not answer").flatten().context("cannot empty the stores between trials")?;
    }
    Ok(())
}

async fn reset(lab: &Lab) -> Result<()> {
    let core = socket::connect(&lab.state, "core", data::SOCKET).await?;
    let (head, body) = edge_http::send(core, Request::post("/reset").body(Default::default())?).await?.into_parts();
    let reason = body.collect().await.map_err(|error| anyhow!(error))?.to_bytes();
    ensure!(head.status.is_success(), "{}", String::from_utf8_lossy(&reason));
    Ok(())
}
