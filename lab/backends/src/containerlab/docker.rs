//! Asking Docker, through its own client.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

const DEFAULT_HOST: &str = "unix:///var/run/docker.sock";

/// One Docker engine, by the address that `DOCKER_HOST` would give it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Docker(String);

/// A container that containerlab made.
pub struct Container {
    pub name: String,
    pub lab: String,
    /// The .clab.yml that it came from.
    pub file: PathBuf,
}

impl Docker {
    pub fn from_env() -> Self {
        Self(std::env::var("DOCKER_HOST").ok().filter(|host| !host.is_empty()).unwrap_or_else(|| DEFAULT_HOST.into()))
    }

    /// Fails unless the engine is on this machine, where its containers can bind our files.
    pub fn check_socket(&self) -> Result<()> {
        let socket = self.0.strip_prefix("unix://").with_context(|| format!("Docker at {} is not local", self.0))?;
        ensure!(Path::new(socket).exists(), "no Docker engine listens on {socket}");
        Ok(())
    }

    /// A program that will talk to this engine.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env("DOCKER_HOST", &self.0).stdin(Stdio::null());
        command
    }

    /// The standard output of `docker ARGS`.
    pub fn run(&self, args: &[&str]) -> Result<String> {
        self.check_socket()?;
        let output = self.command("docker").args(args).output().context("cannot run docker")?;
        ensure!(output.status.success(), "`docker {}`: {}", args[0], String::from_utf8_lossy(&output.stderr).trim());
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// The containers, running or not, with this label: `KEY` or `KEY=VALUE`.
    pub fn labelled(&self, label: &str) -> Result<Vec<Container>> {
        let format = r#"{{.Names}} {{.Label "containerlab"}} {{.Label "clab-topo-file"}}"#;
        let lines = self.run(&["ps", "--all", "--filter", &format!("label={label}"), "--format", format])?;
        let container = |line: &str| {
            let mut fields = line.splitn(3, ' ');
            Some(Container { name: fields.next()?.into(), lab: fields.next()?.into(), file: fields.next()?.into() })
        };
        Ok(lines.lines().filter_map(container).collect())
    }
}
