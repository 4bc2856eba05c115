//! `edgelab logs`

use std::fs::File;
use std::io::Read;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context as _, Result};
use serde_json::json;

use crate::context::{Context, find_node};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    node: String,
    /// Go on printing new lines until the lab is removed
    #[arg(long, short)]
    follow: bool,
}

pub async fn run(args: Args, context: &mut Context) -> Result<ExitCode> {
    let lab = context.lab()?;
    let name = &lab.plan[find_node(&lab, &args.node)?].name;
    let path = lab.state.log(name);
    let mut log = File::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
    let mut unread = Vec::new();
    loop {
        log.read_to_end(&mut unread).with_context(|| format!("cannot read {}", path.display()))?;
        let whole_lines = unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        let text = String::from_utf8_lossy(unread.drain(..whole_lines).as_slice()).into_owned();
        if !text.is_empty() || !args.follow {
            context.print(&json!({ "node": name, "lines": text.lines().collect::<Vec<_>>() }), || text.clone())?;
        }
        if !args.follow || !path.exists() {
            return Ok(ExitCode::SUCCESS);
        }
        tokio::time::sleep(FOLLOW_INTERVAL).await;
    }
}
