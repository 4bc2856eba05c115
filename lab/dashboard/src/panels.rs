//! A panel is the output of one of edgelab's own commands, so the command shown with it cannot say anything else.
//!
//! Only names from the Plan and parsed addresses become arguments.

use std::net::IpAddr;
use std::process::Stdio;

use anyhow::anyhow;
use edgelab_topology::Plan;
use http::StatusCode;
use serde_json::{Value, json};
use tokio::process::Command;

pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn bad_input(reason: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, reason.to_string())
    }

    pub fn not_found(reason: String) -> Self {
        Self(StatusCode::NOT_FOUND, reason)
    }

    pub fn lab_failed(error: impl Into<anyhow::Error>) -> Self {
        Self(StatusCode::BAD_GATEWAY, format!("{:#}", error.into()))
    }
}

pub async fn routes(plan: &Plan, node: &str, address: &str) -> Result<Value, Refusal> {
    let id = plan.find_node(node).ok_or_else(|| Refusal::not_found(format!("there is no node `{node}`")))?;
    let address: IpAddr = address.parse().map_err(|_| Refusal::bad_input(format!("`{address}` is not an address")))?;
    output_of(plan, &["routes", &plan[id].name, &address.to_string(), "--why"]).await
}

pub async fn buckets(plan: &Plan, name: &str) -> Result<Value, Refusal> {
    let pop = plan.pops.iter().find(|pop| pop.name.eq_ignore_ascii_case(name));
    let pop = pop.ok_or_else(|| Refusal::not_found(format!("there is no PoP `{name}`")))?;
    output_of(plan, &["steering", &pop.name]).await
}

pub async fn deployments(plan: &Plan) -> Result<Value, Refusal> {
    output_of(plan, &["workers"]).await
}

async fn output_of(plan: &Plan, words: &[&str]) -> Result<Value, Refusal> {
    // Unlike the program's path, this still works once a new build has replaced the file.
    let mut command = Command::new("/proc/self/exe");
    command.args(["--json", "--lab", &*plan.name]).args(words).stdin(Stdio::null()).kill_on_drop(true);
    let output = command.output().await.map_err(Refusal::lab_failed)?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let complaint = complaint.trim().trim_start_matches("error: ");
    let data: Value = match output.status.code() {
        Some(0) => serde_json::from_slice(&output.stdout).map_err(Refusal::lab_failed)?,
        Some(2) => return Err(Refusal::bad_input(complaint)),
        _ => return Err(Refusal::lab_failed(anyhow!("{complaint}"))),
    };
    Ok(json!({ "command": format!("edgelab --lab {} {}", plan.name, words.join(" ")), "data": data }))
}
