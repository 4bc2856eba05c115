//! `edgelab capture`
//!
//! ```text
//!  a node's init ──► frames ──┐
//!                             ├──► writer thread ──► a file, or a pipe that may block
//!  every server ───► keys ────┘
//! ```

mod pcapng;

use std::cell::Cell;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::num::NonZeroU64;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context as _, Result, bail};
use edgelab_base::units;
use edgelab_control::Lab;
use edgelab_control::capture::{Frame, Record, Tap};
use edgelab_topology::Plan;
use edgelab_topology::fault::{Link, Target};
use edgelab_topology::plan::{Mac, NodeId, Role};
use futures::future::join_all;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc};

use self::pcapng::Pcapng;
use crate::context::{Context, bad_input};

/// Wireshark needs a key before the packets that it opens, and early data crosses a link before
/// the server has derived its key. So each frame is held back this long.
const HOLD: Duration = Duration::from_millis(300);
/// How many frames, and how many keys, wait for the writer.
const BACKLOG: usize = 16_384;
/// How many bytes those frames may hold. Their count alone would allow a gigabyte, since the kernel
/// merges a stream's segments into frames of up to 64 kB.
const BACKLOG_BYTES: usize = 32_000_000;
const RECONNECT_INTERVAL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Args {
    /// A link, such as `lhr:atlantic-lhr`, seen from the node named first; or a server, for its LAN port
    link: String,
    /// Write to this new file [default: standard output, for `| wireshark -k -i -`]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long, requires = "out")]
    force: bool,
    /// Stop after this many frames
    #[arg(long, value_name = "N")]
    count: Option<NonZeroU64>,
    /// Stop after this long, such as `10s`
    #[arg(long, value_name = "D", value_parser = duration)]
    duration: Option<Duration>,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    units::duration(text).ok_or("expected a duration with its unit, such as `10s`")
}

/// Where the frames are copied.
struct Point {
    node: NodeId,
    interface: String,
    /// The server, if this is its port on the bridge.
    server: Option<Mac>,
}

/// A frame that waits for the writer, with its share of [`BACKLOG_BYTES`].
type Waiting = (Frame, OwnedSemaphorePermit);

#[derive(Default, Serialize)]
struct Totals {
    frames: u64,
    dropped: u32,
    keys: u64,
}

pub async fn run(args: Args, context: &mut Context) -> Result<()> {
    let lab = context.lab()?;
    let point = Point::named(&args.link, &lab.plan)?;
    let out = args.out.as_deref().filter(|&path| path != Path::new("-"));
    if out.is_none() && (context.json || io::stdout().is_terminal()) {
        return Err(bad_input("a capture is binary: name a file with --out, or pipe it to `wireshark -k -i -`"));
    }
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut signalled = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };

    // Keys first, so that no handshake is captured without its own.
    let (key_sender, keys) = mpsc::channel(BACKLOG);
    let servers =
        lab.plan.each_node().filter(|(_, node)| matches!(node.role, Role::Server { .. } | Role::Origin { .. }));
    let logs = join_all(servers.map(async |(id, _)| (id, lab.key_log(id).await.ok()))).await;
    let follow = join_all(logs.into_iter().map(|(id, log)| follow_keys(&lab, id, log, &key_sender)));
    let (tap, keep_tapping) = lab.tap(point.node, &point.interface).await?;

    let sink = match out {
        Some(path) => create(path, args.force)?,
        None => io::stdout().as_fd().try_clone_to_owned()?.into(),
    };
    let place = format!("{} in {}", point.interface, lab.plan[point.node].name);
    let file = Pcapng::start(sink, &args.link, &place, point.server)?;
    let (frame_sender, frames) = mpsc::channel(BACKLOG);
    let writer = tokio::task::spawn_blocking(move || write(file, frames, keys));
    eprintln!("capturing on {place}");

    let (end, enough) = (Cell::new(Duration::MAX), Notify::new());
    let stop = async {
        tokio::select! {
            () = tokio::time::sleep(args.duration.unwrap_or(Duration::MAX)) => {}
            () = enough.notified() => {}
            () = signalled() => {}
        }
        end.set(now());
        drop(keep_tapping);
        signalled().await;
    };
    let copy = async {
        let dropped = read(tap, frame_sender, args.count, &end, &enough).await;
        // Whatever became of the lab, what was captured is written out.
        let (file, totals) = writer.await??;
        let dropped = dropped.context("the lab stopped during the capture")?;
        file.finish(now(), dropped)?;
        anyhow::Ok(Totals { dropped, ..totals })
    };
    let totals = tokio::select! {
        totals = copy => totals,
        () = stop => bail!("interrupted before the capture was written out"),
        _ = async { follow.await; std::future::pending::<()>().await } => unreachable!("it waits for ever"),
    };
    let totals = match totals {
        // Closing Wireshark is how a live capture ends.
        Err(error) if error.downcast_ref().is_some_and(|e: &io::Error| e.kind() == io::ErrorKind::BrokenPipe) => {
            return Ok(());
        }
        totals => totals?,
    };
    eprintln!("{} frames and {} TLS secrets", totals.frames, totals.keys);
    if totals.dropped > 0 {
        eprintln!("warning: {} more frames crossed the link, but the capture was read too slowly", totals.dropped);
    }
    context.print(&totals, String::new)
}

