//! `edgelab status`

use std::process::ExitCode;

use anyhow::Result;
use edgelab_backends::Backend;
use edgelab_backends::registry::{Entry, Phase, Registry};
use edgelab_topology::plan::Name;
use serde::Serialize;

use crate::context::{Context, table};

#[derive(clap::Args)]
pub struct Args {}

/// One lab, as `status` and `up` print it.
#[derive(Serialize)]
pub struct Row {
    name: Name,
    backend: Backend,
    state: Phase,
    nodes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
}

impl Row {
    pub fn of(entry: &Entry) -> Self {
        let nodes = entry.state.read_plan().map_or(0, |plan| plan.nodes.len());
        Self { name: entry.name.clone(), backend: entry.backend(), state: entry.phase(), nodes, cause: entry.failure() }
    }
}

pub async fn run(_: Args, context: &mut Context) -> Result<ExitCode> {
    let mut rows: Vec<Row> = Registry::system().list()?.iter().map(Row::of).collect();
    rows.retain(|row| context.lab_flag.as_ref().is_none_or(|name| *name == row.name));
    context.print(&rows, || {
        if rows.is_empty() {
            return "There is no lab.".into();
        }
        let cells =
            |row: &Row| [row.name.to_string(), row.backend.to_string(), row.state.to_string(), row.nodes.to_string()];
        let causes = rows.iter().filter_map(|row| Some(format!("\n`{}`: {}.", row.name, row.cause.as_ref()?)));
        table(["LAB", "BACKEND", "STATE", "NODES"], rows.iter().map(cells)) + &causes.collect::<String>()
    })?;
    Ok(ExitCode::SUCCESS)
}
