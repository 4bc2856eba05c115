//! What the init's tasks share.

use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use edgelab_control::Lab;
use edgelab_control::message::InitStatus;
use edgelab_topology::demand::Strain;
use edgelab_topology::fault::Halt;
use edgelab_topology::plan::NodeId;
use tokio::sync::watch;

use crate::interfaces::Interfaces;
use crate::load::Load;
use crate::reaper::Reaper;
use crate::restart::Restart;

pub struct Init {
    /// As it started. Its nodes and links never change, but all that `edgelab apply` can change is in [`Self::current`].
    pub lab: Arc<Lab>,
    pub labs: watch::Sender<Arc<Lab>>,
    pub node: NodeId,
    pub interfaces: Interfaces,
    pub reaper: Reaper,
    pub halts: Halts,
    /// The same for a router's BIRD or bgpd alone, and for FRR's OSPF daemons.
    pub bgp_halts: Halts,
    pub ospf_halts: Halts,
    pub restart: Restart,
    /// As of the faults that the node last read.
    pub strain: watch::Sender<Strain>,
    pub load: Load,
    /// Told when it is this node's turn to start.
    pub turn: tokio::sync::Notify,
    status: Mutex<InitStatus>,
}

impl Init {
    pub fn new(lab: Lab, node: NodeId) -> Result<Self> {
        let (interfaces, reaper) = (Interfaces::new()?, Reaper::new());
        let lab = Arc::new(lab);
        Ok(Self {
            labs: watch::Sender::new(lab.clone()),
            lab,
            node,
            interfaces,
            reaper,
            halts: Halts::new(),
            bgp_halts: Halts::new(),
            ospf_halts: Halts::new(),
            restart: Restart::default(),
            strain: watch::Sender::default(),
            load: Load::default(),
            turn: Default::default(),
            status: Mutex::default(),
        })
    }

    /// With the newest Plan.
    pub fn current(&self) -> Arc<Lab> {
        self.labs.borrow().clone()
    }

    pub fn name(&self) -> &str {
        &self.lab.plan[self.node].name
    }

    /// What holds for the process with this name.
    pub fn halts_of(&self, process: &str) -> &Halts {
        match process {
            "bird" | "bgpd" => &self.bgp_halts,
            "ospfd" | "ospf6d" => &self.ospf_halts,
            _ => &self.halts,
        }
    }

    pub fn status(&self) -> MutexGuard<'_, InitStatus> {
        self.status.lock().expect("nothing panics while it holds the status")
    }

    pub fn fail(&self, reason: String) {
        tracing::error!("{reason}");
        self.status().failure = Some(reason);
    }
}

/// What a fault has done to the node's processes. They stay so until it is lifted.
pub struct Halts {
    pub wanted: watch::Sender<Option<Halt>>,
    /// What has been done to the process group.
    pub done: watch::Sender<Option<Halt>>,
}

impl Halts {
    fn new() -> Self {
        Self { wanted: watch::Sender::new(None), done: watch::Sender::new(None) }
    }

    pub fn current(&self) -> Option<Halt> {
        *self.wanted.borrow()
    }

    /// Returns once it is so. Only where there is one process group.
    pub async fn set(&self, halt: Option<Halt>) {
        self.wanted.send_replace(halt);
        self.until_done().await;
    }

    /// Has the process's own end count as a crash that was asked for, and sends it no signal.
    pub fn expect_end(&self) {
        self.wanted.send_if_modified(|halt| {
            *halt = Some(Halt::Crash);
            false
        });
    }

    pub async fn until_done(&self) {
        self.done.subscribe().wait_for(|done| *done == self.current()).await.ok();
    }
}
