//! What the commands for KV, D1, R2 and Durable Objects share: which store the user means, and the way to it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow, bail};
use edge_calls::Body;
use edgelab_base::StoreKind;
use edgelab_bundle::Binding;
use edgelab_project::{Bound, Options};
use edgelab_state::data::SOCKET;
use edgelab_state::unix::connect as connect_to;
use edgelab_topology::plan::Role;
use http::{Request, Response, StatusCode};

use super::deploy::project_error;
use crate::context::{Context, bad_input};

const LOCK: &str = "commands.lock";
/// How long stores that are starting, or that another command has, are waited for.
const PATIENCE: Duration = Duration::from_secs(20);
const RETRY_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_REFUSAL: usize = 1 << 20;

#[derive(Clone, clap::Args)]
#[command(about = None, long_about = None)]
#[group(id = "stores")]
pub struct Args {
    /// Use the folder of `edgelab dev --state`, running or not, in place of a lab
    #[arg(long, global = true, value_name = "DIR")]
    state: Option<PathBuf>,
    /// The project whose bindings name the stores [default: the one in this folder or above it]
    #[arg(long, short, global = true, value_name = "PATH")]
    config: Option<PathBuf>,
    /// Use the settings under `env.NAME` in the config
    #[arg(long, short, global = true, value_name = "NAME")]
    env: Option<String>,
}

/// The stores of a lab, or of a folder.
pub struct Stores {
    socket: PathBuf,
    /// The process that was started for a folder that no `dev` serves, and this command's turn at that folder.
    own: Option<(Child, File)>,
}

impl Args {
    /// The id of the store that the project binds as `name`, or else `name` itself.
    pub fn id(&self, kind: StoreKind, name: &str) -> Result<String> {
        if name.is_empty() {
            return Err(bad_input("a store's name cannot be empty"));
        }
        let Some(project) = self.project()? else { return Ok(name.to_owned()) };
        match project.bindings.get(name).and_then(Binding::store).filter(|&(its, _)| its != StoreKind::Objects) {
            Some((its, id)) if its == kind => Ok(id.to_owned()),
            Some(_) if !project.bindings.values().any(|binding| binding.store() == Some((kind, name))) => {
                Err(bad_input(format!("in {}, `{name}` is bound to another kind of store", project.file)))
            }
            _ => Ok(name.to_owned()),
        }
    }

    pub fn project(&self) -> Result<Option<Bound>> {
        let options = Options { env: self.env.clone(), ..Options::default() };
        let path = self.config.as_deref().unwrap_or(Path::new("."));
        match edgelab_project::stores(path, &options) {
            Ok(None) if self.config.is_some() || self.env.is_some() => {
                Err(bad_input(format!("there is no wrangler config in {} or above it", path.display())))
            }
            found => found.map_err(project_error),
        }
    }

    pub async fn open(&self, context: &Context) -> Result<Stores> {
        match &self.state {
            Some(_) if context.lab_flag.is_some() => Err(bad_input("give --lab or --state, and not both")),
            Some(folder) => Stores::of_folder(folder).await,
            None => Stores::of_lab(context).await,
        }
    }
}

impl Stores {
    async fn of_lab(context: &Context) -> Result<Self> {
        let lab = context.lab()?;
        let core = lab.plan.nodes.iter().find(|node| node.role == Role::Core).filter(|_| lab.plan.has_workers());
        let lacking = || bad_input(format!("lab `{}` has no stores, which need a core and Workers", lab.plan.name));
        let socket = lab.state.node(&core.ok_or_else(lacking)?.name).join(SOCKET);
        // The core may be starting again.
        let deadline = Instant::now() + PATIENCE / 4;
        while let Err(cause) = connect_to(&socket).await {
            if Instant::now() > deadline || cause.kind() == io::ErrorKind::PermissionDenied {
                bail!("the core of lab `{}` does not answer ({cause}): see `edgelab logs core`", lab.plan.name);
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        Ok(Self { socket, own: None })
    }

    async fn of_folder(folder: &Path) -> Result<Self> {
        let cannot_use = |cause: io::Error| bad_input(format!("cannot use the folder {}: {cause}", folder.display()));
        super::dev::state::make(folder)?;
        // Commands take turns, since the process that one of them starts ends with it.
        let lock = folder.join(LOCK);
        let turn = File::open(&lock).or_else(|_| File::create(&lock)).map_err(cannot_use)?;
        let deadline = Instant::now() + PATIENCE;
        while turn.try_lock().is_err() {
            if Instant::now() > deadline {
                bail!("another command is using {}; several can while `edgelab dev` serves it", folder.display());
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        let mut stores = Self { socket: folder.join(SOCKET), own: None };
        if connect_to(&stores.socket).await.is_ok() {
            return Ok(stores);
        }

        let mut command = Command::new(edgelab_project::edge_node()?);
        command.args(["stores", "--state"]).arg(folder).stdin(Stdio::piped()).stdout(Stdio::null());
        let (child, _) = stores.own.insert((command.spawn().context("cannot start `edge-node stores`")?, turn));
        let deadline = Instant::now() + PATIENCE;
        while connect_to(&stores.socket).await.is_err() {
            // It has printed why.
            let failure = || format!("cannot open the stores in {}", folder.display());
            match child.try_wait()? {
                Some(status) if status.code() == Some(2) => return Err(bad_input(failure())),
                None if Instant::now() < deadline => tokio::time::sleep(RETRY_PAUSE).await,
                _ => bail!(failure()),
            }
        }
        Ok(stores)
    }

    /// The response. Its body can be read for as long as `self` lives.
    /// A refusal is an error, with the store's own words. Most 4xx are bad input.
    pub async fn ask(&self, request: Request<Body>) -> Result<Response<Body>> {
        let stream = connect_to(&self.socket).await.context("cannot reach the stores")?;
        let response: Response<Body> = edge_http::send(stream, request).await.context("the stores gave no answer")?;
        let status = response.status();
        if !status.is_client_error() && !status.is_server_error() {
            return Ok(response);
        }
        let message = edge_calls::collect(response.into_body(), LONGEST_REFUSAL).await?;
        let message =
            if message.is_empty() { status.to_string() } else { String::from_utf8_lossy(&message).into_owned() };
        let is_bad_input = status.is_client_error() && status != StatusCode::NOT_FOUND;
        Err(if is_bad_input { bad_input(message) } else { anyhow!(message) })
    }
}

impl Drop for Stores {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it. The next command must find the folder free.
        if let Some((child, _)) = &mut self.own {
            child.wait().ok();
        }
    }
}
