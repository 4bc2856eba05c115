//! `edgelab down`

use anyhow::Result;
use edgelab_backends::data;
use edgelab_backends::registry::{Phase, Registry};
use edgelab_base::Name;
use edgelab_state::data::DataDir;
use serde_json::json;

use crate::context::{Context, bad_input, is_of_a_run, only};
use crate::lifecycle::require_root;
use crate::progress::Progress;
use crate::virtual_lab;

#[derive(clap::Args)]
#[command(after_help = "What is in KV, D1, R2, Durable Objects and PostgreSQL is kept for the next lab of this name.")]
pub struct Args {
    /// The lab, if there are several
    name: Option<Name>,
    /// Delete the lab's data. With NAME, also if the lab is down already
    #[arg(long, conflicts_with = "keep_data")]
    delete_data: bool,
    /// Keep the data, and let the next lab have a PostgreSQL database even if its seed has changed
    #[arg(long)]
    keep_data: bool,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let registry = Registry::system();
    let named = args.name.clone().map_or_else(|| context.named_lab(), |name| Ok(Some(name)))?;
    if let Some(lab) = context.virtual_lab(named.clone())? {
        virtual_lab::remove(&lab)?;
        return context.print(&json!({ "removed": [lab.plan.name] }), || format!("Lab `{}` is down.", lab.plan.name));
    }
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
    if args.delete_data && named.is_none() && labs.len() != 1 {
        return Err(bad_input("name the lab whose data is to go: `sudo edgelab down NAME --delete-data`"));
    }
    let (mut lines, mut outcomes) = (Vec::new(), Vec::new());
    let mut tell = |name: &Name, start: String, used: Option<DataDir>, kept: bool| {
        lines.push(match &used {
            None => start,
            Some(_) if !kept => format!("{start} Its data is deleted."),
            Some(used) => format!(
                "{start} Its data is kept in {} for the next `up`; `sudo edgelab down {name} --delete-data` deletes it.",
                used.path().display()
            ),
        });
        outcomes.extend(used.map(|used| json!({ "lab": name, "path": used.path(), "kept": kept })));
    };
    for lab in &labs {
        require_root("down")?;
        let progress = Progress::start();
        progress.step(format!("Removing `{}`", lab.name));
        let used = lab.data().filter(DataDir::is_used);
        // No later lab has the name of a run's.
        let kept = args.keep_data || !(args.delete_data || is_of_a_run(&lab.name));
        if kept {
            edgelab_backends::down_keeping_data(&lab.name).await?;
            used.iter().filter(|_| args.keep_data).try_for_each(data::forget_seeds)?;
        } else {
            edgelab_backends::down(&lab.name).await?;
        }
        tell(&lab.name, format!("Lab `{}` is down.", lab.name), used, kept);
    }
    if let ([], Some(name)) = (&labs[..], &named) {
        let used = Some(data::of(name)).filter(DataDir::is_used);
        if let Some(used) = &used {
            args.settle(name, used).await?;
        }
        tell(name, format!("There is no lab `{name}`."), used, !args.delete_data);
    }
    let mut report = json!({ "removed": labs.iter().map(|lab| &lab.name).collect::<Vec<_>>() });
    if !outcomes.is_empty() {
        report["data"] = outcomes.into();
    }
    context.print(&report, || if lines.is_empty() { "There is no lab.".into() } else { lines.join("\n") })
}

impl Args {
    /// Deals with data that no lab has: that of one that is down, or that a reboot has ended.
    async fn settle(&self, name: &Name, used: &DataDir) -> Result<()> {
        if !self.delete_data && !nix::unistd::geteuid().is_root() {
            return Ok(());
        }
        require_root("down")?;
        let _turn = Registry::system().turn(name).await?;
        match used.lock().await {
            Ok(_alone) if self.delete_data => data::delete(used),
            Ok(_alone) if self.keep_data => data::keep(used).and_then(|()| data::forget_seeds(used)),
            Ok(_alone) => data::keep(used),
            Err(in_use) if self.delete_data => Err(bad_input(in_use)),
            Err(_) => Ok(()),
        }
    }
}
