//! Keeping the schedule of the probes that run on the async runtime: TCP and HTTP.
//!
//! A punctual thread keeps the time, and each of its ticks starts one probe, beside any that still wait.

use std::io::{self, BufWriter, Write};
use std::thread;
use std::time::{Duration, Instant};

use edgelab_base::{Timestamp, lines};

use futures::StreamExt;
use serde::Serialize;

use crate::{Answer, Failure, Sample, Series, timing};

/// Calls `probe` with the index and due time of each probe, and writes what comes of it.
pub(crate) async fn run(
    series: &Series,
    start: Timestamp,
    output: &mut Output<'_>,
    probe: impl AsyncFn(usize, Timestamp) -> Result<Answer, Failure>,
) -> io::Result<()> {
    let (tick, ticks) = futures::channel::mpsc::unbounded();
    let mut schedule = series.schedule(start);
    thread::spawn(move || {
        timing::be_punctual();
        schedule.try_for_each(|due| {
            timing::sleep_until(due);
            tick.unbounded_send(due)
        })
    });
    let sample =
        async |(index, due)| Sample { due, late: Timestamp::now().since(due), outcome: probe(index, due).await };
    let mut samples = std::pin::pin!(ticks.enumerate().map(sample).buffer_unordered(usize::MAX));
    while let Some(sample) = samples.next().await {
        output.write(&sample)?;
        // A caller may be waiting for one answer, but never for one among thousands.
        if series.connections == 1 { output.flush()? } else { output.flush_if_stale()? }
    }
    Ok(())
}

/// Fails `attempt` if it has not ended within `timeout` of `due`.
pub(crate) async fn within<T>(
    due: Timestamp,
    timeout: Duration,
    attempt: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let left = (due + timeout).since(Timestamp::now());
    tokio::time::timeout(left, attempt).await.unwrap_or_else(|_| Err(Failure::timeout(timeout)))
}

/// Lines of JSON, in batches, so that a fast probe does not wake its reader for each sample.
pub(crate) struct Output<'a> {
    pub writer: BufWriter<&'a mut dyn Write>,
    flushed: Instant,
}

impl<'a> Output<'a> {
    const STALE_AFTER: Duration = Duration::from_millis(20);

    pub fn new(writer: &'a mut dyn Write) -> Self {
        Self { writer: BufWriter::new(writer), flushed: Instant::now() }
    }

    pub fn write(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.writer.write_all(&lines::line(message)?)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.flushed = Instant::now();
        self.writer.flush()
    }

    pub fn flush_if_stale(&mut self) -> io::Result<()> {
        if self.flushed.elapsed() >= Self::STALE_AFTER { self.flush() } else { Ok(()) }
    }
}
