//! Keeping the schedule of the probes that run on the async runtime: TCP and HTTP.
//!
//! A punctual thread keeps the time, and each of its ticks starts one probe, beside any that still wait.

use std::time::Duration;
use std::{io, thread};

use edgelab_base::Timestamp;

use futures::StreamExt;

use crate::serve::Output;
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
