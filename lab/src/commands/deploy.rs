//! `edgelab deploy`, `promote`, `rollback` and `delete`: the changes to the log of deployments.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use edge_deployments::client::{self, Rollout};
use edge_deployments::history::History;
use edgelab_base::{Name, SERVICE_DOMAIN};
use edgelab_bundle::{Binding, Route, Version};
use edgelab_project::Options;
use serde_json::json;

use crate::context::{Context, bad_input, table};
use crate::progress::Progress;

#[derive(clap::Args)]
pub struct DeployArgs {
    /// A script, or a wrangler project's folder or config
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Serve it at this PoP alone, until `promote` or `rollback`
    #[arg(long, value_name = "POP")]
    canary: Option<String>,
    /// Set the secrets in this file, which is JSON or lines of NAME=value. The Worker keeps its others
    #[arg(long, value_name = "FILE")]
    secrets_file: Option<PathBuf>,
    #[command(flatten)]
    project: Options,
}

#[derive(clap::Args)]
pub struct RollbackArgs {
    worker: Name,
    /// One that `edgelab versions` lists [default: the one beside the canary, or else the one that served before]
    version: Option<u64>,
}

#[derive(clap::Args)]
pub struct WorkerArgs {
    worker: Name,
}

/// Where a change is served.
pub struct Served {
    /// The one PoP, for a canary.
    canary: Option<String>,
    /// `None` if it is not served by its name.
    url: Option<String>,
}

impl Served {
    /// By the PoPs that have no canary.
    pub fn of(history: &History, worker: &Name) -> Self {
        let outline = history.current(worker).and_then(|version| history.outline(version));
        Self { canary: None, url: outline.filter(|outline| !outline.no_workers_dev).map(|_| url(worker)) }
    }
}

pub async fn deploy(args: DeployArgs, context: &mut Context) -> Result<ExitCode> {
    let lab = context.lab()?;
    let options = Options { secrets_file: args.secrets_file, ..args.project };
    let mut built = edgelab_project::build(&args.path, &options).map_err(project_error)?;
    // The check starts it as a server will, with the secrets that the lab has for it.
    let mut bundle = built.bundle.clone();
    built.bundle = client::with_secrets(&lab, built.bundle).await.map_err(log_error)?;

    let (worker, mut warnings) = (bundle.name.clone(), built.warnings.clone());
    warnings.extend(bundle.routes.iter().filter_map(beyond_the_domain));
    if let Some(file) = &built.dev_secrets
        && !built.bundle.bindings.values().any(|binding| matches!(binding, Binding::Secret { .. }))
    {
        let advice = "`edgelab secret put` or `--secrets-file` gives it some";
        warnings.push(format!("{file} is for `dev`, and is not deployed, so `{worker}` has no secrets: {advice}"));
    }
    warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    bundle.code = built.check().await.map_err(project_error)?;

    let url = bundle.workers_dev.then(|| url(&worker));
    let place = url.clone().unwrap_or_else(|| places(bundle.routes.iter().map(Route::to_string).collect()));
    let progress = Progress::start();
    let files = bundle.assets.iter().flat_map(|assets| assets.contents.values()).map(|bytes| bytes.len());
    progress.step(format!("Deploying `{worker}`, {}", size(bundle.size() + files.sum::<usize>())));
    let canary = args.canary.map(|pop| pop.to_ascii_lowercase());
    let rollout = match &canary {
        Some(pop) => client::deploy_canary(&lab, bundle, pop).await,
        None => client::deploy(&lab, bundle).await,
    };
    drop(progress);
    let rollout = rollout.map_err(log_error)?;
    let version = rollout.version;
    let headline = match &canary {
        Some(pop) => format!(
            "Deployed `{worker}` as version {version}, a canary at {pop} alone: {place}\n\
             `edgelab promote {worker}` serves it everywhere, and `edgelab rollback {worker}` ends it"
        ),
        None => format!("Deployed `{worker}` as version {version}: {place}"),
    };
    report(context, &headline, &worker, Served { canary, url }, &rollout, warnings)
}

pub async fn promote(WorkerArgs { worker }: WorkerArgs, context: &mut Context) -> Result<ExitCode> {
    let lab = context.lab()?;
    let rollout = client::promote(&lab, worker.clone()).await.map_err(log_error)?;
    let history = client::history(&lab).await?;
    let source = history.source(rollout.version);
    let headline = format!("Promoted version {source} of `{worker}` to every PoP, as version {}", rollout.version);
    report(context, &headline, &worker, Served::of(&history, &worker), &rollout, Vec::new())
}

