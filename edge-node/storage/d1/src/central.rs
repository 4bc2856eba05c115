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
use tokio::task::{spawn_blocking, spawn_local};

use crate::batch::{self, Failed};
use crate::directory::Directory;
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
    by_key: RefCell<BTreeMap<String, Rc<Entry>>>,
    directory: RefCell<Directory>,
    /// Held while a new reference is given its key, so that two cannot take the same.
    choosing: tokio::sync::Mutex<()>,
}

struct Entry {
    primary: Queue<Primary>,
    history: watch::Receiver<History>,
    aliases: watch::Sender<Vec<String>>,
    feeds: RefCell<Vec<Rc<Feed>>>,
}

impl Central {
    /// `limit` is the most bytes in one database.
    pub fn open(folder: &Path, limit: u64, site: Site) -> edge_sql::Result<Self> {
        let disk = Disk::open(folder)?;
        let (stored, directory) = (disk.load()?, disk.directory()?);
        let databases = Databases {
            disk: Arc::new(Mutex::new(disk)),
            limits: Limits { size: limit, time: batch::LONGEST_RUN },
            site,
            replicas: OnceCell::new(),
            by_key: RefCell::default(),
            directory: directory.into(),
            choosing: Default::default(),
        };
        for (key, history) in stored {
            databases.add(key, history)?;
        }
        Ok(Self(Rc::new(databases)))
    }

    /// Keeps a copy of every database on each of these nodes, from now on.
    pub fn replicate(&self, peers: Peers, replicas: Vec<Name>) {
        if self.0.replicas.set((peers, replicas)).is_ok() {
            self.0.by_key.borrow().iter().for_each(|(key, entry)| self.0.start_feeds(key, entry));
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
    async fn route(self: Rc<Self>, request: Request<Body>) -> Result<Body, Refusal> {
        let (head, body) = request.into_parts();
        let path = head.uri.path();
        if path == RESET {
            let entries: Vec<_> = self.by_key.borrow().values().cloned().collect();
            for entry in entries {
                entry.primary.run(|primary| Ok(primary.clear()?)).await?;
            }
            return Ok(empty());
        }
        let call = path.strip_prefix(PREFIX).unwrap_or_default();
        if call == "list" {
            return Ok(json(&self.list()));
        }
        let reference = call.strip_prefix("query/").and_then(wire::unhex);
        let reference = reference.ok_or_else(|| Refusal(StatusCode::NOT_FOUND, format!("D1 has no {path}")))?;
        let queries = collect(body, LARGEST_BATCH).await?;
        let entry = match self.known(&reference) {
            Some(entry) => entry,
            // The choice must reach the directory even if the caller goes away while it is written.
            None => spawn_local(self.introduce(reference)).await.expect("it does not panic")?,
        };
        let reply = entry.primary.run(move |primary| {
            let outcome = primary.run(batch::parse(&queries)?);
            Ok(batch::reply(primary.position().at, outcome))
        });
        reply.await.map(full)
    }

    fn known(&self, reference: &str) -> Option<Rc<Entry>> {
        let directory = self.directory.borrow();
        self.by_key.borrow().get(directory.0.get(reference).map_or(reference, String::as_str)).cloned()
    }

    /// Finds or makes the database for a reference that leads to none yet.
    async fn introduce(self: Rc<Self>, reference: String) -> edge_sql::Result<Rc<Entry>> {
        let _turn = self.choosing.lock().await;
        let is_stored = |key: &str| self.by_key.borrow().get(key).is_some_and(|entry| entry.size() > 0);
        let chosen = self.directory.borrow().0.get(&reference).cloned();
        let key = chosen.clone().unwrap_or_else(|| self.directory.borrow().choose(&reference, is_stored));
        if chosen.is_none() && (key != reference || wire::split(&key).1.is_some()) {
            let (disk, alias) = (self.disk.clone(), (reference.clone(), key.clone()));
            let written = spawn_blocking(move || disk.lock().unwrap().add_alias(&alias.0, &alias.1));
            written.await.expect("it does not panic")?;
            self.directory.borrow_mut().0.insert(reference, key.clone());
        }
        let Some(entry) = self.by_key.borrow().get(&key).cloned() else {
            return self.add(key, History::empty(Bookmark::default()));
        };
        entry.aliases.send_replace(self.directory.borrow().aliases_of(&key));
        Ok(entry)
    }

    fn add(&self, key: String, history: History) -> edge_sql::Result<Rc<Entry>> {
        let database = Database::from_delta(&history.since(Position::default())?.1, self.limits)?;
        let (sender, history) = watch::channel(history);
        let (disk, limits, site) = (self.disk.clone(), self.limits, self.site.clone());
        let primary = Queue::new(Primary { key: key.clone(), database, history: sender, disk, limits, site });
        let aliases = watch::Sender::new(self.directory.borrow().aliases_of(&key));
        let entry = Rc::new(Entry { primary, history, aliases, feeds: RefCell::default() });
        self.start_feeds(&key, &entry);
        self.by_key.borrow_mut().insert(key, entry.clone());
        Ok(entry)
    }

    fn start_feeds(&self, key: &str, entry: &Entry) {
        let Some((peers, replicas)) = self.replicas.get() else { return };
        for replica in replicas.iter().cloned() {
            let aliases = entry.aliases.subscribe();
            let feed =
                Rc::new(Feed { peers: peers.clone(), database: key.into(), aliases, replica, confirmed: None.into() });
            entry.feeds.borrow_mut().push(feed.clone());
            let history = entry.history.clone();
            spawn_local(async move { feed.run(history).await });
        }
    }

    /// A database exists, for a user, once something has been written to it.
    fn list(&self) -> Vec<Listed> {
        let following = |feed: &Rc<Feed>| Following { node: feed.replica.to_string(), bookmark: feed.confirmed.get() };
        let listed = |(key, entry): (&String, &Rc<Entry>)| Listed {
            name: wire::split(key).0.into(),
            id: entry.aliases.borrow().iter().find_map(|alias| wire::split(alias).1).map(String::from),
            size: entry.size(),
            bookmark: entry.history.borrow().position.at,
            replicas: entry.feeds.borrow().iter().map(following).collect(),
        };
        self.by_key.borrow().iter().map(listed).filter(|database| database.size > 0).collect()
    }
}

impl Entry {
    fn size(&self) -> u64 {
        (self.history.borrow().pages.len() * PAGE_SIZE) as u64
    }
}

/// Queries run in memory. What they change goes to the disk, and only then to the replicas and the caller.
struct Primary {
    key: String,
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
            self.disk.lock().unwrap().commit(&self.key, position, &delta)?;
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
        self.disk.lock().unwrap().commit(&self.key, history.position, &Delta::default())?;
        self.database = database;
        self.history.send_replace(history);
        Ok(())
    }
}