impl Point {
    fn named(text: &str, plan: &Plan) -> Result<Self> {
        let point = match Target::parse(text, plan).map_err(bad_input)? {
            Target::Link(Link::LongHaul(link)) => {
                let first = text.split(':').next().and_then(|name| plan.find_node(name));
                // A guest has no init to ask.
                let ends = plan[link].ends.iter().filter(|end| !plan.is_guest(end.node));
                let end = ends.max_by_key(|end| Some(end.node) == first);
                end.map(|end| Self { node: end.node, interface: end.interface.clone(), server: None })
            }
            // In the server itself, XDP takes the frames that it forwards before a capture sees them.
            Target::Server(server) => plan.pop_of(server).and_then(|pop| {
                let end = plan[pop.lan].end(server)?;
                let port = end.port.clone()?;
                Some(Self { node: port.node, interface: port.interface, server: Some(end.mac) })
            }),
            Target::Link(Link::Port(exchange, member)) => plan[exchange].end(member).map(|end| Self {
                node: member,
                interface: end.interface.clone(),
                server: None,
            }),
            many => {
                let kind = if many.router(plan).is_some() { "a PoP" } else { "not one link" };
                let parts = many.links(plan).into_iter().map(Target::Link);
                let servers = many.router(plan).into_iter().flat_map(|_| many.hosts(plan)).map(Target::Server);
                let names: Vec<String> = parts.chain(servers).map(|part| part.describe(plan)).collect();
                return Err(bad_input(format!("`{text}` is {kind}; capture one of {}", names.join(", "))));
            }
        };
        point.with_context(|| format!("`{text}` has no interface to capture on"))
    }
}

fn create(path: &Path, force: bool) -> Result<File> {
    if !force && path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0) {
        return Err(bad_input(format!("{} exists; --force replaces it", path.display())));
    }
    let is_new = path.symlink_metadata().is_err();
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    let file = file.map_err(|error| bad_input(format!("cannot write {}: {error}", path.display())))?;
    if is_new {
        edgelab_backends::Owner::of_this_process().adopt(path)?;
    }
    Ok(file)
}

/// Passes on a server's keys for ever, through any restart of its serving process.
async fn follow_keys(lab: &Lab, server: NodeId, mut log: Option<UnixStream>, keys: &mpsc::Sender<String>) {
    loop {
        if let Some(log) = log {
            let mut lines = BufReader::new(log).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                keys.send(line + "\n").await.ok();
            }
        }
        tokio::time::sleep(RECONNECT_INTERVAL).await;
        log = lab.key_log(server).await.ok();
    }
}

/// Passes on up to `count` of the frames from before `end`. Returns how many the kernel dropped.
async fn read(
    mut tap: Tap,
    frames: mpsc::Sender<Waiting>,
    count: Option<NonZeroU64>,
    end: &Cell<Duration>,
    enough: &Notify,
) -> io::Result<u32> {
    let mut wanted = count.map_or(u64::MAX, NonZeroU64::get);
    let room = Arc::new(Semaphore::new(BACKLOG_BYTES));
    loop {
        match tap.next().await? {
            Record::End { dropped } => return Ok(dropped),
            Record::Frame(frame) if wanted == 0 || frame.at > end.get() => {}
            Record::Frame(frame) => {
                wanted -= 1;
                let length = frame.bytes.len() as u32;
                let share = room.clone().acquire_many_owned(length).await.map_err(io::Error::other)?;
                if frames.send((frame, share)).await.is_err() || wanted == 0 {
                    enough.notify_one();
                }
            }
        }
    }
}

/// Returns the file, with its counts of keys and of frames.
fn write(
    mut file: Pcapng<File>,
    mut frames: mpsc::Receiver<Waiting>,
    mut keys: mpsc::Receiver<String>,
) -> Result<(Pcapng<File>, Totals)> {
    let mut totals = Totals::default();
    while let Some((frame, _share)) = frames.blocking_recv() {
        std::thread::sleep((frame.at + HOLD).saturating_sub(now()).min(HOLD));
        let lines: Vec<String> = std::iter::from_fn(|| keys.try_recv().ok()).collect();
        if !lines.is_empty() {
            file.keys(&lines.concat())?;
        }
        file.frame(frame)?;
        totals.keys += lines.len() as u64;
        totals.frames += 1;
    }
    Ok((file, totals))
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
