//! Health checks: one real request through the server's own stack, or a command.

use std::net::{IpAddr, SocketAddr};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use edgelab_base::SERVICE_DOMAIN;
use edgelab_topology::service::HealthCheck;
use hickory_proto::op::{Message, Query, ResponseCode};
use hickory_proto::rr::{Name, RecordType};
use http_body_util::BodyExt;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::net::{TcpStream, UdpSocket};
use tokio::time::timeout;

use super::sandbox::Sandbox;

/// How long the rest of a response is read. To close on it would put a reset in the service's log.
const READ_ON: Duration = Duration::from_millis(100);
/// What a topology may have in a path, but a request may not.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');

pub struct Checker<'a> {
    pub from: IpAddr,
    pub to: IpAddr,
    /// Where a command runs. Workers have none.
    pub sandbox: Option<&'a Sandbox>,
}

impl Checker<'_> {
    pub async fn check(&self, check: &HealthCheck) -> Result<()> {
        let at = |&port: &u16| SocketAddr::new(self.to, port);
        match check {
            HealthCheck::Http { port, path } => {
                http(at(port), path).await.with_context(|| format!("GET http://{}{path}", at(port)))
            }
            HealthCheck::Tcp { port } => {
                TcpStream::connect(at(port)).await.map(drop).with_context(|| format!("TCP to {}", at(port)))
            }
            HealthCheck::Dns { port, name } => {
                dns(self.from, at(port), name).await.with_context(|| format!("SOA {name} from {}", at(port)))
            }
            HealthCheck::Command { words } => {
                let sandbox = self.sandbox.context("only a service of your own can be checked by a command")?;
                command(sandbox, words).await.with_context(|| format!("`{}`", words.join(" ")))
            }
        }
    }
}

async fn http(to: SocketAddr, path: &str) -> Result<()> {
    let request = edge_http::get(SERVICE_DOMAIN, &utf8_percent_encode(path, ESCAPED).to_string())?;
    let mut response = edge_http::send(TcpStream::connect(to).await?, request).await?;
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

async fn command(sandbox: &Sandbox, words: &[String]) -> Result<()> {
    let output = sandbox.spawn(words, Stdio::null(), Stdio::piped()).await?.wait_with_output().await?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} {}", output.status, complaint.lines().last().unwrap_or_default());
    Ok(())
}
