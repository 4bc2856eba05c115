//! The primaries, at the core.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use edge_calls::{Answer, Body, LocalBoxFuture, Name, Peers, RESET, collect, empty, full, json};
use edge_sql::{Access, Database, Delta, Limits, PAGE_SIZE};
use futures::FutureExt;
use http::{Request, Response, StatusCode};
use tokio::sync::watch;
use tokio::task::spawn_local;

use crate::batch::{self, Failed};
use crate::disk::Disk;
use crate::feed::Feed;
use crate::history::{History, Position};
use crate::queue::{Queue, Refusal};
use crate::wire::{self, Following, LARGEST_BATCH, Listed, Outcome, Query};
use crate::{Bookmark, PREFIX, Site};

#[derive(Clone)]
pub struct Central(Rc<Databases>);

struct Databases {
    disk: Arc<Mutex<Disk>>,
    limits: Limits,
    site: Site,
    replicas: OnceCell<(Peers, Vec<Name>)>,
    by_name: RefCell<BTreeMap<String, Rc<Entry>>>,
}

struct Entry {
    primary: Queue<Primary>,
    history: watch::Receiver<History>,
    feeds: RefCell<Vec<Rc<Feed>>>,
}

impl Central {
    /// `limit` is the most bytes in one database.
    pub fn open(folder: &Path, limit: u64, site: Site) -> edge_sql::Result<Self> {
        let disk = Disk::open(folder)?;
        let stored = disk.load()?;
        let databases = Databases {
            disk: Arc::new(Mutex::new(disk)),
            limits: Limits { size: limit, time: batch::LONGEST_RUN },
            site,
            replicas: OnceCell::new(),
            by_name: RefCell::default(),
        };
        for (name, history) in stored {
            databases.add(name, history)?;
        }
        Ok(Self(Rc::new(databases)))
    }

    /// Keeps a copy of every database on each of these nodes, from now on.
    pub fn replicate(&self, peers: Peers, replicas: Vec<Name>) {
        if self.0.replicas.set((peers, replicas)).is_ok() {
            self.0.by_name.borrow().iter().for_each(|(name, entry)| self.0.start_feeds(name, entry));
        }
    }
}

impl Answer for Central {
    fn answer(&self, _: Name, request: Request<Body>) -> LocalBoxFuture<'static, Response<Body>> {
        let databases = self.0.clone();
        async move { databases.route(request).await.map_or_else(Response::from, Response::new) }.boxed_local()
    }
}

impl Databases {
    async fn route(&self, request: Request<Body>) -> Result<Body, Refusal> {
        let (head, body) = request.into_parts();
        let path = head.uri.path();
        if path == RESET {
            let entries: Vec<_> = self.by_name.borrow().values().cloned().collect();
            for entry in entries {
                entry.primary.run(|primary| Ok(primary.clear()?)).await?;
            }
            return Ok(empty());
        }
        let call = path.strip_prefix(PREFIX).unwrap_or_default();
        if call == "list" {
            return Ok(json(&self.list()));
        }
        let name = call.strip_prefix("query/").and_then(wire::unhex);
        let name = name.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, format!("D1 has no {path}")))?;
        let queries = collect(body, LARGEST_BATCH).await?;
        let known = self.by_name.borrow().get(&name).cloned();
        let entry = known.map_or_else(|| self.add(name, History::empty(Bookmark::default())), Ok)?;
        let reply = entry.primary.run(move |primary| {
            let outcome = primary.run(batch::parse(&queries)?);
            Ok(batch::reply(primary.position().at, outcome))
        });
        reply.await.map(full)
    }

    fn add(&self, name: String, history: History) -> edge_sql::Result<Rc<Entry>> {
        let database = Database::from_delta(&history.since(Position::default())?.1, self.limits)?;
        let (sender, history) = watch::channel(history);
        let (disk, limits, site) = (self.disk.clone(), self.limits, self.site.clone());
        let primary = Queue::new(Primary { name: name.clone(), database, history: sender, disk, limits, site });
        let entry = Rc::new(Entry { primary, history, feeds: RefCell::default() });
        self.start_feeds(&name, &entry);
        self.by_name.borrow_mut().insert(name, entry.clone());
        Ok(entry)
    }

    fn start_feeds(&self, name: &str, entry: &Entry) {
        let Some((peers, replicas)) = self.replicas.get() else { return };
        for replica in replicas.iter().cloned() {
            let feed = Rc::new(Feed { peers: peers.clone(), database: name.into(), replica, confirmed: None.into() });
            entry.feeds.borrow_mut().push(feed.clone());
            let history = entry.history.clone();
            spawn_local(async move { feed.run(history).await });
        }
    }

    /// A database exists, for a user, once something has been written to it.
    fn list(&self) -> Vec<Listed> {
        let following = |feed: &Rc<Feed>| Following { node: feed.replica.to_string(), bookmark: feed.confirmed.get() };
        let listed = |(name, entry): (&String, &Rc<Entry>)| {
            let history = entry.history.borrow();
            let (size, bookmark) = ((history.pages.len() * PAGE_SIZE) as u64, history.position.at);
            Listed {
                name: name.clone(),
                size,
                bookmark,
                replicas: entry.feeds.borrow().iter().map(following).collect(),
            }
        };
        self.by_name.borrow().iter().map(listed).filter(|database| database.size > 0).collect()
    }
}

/// Queries run in memory. What they change goes to the disk, and only then to the replicas and the caller.
struct Primary {
    name: String,
    database: Database,
    history: watch::Sender<History>,
    disk: Arc<Mutex<Disk>>,
    limits: Limits,
    site: Site,
}

impl Primary {
    fn position(&self) -> Position {
        self.history.borrow().position
    }

    fn run(&mut self, queries: Vec<Query>) -> Result<Vec<Outcome>, Failed> {
        let outcomes = batch::run(&self.database, Access::Write, &self.site, queries, batch::LONGEST_RUN);
        let Some(delta) = self.database.peek_delta() else { return outcomes };
        let position = Position { at: self.position().at.next(), ..self.position() };
        let kept = outcomes.and_then(|outcomes| {
            self.disk.lock().unwrap().commit(&self.name, position, &delta)?;
            Ok(outcomes)
        });
        if kept.is_ok() {
            self.database.take_delta();
            self.history.send_modify(|history| history.commit(position.at, &delta));
        } else {
            self.database.revert()?;
        }
        kept
    }

    fn clear(&mut self) -> edge_sql::Result<()> {
        let (history, database) = (History::empty(self.position().at), Database::new(self.limits)?);
        self.disk.lock().unwrap().commit(&self.name, history.position, &Delta::default())?;
        self.database = database;
        self.history.send_replace(history);
        Ok(())
    }
}
