//! The probe's own process, inside a client node.

use std::io::{self, BufWriter, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use edgelab_control::Timestamp;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::connection::Dialer;
use crate::job::{Job, Ready, Task};
use crate::udp::Pinger;
use crate::web::Client;
use crate::{Protocol, Reuse, timing};

/// Takes a job on standard input and answers on standard output. It blocks, and changes its
/// thread's priority, so it needs a thread of its own.
pub fn serve() -> Result<()> {
    let Job { ca_certificate, task } = read_line()?;
    let mut stdout = io::stdout();
    let mut output = Output::new(&mut stdout);
    // In an outage, every fresh probe holds a socket until its timeout.
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
    timing::be_favoured();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    match task {
        Task::Series(series) if series.target.protocol == Protocol::Udp => {
            let pinger = Pinger::new(series).context("cannot open a UDP socket")?;
            pinger.run(await_start(&mut output)?, &mut output)?;
        }
        Task::Series(series) => {
            let client = Client::new(Dialer::new(series.target.clone(), &ca_certificate, false)?, series.reuse);
            if series.reuse == Reuse::Kept {
                // Opens the connection. If that fails, the first probes try again and record why.
                runtime.block_on(client.request(Timestamp::now(), series.timeout)).ok();
            }
            let start = await_start(&mut output)?;
            runtime.block_on(client.run(&series, start, &mut output))?;
        }
        Task::Request { target, timeout } => {
            let client = Client::new(Dialer::new(target, &ca_certificate, true)?, Reuse::Fresh);
            let outcome = runtime.block_on(client.request(Timestamp::now(), timeout));
            output.write(&outcome)?;
            output.writer.write_all(&outcome.map(|response| response.body).unwrap_or_default())?;
        }
    }
    Ok(output.flush()?)
}

fn await_start(output: &mut Output) -> Result<Timestamp> {
    output.write(&Ready)?;
    output.flush()?;
    read_line()
}

fn read_line<T: DeserializeOwned>() -> Result<T> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    serde_json::from_str(&line).context("a probe takes its orders from edgelab, as JSON on standard input")
}

/// Lines of JSON, in batches, so that a fast probe does not wake its reader for each sample.
pub(crate) struct Output<'a> {
    writer: BufWriter<&'a mut dyn Write>,
    flushed: Instant,
}

impl<'a> Output<'a> {
    const STALE_AFTER: Duration = Duration::from_millis(20);

    pub fn new(writer: &'a mut dyn Write) -> Self {
        Self { writer: BufWriter::new(writer), flushed: Instant::now() }
    }

    pub fn write(&mut self, line: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.writer, line)?;
        self.writer.write_all(b"\n")
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.flushed = Instant::now();
        self.writer.flush()
    }

    pub fn flush_if_stale(&mut self) -> io::Result<()> {
        if self.flushed.elapsed() >= Self::STALE_AFTER { self.flush() } else { Ok(()) }
    }
}
