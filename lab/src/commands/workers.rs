//! `edgelab workers` and `versions`. They see only the log's entries, which hold no binding's value.

use std::collections::BTreeSet;
use std::time::SystemTime;

use anyhow::Result;
use edge_deployments::client;
use edge_deployments::history::{Action, History};
use edgelab_base::Name;
use edgelab_bundle::Version;
use serde::Serialize;

use super::deploy::{log_error, places, size, url};
use crate::context::{Context, bad_input, table};

#[derive(clap::Args)]
pub struct VersionsArgs {
    worker: Name,
}

/// One version of a Worker.
#[derive(Serialize)]
struct Row {
    name: Name,
    version: Version,
    action: &'static str,
    /// The version that a rollback, a promotion or a change of secrets serves.
    restores: Option<Version>,
    /// Whether it is served now, by its PoP if it is a canary.
    current: bool,
    /// The one PoP that it was deployed to.
    canary: Option<Name>,
    /// Seconds since 1970.
    time: u64,
    /// `None` under `workers_dev = false`.
    url: Option<String>,
    size: Option<usize>,
    routes: Vec<String>,
    bindings: BTreeSet<String>,
}

impl Row {
    fn of(history: &History, version: Version) -> Self {
        let (entry, outline) = (history.entry(version), history.outline(version));
        let (action, restores) = match entry.action {
            Action::Deploy(_) => ("deploy", None),
            Action::Rollback { to } if history.is_promotion(version) => ("promote", Some(to)),
            Action::Rollback { to } => ("rollback", Some(to)),
            Action::Delete => ("delete", None),
            Action::Secrets { code, .. } => ("secrets", code),
            Action::Files(_) => ("files", None),
        };
        // Any version that serves, serves with the secrets that its Worker has now.
        let secrets = history.secret_names(&entry.worker);
        let bindings = outline.iter().flat_map(|outline| outline.bindings.iter().chain(secrets));
        Self {
            name: entry.worker.clone(),
            version,
            action,
            restores,
            current: history.served().any(|(_, served)| served == version),
            canary: entry.canary.clone(),
            time: entry.time,
            url: outline.is_none_or(|outline| !outline.no_workers_dev).then(|| url(&entry.worker)),
            size: outline.map(|outline| outline.size),
            routes: outline.iter().flat_map(|outline| &outline.routes).map(ToString::to_string).collect(),
            bindings: bindings.cloned().collect(),
        }
    }

    fn size(&self) -> String {
        self.size.map(size).unwrap_or_default()
    }

    fn age(&self) -> String {
        match SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().saturating_sub(self.time) {
            seconds @ ..120 => format!("{seconds} s ago"),
            seconds @ ..7200 => format!("{} min ago", seconds / 60),
            seconds => format!("{} h ago", seconds / 3600),
        }
    }
}

pub async fn list(context: &mut Context) -> Result<()> {
    let history = client::history(&context.lab()?).await.map_err(log_error)?;
    let mut rows: Vec<Row> = history.served().map(|(_, version)| Row::of(&history, version)).collect();
    rows.sort_by_key(|row| (row.name.clone(), row.version));
    context.print(&rows, || {
        if rows.is_empty() {
            return "No Worker is deployed.".into();
        }
        let cells = |row: &Row| {
            let places = places([row.url.as_slice(), &row.routes].concat());
            let canary = row.canary.as_ref().map(|pop| format!(" (canary at {pop})")).unwrap_or_default();
            [row.name.to_string(), format!("{}{canary}", row.version), row.age(), row.size(), places]
        };
        table(["WORKER", "VERSION", "CHANGED", "SIZE", "SERVED AT"], rows.iter().map(cells))
    })
}

pub async fn versions(args: VersionsArgs, context: &mut Context) -> Result<()> {
    let history = client::history(&context.lab()?).await.map_err(log_error)?;
    let versions = history.versions(&args.worker).map_err(bad_input)?;
    let rows: Vec<Row> = versions.into_iter().map(|version| Row::of(&history, version)).collect();
    context.print(&rows, || {
        let cells = |row: &Row| {
            let version = format!("{}{}", row.version, if row.current { " (current)" } else { "" });
            let action = match (&row.canary, row.restores) {
                (Some(pop), _) => format!("canary at {pop}"),
                (None, Some(canary)) if row.action == "promote" => format!("promote {canary}"),
                (None, Some(code)) if row.action == "secrets" => format!("secrets for {code}"),
                (None, Some(to)) => format!("rollback to {to}"),
                (None, None) => row.action.into(),
            };
            [version, action, row.age(), row.size(), Vec::from_iter(row.bindings.clone()).join(" ")]
        };
        table(["VERSION", "ACTION", "WHEN", "SIZE", "BINDINGS"], rows.iter().map(cells))
    })
}
