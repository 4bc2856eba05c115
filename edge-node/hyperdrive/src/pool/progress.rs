//! Follows the frames of one loan, to know whose turn it is and when the loan is over. It does no I/O.
//!
//! Nothing is passed on behind a `Sync` or a `Query` until the database is ready again. That costs no distance, and
//! it lets a connection change hands between two transactions that a client has pipelined.

use std::collections::VecDeque;

use bytes::BytesMut;
use postgres_protocol::message::frontend;

use super::failure::Failure;
use super::state::Left;
use crate::protocol::Frame;

/// What the next `ReadyForQuery` will answer.
#[derive(Clone, Copy, PartialEq)]
enum Awaited {
    Query,
    Sync,
    /// A `Sync` that the pool has sent in place of a `Flush`.
    Flush,
}

/// The messages since the database was last ready.
#[derive(Default)]
struct Run {
    begun: bool,
    /// Whether it has done more than prepare and describe statements.
    acted: bool,
    awaited: Option<Awaited>,
    /// For each extended message that has no answer yet, whether the answer is hidden from the client.
    unanswered: VecDeque<bool>,
    /// How many of those answers a `Flush` has asked for.
    flushed: usize,
    /// After an error, the database ignores everything up to a `Sync`.
    skipping: bool,
    copying_in: bool,
    last_parse: Option<Frame>,
}

#[derive(Default)]
pub struct Progress {
    in_transaction: bool,
    run: Run,
    over: bool,
    is_pinned: bool,
    /// The loan has ended with an error in the middle of what the client takes for one run.
    pub skip_to_sync: bool,
}

impl Progress {
    pub fn is_over(&self) -> bool {
        self.over
    }

    /// Goes on with a loan that was over, because the session has state on the connection.
    pub fn pin(&mut self) {
        (self.over, self.is_pinned) = (false, true);
    }

    /// Whether only the session's state holds the connection, and no transaction does.
    pub fn is_only_pinned(&self) -> bool {
        self.is_pinned && self.left() == Left::Idle
    }

    pub fn takes_more(&self) -> bool {
        self.run.awaited.is_none() || self.run.copying_in
    }

    /// If not, it is the client's turn.
    pub fn database_owes(&self) -> bool {
        (self.run.awaited.is_some() || self.run.flushed > 0) && !self.run.copying_in
    }

    pub fn left(&self) -> Left {
        match (self.run.begun, self.in_transaction) {
            // A `Sync` would commit what the client never finished.
            (true, _) => Left::Unusable,
            (false, true) => Left::InTransaction,
            (false, false) => Left::Idle,
        }
    }

    /// Writes what the database is to get for a client's frame.
    pub fn send(&mut self, frame: Frame, to: &mut BytesMut) -> Result<(), Failure> {
        let run = &mut self.run;
        match frame.tag() {
            b'd' | b'c' | b'f' if !run.copying_in => return Ok(()),
            b'S' | b'H' if run.copying_in => return Ok(()),
            b'd' => {}
            b'c' | b'f' => run.copying_in = false,
            Frame::RECALL => {
                run.recall(&frame, to);
                return Ok(());
            }
            // Drivers ask for a statement's types and then wait. No connection is held over that round trip.
            b'H' if !run.acted && !self.in_transaction && !self.is_pinned => {
                run.awaited = Some(Awaited::Flush);
                frontend::sync(to);
                return Ok(());
            }
            b'H' => run.flushed = run.unanswered.len(),
            b'S' => run.awaited = Some(Awaited::Sync),
            b'Q' | b'F' => run.awaited = (!run.skipping).then_some(Awaited::Query),
            tag @ (b'P' | b'C') => {
                run.last_parse = (tag == b'P').then(|| frame.clone());
                run.expect(false);
            }
            b'D' => run.expect(false),
            b'B' | b'E' => {
                run.acted = true;
                run.expect(false);
            }
            tag => return Err(Failure::Protocol(format!("invalid frontend message type {tag}"))),
        }
        run.begun = true;
        to.extend_from_slice(frame.bytes());
        Ok(())
    }

    /// Whether the client is to get a frame of the database's.
    pub fn receive(&mut self, frame: &Frame) -> bool {
        let run = &mut self.run;
        match frame.tag() {
            b'Z' => {
                let hidden = run.awaited == Some(Awaited::Flush);
                self.skip_to_sync = hidden && run.skipping;
                self.in_transaction = frame.body() != b"I";
                self.over = !self.in_transaction;
                self.run = Run::default();
                return !hidden;
            }
            // Each is the last frame of the answer to an extended message.
            b'1' | b'2' | b'3' | b'T' | b'n' | b'C' | b'I' | b's' => {
                run.flushed = run.flushed.saturating_sub(1);
                return run.unanswered.pop_front() != Some(true);
            }
            b'G' => {
                run.copying_in = true;
                // A `Sync` that arrives during a copy is ignored, and the client sends another after it.
                run.awaited.take_if(|awaited| *awaited == Awaited::Sync);
            }
            b'E' => {
                run.copying_in = false;
                if !run.unanswered.is_empty() {
                    run.unanswered.clear();
                    (run.flushed, run.skipping) = (0, true);
                    run.awaited.take_if(|awaited| *awaited == Awaited::Query);
                }
            }
            _ => {}
        }
        true
    }
}

impl Run {
    fn expect(&mut self, hidden: bool) {
        if !self.skipping {
            self.unanswered.push_back(hidden);
        }
    }

    fn recall(&mut self, recall: &Frame, to: &mut BytesMut) {
        self.begun = true;
        if self.last_parse.as_ref().is_some_and(|parse| parse.body() == recall.body()) {
            return;
        }
        let name = recall.body().split_inclusive(|&byte| byte == 0).next().unwrap_or_default();
        let parse = Frame::new(b'P', recall.body());
        // An earlier run of this transaction may have prepared it, and closing what is not there is no error.
        for frame in [&Frame::new(b'C', &[b"S", name].concat()), &parse] {
            to.extend_from_slice(frame.bytes());
            self.expect(true);
        }
        self.last_parse = Some(parse);
    }
}
