//! `edgelab status`

use anyhow::Result;
use edgelab_backends::Backend;
use edgelab_backends::registry::{Entry, Phase, Registry};
use edgelab_base::Name;
use edgelab_control::{Lab, fault};
use serde::Serialize;

use crate::context::{Context, table};

/// One lab, as `status` and `up` print it.
#[derive(Serialize)]
pub struct Row {
    name: Name,
    backend: Backend,
    state: Phase,
    nodes: usize,
    /// Those in force, the oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    faults: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
}

impl Row {
    pub fn of(entry: &Entry) -> Self {
        let lab = Lab::open(entry.state.clone()).ok();
        let describe = |Lab { state, plan }: &Lab| {
            let faults = fault::in_force(state).unwrap_or_default();
            faults.in_force().iter().map(|it| it.fault.describe(plan)).collect()
        };
        let faults = lab.as_ref().filter(|_| entry.phase() != Phase::Stale).map(describe).unwrap_or_default();
        let nodes = lab.map_or(0, |lab| lab.plan.nodes.len());
        Self {
            name: entry.name.clone(),
            backend: entry.backend(),
            state: entry.phase(),
            nodes,
            faults,
            cause: entry.failure(),
        }
    }
}

pub async fn run(context: &mut Context) -> Result<()> {
    let mut rows: Vec<Row> = Registry::system().list()?.iter().map(Row::of).collect();
    rows.retain(|row| context.lab_flag.as_ref().is_none_or(|name| *name == row.name));
    context.print(&rows, || {
        if rows.is_empty() {
            return "There is no lab.".into();
        }
        let cells =
            |row: &Row| [row.name.to_string(), row.backend.to_string(), row.state.to_string(), row.nodes.to_string()];
        let causes = rows.iter().filter_map(|row| Some(format!("\n`{}`: {}.", row.name, row.cause.as_ref()?)));
        let faulty = rows.iter().filter(|row| !row.faults.is_empty());
        let faults = faulty.map(|row| format!("\nIn force in `{}`:\n  {}", row.name, row.faults.join("\n  ")));
        table(["LAB", "BACKEND", "STATE", "NODES"], rows.iter().map(cells)) + &causes.chain(faults).collect::<String>()
    })
}
