//! Running the serving process, and checking that it serves.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use edgelab_control::Lab;
use edgelab_control::event::EventLog;
use edgelab_topology::plan::{HealthCheck, SERVICE_DOMAIN};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::sync::watch;

const INTERVAL_WHEN_HEALTHY: Duration = Duration::from_millis(500);
const INTERVAL_WHEN_UNHEALTHY: Duration = Duration::from_millis(20);
const TIMEOUT: Duration = Duration::from_secs(2);

/// Restarts the serving process whenever it ends. One that never served is an error.
pub async fn supervise(lab: &Lab, name: &str, healthy: watch::Sender<bool>, events: &EventLog) -> Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("serve").arg("--state").arg(lab.state.path()).args(["--node", name]).kill_on_drop(true);
    let report = |now: bool| {
        if healthy.send_if_modified(|before| std::mem::replace(before, now) != now) {
            events.record(if now { "healthy" } else { "unhealthy" }, "");
        }
    };
    loop {
        let mut process = command.spawn().context("cannot start the serving process")?;
        let mut has_served = false;
        let watch = async {
            loop {
                let passed = all_pass(lab).await;
                has_served |= passed;
                report(passed);
                tokio::time::sleep(if passed { INTERVAL_WHEN_HEALTHY } else { INTERVAL_WHEN_UNHEALTHY }).await;
            }
        };
        let exit = tokio::select! {
            exit = process.wait() => exit?,
            never = watch => never,
        };
        report(false);
        if !has_served {
            bail!("the serving process ended before it served: {exit}");
        }
        tracing::warn!("the serving process ended, and starts again: {exit}");
    }
}

async fn all_pass(lab: &Lab) -> bool {
    for service in &lab.plan.services {
        if !matches!(tokio::time::timeout(TIMEOUT, check(&service.health)).await, Ok(Ok(true))) {
            return false;
        }
    }
    true
}

async fn check(HealthCheck::Http { port, path }: &HealthCheck) -> io::Result<bool> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, *port)).await?;
    let request = format!("GET {path} HTTP/1.1\r\nHost: {SERVICE_DOMAIN}\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).await?;
    let mut response = Vec::new();
    stream.read_to_end(&mut response).await?;
    Ok(response.starts_with(b"HTTP/1.1 200 "))
}
