//! KV in a serving process.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use edge_calls::{Body, LocalBoxFuture, Peers, Unread, collect, empty, full, operation};
use futures::FutureExt;
use futures::future::Shared;
use http::{HeaderValue, Request, Response};
use tokio::task::spawn_local;
use tokio::time::{Instant, timeout_at};

use crate::cache::{Address, Cache, Known};
use crate::protocol::{Entry, MAX_VALUE, Operation, Reading, Receipt, Revision, check_key, now, respond};
use crate::refusal::{Refusal, Result};

const CACHE_BYTES: usize = 64 << 20;
const DEFAULT_CACHE_TTL: i64 = 60;
const MIN_CACHE_TTL: i64 = 30;
const MAX_KEYS: usize = 100;
/// A reader that has an old copy waits for the core's usual time, and this much more.
const GRACE: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_millis(800);
/// After the core has failed to answer, readers with old copies do not wait for this long, or until it answers.
const SILENCE: Duration = Duration::from_secs(5);

/// A read from the core that is under way, shared by all who miss its keys.
type Flight = Shared<LocalBoxFuture<'static, Result<Rc<HashMap<String, Option<Entry>>>>>>;

/// Where a value came from: the Worker's `cacheStatus`.
#[derive(Clone, Copy)]
enum Source {
    Hit,
    Miss,
    Stale,
}

#[derive(Clone)]
pub struct Edge(Rc<Inner>);

struct Inner {
    peers: Peers,
    longest_cache_time: Option<Duration>,
    cache: RefCell<Cache>,
    /// Each key's flight, by the flight's number.
    flights: RefCell<HashMap<Address, (u64, Flight)>>,
    flights_started: Cell<u64>,
    round_trip: Cell<Duration>,
    silent_until: Cell<Option<Instant>>,
}

impl Edge {
    pub fn new(peers: Peers, longest_cache_time: Option<Duration>) -> Self {
        Self(Rc::new(Inner {
            peers,
            longest_cache_time,
            cache: RefCell::new(Cache::new(CACHE_BYTES)),
            flights: RefCell::default(),
            flights_started: Cell::default(),
            round_trip: Cell::default(),
            silent_until: Cell::default(),
        }))
    }

    /// The entry that a read would get as a hit, with none of the cost of a request.
    pub fn cached(&self, namespace: String, key: String, cache_ttl: Option<i64>) -> Option<Entry> {
        let (cache_time, mut cache) = (self.0.cache_time(cache_ttl).ok()?, self.0.cache.borrow_mut());
        let known =
            cache.get(&Address { namespace, key }).filter(|known| known.is_fresh(Instant::now(), cache_time))?;
        known.entry.clone().filter(|entry| entry.is_live(now()))
    }

    pub async fn handle(&self, namespace: &str, request: Request<Body>) -> Response<Body> {
        self.0.serve(namespace, request).await.unwrap_or_else(Response::from)
    }
}

impl Inner {
    async fn serve(self: &Rc<Self>, namespace: &str, request: Request<Body>) -> Result<Response<Body>> {
        let (operation, value) = operation::read(request).await?;
        match operation {
            Operation::Get { key, cache_ttl } => {
                let (entry, source) = self.read(namespace, vec![key], cache_ttl).await?.swap_remove(0);
                let status = match source {
                    Source::Hit => "HIT",
                    Source::Miss => "MISS",
                    Source::Stale => "STALE",
                };
                let mut response = respond(entry);
                response.headers_mut().insert("cache-status", HeaderValue::from_static(status));
                Ok(response)
            }
            Operation::GetMany { keys, cache_ttl } => {
                let entries =
                    self.read(namespace, keys, cache_ttl).await?.into_iter().map(|(entry, _)| entry).collect();
                Ok(Response::new(Reading { revision: Revision::default(), entries }.to_body()))
            }
            Operation::List { .. } => Ok(Response::new(full(self.ask(namespace, &operation, None).await?))),
            Operation::Put(ref put) => {
                let (keys, value) = (vec![put.key.clone()], collect(value, MAX_VALUE).await?);
                // The Worker's bytes count against its memory for as long as they live.
                let entry = put.entry(Bytes::copy_from_slice(&value), now())?;
                self.write(namespace, operation, keys, Some(entry)).await
            }
            Operation::Delete { ref keys } => {
                let keys = keys.clone();
                self.write(namespace, operation, keys, None).await
            }
            Operation::PutMany { .. } => Err(Refusal::invalid("A Worker writes one key at a time.")),
        }
    }

