//! Which answers a client is owed, in order, and what is learnt from each as it passes. It has no socket.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use bytes::BytesMut;
use pgwire::messages::data::{ParameterDescription, RowDescription};

use super::run::{Description, Run, Step};
use super::statement::Statements;
use super::{Fatal, Proxy};
use crate::cache::{Key, LARGEST};
use crate::protocol::{Frame, Parameters, State};

/// Descriptions are kept even where rows are not, since each use checks them.
const DESCRIPTIONS_KEPT: Duration = Duration::from_secs(300);

/// The states of a transaction, as `ReadyForQuery` gives them.
const IDLE: u8 = b'I';
const FAILED: u8 = b'E';

/// The answer to a read, on its way to the cache.
struct Recording {
    key: Key,
    /// Counted from when it was asked for, so that no row is ever older than the cache's lifetime.
    expires: SystemTime,
    frames: BytesMut,
    /// The pool has found nothing volatile behind the statement's names.
    is_cacheable: bool,
}

pub struct Ledger {
    proxy: Rc<Proxy>,
    /// The key of the id and the start-up parameters,
    start_up: Key,
    /// and of those with the settings that have changed since. Only sessions with the same one share answers.
    session: Key,
    pub state: State,
    lifetime: Option<Duration>,
    statements: Statements,
    owed: VecDeque<(Step, Option<Recording>)>,
    recording: Option<Recording>,
    /// The `ParameterDescription` of a description whose second half is yet to come.
    parameters: Option<Frame>,
    status: u8,
    /// The pool has had messages, and no `Sync` after them.
    is_unsynced: bool,
    /// Something was bound since the last `ReadyForQuery`, so there is a transaction that `status` does not show.
    has_bound: bool,
    /// After an error, PostgreSQL ignores all up to the next `Sync`.
    is_skipping: bool,
    /// Names may mean something else in this transaction than they do to other clients.
    is_altered: bool,
    /// A `BEGIN` may be among what is owed, and the client's next statements may be on their way behind it.
    may_begin: bool,
    pub to_client: BytesMut,
    pub to_pool: BytesMut,
}

impl Ledger {
    pub fn new(proxy: Rc<Proxy>, id: &str, parameters: &Parameters, lifetime: Option<Duration>) -> Self {
        let start_up = with_settings(Key::ROOT.and([id.as_bytes()]), parameters);
        Self {
            proxy,
            start_up,
            session: with_settings(start_up, &Parameters::new()),
            state: State::default(),
            lifetime,
            statements: Statements::default(),
            owed: VecDeque::new(),
            recording: None,
            parameters: None,
            status: IDLE,
            is_unsynced: false,
            has_bound: false,
            is_skipping: false,
            is_altered: false,
            may_begin: false,
            to_client: BytesMut::new(),
            to_pool: BytesMut::new(),
        }
    }

    pub fn owes(&self) -> bool {
        !self.owed.is_empty()
    }

    /// Answers a client's messages from the cache, or else passes all of them on. Only the last can be a `Sync`.
    pub async fn ask(&mut self, messages: Vec<Frame>) -> Result<(), Fatal> {
        let mut run = Run::default();
        for frame in messages {
            self.is_skipping &= frame.tag() != b'S';
            if !self.is_skipping {
                run.add(frame, &mut self.statements, &self.proxy)?;
            }
        }
        let read = run.read().filter(|_| self.lifetime.is_some());
        let Some(last) = run.steps.last() else {
            if self.owes() || self.is_unsynced {
                self.to_pool.unsplit(run.frames);
            }
            return Ok(());
        };

        // Behind an answer that is still owed, nothing is known of the transaction.
        let is_settled = !self.owes() && !self.is_unsynced && !self.has_own_names() && self.status != FAILED;
        if is_settled
            && let Some(mut answer) =
                run.answer(&self.proxy.cache, self.session, read.filter(|_| self.status == IDLE), self.status).await
        {
            self.owed.extend(run.steps.into_iter().map(|step| (step, None)));
            while let Some(frame) = Frame::take(&mut answer)? {
                self.pass(frame, false)?;
            }
            return Ok(());
        }

        self.is_unsynced = !matches!(last, Step::Sync | Step::Query);
        self.is_altered |= run.alters;
        self.may_begin |= run.may_begin;
        let expires = SystemTime::now() + self.lifetime.unwrap_or_default();
        for (index, step) in run.steps.into_iter().enumerate() {
            let key = read.filter(|(first, _)| *first == index).map(|(_, key)| key);
            self.owed.push_back((
                step,
                key.map(|key| Recording { key, expires, frames: BytesMut::new(), is_cacheable: false }),
            ));
        }
        self.to_pool.unsplit(run.frames);
        Ok(())
    }

    /// Takes a frame from the pool.
    pub fn hear(&mut self, frame: Frame) -> Result<(), Fatal> {
        self.record(&frame);
        match frame.tag() {
            Frame::CACHEABLE => {}
            Frame::STATE => {
                self.state = State::read(&frame)?;
                self.session = with_settings(self.start_up, &self.state.settings);
            }
            _ => self.pass(frame, true)?,
        }
        Ok(())
    }

