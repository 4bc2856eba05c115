//! `edgelab status`

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use anyhow::Result;
use edgelab_backends::registry::{Entry, Phase, Registry};
use edgelab_base::Name;
use edgelab_control::{Lab, checks, fault};
use serde::Serialize;

use crate::context::{Context, table};
use crate::virtual_lab;

/// One lab, as `status` and `up` print it.
#[derive(Serialize)]
pub struct Row {
    name: Name,
    backend: String,
    state: Phase,
    nodes: usize,
    /// Those in force, the oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    faults: Vec<String>,
    /// The nodes that have not confirmed the last change to their faults.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    unconfirmed: BTreeSet<Name>,
    /// Why the two above are not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    faults_unknown: Option<String>,
    /// By server: the service addresses that fail its health checks.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    unhealthy: BTreeMap<Name, BTreeSet<IpAddr>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
}

impl Row {
    pub fn of(entry: &Entry) -> Self {
        let lab = Lab::open(entry.state.clone()).ok();
        let read = lab.as_ref().filter(|_| entry.phase() != Phase::Stale).map(faults).transpose();
        let faults_unknown = read.as_ref().err().map(|error| format!("{error:#}"));
        let (faults, unconfirmed) = read.ok().flatten().unwrap_or_default();
        let unhealthy = lab.as_ref().filter(|_| entry.phase() == Phase::Running).map(unhealthy).unwrap_or_default();
        let nodes = lab.map_or(0, |lab| lab.plan.nodes.len());
        Self {
            name: entry.name.clone(),
            backend: entry.backend().to_string(),
            state: entry.phase(),
            nodes,
            faults,
            unconfirmed,
            faults_unknown,
            unhealthy,
            cause: entry.failure(),
        }
    }

    fn of_virtual(lab: &Lab) -> Result<Self> {
        let ((faults, unconfirmed), unhealthy) = (faults(lab)?, BTreeMap::new());
        let (name, backend, state, nodes) =
            (lab.plan.name.clone(), "virtual".into(), Phase::Running, lab.plan.nodes.len());
        Ok(Self { name, backend, state, nodes, faults, unconfirmed, faults_unknown: None, unhealthy, cause: None })
    }

    /// Nothing, if every server is healthy on every address.
    pub fn describe_health(&self) -> String {
        let line = |(server, addresses): (_, &BTreeSet<IpAddr>)| {
            format!("\n  {server} on {}", Vec::from_iter(addresses.iter().map(IpAddr::to_string)).join(", "))
        };
        let lines: String = self.unhealthy.iter().map(line).collect();
        if lines.is_empty() { lines } else { format!("\nUnhealthy in `{}`, and so not announced:{lines}", self.name) }
    }

    /// What goes under the table.
    fn remarks(&self) -> String {
        let name = &self.name;
        let unconfirmed = Vec::from_iter(self.unconfirmed.iter().map(|node| &**node)).join(", ");
        let remarks = [
            self.cause.as_ref().map(|cause| format!("\n`{name}`: {cause}.")),
            self.faults_unknown.as_ref().map(|why| format!("\nThe faults in force in `{name}` are not known: {why}.")),
            (!self.faults.is_empty()).then(|| format!("\nIn force in `{name}`:\n  {}", self.faults.join("\n  "))),
            (!unconfirmed.is_empty()).then(|| {
                format!(
                    "\nIn `{name}`, a fault or a restore has not yet reached {unconfirmed}. If it failed, repeat it."
                )
            }),
        ];
        remarks.into_iter().flatten().chain([self.describe_health()]).collect()
    }
}

/// Those in force, and the nodes that may not know it.
fn faults(Lab { state, plan }: &Lab) -> Result<(Vec<String>, BTreeSet<Name>)> {
    let in_force = fault::in_force(state)?.in_force().iter().map(|it| it.fault.describe(plan)).collect();
    Ok((in_force, fault::untold(state)?.iter().map(|process| plan[process.node(plan)].name.clone()).collect()))
}

fn unhealthy(lab: &Lab) -> BTreeMap<Name, BTreeSet<IpAddr>> {
    let servers = lab.plan.pops.iter().flat_map(|pop| &pop.servers);
    let all = servers.map(|&server| (lab.plan[server].name.clone(), checks::unhealthy(lab, server)));
    all.filter(|(_, addresses)| !addresses.is_empty()).collect()
}

pub async fn run(context: &mut Context) -> Result<()> {
    let mut rows: Vec<Row> = Registry::system().list()?.iter().map(Row::of).collect();
    rows.extend(virtual_lab::all().iter().map(Row::of_virtual).collect::<Result<Vec<_>>>()?);
    rows.retain(|row| context.lab_flag.as_ref().is_none_or(|name| *name == row.name));
    context.print(&rows, || {
        if rows.is_empty() {
            return "There is no lab.".into();
        }
        let cells =
            |row: &Row| [row.name.to_string(), row.backend.clone(), row.state.to_string(), row.nodes.to_string()];
        let remarks: String = rows.iter().map(Row::remarks).collect();
        table(["LAB", "BACKEND", "STATE", "NODES"], rows.iter().map(cells)) + &remarks
    })
}