pub async fn rollback(RollbackArgs { worker, version }: RollbackArgs, context: &mut Context) -> Result<ExitCode> {
    let lab = context.lab()?;
    let rollout = client::rollback(&lab, worker.clone(), version.map(Version)).await.map_err(log_error)?;
    let history = client::history(&lab).await?;
    let source = history.source(rollout.version);
    let is_served = history.outline(rollout.version).is_some();
    let headline = match (history.canary_before(rollout.version).filter(|_| version.is_none()), is_served) {
        (Some((pop, _)), false) => format!("Ended the canary of `{worker}` at {pop}: no PoP serves it now"),
        (Some((pop, _)), _) => format!("Ended the canary of `{worker}`: {pop} serves what the other PoPs do"),
        (None, _) => format!("Rolled `{worker}` back to version {source}, as version {}", rollout.version),
    };
    report(context, &headline, &worker, Served::of(&history, &worker), &rollout, Vec::new())
}

pub async fn delete(WorkerArgs { worker }: WorkerArgs, context: &mut Context) -> Result<ExitCode> {
    let lab = context.lab()?;
    let had_secrets = !client::history(&lab).await.map_err(log_error)?.secret_names(&worker).is_empty();
    let rollout = client::delete(&lab, worker.clone()).await.map_err(log_error)?;
    let version = rollout.version;
    let mut headline = match client::history(&lab).await?.canary_before(version) {
        Some((pop, _)) => format!("Deleted `{worker}` and its canary at {pop} in version {version}"),
        None => format!("Deleted `{worker}` in version {version}; `edgelab rollback {worker}` undoes that"),
    };
    if had_secrets {
        headline += ". Its secrets are gone for good";
    }
    report(context, &headline, &worker, Served { canary: None, url: None }, &rollout, Vec::new())
}

pub fn project_error(error: edgelab_project::Error) -> anyhow::Error {
    if error.is_bad_input() { bad_input(error) } else { error.into() }
}

pub fn log_error(error: edge_deployments::Error) -> anyhow::Error {
    if error.is_bad_input() { bad_input(error) } else { error.into() }
}

pub fn url(worker: &Name) -> String {
    format!("https://{worker}.{SERVICE_DOMAIN}/")
}

/// The URL and the routes that lead to a Worker, for a reader.
pub fn places(places: Vec<String>) -> String {
    if places.is_empty() { "bindings only".into() } else { places.join(" ") }
}

pub fn size(bytes: usize) -> String {
    match bytes {
        ..1000 => format!("{bytes} B"),
        1000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// A warning for a route that no name of the lab leads to.
fn beyond_the_domain(route: &Route) -> Option<String> {
    let inside = format!(".{}", route.host()).ends_with(&format!(".{SERVICE_DOMAIN}"))
        || route.matches_host(&format!("any.{SERVICE_DOMAIN}"));
    (!inside).then(|| {
        format!("only names under {SERVICE_DOMAIN} lead to the servers, so the route {route} needs a Host header")
    })
}

/// `warnings` are those that have been printed already.
pub fn report(
    context: &mut Context,
    headline: &str,
    worker: &Name,
    served: Served,
    rollout: &Rollout,
    warnings: Vec<String>,
) -> Result<ExitCode> {
    rollout.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    let times = || rollout.live.iter().map(|live| (&live.server, live.after.as_micros() as f64 / 1e3));
    let json = json!({
        "name": worker,
        "version": rollout.version,
        "url": served.url,
        "canary": served.canary,
        "live": times().map(|(server, ms)| json!({ "server": server, "after_ms": ms })).collect::<Vec<_>>(),
        "files_sent": rollout.files_sent.len(),
        "unreachable": rollout.unreachable,
        "pending": rollout.pending,
        "warnings": ([warnings, rollout.warnings.clone()].concat()),
    });
    context.print(&json, || {
        let mut lines = vec![headline.to_owned()];
        if let sizes @ [_, ..] = &rollout.files_sent[..] {
            lines.push(format!("Static files sent: {}, with {}", sizes.len(), size(sizes.iter().sum())));
        }
        if !rollout.live.is_empty() {
            let rows = times().map(|(server, ms)| [server.to_string(), format!("{ms:.1} ms")]);
            lines.push(table(["SERVER", "LIVE AFTER"], rows));
        }
        for (servers, what) in [
            (&rollout.unreachable, "Could not reach these, which will catch up when they are back"),
            (&rollout.pending, "These answer, but do not serve it yet (see `edgelab logs`)"),
        ] {
            let names: Vec<&str> = servers.iter().map(|server| &**server).collect();
            lines.extend((!names.is_empty()).then(|| format!("{what}: {}", names.join(", "))));
        }
        lines.join("\n")
    })?;
    Ok(if rollout.pending.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
