//! The HTTP probes.
//!
//! A punctual thread keeps the schedule, and each of its ticks starts one request, beside any that still wait.

use std::cell::{Cell, RefCell};
use std::time::Duration;
use std::{io, thread};

use edgelab_control::Timestamp;
use futures::StreamExt;

use crate::connection::{Connection, Dialer};
use crate::serve::Output;
use crate::{Failure, FailureKind, Phases, Response, Reuse, Sample, Series, timing};

pub(crate) struct Client {
    dialer: Dialer,
    reuse: Reuse,
    /// Connections that can take a request now, by number: the one shared connection of HTTP/2 or
    /// HTTP/3, or the idle ones of HTTP/1.1, where a probe that finds none opens another.
    kept: RefCell<Vec<(u64, Connection)>>,
    opened: Cell<u64>,
}

impl Client {
    pub fn new(dialer: Dialer, reuse: Reuse) -> Self {
        Self { dialer, reuse, kept: RefCell::default(), opened: Cell::default() }
    }

    pub async fn run(&self, series: &Series, start: Timestamp, output: &mut Output<'_>) -> io::Result<()> {
        let (tick, ticks) = futures::channel::mpsc::unbounded();
        let mut schedule = series.schedule(start);
        thread::spawn(move || {
            timing::be_punctual();
            schedule.try_for_each(|due| {
                timing::sleep_until(due);
                tick.unbounded_send(due)
            })
        });
        let mut samples = ticks.map(|due| self.sample(due, series.timeout)).buffer_unordered(usize::MAX);
        while let Some(sample) = samples.next().await {
            output.write(&sample)?;
            output.flush()?;
        }
        Ok(())
    }

    async fn sample(&self, due: Timestamp, timeout: Duration) -> Sample {
        let late = Timestamp::now().since(due);
        let outcome = self.request(due, timeout).await.and_then(|response| match response.status {
            ..400 => Ok(response.answer),
            status => Err(Failure { kind: FailureKind::Status, detail: format!("HTTP status {status}") }),
        });
        Sample { due, late, outcome }
    }

    /// One request, which must end within `timeout` of `due`.
    pub async fn request(&self, due: Timestamp, timeout: Duration) -> Result<Response, Failure> {
        let kept = self.take_kept();
        let number = kept.as_ref().map_or_else(|| self.opened.replace(self.opened.get() + 1), |(number, _)| *number);
        let attempt = async {
            let (mut connection, phases, is_new) = match kept {
                Some((_, connection)) => (connection, Phases::default(), false),
                None => self.dialer.connect(due).await.map(|(connection, phases)| (connection, phases, true))?,
            };
            let response = self.dialer.exchange(&mut connection, due, phases).await?;
            let mut kept = self.kept.borrow_mut();
            if self.reuse == Reuse::Kept && (connection.share().is_none() || is_new && kept.is_empty()) {
                kept.push((number, connection));
            }
            Ok(response)
        };
        let outcome = match tokio::time::timeout((due + timeout).since(Timestamp::now()), attempt).await {
            Ok(Ok(response)) if response.answer.total <= timeout => return Ok(response),
            Ok(Err(failure)) => failure,
            _ => Failure::timeout(timeout),
        };
        self.kept.borrow_mut().retain(|(other, _)| *other != number);
        Err(outcome)
    }

    fn take_kept(&self) -> Option<(u64, Connection)> {
        let mut kept = self.kept.borrow_mut();
        let (number, connection) = kept.pop()?;
        kept.extend(connection.share().map(|shared| (number, shared)));
        Some((number, connection))
    }
}
