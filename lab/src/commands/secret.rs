//! `edgelab secret`. A value never passes through an argument, which any user of the machine could read.

use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use edge_deployments::{client, secrets};
use edgelab_base::Name;
use edgelab_project::Options;
use serde_json::json;

use super::deploy::{Served, log_error, project_error, report};
use crate::context::{Context, bad_input};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// The Worker [default: that of the project]
    #[arg(long, global = true)]
    name: Option<Name>,
    /// The project [default: the one in this folder or above it]
    #[arg(long, short, global = true, value_name = "PATH")]
    config: Option<PathBuf>,
    /// Use the settings under `env.NAME` in the config
    #[arg(long, short, global = true, value_name = "NAME")]
    env: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Set a secret to what comes on standard input, or is typed at a hidden prompt
    Put {
        key: String,
        /// Caught here, since the parser's own error would print it.
        #[arg(hide = true, allow_negative_numbers = true)]
        misplaced: Vec<String>,
    },
    /// List the names of a Worker's secrets
    List,
    /// Take a secret from its Worker, and out of the log on every node
    Delete { key: String },
}

pub async fn run(args: Args, context: &mut Context) -> Result<ExitCode> {
    let worker = args.worker()?;
    let lab = context.lab()?;
    let history = client::history(&lab).await.map_err(log_error)?;
    let (key, value) = match args.command {
        Command::List => {
            history.versions(&worker).map_err(bad_input)?;
            let names = history.secret_names(&worker);
            let rows: Vec<_> = names.iter().map(|name| json!({ "name": name, "type": "secret_text" })).collect();
            let text = || if names.is_empty() { format!("`{worker}` has no secrets.") } else { names.join("\n") };
            return context.print(&rows, text).map(|()| ExitCode::SUCCESS);
        }
        Command::Put { misplaced, .. } if !misplaced.is_empty() => {
            return Err(bad_input("a secret's value is not an argument: give it on standard input, or at the prompt"));
        }
        Command::Put { key, .. } => {
            secrets::check_name(&key).map_err(log_error)?;
            (key, Some(read_value()?))
        }
        Command::Delete { key } => (key, None),
    };
    let done = if value.is_some() { "Set" } else { "Deleted" };
    let rollout = client::set_secret(&lab, worker.clone(), key.clone(), value).await.map_err(log_error)?;
    let mut headline = format!("{done} the secret `{key}` of `{worker}`, as version {}", rollout.version);
    if !history.is_served(&worker) {
        headline += &format!(". No Worker `{worker}` is deployed yet");
    }
    report(context, &headline, &worker, Served::of(&history, &worker), &rollout, Vec::new())
}

impl Args {
    fn worker(&self) -> Result<Name> {
        if let Some(name) = &self.name {
            return Ok(name.clone());
        }
        let options = Options { env: self.env.clone(), ..Options::default() };
        let name = edgelab_project::name(self.config.as_deref().unwrap_or(".".as_ref()), &options);
        name.map_err(project_error).context("cannot tell which Worker is meant (--name names one)")
    }
}

/// As in wrangler, white space at the end is dropped.
fn read_value() -> Result<String> {
    let value = if io::stdin().is_terminal() {
        eprint!("Enter a secret value: ");
        console::Term::stderr().read_secure_line().context("cannot read the value")?
    } else {
        let mut bytes = Vec::new();
        io::stdin().take(secrets::MAX_SIZE as u64 + 1).read_to_end(&mut bytes).context("cannot read the value")?;
        if bytes.len() > secrets::MAX_SIZE {
            return Err(bad_input(format!("the value is larger than the limit of {} MiB", secrets::MAX_SIZE >> 20)));
        }
        let text = crate::inputs::text(&bytes);
        text.map_err(|_| bad_input("the value is not UTF-8 text: encode it, as with base64"))?.into_owned()
    };
    match value.trim_end() {
        // Most likely a variable that was not set, which must not cost the secret that is there.
        "" => Err(bad_input("the value is empty, so nothing was changed")),
        value => Ok(value.to_owned()),
    }
}
