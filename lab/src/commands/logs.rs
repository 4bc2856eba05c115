//! `edgelab logs`

use std::time::Duration;

use anyhow::Result;
use edgelab_backends::registry::Phase;
use edgelab_control::Lab;
use edgelab_state::log::{self, Follower};
use serde_json::json;

use crate::context::{Context, find_node};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    node: String,
    /// Go on printing new lines until the lab stops
    #[arg(long, short)]
    follow: bool,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let entry = context.entry()?;
    let lab = Lab::open(entry.state.clone())?;
    let name = &lab.plan[find_node(&lab, &args.node)?].name;
    let path = lab.state.log(name);
    let (mut text, mut follower) = (log::read_older(&path)?, Follower::from_start(path.clone()));
    loop {
        let is_last = !args.follow || entry.phase() == Phase::Stale;
        text += &follower.lines();
        if !text.is_empty() || !args.follow {
            context.print(&json!({ "node": name, "lines": text.lines().collect::<Vec<_>>() }), || text.clone())?;
        }
        if is_last {
            break;
        }
        text.clear();
        tokio::time::sleep(FOLLOW_INTERVAL).await;
    }
    // A lab that was removed has not failed.
    if let Some(cause) = entry.failure().filter(|_| path.exists()) {
        eprintln!("Lab `{}` is {}: {cause}.", entry.name, entry.phase());
    }
    Ok(())
}
