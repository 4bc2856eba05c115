//! Carries one call's frames to the database and back, borrowing a connection for each transaction.
//! A session that is pinned keeps its connection between transactions too.

use std::rc::Rc;

use bytes::{Bytes, BytesMut};
use edge_calls::Body;
use tokio::sync::{mpsc, watch};
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};

use super::connection::Connection;
use super::failure::Failure;
use super::progress::Progress;
use super::session::Session;
use super::state::{Left, PoolState};
use super::survey::Survey;
use crate::protocol::{self, Frame, Frames, State};

/// How many pieces of an answer may wait for a slow reader.
const UNREAD: usize = 4;

/// Returns the response's body.
pub fn start(pool: Rc<PoolState>, request: Body, secret: Option<u64>) -> Body {
    let (client, mut response) = mpsc::channel(UNREAD);
    let (request, cancelled) = (Request(Some(Frames::new(request))), pool.cancellations(secret));
    let mut relay = Relay { pool, request, client, cancelled, answer: BytesMut::new() };
    spawn_local(async move {
        if let Err(failure) = relay.run().await {
            relay.answer.extend_from_slice(failure.frame().bytes());
        }
        _ = relay.deliver().await;
    });
    protocol::body(futures::stream::poll_fn(move |context| response.poll_recv(context)))
}

/// What the client sends, until it ends or says `Terminate`.
struct Request(Option<Frames>);

impl Request {
    async fn next(&mut self) -> Result<Option<Frame>, Failure> {
        let Some(frames) = &mut self.0 else { return Ok(None) };
        let frame = frames.next().await.map_err(|error| Failure::Protocol(error.to_string()))?;
        let frame = frame.filter(|frame| frame.tag() != b'X');
        if frame.is_none() {
            self.0 = None;
        }
        Ok(frame)
    }

    fn has_ended(&self) -> bool {
        self.0.is_none()
    }
}

struct Relay {
    pool: Rc<PoolState>,
    request: Request,
    client: mpsc::Sender<Bytes>,
    cancelled: watch::Receiver<()>,
    /// Frames that arrive together go back together.
    answer: BytesMut,
}

impl Relay {
    async fn run(&mut self) -> Result<(), Failure> {
        let Some(opening) = self.next().await? else { return Ok(()) };
        let mut session = Session::read(&opening)?;
        let mut skipping = false;
        while let Some(frame) = self.next().await? {
            // Between loans there is nothing to commit, close, flush or copy.
            match frame.tag() {
                b'S' => {
                    skipping = false;
                    self.answer.extend_from_slice(Frame::new(b'Z', b"I").bytes());
                }
                Frame::STATE => session.state = State::read(&frame)?,
                _ if skipping => {}
                b'C' => self.answer.extend_from_slice(Frame::new(b'3', b"").bytes()),
                b'H' | b'd' | b'c' | b'f' => {}
                _ => skipping = self.borrow(&mut session, frame).await?.skip_to_sync,
            }
            self.deliver().await?;
        }
        Ok(())
    }

    async fn next(&mut self) -> Result<Option<Frame>, Failure> {
        tokio::select! {
            frame = self.request.next() => frame,
            () = self.client.closed() => Err(Failure::Gone),
        }
    }

    async fn deliver(&mut self) -> Result<(), Failure> {
        if !self.answer.is_empty() {
            self.client.reserve().await.map_err(|_| Failure::Gone)?.send(self.answer.split().freeze());
        }
        Ok(())
    }

    async fn borrow(&mut self, session: &mut Session, first: Frame) -> Result<Progress, Failure> {
        let deadline = Instant::now() + self.pool.settings.wait;
        self.cancelled.mark_unchanged();
        let turn = tokio::select! {
            Ok(()) = self.cancelled.changed() => return Err(Failure::Cancelled),
            turn = self.pool.queue(deadline) => turn?,
            () = self.client.closed() => return Err(Failure::Gone),
        };
        let mut loan = self.pool.lend(turn, session, deadline).await?;
        let mut progress = Progress::default();
        let outcome = self.converse(&mut loan.connection, session, &mut progress, first).await;
        // A failure once the loan is over came in the middle of the pool's own statements.
        let left = if outcome.is_err() && progress.is_over() { Left::Unusable } else { progress.left() };
        self.pool.take_back(loan, left);
        outcome.map(|()| progress)
    }

    async fn converse(
        &mut self,
        to: &mut Connection,
        session: &mut Session,
        progress: &mut Progress,
        first: Frame,
    ) -> Result<(), Failure> {
        let idle = self.pool.settings.idle;
        let mut survey = Survey::default();
        survey.note(&first);
        progress.send(first, &mut to.outgoing)?;
        loop {
            let databases_turn = progress.database_owes() || !to.outgoing.is_empty();
            if self.request.has_ended() && !databases_turn {
                return Ok(());
            }
            let listens = progress.takes_more() && to.has_room() && !self.request.has_ended();
            tokio::select! {
                biased;
                () = self.client.closed() => return Err(Failure::Gone),
                frame = self.request.next(), if listens => {
                    if let Some(frame) = frame? {
                        survey.note(&frame);
                        progress.send(frame, &mut to.outgoing)?;
                    }
                    continue;
                }
                exchanged = self.pool.watch(to.exchange()) => exchanged??,
                // Nothing more is sent until the database has taken it, so it cannot hit a later statement.
                Ok(()) = self.cancelled.changed() => if databases_turn {
                    self.pool.watch(to.cancel()).await??;
                },
                () = sleep(idle), if !databases_turn => match progress.is_only_pinned() {
                    true if self.pool.is_full() => return Err(Failure::IdlePinned(idle)),
                    true => continue,
                    false => return Err(Failure::Idle(idle)),
                },
            }
            while let Some(frame) = to.buffered()? {
                if frame.is_fatal() {
                    return Err(Failure::Refused(frame));
                }
                let is_for_client = progress.receive(&frame);
                if progress.is_over() && survey.has_run {
                    let news = self.pool.watch(session.review(to, std::mem::take(&mut survey))).await??;
                    self.answer.extend(news.into_iter().map(Frame::into_bytes));
                    self.answer.unsplit(to.notifications.split());
                }
                if is_for_client {
                    self.answer.extend_from_slice(frame.bytes());
                }
                if progress.is_over() && session.state.is_pinned {
                    progress.pin();
                }
                if progress.is_over() {
                    return Ok(());
                }
            }
            timeout(idle, self.deliver()).await.map_err(|_| Failure::Idle(idle))??;
        }
    }
}