    /// The line to the pool is gone, and with it any transaction or pinned state.
    /// False if the client would not know that from `error`.
    pub fn lose(&mut self, error: &Frame) -> Result<bool, Fatal> {
        if self.status != IDLE
            || self.state.is_pinned
            || self.may_begin
            || (self.has_bound && !self.owes() && !self.is_skipping)
        {
            return Ok(false);
        }
        self.to_pool.clear();
        self.recording = None;
        while self.owes() {
            self.pass(error.clone(), false)?;
            if self.owes() {
                self.pass(Frame::new(b'Z', &[IDLE]), false)?;
            }
        }
        (self.is_unsynced, self.is_altered) = (false, false);
        Ok(true)
    }

    /// Whether a name may mean something else than it does to other sessions with the same settings.
    fn has_own_names(&self) -> bool {
        self.is_altered || self.state.is_pinned
    }

    fn record(&mut self, frame: &Frame) {
        if let Some(recording) = self.owed.front_mut().and_then(|(_, recording)| recording.take()) {
            self.recording = (self.status == IDLE && !self.has_bound).then_some(recording);
        }
        let Some(mut recording) = self.recording.take() else { return };
        match frame.tag() {
            Frame::CACHEABLE => self.recording = Some(Recording { is_cacheable: true, ..recording }),
            b'Z' if recording.is_cacheable => {
                self.proxy.cache.put(recording.key.within(self.session), &recording.frames, recording.expires);
            }
            b't' | b'T' | b'2' | b'D' | b'C' if recording.frames.len() + frame.bytes().len() <= LARGEST => {
                recording.frames.extend_from_slice(frame.bytes());
                self.recording = Some(recording);
            }
            // An error, a notice, or too much.
            _ => {}
        }
    }

    /// `is_news` unless the frame was made here, or comes from the cache.
    fn pass(&mut self, frame: Frame, is_news: bool) -> Result<(), Fatal> {
        let tag = frame.tag();
        let ended = self.owed.pop_front_if(|(step, _)| step.ends_with(tag)).map(|(step, _)| step);
        match (tag, ended) {
            (b't', _) => {
                self.parameters = Some(frame);
                return Ok(());
            }
            (_, Some(Step::Describe(description))) => return self.describe(&description, frame, is_news),
            (b'2', _) => self.has_bound = true,
            (b'Z', _) => {
                (self.status, self.has_bound) = (frame.body().first().copied().unwrap_or(FAILED), false);
                self.may_begin &= self.owes() || self.is_unsynced;
                self.is_altered &= self.status != IDLE || self.owes();
            }
            (b'E', _) => self.skip(is_news),
            // While it copies in, PostgreSQL ignores the `Sync` that was sent with the `Execute`.
            (b'G', _) if matches!(self.owed.front(), Some((Step::Execute(_), _))) => {
                while matches!(self.owed.get(1), Some((Step::Sync, _))) {
                    self.owed.remove(1);
                    self.is_unsynced = true;
                }
            }
            _ => {}
        }
        self.to_client.extend_from_slice(frame.bytes());
        Ok(())
    }

    fn describe(&mut self, description: &Description, columns: Frame, is_news: bool) -> Result<(), Fatal> {
        let parameters = self.parameters.take().ok_or_else(|| Fatal::violation("a description has no parameters"))?;
        let Description { statement, is_ours, is_inferred, is_binary } = description;
        let has_changed = statement.columns.borrow().as_ref().is_some_and(|told| !are_alike(told, &columns));
        if is_news && *is_inferred && !self.has_own_names() {
            let both = [&parameters.bytes()[..], columns.bytes()].concat();
            self.proxy.cache.put(statement.key.within(self.session), &both, SystemTime::now() + DESCRIPTIONS_KEPT);
        } else if is_news && has_changed {
            self.proxy.cache.forget(statement.key.within(self.session));
        }
        if has_changed && *is_binary {
            let message = "the statement's columns have changed since it was described, and it may have run".into();
            return Err(Fatal { code: "0A000", message });
        }
        if !is_ours {
            _ = statement.types.set(parameters.decode::<ParameterDescription>()?.types);
            self.to_client.extend_from_slice(parameters.bytes());
        }
        // The statement is running by now, so it is too late to refuse it. The client gets the true columns instead.
        if !is_ours || has_changed {
            self.to_client.extend_from_slice(columns.bytes());
            statement.columns.replace(Some(Frame::new(columns.tag(), columns.body())));
        }
        Ok(())
    }

    /// Writes off the answers that an error takes the place of.
    fn skip(&mut self, is_news: bool) {
        match self.owed.front() {
            None | Some((Step::Sync | Step::Query, _)) => return,
            Some((Step::Describe(failed), _)) if is_news => {
                self.proxy.cache.forget(failed.statement.key.within(self.session))
            }
            Some(_) => {}
        }
        while let Some((step, _)) = self.owed.pop_front_if(|(step, _)| !matches!(step, Step::Sync)) {
            if let Step::Parse(statement) = step {
                self.statements.retract(&statement);
            }
        }
        self.is_skipping = !self.owes();
    }
}

fn with_settings(key: Key, settings: &Parameters) -> Key {
    key.and(settings.iter().flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]))
}

/// Whether a driver would read rows in the same way by both descriptions. Which table they come from does not matter.
fn are_alike(one: &Frame, other: &Frame) -> bool {
    let shape = |columns: &Frame| {
        let fields = columns.decode::<RowDescription>().ok()?.fields;
        Some(fields.into_iter().map(|field| (field.name, field.type_id)).collect::<Vec<_>>())
    };
    one == other || (one.tag() == other.tag() && shape(one).is_some_and(|known| Some(known) == shape(other)))
}