    fn cache_time(&self, cache_ttl: Option<i64>) -> Result<Duration> {
        let seconds = cache_ttl.unwrap_or(DEFAULT_CACHE_TTL);
        if seconds < MIN_CACHE_TTL {
            let message = format!("Invalid cache_ttl of {seconds}. Cache TTL must be at least {MIN_CACHE_TTL}.");
            return Err(Refusal::invalid(message));
        }
        Ok(Duration::from_secs(seconds as u64).min(self.longest_cache_time.unwrap_or(Duration::MAX)))
    }

    async fn read(
        self: &Rc<Self>,
        namespace: &str,
        keys: Vec<String>,
        cache_ttl: Option<i64>,
    ) -> Result<Vec<(Option<Entry>, Source)>> {
        if !(1..=MAX_KEYS).contains(&keys.len()) {
            return Err(Refusal::invalid(format!("You can request from 1 to {MAX_KEYS} keys, not {}.", keys.len())));
        }
        keys.iter().try_for_each(|key| check_key(key))?;
        let (cache_time, start) = (self.cache_time(cache_ttl)?, Instant::now());
        let is_fresh = |known: &Known| known.is_fresh(start, cache_time);
        let wanted: Vec<(Address, Option<Known>)> = (keys.into_iter())
            .map(|key| {
                let address = Address { namespace: namespace.to_owned(), key };
                let known = self.cache.borrow_mut().get(&address).cloned();
                (address, known)
            })
            .collect();
        let lacking: Vec<&Address> = wanted
            .iter()
            .filter(|(_, known)| !known.as_ref().is_some_and(is_fresh))
            .map(|(address, _)| address)
            .collect();
        let mut flights = self.flights_for(&lacking).into_iter();

        let (mut found, mut total) = (Vec::with_capacity(wanted.len()), 0);
        for (address, known) in wanted {
            let (entry, source) = match known {
                Some(known) if is_fresh(&known) => (known.entry, Source::Hit),
                known => {
                    let fetched = self.fetch(&address, flights.next().expect("each that is lacking has one"));
                    match known {
                        None => (fetched.await?, Source::Miss),
                        Some(old) => match self.if_prompt(start, fetched).await {
                            Some(entry) => (entry, Source::Miss),
                            None => (old.entry, Source::Stale),
                        },
                    }
                }
            };
            let entry = entry.filter(|entry| entry.is_live(now()));
            total += entry.as_ref().map_or(0, |entry| entry.value.len());
            if total > MAX_VALUE {
                return Err(Refusal::too_large(format!(
                    "Total size of request exceeds the limit of {}MB",
                    MAX_VALUE >> 20
                )));
            }
            found.push((entry, source));
        }
        Ok(found)
    }

    /// Gives up on a core that is slower than usual. The flight goes on, and fills the cache if it lands.
    async fn if_prompt<T>(&self, start: Instant, fetched: impl Future<Output = Result<T>>) -> Option<T> {
        if self.silent_until.get().is_some_and(|until| Instant::now() < until) {
            return None;
        }
        let fetched = timeout_at(start + (self.round_trip.get() + GRACE).min(LONGEST_WAIT), fetched).await;
        fetched.inspect_err(|_| self.silent_until.set(Some(Instant::now() + SILENCE))).ok()?.ok()
    }

    async fn fetch(self: &Rc<Self>, address: &Address, mut flight: Flight) -> Result<Option<Entry>> {
        loop {
            if let Some(entry) = flight.await?.get(&address.key) {
                return Ok(entry.clone());
            }
            // The answer had no room for it.
            flight = self.flights_for(&[address]).swap_remove(0);
        }
    }

