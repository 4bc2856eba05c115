//! A PoP's copies of the databases. They are in memory alone: after a restart the primary sends them again.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use edge_calls::{Answer, Body, LocalBoxFuture, Name, collect, empty, full, json};
use edge_sql::{Access, Database, Delta, Error, Limits};
use futures::FutureExt;
use http::{HeaderMap, Request, Response, StatusCode};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::batch::{Failed, LONGEST_RUN, Outcomes};
use crate::feed::{ALIAS, STEP};
use crate::history::{Position, Step};
use crate::queue::{Queue, Refusal};
use crate::wire::{self, LARGEST_BATCH};
use crate::{Bookmark, REPLICA_PREFIX, Site, batch};

/// The header with the oldest state that a session accepts.
pub(crate) const BOOKMARK: &str = "d1-bookmark";
/// How long a query waits for its bookmark. The push is usually just behind, and the primary a round trip away.
const QUERY_PATIENCE: Duration = Duration::from_millis(50);
/// How long a push waits for one that it has overtaken. After that, the primary asks where the copy is.
const PUSH_PATIENCE: Duration = Duration::from_millis(300);
/// Most reads take less time than waking a thread does, so a short batch is first tried for this long on the spot.
const QUICK: Duration = Duration::from_millis(2);
const SHORT_BATCH: usize = 4 << 10;
/// A try that runs out of time has held up every database. Its own gets no other for this many times as long.
const PENALTY: u32 = 100;

#[derive(Clone)]
pub struct Replica(Rc<Copies>);

struct Copies {
    core: Name,
    site: Site,
    /// Each copy under its key, and under its aliases.
    by_name: RefCell<HashMap<String, Rc<Entry>>>,
}

struct Entry {
    copy: Queue<Copy>,
    position: watch::Receiver<Position>,
    next_try: Cell<Instant>,
}

struct Copy {
    database: Database,
    position: watch::Sender<Position>,
    site: Site,
}

impl Replica {
    /// It takes pushes from `core` alone.
    pub fn new(core: Name, site: Site) -> Self {
        Self(Rc::new(Copies { core, site, by_name: RefCell::default() }))
    }
}

impl Answer for Replica {
    fn answer(&self, from: Name, request: Request<Body>) -> LocalBoxFuture<'static, Response<Body>> {
        let copies = self.0.clone();
        async move { copies.route(from, request).await.map_or_else(Response::from, Response::new) }.boxed_local()
    }
}

/// The caller should ask the primary.
fn decline(why: impl ToString) -> Refusal {
    Refusal(StatusCode::MISDIRECTED_REQUEST, why.to_string())
}

impl Copies {
    async fn route(&self, from: Name, request: Request<Body>) -> Result<Body, Refusal> {
        let (head, body) = request.into_parts();
        let unknown = || Refusal(StatusCode::NOT_FOUND, format!("a replica has no {}", head.uri));
        let call = head.uri.path().strip_prefix(REPLICA_PREFIX).and_then(|call| call.split_once('/'));
        let (verb, name) = call.and_then(|(verb, name)| Some((verb, wire::unhex(name)?))).ok_or_else(unknown)?;
        let entry = self.by_name.borrow().get(&name).cloned();
        match verb {
            "query" => entry.ok_or_else(|| decline("it has no copy yet"))?.query(&head.headers, body).await,
            "position" => Ok(json(&entry.map(|entry| *entry.position.borrow()).unwrap_or_default())),
            "push" if from == self.core => {
                let entry = entry.map_or_else(|| self.add(name), Ok)?;
                let aliases = head.headers.get_all(ALIAS).iter().filter_map(|hex| wire::unhex(hex.to_str().ok()?));
                self.by_name.borrow_mut().extend(aliases.map(|alias| (alias, entry.clone())));
                entry.follow(&head.headers, body).await
            }
            _ => Err(unknown()),
        }
    }

