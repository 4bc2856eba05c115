//! Passes on what Workers log and throw: to whoever listens, and within a budget to the node's log.

use std::cell::{Cell, RefCell};
use std::io;
use std::time::{Duration, Instant};

use edgelab_base::{Name, lines};
use edgelab_bundle::Version;
use edgelab_bundle::tail::{Event, What};
use futures::stream::{FuturesUnordered, StreamExt};
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;

/// How many events wait for a slow listener. It misses any more, so that no request waits for it.
const BACKLOG: usize = 1024;
const LONGEST_MESSAGE: usize = 16 << 10;
/// The node's log is in memory, so a Worker must not be able to fill it.
const LOG_BYTES_A_SECOND: usize = 32 << 10;

#[derive(Default)]
pub struct Tail {
    listeners: RefCell<Vec<Listener>>,
    /// When this second of the log began, and its bytes so far. `None` where there is no log.
    log: Cell<Option<(Instant, usize)>>,
}

struct Listener {
    /// `None` hears every Worker.
    worker: Option<String>,
    events: mpsc::Sender<Event>,
    missed: u64,
}

impl Listener {
    fn wants(&self, worker: &str) -> bool {
        self.worker.as_ref().is_none_or(|wanted| wanted == worker)
    }

    fn offer(&mut self, event: &Event) {
        if self.missed > 0
            && self.events.try_send(Event { what: What::Missed { events: self.missed }, ..event.clone() }).is_ok()
        {
            self.missed = 0;
        }
        self.missed += u64::from(self.events.try_send(event.clone()).is_err());
    }
}

impl Tail {
    pub fn also_log(&self) {
        self.log.set(Some((Instant::now(), 0)));
    }

    pub fn is_heard(&self, worker: &str) -> bool {
        let mut listeners = self.listeners.borrow_mut();
        listeners.retain(|listener| !listener.events.is_closed());
        listeners.iter().any(|listener| listener.wants(worker))
    }

    pub fn tell(&self, worker: &Name, version: Version, mut what: What) {
        if let What::Log { message, .. } | What::Exception { message } = &mut what {
            if message.len() > LONGEST_MESSAGE {
                *message = format!("{}…", &message[..message.floor_char_boundary(LONGEST_MESSAGE)]);
            }
            self.write_to_log(worker, message);
        }
        if self.is_heard(worker) {
            let event = Event { worker: worker.to_string(), version, what };
            let mut listeners = self.listeners.borrow_mut();
            listeners.iter_mut().filter(|listener| listener.wants(worker)).for_each(|listener| listener.offer(&event));
        }
    }

    fn write_to_log(&self, worker: &Name, message: &str) {
        const STAMP_BYTES: usize = 40;
        let Some((mut since, mut bytes)) = self.log.get() else { return };
        if since.elapsed() >= Duration::from_secs(1) {
            (since, bytes) = (Instant::now(), 0);
        }
        if bytes < LOG_BYTES_A_SECOND {
            tracing::info!("{worker}: {message}");
            bytes += STAMP_BYTES + message.len();
            if bytes >= LOG_BYTES_A_SECOND {
                tracing::warn!("the rest of this second's output is left out; `edgelab tail` shows it");
            }
        }
        self.log.set(Some((since, bytes)));
    }

    /// Writes the events of one Worker, or of all, from this call on.
    pub fn write_to<W: AsyncWrite + Unpin>(
        &self,
        worker: Option<String>,
        mut out: W,
    ) -> impl Future<Output = io::Result<()>> + use<W> {
        let (sender, mut events) = mpsc::channel(BACKLOG);
        self.listeners.borrow_mut().push(Listener { worker, events: sender, missed: 0 });
        async move {
            let (mut batch, mut bytes) = (Vec::new(), Vec::new());
            while events.recv_many(&mut batch, BACKLOG).await > 0 {
                bytes.clear();
                for event in batch.drain(..) {
                    bytes.extend(lines::line(&event)?);
                }
                out.write_all(&bytes).await?;
                out.flush().await?;
            }
            Ok(())
        }
    }

    /// Answers `edgelab tail`, for ever.
    pub async fn serve(&self, listener: UnixListener) {
        let mut callers = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => callers.push(self.answer(stream)),
                    // Out of descriptors, most likely. The caller waits in the backlog.
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                },
                Some(_) = callers.next() => {}
            }
        }
    }

    async fn answer(&self, mut stream: UnixStream) -> io::Result<()> {
        let worker = lines::receive(&mut stream).await?;
        let (mut input, mut output) = stream.split();
        lines::send(&mut output, &()).await?;
        tokio::select! {
            outcome = self.write_to(Some(worker), output) => outcome,
            // A listener says no more, so this is its end.
            _ = input.read_u8() => Ok(()),
        }
    }
}