    /// A flight for each address. Those that have none share a new one.
    fn flights_for(self: &Rc<Self>, addresses: &[&Address]) -> Vec<Flight> {
        let mut flights = self.flights.borrow_mut();
        let new: Vec<Address> =
            addresses.iter().copied().filter(|&address| !flights.contains_key(address)).cloned().collect();
        if !new.is_empty() {
            let number = self.flights_started.replace(self.flights_started.get() + 1);
            let task = spawn_local(self.clone().fly(number, new.clone()));
            let flight = async { task.await.map_err(Refusal::unavailable)? }.boxed_local().shared();
            flights.extend(new.into_iter().map(|address| (address, (number, flight.clone()))));
        }
        addresses.iter().map(|&address| flights[address].1.clone()).collect()
    }

    async fn fly(self: Rc<Self>, number: u64, addresses: Vec<Address>) -> Result<Rc<HashMap<String, Option<Entry>>>> {
        let (asked, keys) = (Instant::now(), addresses.iter().map(|address| address.key.clone()).collect());
        let answer = self.ask(&addresses[0].namespace, &Operation::GetMany { keys, cache_ttl: None }, None).await;
        let mut flights = self.flights.borrow_mut();
        let is_ours =
            |address| flights.get(address).is_some_and(|&(its, _)| its == number) && flights.remove(address).is_some();
        let ours: Vec<bool> = addresses.iter().map(is_ours).collect();

        let Reading { revision, entries } = Reading::from_bytes(&answer?)?;
        self.round_trip.set(asked.elapsed());
        let mut found = HashMap::new();
        for ((address, entry), is_ours) in addresses.into_iter().zip(entries).zip(ours) {
            found.insert(address.key.clone(), entry.clone());
            if is_ours {
                self.cache.borrow_mut().learn(address, Known { entry, revision, asked: Some(asked) });
            }
        }
        Ok(Rc::new(found))
    }

    /// In a task of its own, so that the cache follows the write even if its Worker stops waiting.
    async fn write(
        self: &Rc<Self>,
        namespace: &str,
        operation: Operation,
        keys: Vec<String>,
        entry: Option<Entry>,
    ) -> Result<Response<Body>> {
        let (this, namespace) = (self.clone(), namespace.to_owned());
        let task = spawn_local(async move {
            let asked = Some(Instant::now());
            let answer = this.ask(&namespace, &operation, entry.as_ref().map(|entry| full(entry.value.clone()))).await;
            let receipt = answer.and_then(|answer| Ok(serde_json::from_slice(&answer).map_err(Unread::from)?));
            for key in keys {
                let address = Address { namespace: namespace.clone(), key };
                // A read that set out before now may bring the value from before the write.
                this.flights.borrow_mut().remove(&address);
                match receipt {
                    Ok(Receipt { revision, expiration }) => {
                        let entry = entry.clone().map(|entry| Entry { expiration, ..entry });
                        this.cache.borrow_mut().learn(address, Known { entry, revision, asked });
                    }
                    Err(_) => this.cache.borrow_mut().doubt(&address),
                }
            }
            receipt.map(|_| Response::new(empty()))
        });
        task.await.map_err(Refusal::unavailable)?
    }

    async fn ask(&self, namespace: &str, operation: &Operation, value: Option<Body>) -> Result<Bytes> {
        let core = self.peers.core().ok_or_else(|| Refusal::unavailable("This lab has no core."))?;
        let response = self.peers.call(core, operation.request(namespace, value)).await;
        self.silent_until.set(response.is_err().then(|| Instant::now() + SILENCE));
        let (head, body) = response.map_err(Refusal::unavailable)?.into_parts();
        let body = collect(body, usize::MAX).await.map_err(Refusal::unavailable)?;
        if head.status.is_success() { Ok(body) } else { Err(Refusal::new(head.status, String::from_utf8_lossy(&body))) }
    }
}
