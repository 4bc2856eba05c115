//! `edgelab down`

use std::process::ExitCode;

use anyhow::Result;
use edgelab_backends::registry::{Phase, Registry};
use edgelab_topology::plan::Name;
use serde_json::json;

use crate::context::{Context, only};
use crate::lifecycle::require_root;
use crate::progress::Progress;

#[derive(clap::Args)]
pub struct Args {
    /// The lab, if there are several
    name: Option<Name>,
}

pub async fn run(args: Args, context: &mut Context) -> Result<ExitCode> {
    let registry = Registry::system();
    let named = args.name.map_or_else(|| context.named_lab(), |name| Ok(Some(name)))?;
    let labs = match &named {
        Some(name) => Vec::from_iter(registry.find(name)?),
        None => {
            // What is left of dead labs goes too, and does not make the choice ambiguous.
            let (mut stale, live): (Vec<_>, Vec<_>) =
                registry.list()?.into_iter().partition(|l| l.phase() == Phase::Stale);
            stale.extend(only(live)?);
            stale
        }
    };
    for lab in &labs {
        require_root("down")?;
        let progress = Progress::start();
        progress.step(format!("Removing `{}`", lab.name));
        edgelab_backends::down(&lab.name).await?;
    }
    let removed: Vec<&Name> = labs.iter().map(|lab| &lab.name).collect();
    context.print(&json!({ "removed": removed }), || match (&removed[..], named) {
        ([], Some(name)) => format!("There is no lab `{name}`."),
        ([], None) => "There is no lab.".into(),
        _ => removed.iter().map(|name| format!("Lab `{name}` is down.\n")).collect(),
    })?;
    Ok(ExitCode::SUCCESS)
}
