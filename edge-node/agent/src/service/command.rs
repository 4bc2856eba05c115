//! A service of the user's own.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::pending;
use std::io;
use std::os::unix::fs::fchown;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use edgelab_control::event::What;
use edgelab_topology::service::{Command, Placeholders, Service};
use futures::future::Shared;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::time::{sleep, sleep_until};

use super::Server;
use super::check::Checker;
use super::monitor::{Watch, shut_down};
use super::sandbox::{self, Sandbox};

/// The least time between two starts.
const RESTART_INTERVAL: Duration = Duration::from_millis(250);
/// How many lines of its output come with a failure.
const LAST_LINES: usize = 15;
const LONGEST_LINE: u64 = 2048;
/// Time to read what a process wrote as it ended.
const LAST_WORDS: Duration = Duration::from_millis(50);

/// Keeps the service running until `stop`. One that was told its addresses starts afresh when a new Plan changes them.
pub async fn supervise<'a>(
    server: &Server<'a>,
    service: &'a Service,
    command: &Command,
    index: usize,
    stop: Shared<impl Future<Output = ()>>,
) -> Result<()> {
    let is_told = command.names_addresses(&server.lab.state.read_service_files()?);
    while stop.peek().is_none() {
        let (told, mut labs) = (server.addresses(), server.current.subscribe());
        let end = async {
            tokio::select! {
                () = stop.clone() => {}
                _ = labs.wait_for(|_| server.addresses() != told), if is_told => {
                    // No new client should come while it finishes its work.
                    Watch::new(server, service).fell().unwrap_or_else(|error| tracing::warn!("{error:#}"));
                }
            }
        };
        keep_running(server, service, command, index, end).await?;
    }
    Ok(())
}

/// Restarts the service whenever it ends or sticks. One that never passes a check is an error.
/// `index` is its place among the server's commands.
async fn keep_running<'a>(
    server: &Server<'a>,
    service: &'a Service,
    command: &Command,
    index: usize,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let (plan, name) = (&server.lab.plan, &service.name);
    let pop = plan.pop_of(server.id).context("only a server runs services")?;
    let (addresses, from) = (server.addresses(), plan[server.id].addresses.context("the server has no address")?);

    let folder = format!("{}/{name}", sandbox::PARENT);
    let placeholders = Placeholders { server: server.name().clone(), pop: pop.name.clone(), folder, addresses };
    let sandbox = Sandbox::make(&server.lab.state, command, index, placeholders).await;
    let sandbox = sandbox.with_context(|| format!("cannot prepare the service `{name}`"))?;
    let checker = Checker { from, sandbox: Some(&sandbox) };

    let (output, input) = io::pipe()?;
    // So that it can open /dev/stdout, which is where many programs are told to log.
    fchown(&input, Some(sandbox.user()), None)?;
    let last_lines = RefCell::default();
    let logging = async {
        log(name, pipe::Receiver::from_owned_fd(output.into())?, &last_lines).await?;
        pending().await
    };
    let running = async {
        let (mut watch, mut stop, mut has_served) = (Watch::new(server, service), pin!(stop), false);
        loop {
            let restart_at = Instant::now() + RESTART_INTERVAL;
            // What is left of the last one, such as its workers, would hold the ports.
            sandbox.clear().await?;
            let (stdout, stderr) = (input.try_clone()?.into(), input.try_clone()?.into());
            let process = sandbox.spawn(&command.words, &server.addresses(), stdout, stderr).await;
            let mut process = process.with_context(|| format!("cannot start the service `{name}`"))?;
            let stated = server.current.borrow().plan.commands().nth(index).map(|(_, newest)| newest.start_within);
            let start_within = stated.unwrap_or(command.start_within) * plan.slowdown();
            let ending = tokio::select! {
                exit = process.wait() => {
                    let ending = match exit? {
                        exit if exit.success() => "ended without an error, but must stay in the foreground".to_owned(),
                        exit => format!("ended ({exit})"),
                    };
                    server.events.record(What::Restart { cause: format!("the service `{name}` {ending}") });
                    ending
                }
                failure = watch.until_stuck(start_within, &checker) => format!("fails its check ({})", failure?),
                () = &mut stop => {
                    // The others may still be at work, so this one's failure must not end the agent.
                    if let Err(error) = shut_down(process, command.stop_signal.parse()?).await {
                        tracing::warn!("the service `{name}`: {error:#}");
                    }
                    return sandbox.clear().await;
                }
            };
            watch.fell()?;
            sandbox.clear().await?;
            has_served |= watch.last_pass.is_some();
            if !has_served {
                sleep(LAST_WORDS).await;
                bail!("the service `{name}` never got healthy: it {ending}. {}", quote(&last_lines.borrow()));
            }
            tracing::warn!("the service `{name}` {ending}; starting it again");
            server.events.record(What::ServiceRestarted { service: name.clone() });
            sleep_until(restart_at.into()).await;
        }
    };
    tokio::select! {
        result = running => result,
        result = logging => result,
    }
}

/// Copies its output to the node's log, under its name.
async fn log(name: &str, output: pipe::Receiver, last_lines: &RefCell<VecDeque<String>>) -> io::Result<()> {
    let (mut output, mut bytes) = (BufReader::new(output), Vec::new());
    while (&mut output).take(LONGEST_LINE).read_until(b'\n', &mut bytes).await? > 0 {
        let line = String::from_utf8_lossy(&bytes).trim_end().replace(char::is_control, " ");
        bytes.clear();
        tracing::info!("{name}: {line}");
        let mut last_lines = last_lines.borrow_mut();
        if last_lines.len() == LAST_LINES {
            last_lines.pop_front();
        }
        last_lines.push_back(line);
    }
    Ok(())
}

fn quote(lines: &VecDeque<String>) -> String {
    if lines.is_empty() {
        return "It printed nothing.".into();
    }
    lines.iter().fold("The end of its output:".into(), |text, line| text + "\n    " + line)
}
