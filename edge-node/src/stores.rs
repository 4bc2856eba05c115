//! The processes that hold stores and run no Worker.

use std::os::fd::AsFd;
use std::path::PathBuf;

use anyhow::{Context, Result};
use edgelab_control::Lab;
use edgelab_state::data::DataDir;
use edgelab_state::{StateDir, users};
use edgelab_topology::Plan;

use crate::serve::{descriptors, on_one_thread, privileges, seccomp};

/// R2 keeps a file open for each object that is being read or written.
const OPEN_FILES: usize = 16_384;

/// The core's stores. They run Workers' SQL, so they have a user of their own, and see no file but their data.
pub fn core(state: StateDir, node: &str) -> Result<()> {
    let lab = Lab::open(state)?;
    let id = lab.plan.find_node(node).with_context(|| format!("the lab has no node named {node}"))?;
    descriptors::make_room(OPEN_FILES)?;
    let confine = || {
        let data = lab.state.data().lend().context("cannot give the stores their folder")?;
        std::env::set_current_dir(data.path())?;
        std::os::unix::fs::chroot(".").context("cannot confine the stores to their folder")?;
        privileges::become_user(users::STORES)?;
        Ok(DataDir::new("/"))
    };
    on_one_thread(async { edge_storage::in_lab::core(&lab, id, confine).await.map(drop) })
}

/// A PoP's replica of D1. It runs Workers' SQL, so it is as confined as they are.
pub fn replica(state: &StateDir, node: &str) -> Result<()> {
    on_one_thread(async {
        let plan = state.read::<Plan>(&state.plan_file())?;
        let id = plan.find_node(node).with_context(|| format!("the lab has no node named {node}"))?;
        edge_storage::in_lab::router(state, &plan, id, std::io::stdin().as_fd().try_clone_to_owned()?.into())?;
        drop(plan);
        privileges::give_up()?;
        seccomp::confine()?;
        std::future::pending().await
    })
}

/// Serves a data folder to commands until standard input ends.
pub fn for_commands(folder: PathBuf) -> Result<()> {
    on_one_thread(async {
        edge_storage::alone::for_commands(DataDir::new(folder)).await?;
        tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await?;
        Ok(())
    })
}