    fn add(&self, name: String) -> edge_sql::Result<Rc<Entry>> {
        let (sender, position) = watch::channel(Position::default());
        let copy = Copy { database: Database::new(Limits::default())?, position: sender, site: self.site.clone() };
        let entry = Rc::new(Entry { copy: Queue::new(copy), position, next_try: Instant::now().into() });
        self.by_name.borrow_mut().insert(name, entry.clone());
        Ok(entry)
    }
}

impl Entry {
    async fn wait(&self, patience: Duration, ready: impl Fn(&Position) -> bool) {
        timeout(patience, self.position.clone().wait_for(ready)).await.ok();
    }

    async fn query(&self, headers: &HeaderMap, body: Body) -> Result<Body, Refusal> {
        let bookmark = headers.get(BOOKMARK).and_then(|text| text.to_str().ok()?.parse::<Bookmark>().ok());
        let bookmark = bookmark.ok_or_else(|| decline("the query has no bookmark"))?;
        let queries = collect(body, LARGEST_BATCH).await?;
        self.wait(QUERY_PATIENCE, |position| position.at >= bookmark).await;
        let reply = match self.try_on_the_spot(bookmark, &queries)? {
            Some(reply) => reply,
            None => self.copy.run(move |copy| Ok(copy.reply(copy.read(bookmark, &queries, LONGEST_RUN)?))).await?,
        };
        Ok(full(reply))
    }

    fn try_on_the_spot(&self, bookmark: Bookmark, queries: &[u8]) -> Result<Option<Vec<u8>>, Refusal> {
        let start = Instant::now();
        let may_try = queries.len() <= SHORT_BATCH && start >= self.next_try.get();
        let Some(copy) = self.copy.if_idle().filter(|_| may_try) else { return Ok(None) };
        let reply = copy.read(bookmark, queries, QUICK).map(|outcome| match outcome {
            Err(Failed { error: Error::Interrupted, .. }) => None,
            outcome => Some(copy.reply(outcome)),
        });
        if start.elapsed() >= QUICK {
            self.next_try.set(Instant::now() + start.elapsed() * PENALTY);
        }
        reply
    }

    async fn follow(&self, headers: &HeaderMap, body: Body) -> Result<Body, Refusal> {
        let step = headers.get(STEP).and_then(|text| serde_json::from_slice::<Step>(text.as_bytes()).ok());
        let step = step.ok_or_else(|| decline("the push has no step"))?;
        let pages = collect(body, usize::MAX).await?;
        // A heartbeat has no forerunner to wait for.
        if let Some(from) = step.from.filter(|&from| from != step.to) {
            self.wait(PUSH_PATIENCE, |position| position.has_reached(from)).await;
        }
        self.copy.run(move |copy| copy.follow(step, &Delta::from_bytes(pages)?)).await.map(|()| empty())
    }
}

impl Copy {
    fn read(&self, bookmark: Bookmark, queries: &[u8], longest: Duration) -> Result<Outcomes, Refusal> {
        let position = *self.position.borrow();
        if position == Position::default() {
            return Err(decline("it has no copy yet"));
        }
        if position.at < bookmark {
            return Err(decline("it is behind the session's bookmark"));
        }
        match batch::run(&self.database, Access::Read, &self.site, batch::parse(queries)?, longest) {
            // Even "no such table" may be untrue by now, and may have hidden that the batch writes.
            Err(failed) if !failed.is_exhaustion() => Err(decline(failed.error)),
            outcome => Ok(outcome),
        }
    }

    fn reply(&self, outcome: Outcomes) -> Vec<u8> {
        batch::reply(self.position.borrow().at, outcome)
    }

    fn follow(&mut self, step: Step, delta: &Delta) -> Result<(), Refusal> {
        let position = *self.position.borrow();
        match step.from {
            _ if position.has_reached(step.to) && step.from.is_some() => return Ok(()),
            Some(from) if position.has_reached(from) => self.database.apply(delta)?,
            Some(_) => return Err(decline("it has missed a push")),
            None => self.database = Database::from_delta(delta, Limits::default())?,
        }
        self.position.send_replace(step.to);
        Ok(())
    }
}
