//! The Workers that `dev` serves, kept in a serving process through reloads and crashes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use edgelab_base::Name;
use edgelab_bundle::feed::Order;
use edgelab_bundle::tail::{Event, What};
use edgelab_bundle::{Binding, Bundle, Version};
use edgelab_project::{Built, SourceMap};
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::process::{Listener, Process};
use super::state;
use crate::context::bad_input;

/// A replaced version goes on logging until its requests end, so its source map is kept for a while.
const OLD_MAPS_KEPT: usize = 4;

pub struct Server {
    pub address: SocketAddr,
    /// The folder of the first path's project.
    pub project: PathBuf,
    /// Without `--state` there is none until a Worker needs one.
    state: Option<PathBuf>,
    listener: Listener,
    process: Option<Process>,
    /// By the place of its path on the command line. The first takes the requests.
    workers: BTreeMap<usize, (Version, Arc<Bundle>)>,
    source_maps: BTreeMap<Version, SourceMap>,
    latest: Version,
}

impl Server {
    pub fn new(address: SocketAddr, state: Option<PathBuf>, listener: Listener) -> Self {
        let (project, workers, source_maps) = Default::default();
        Self { address, project, state, listener, process: None, workers, source_maps, latest: Version(0) }
    }

    pub fn names(&self) -> Vec<&Name> {
        self.workers.values().map(|(_, bundle)| &bundle.name).collect()
    }

    /// A warning for each binding that leads nowhere.
    pub fn loose_bindings(&self) -> Vec<String> {
        let bindings = self.workers.values().flat_map(|(_, bundle)| &bundle.bindings);
        let loose = bindings.filter_map(|(name, binding)| match binding {
            Binding::Service { worker, .. } | Binding::DurableObject { worker, .. }
                if !self.names().contains(&worker) =>
            {
                Some(format!("the binding `{name}` needs the Worker `{worker}`: add its path to the command"))
            }
            _ => None,
        });
        loose.collect()
    }

    /// Starts a new version of one Worker. If it does not start, the old one stays.
    pub async fn load(&mut self, index: usize, built: Built) -> Result<(Name, Version)> {
        let Built { bundle, source_map, .. } = built;
        let (name, main) = (bundle.name.clone(), source_map.main());
        if self.workers.iter().any(|(other, (_, bundle))| *other != index && bundle.name == name) {
            return Err(bad_input(format!("{main}: another of the paths is also named `{name}`")));
        }
        for (_, (_, other)) in self.workers.iter().filter(|(other, _)| **other != index) {
            if let Some(duty) = bundle.duties().find(|duty| other.duties().any(|taken| taken == *duty)) {
                return Err(bad_input(format!("{main}: {duty} belongs to `{}`", other.name)));
            }
        }
        if self.state.is_none() && bundle.stores_data() {
            self.state = Some(state::of_project(&self.project).await?);
            self.start_again().await?;
            // While the first versions load, the first path's is still to come.
            if self.workers.contains_key(&0) {
                self.serve().await?;
            }
        }
        if bundle.assets.is_some() {
            self.give_files(Some(&bundle)).await?;
        }
        self.latest.0 += 1;
        let (version, bundle) = (self.latest, Arc::new(bundle));
        match self.process()?.feed.order(&Order::Try { version, bundle: bundle.clone() }).await {
            Ok(receipt) => receipt.map_err(|refusal| bad_input(source_map.explain(&refusal)))?,
            Err(_) => return Err(anyhow!("{main}: the serving process ended while the script was starting")),
        }
        let replaced = self.workers.insert(index, (version, bundle));
        self.source_maps.insert(version, source_map);
        let is_old = |version: &Version| self.workers.values().all(|(current, _)| current != version);
        let old: Vec<Version> = self.source_maps.keys().copied().filter(is_old).collect();
        old.iter().rev().skip(OLD_MAPS_KEPT).for_each(|version| _ = self.source_maps.remove(version));
        // The process knows by name which Worker takes the requests.
        if replaced.is_some_and(|(_, old)| old.name != name) {
            self.restart().await?;
        }
        Ok((name, version))
    }

    /// Takes connections. Any later process keeps the port, even if the system chose it.
    pub async fn serve(&mut self) -> Result<()> {
        self.address = self.process()?.serve().await?;
        Ok(())
    }

    pub async fn restart(&mut self) -> Result<()> {
        self.start_again().await?;
        self.serve().await
    }

    async fn start_again(&mut self) -> Result<()> {
        self.stop().await;
        self.give_files(None).await?;
        for (version, bundle) in self.workers.clone().into_values().rev() {
            self.process()?.feed.order(&Order::Put { version, bundle }).await??;
        }
        Ok(())
    }

    /// Gives the process the static files of all Workers, and those of one that is about to be tried.
    async fn give_files(&mut self, next: Option<&Bundle>) -> Result<()> {
        let bundles = self.workers.values().map(|(_, bundle)| &**bundle).chain(next);
        let all: BTreeMap<_, _> = bundles.flat_map(|bundle| &bundle.assets).flat_map(|it| &it.contents).collect();
        let (mut file, mut places, mut end) =
            (File::from(memfd_create("files", MFdFlags::MFD_CLOEXEC)?), Vec::new(), 0);
        for (&hash, bytes) in all {
            file.write_all(bytes)?;
            places.push((hash, end..end + bytes.len() as u64));
            end += bytes.len() as u64;
        }
        if !places.is_empty() {
            self.process()?.feed.give_files(&file, places).await?;
        }
        Ok(())
    }

    pub async fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.child.kill().await.ok();
        }
    }

    /// Waits for the process to end by itself, and says how it did.
    pub async fn ended(&mut self) -> Result<std::process::ExitStatus> {
        Ok(self.process()?.child.wait().await?)
    }

    /// Puts the user's own files and lines in an event's stack traces.
    pub fn map_stacks(&self, event: &mut Event) {
        if let What::Log { message, .. } | What::Exception { message } = &mut event.what {
            // An error that crossed a service binding has the other Worker's frames.
            let versions = std::iter::once(&event.version).chain(self.workers.values().map(|(version, _)| version));
            for source_map in versions.filter_map(|version| self.source_maps.get(version)) {
                *message = source_map.rewrite(message);
            }
        }
    }

    fn process(&mut self) -> Result<&mut Process> {
        let process = match self.process.take() {
            Some(process) => process,
            None => Process::start(self.address, self.state.as_deref(), self.listener.clone())?,
        };
        Ok(self.process.insert(process))
    }
}
