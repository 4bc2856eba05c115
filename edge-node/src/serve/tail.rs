//! Passes on what Workers log and throw: to whoever listens, and within a budget to the node's log.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use edgelab_base::{Name, lines};
use edgelab_bundle::Version;
use edgelab_bundle::tail::{Event, What, describe_request};
use futures::stream::{FuturesUnordered, StreamExt};
use http::{Method, StatusCode, Uri};
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Notify;

use super::workers::Deployed;

/// How many bytes wait for a slow listener. It misses any more, so that no request waits for it.
const BACKLOG: usize = 1 << 20;
/// Events gather for this long, since a write for each would cost more than its request.
const GATHERING: Duration = Duration::from_millis(10);
const LONGEST_MESSAGE: usize = 16 << 10;
/// The node's log is in memory, so a Worker must not be able to fill it.
const LOG_BYTES_A_SECOND: usize = 32 << 10;

#[derive(Default)]
pub struct Tail {
    listeners: RefCell<Vec<Weak<Listener>>>,
    /// When this second of the log began, and its bytes so far. `None` where there is no log.
    log: Cell<Option<(Instant, usize)>>,
}

/// How a listener is told of requests. All other events are lines of JSON.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Requests {
    AsJson,
    /// Ready to print, so that `edgelab dev` need not parse them.
    AsText,
}

struct Listener {
    /// `None` hears every Worker.
    worker: Option<String>,
    requests: Requests,
    unsent: RefCell<Vec<u8>>,
    missed: Cell<u64>,
    has_news: Notify,
}

impl Listener {
    fn wants(&self, worker: &str) -> bool {
        self.worker.as_ref().is_none_or(|wanted| wanted == worker)
    }

    fn offer(&self, worker: &Name, version: Version, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) {
        let mut unsent = self.unsent.borrow_mut();
        if unsent.len() >= BACKLOG {
            return self.missed.update(|events| events + 1);
        }
        if unsent.is_empty() {
            self.has_news.notify_one();
        }
        if let events @ 1.. = self.missed.take() {
            write_event(&mut unsent, worker, version, What::Missed { events }).ok();
        }
        write(&mut unsent).ok();
    }
}

fn write_event(out: &mut Vec<u8>, worker: &Name, version: Version, what: What) -> io::Result<()> {
    Write::write_all(out, &lines::line(&Event { worker: worker.to_string(), version, what })?)
}

impl Tail {
    pub fn also_log(&self) {
        self.log.set(Some((Instant::now(), 0)));
    }

    pub fn is_heard(&self, worker: &str) -> bool {
        let mut listeners = self.listeners.borrow_mut();
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.iter().filter_map(Weak::upgrade).any(|listener| listener.wants(worker))
    }

    fn each_listener(&self, worker: &str, tell: impl Fn(&Listener)) {
        self.listeners.borrow().iter().filter_map(Weak::upgrade).filter(|it| it.wants(worker)).for_each(|it| tell(&it));
    }

    pub fn tell_request(&self, to: &Deployed, method: &Method, url: &Uri, status: StatusCode, took: Duration) {
        let (Deployed { name, version, .. }, status, ms) = (to, status.as_u16(), took.as_micros() as f64 / 1000.0);
        self.each_listener(name, |listener| {
            listener.offer(name, *version, |out| match listener.requests {
                Requests::AsText => writeln!(out, "{}", describe_request(name, method.as_str(), url, status, ms)),
                Requests::AsJson => {
                    let what = What::Request { method: method.to_string(), url: url.to_string(), status, ms };
                    write_event(out, name, *version, what)
                }
            });
        });
    }

    pub fn tell(&self, worker: &Name, version: Version, mut what: What) {
        if let What::Log { message, .. } | What::Exception { message } = &mut what {
            if message.len() > LONGEST_MESSAGE {
                *message = format!("{}…", &message[..message.floor_char_boundary(LONGEST_MESSAGE)]);
            }
            self.write_to_log(worker, message);
        }
        self.each_listener(worker, |it| {
            it.offer(worker, version, |out| write_event(out, worker, version, what.clone()))
        });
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
        requests: Requests,
        mut out: W,
    ) -> impl Future<Output = io::Result<()>> + use<W> {
        let (unsent, missed, has_news) = Default::default();
        let listener = Rc::new(Listener { worker, requests, unsent, missed, has_news });
        self.listeners.borrow_mut().push(Rc::downgrade(&listener));
        async move {
            let mut bytes = Vec::new();
            loop {
                listener.has_news.notified().await;
                std::mem::swap(&mut bytes, &mut listener.unsent.borrow_mut());
                out.write_all(&bytes).await?;
                out.flush().await?;
                bytes.clear();
                tokio::time::sleep(GATHERING).await;
            }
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
            outcome = self.write_to(Some(worker), Requests::AsJson, output) => outcome,
            // A listener says no more, so this is its end.
            _ = input.read_u8() => Ok(()),
        }
    }
}
