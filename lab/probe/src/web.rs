//! The HTTP probes, and the connections that they keep.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use edgelab_base::Timestamp;

use futures::StreamExt;

use crate::connection::Connection;
use crate::dialer::{Dialer, Stopwatch};
use crate::visitor::Visitor;
use crate::{Answer, Failure, FailureKind, Response, Reuse, Series, pace};

/// How many connections are being opened at once before a trial. More would only queue for the servers' CPU.
const OPENING_AT_ONCE: usize = 32;
/// Or the probe's own, if that is longer.
const OPENING_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_VISITORS_AHEAD: u32 = 512;

pub(crate) struct Client {
    dialer: Dialer,
    /// Probes take them in turn. There are none if each probe has a fresh connection.
    slots: Vec<Slot>,
    /// For resumed connections: those with no probe under way, the longest idle first.
    visitors: Option<RefCell<VecDeque<Visitor>>>,
}

/// The place of one kept connection. It holds those that can take a request now: the one shared connection
/// of HTTP/2 or HTTP/3, or the idle ones of HTTP/1.1, where a probe that finds none opens another.
#[derive(Default)]
struct Slot(RefCell<Vec<Rc<Connection>>>);

impl Slot {
    /// One that was closed in good order is replaced with no failure, as a browser would. So is one to an
    /// address that the name no longer has, which still finishes its requests.
    /// One that broke while idle is handed out, so that the next probe reports it.
    fn take(&self, address: SocketAddr) -> Option<Rc<Connection>> {
        let mut ready = self.0.borrow_mut();
        ready.retain(|connection| !connection.given_up.get() && connection.ending() != Some(Ok(())));
        ready.retain(|connection| connection.peer == Some(address));
        if ready.last()?.is_shared() { ready.last().cloned() } else { ready.pop() }
    }

    fn offer(&self, connection: &Rc<Connection>) {
        let mut ready = self.0.borrow_mut();
        if !connection.is_shared() || ready.is_empty() {
            ready.push(connection.clone());
        }
    }
}

impl Client {
    /// Every request has a fresh connection.
    pub fn new(dialer: Dialer) -> Self {
        Self { dialer, slots: Vec::new(), visitors: None }
    }

    /// Opens the kept connections, or fetches the tickets. After a failure it stops: the probes do the rest, and
    /// record why if they cannot.
    pub async fn prepare(dialer: Dialer, series: &Series) -> Self {
        let mut client = Self::new(dialer);
        let timeout = series.timeout.max(OPENING_TIMEOUT);
        match series.reuse {
            Reuse::Fresh => {}
            Reuse::Kept => {
                client.slots.resize_with(series.connections as usize, Slot::default);
                let open =
                    async |slot: &Slot| client.dialer.open_ahead(None).await.map(|open| slot.offer(&open.into()));
                each_ahead(&client.slots, timeout, open).await;
            }
            Reuse::Resumed => {
                // As many as can be under way at once.
                let count = series.timeout.div_duration_f64(series.every) as u32 + 2;
                let count = count.min(series.count).min(MAX_VISITORS_AHEAD);
                let visitors: Vec<_> = (0..count).map(|_| client.dialer.new_visitor()).collect();
                let visit = async |visitor: &Visitor| {
                    visitor.last_connection.replace(Some(client.dialer.open_ahead(Some(visitor)).await?));
                    Ok(())
                };
                each_ahead(&visitors, timeout, visit).await;
                client.visitors = Some(RefCell::new(visitors.into()));
            }
        }
        client
    }

    /// Gives each kept connection a new source port once in `every`, one after another. It ends only if it fails.
    pub async fn rebind_forever(&self, start: Timestamp, every: Duration) -> io::Result<()> {
        let mut due = start;
        for slot in self.slots.iter().cycle() {
            due = due + every / self.slots.len() as u32;
            tokio::time::sleep(due.since(Timestamp::now())).await;
            slot.0.borrow().iter().try_for_each(|connection| connection.rebind(self.dialer.target.any_source()))?;
        }
        std::future::pending().await
    }

    /// The probe of this `index` in its series.
    pub async fn probe(&self, index: usize, due: Timestamp, series: &Series) -> Result<Answer, Failure> {
        let response = self.request(index, due, series.timeout).await?;
        let readings = series.recorded.read(&response);
        let Response { status, answer, .. } = response;
        if status < 400 {
            return Ok(Answer { readings, ..answer });
        }
        let failure = Failure::of(FailureKind::Status, format!("HTTP status {status}"));
        Err(Failure { phases: answer.phases.into(), server: answer.server, readings, ..failure })
    }

    /// One request, which must end within `timeout` of `due`.
    pub async fn request(&self, index: usize, due: Timestamp, timeout: Duration) -> Result<Response, Failure> {
        let slot = index.checked_rem(self.slots.len()).map(|index| &self.slots[index]);
        let mut watch = Stopwatch::new(due);
        let mut used = slot.and_then(|slot| slot.take(self.dialer.destination.address()));
        let next =
            |idle: &RefCell<VecDeque<_>>| idle.borrow_mut().pop_front().unwrap_or_else(|| self.dialer.new_visitor());
        let visitor = self.visitors.as_ref().map(next);
        let attempt = async {
            if let Some(visitor) = &visitor {
                return self.dialer.revisit(visitor, &mut watch).await;
            }
            let connection = match &used {
                Some(kept) => kept,
                None => &*used.insert(Rc::new(self.dialer.connect(None, &mut watch).await?)),
            };
            if let Some(slot) = slot.filter(|_| connection.is_shared()) {
                slot.offer(connection);
            }
            let mut response = self.dialer.exchange(connection, &mut watch).await?;
            if let Some(slot) = slot.filter(|_| !connection.is_shared()) {
                slot.offer(connection);
            }
            response.answer.rebinds = connection.rebinds.take();
            Ok(response)
        };
        let outcome = pace::within(due, timeout, attempt).await;
        if let Some(idle) = &self.visitors {
            idle.borrow_mut().extend(visitor);
        }
        let failure = match outcome {
            Ok(response) if response.answer.total <= timeout => return Ok(response),
            Ok(_) => Failure::timeout(timeout),
            Err(failure) => failure,
        };
        let phases = watch.phases.into();
        let Some(connection) = used else { return Err(Failure { phases, ..failure }) };
        // A request learns only that its connection has gone. The connection knows why.
        let cause = connection.ending().and_then(Result::err).filter(|_| failure.kind == FailureKind::Reset);
        let is_first = !connection.given_up.replace(true);
        let server = connection.server.borrow().clone();
        Err(Failure { phases, server, broke_connection: is_first && slot.is_some(), ..cause.unwrap_or(failure) })
    }
}

/// Opens a connection for each item, until one fails.
async fn each_ahead<T>(items: &[T], timeout: Duration, open: impl AsyncFn(&T) -> Result<(), Failure>) {
    let in_time = |item| tokio::time::timeout(timeout, open(item));
    let mut opened = futures::stream::iter(items).map(in_time).buffer_unordered(OPENING_AT_ONCE);
    while let Some(Ok(Ok(()))) = opened.next().await {}
}
