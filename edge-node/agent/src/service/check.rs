//! Health checks: a real request to each service address through the server's own stack, or a command.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use edgelab_base::SERVICE_DOMAIN;
use edgelab_topology::plan::Addresses;
use edgelab_topology::service::{HealthCheck, names_each_address};
use futures::future::join_all;
use hickory_proto::op::{Message, Query, ResponseCode};
use hickory_proto::rr::{Name, RecordType};
use http_body_util::BodyExt;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::net::{TcpSocket, TcpStream, UdpSocket};
use tokio::time::timeout;

use super::sandbox::Sandbox;

const TIMEOUT: Duration = Duration::from_secs(1);
/// How long the rest of a response is read. To close on it would put a reset in the service's log.
const READ_ON: Duration = Duration::from_millis(100);
/// What a topology may have in a path, but a request may not.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');

pub struct Checker<'a> {
    pub from: Addresses,
    /// Where a command runs. Workers have none.
    pub sandbox: Option<&'a Sandbox>,
}

impl Checker<'_> {
    /// Checks all addresses at once, and says why each that fails does.
    pub async fn failures(&self, check: &HealthCheck, addresses: &[IpAddr]) -> BTreeMap<IpAddr, String> {
        // A command that is not told which address to check speaks for them all.
        let is_for_all = matches!(check, HealthCheck::Command { words } if !names_each_address(words));
        let groups = addresses.chunks(if is_for_all { addresses.len() } else { 1 }).map(async |group| {
            let failure = match timeout(TIMEOUT, self.check(check, group)).await {
                Ok(outcome) => outcome.err().map(|error| format!("{error:#}")),
                Err(_) => Some("no answer in time".into()),
            };
            Vec::from_iter(group.iter().filter_map(|&address| Some((address, failure.clone()?))))
        });
        join_all(groups).await.into_iter().flatten().collect()
    }

    async fn check(&self, check: &HealthCheck, addresses: &[IpAddr]) -> Result<()> {
        let at = |&port: &u16| SocketAddr::new(addresses[0], port);
        let from = if addresses[0].is_ipv4() { self.from.v4.into() } else { self.from.v6.into() };
        match check {
            HealthCheck::Http { port, path } => {
                http(from, at(port), path).await.with_context(|| format!("GET http://{}{path}", at(port)))
            }
            HealthCheck::Tcp { port } => {
                connect(from, at(port)).await.map(drop).with_context(|| format!("TCP to {}", at(port)))
            }
            HealthCheck::Dns { port, name } => {
                dns(from, at(port), name).await.with_context(|| format!("SOA {name} from {}", at(port)))
            }
            HealthCheck::Command { words } => {
                let sandbox = self.sandbox.context("only a service of your own can be checked by a command")?;
                command(sandbox, words, addresses).await.with_context(|| format!("`{}`", words.join(" ")))
            }
        }
    }
}

async fn connect(from: IpAddr, to: SocketAddr) -> io::Result<TcpStream> {
    let socket = if to.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.bind((from, 0).into())?;
    socket.connect(to).await
}

async fn http(from: IpAddr, to: SocketAddr, path: &str) -> Result<()> {
    let request = edge_http::get(SERVICE_DOMAIN, &utf8_percent_encode(path, ESCAPED).to_string())?;
    let mut response = edge_http::send(connect(from, to).await?, request).await?;
    timeout(READ_ON, async { while let Some(Ok(_)) = response.frame().await {} }).await.ok();
    ensure!(response.status().is_success(), "the answer was {}", response.status());
    Ok(())
}

async fn dns(from: IpAddr, to: SocketAddr, name: &str) -> Result<()> {
    let mut query = Message::query();
    query.add_query(Query::query(Name::from_ascii(name)?, RecordType::SOA));
    let socket = UdpSocket::bind((from, 0)).await?;
    // Like a client's, it then takes a reply only from the address that it asked.
    socket.connect(to).await?;
    socket.send(&query.to_vec()?).await?;
    let mut buffer = [0; 512];
    let length = socket.recv(&mut buffer).await?;
    let reply = Message::from_vec(&buffer[..length])?.metadata;
    ensure!(reply.id == query.metadata.id, "the reply was to another query");
    ensure!(reply.response_code == ResponseCode::NoError, "the answer was: {}", reply.response_code);
    Ok(())
}

async fn command(sandbox: &Sandbox, words: &[String], addresses: &[IpAddr]) -> Result<()> {
    let output = sandbox.spawn(words, addresses, Stdio::null(), Stdio::piped()).await?.wait_with_output().await?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} {}", output.status, complaint.lines().last().unwrap_or_default());
    Ok(())
}
