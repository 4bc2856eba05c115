//! `edgelab forward`
//!
//! ```text
//!  browser ──► loopback ──► this process ──► a Unix socket ──► the proxy, in the client ──► the lab
//! ```
//!
//! This process only checks who is calling, and copies bytes. Every name is resolved and every
//! connection is made inside the client, from where no route leads to the host's network.

pub mod proxy;

use std::fs::Permissions;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use edgelab_base::SERVICE_DOMAIN;
use edgelab_control::Lab;
use edgelab_state::{peer, unix};
use edgelab_topology::plan::{NodeId, Role};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::unix::{SignalKind, signal};

use crate::context::{Context, bad_input, find_node};

const USUAL_PORT: u16 = 3128;
const FORBIDDEN: &[u8] =
    b"HTTP/1.1 403 Forbidden\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\nThis proxy is another user's.\n";

#[derive(clap::Args)]
pub struct Args {
    /// The client to visit the lab as
    client: String,
    /// A loopback address and port [default: 127.0.0.1:3128, or a free port if that is taken]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    if let Some(address) = args.listen.filter(|address| !address.ip().is_loopback()) {
        return Err(bad_input(format!("{address} is not on loopback; from another machine, use `ssh -L`")));
    }
    let lab = context.lab()?;
    let client = find_client(&lab, &args.client)?;
    let listener = listen(args.listen).await?;
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);

    let private = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
    let inner_path = private.path().join("proxy.sock");
    let inner = unix::listen(&inner_path)?;
    let (argv, errors) = (vec![std::env::current_exe()?.into(), "proxy".into()], io::stderr());
    let mut proxy = lab.spawn(client, argv, [inner.as_fd(), errors.as_fd(), errors.as_fd()]).await?;
    drop(inner);

    announce(&lab, &args.client, listener.local_addr()?, context)?;
    let users = [0, nix::unistd::geteuid().as_raw(), lab.state.owner()?];
    tokio::select! {
        _ = admit(listener, users, &inner_path) => Ok(()),
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = proxy.wait() => Err(anyhow!("the proxy in `{}` has ended; is the lab down?", args.client)),
    }
}

fn find_client(lab: &Lab, name: &str) -> Result<NodeId> {
    let node = find_node(lab, name)?;
    if lab.plan[node].role != Role::Client {
        let clients = Vec::from_iter(lab.plan.clients().map(|(_, client)| &*client.name));
        return Err(bad_input(format!("`{name}` is not a client; the lab has {}", clients.join(", "))));
    }
    Ok(node)
}

async fn listen(wanted: Option<SocketAddr>) -> Result<TcpListener> {
    let address = wanted.unwrap_or((Ipv4Addr::LOCALHOST, USUAL_PORT).into());
    match TcpListener::bind(address).await {
        Err(error) if wanted.is_none() && error.kind() == ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await
        }
        bound => bound,
    }
    .with_context(|| format!("cannot listen on {address}"))
}

fn announce(lab: &Lab, client: &str, address: SocketAddr, context: &mut Context) -> Result<()> {
    let (proxy, ca) = (format!("http://{address}"), lab.state.ca_certificate());
    let key = BASE64_STANDARD.encode(edgelab_backends::server_key_hash(&lab.state)?);
    context.print(&json!({ "client": client, "proxy": proxy, "ca": ca, "key_sha256": key }), || {
        let (url, host, port) = (format!("https://hello.{SERVICE_DOMAIN}/"), address.ip(), address.port());
        let ca = format!("'{}'", ca.display().to_string().replace('\'', r"'\''"));
        format!(
            r#"Visiting the lab as {client}, through {proxy}. Ctrl-C stops.

curl:
  curl --proxy {proxy} --noproxy '' --cacert {ca} {url}

Chromium, in a new profile that trusts the lab's key:
  chromium --user-data-dir="$(mktemp -d)" --proxy-server={proxy} \
    --ignore-certificate-errors-spki-list={key} {url}

Firefox, in a new profile:
  firefox --no-remote --profile "$(mktemp -d)"
  In Settings > Network Settings, set the HTTP proxy to {host}, port {port}, also for HTTPS.
  In Settings > Certificates > Authorities, import {ca}, and trust it for websites."#
        )
    })
}

async fn admit(listener: TcpListener, users: [u32; 3], inner: &Path) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(relay(stream, users, inner.to_owned()))),
            // Out of descriptors, until some connection ends.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn relay(mut stream: TcpStream, users: [u32; 3], inner: PathBuf) -> io::Result<()> {
    if !peer::uid(&stream)?.is_some_and(|uid| users.contains(&uid)) {
        stream.write_all(FORBIDDEN).await?;
        stream.shutdown().await?;
        // To close with the request unread would reset the connection, and lose the answer.
        let mut nowhere = tokio::io::sink();
        tokio::time::timeout(Duration::from_secs(1), tokio::io::copy(&mut stream, &mut nowhere)).await??;
        return Ok(());
    }
    stream.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut stream, &mut unix::connect(&inner).await?).await.map(drop)
}
