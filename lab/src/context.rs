//! What every command is given: the global flags, the choice of lab, and standard output.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context as _, Result, bail};
use comfy_table::{Table, presets};
use edgelab_backends::registry::{Entry, Phase, Registry};
use edgelab_base::Name;
use edgelab_base::suggest::did_you_mean;
use edgelab_control::Lab;
use edgelab_topology::plan::NodeId;
use serde::Serialize;

use crate::virtual_lab;

pub struct Context {
    /// The value of `--lab`.
    pub lab_flag: Option<Name>,
    pub json: bool,
    out: Box<dyn Write>,
}

/// An error in the input, which exits with 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(String);

pub fn bad_input(error: impl Display) -> anyhow::Error {
    BadInput(format!("{error:#}")).into()
}

impl Context {
    pub fn new(lab_flag: Option<Name>, json: bool) -> Self {
        Self { lab_flag, json, out: Box::new(io::stdout()) }
    }

    /// Prints `value` under `--json`, and otherwise the text.
    pub fn print(&mut self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        let text = if self.json { serde_json::to_string_pretty(value)? } else { text() };
        if !text.is_empty() {
            writeln!(self.out, "{}", text.trim_end_matches('\n'))?;
        }
        Ok(self.out.flush()?)
    }

    /// The lab that `--lab` or `EDGELAB_LAB` names.
    pub fn named_lab(&self) -> Result<Option<Name>> {
        let variable = std::env::var("EDGELAB_LAB").ok().filter(|name| !name.is_empty());
        match (&self.lab_flag, variable) {
            (None, Some(name)) => name.parse().map(Some).map_err(|error| bad_input(format!("EDGELAB_LAB: {error}"))),
            (flag, _) => Ok(flag.clone()),
        }
    }

    /// The lab that is named, or else the only one that is up.
    pub fn lab(&self) -> Result<Lab> {
        let entry = self.entry()?;
        if entry.phase() == Phase::Stale {
            let (name, cause) = (&entry.name, entry.failure().unwrap_or_default());
            let lack =
                if self.named_lab()?.is_some() { format!("lab `{name}` is not up") } else { "no lab is up".into() };
            bail!("{lack}: `{name}` stopped, since {cause}; `sudo edgelab up` starts a new one");
        }
        Ok(Lab::open(entry.state)?)
    }

    /// The same, or a virtual lab, and whether it is that.
    pub fn any_lab(&self) -> Result<(Lab, bool)> {
        match self.virtual_lab(self.named_lab()?)? {
            Some(lab) => Ok((lab, true)),
            None => Ok((self.lab()?, false)),
        }
    }

    /// The virtual lab of this name, or else the only one. A real lab that is up comes first.
    pub fn virtual_lab(&self, name: Option<Name>) -> Result<Option<Lab>> {
        let is_meant = |own: &Name| name.as_ref().is_none_or(|name| name == own);
        let mut labs = virtual_lab::all();
        labs.retain(|lab| is_meant(&lab.plan.name));
        if labs.is_empty()
            || Registry::system().list()?.iter().any(|it| it.phase() != Phase::Stale && is_meant(&it.name))
        {
            return Ok(None);
        }
        if labs.len() > 1 {
            return Err(bad_input("there are several virtual labs: pick one with --lab or EDGELAB_LAB"));
        }
        Ok(labs.pop())
    }

    /// The real lab that is meant, or else one that has stopped.
    pub fn entry(&self) -> Result<Entry> {
        if let Some(lab) = self.virtual_lab(self.named_lab()?)? {
            return Err(bad_input(format!("lab `{}` {}", lab.plan.name, virtual_lab::RUNS_NOTHING)));
        }
        let registry = Registry::system();
        let (mut stale, live): (Vec<_>, Vec<_>) = registry.list()?.into_iter().partition(|l| l.phase() == Phase::Stale);
        match self.named_lab()? {
            None => only(live)?.or(stale.pop()).context("no lab is up; `sudo edgelab up` starts one"),
            Some(name) => registry.find(&name)?.with_context(|| {
                format!("lab `{name}` is not up{}", did_you_mean(&name, live.iter().map(|lab| &*lab.name)))
            }),
        }
    }
}

/// The one lab among `labs`, if there is any. Several are bad input. That of a run counts only if there is no other.
pub fn only(mut labs: Vec<Entry>) -> Result<Option<Entry>> {
    if labs.iter().any(|lab| !is_of_a_run(&lab.name)) {
        labs.retain(|lab| !is_of_a_run(&lab.name));
    }
    if labs.len() > 1 {
        let names: Vec<&str> = labs.iter().map(|lab| &*lab.name).collect();
        return Err(bad_input(format!(
            "there are several labs ({}): pick one with --lab or EDGELAB_LAB",
            names.join(", ")
        )));
    }
    Ok(labs.pop())
}

/// The node that the user named.
pub fn find_node(lab: &Lab, name: &str) -> Result<NodeId> {
    lab.plan.find_node(name).ok_or_else(|| {
        let hint = did_you_mean(name, lab.plan.nodes.iter().map(|node| &*node.name));
        bad_input(format!("lab `{}` has no node `{name}`{hint}", lab.plan.name))
    })
}

/// Rows under their headings, in aligned columns.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    wide_table(headings.map(String::from), rows.into_iter().map(Vec::from))
}

/// The same, with any number of columns.
pub fn wide_table(headings: impl IntoIterator<Item = String>, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(headings).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// A run's lab is named for its experiment and its process, with this between them.
pub const LAB_INFIX: &str = "--run-";

/// Whether a lab is one that a run made for itself.
pub fn is_of_a_run(lab: &str) -> bool {
    lab.rsplit_once(LAB_INFIX).is_some_and(|(_, process)| process.parse::<u32>().is_ok())
}
