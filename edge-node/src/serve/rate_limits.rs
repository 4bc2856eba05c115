//! The counts behind rate-limit bindings. One server of a PoP keeps each key's, so the limit is the PoP's.

use std::cell::RefCell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use edge_calls::{Body, BoxError, Peers, collect, json, read_json, refuse};
use edgelab_base::Name;
use edgelab_bundle::RateLimit;
use http::{Request, Response, StatusCode};
use lru::LruCache;
use tokio::time::timeout;

const PATH: &str = "/rate-limit";
const LONGEST_KEY: usize = 64 << 10;
const MOST_KEYS: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();
/// A neighbour that is silent for this long is taken to be down, and the call is counted here.
const PATIENCE: Duration = Duration::from_millis(200);

pub struct RateLimits {
    /// By a digest of the namespace, the key and the present period.
    counts: RefCell<LruCache<u64, u32>>,
    /// The way to the PoP's servers, and their names.
    pop: Option<(Peers, Vec<Name>)>,
}

impl RateLimits {
    pub fn new(pop: Option<(Peers, Vec<Name>)>) -> Rc<Self> {
        let limits = Rc::new(Self { counts: LruCache::sparse(MOST_KEYS).into(), pop });
        if let Some((peers, _)) = &limits.pop {
            let asked = limits.clone();
            peers.serve(PATH, Rc::new(move |_: Name, call| asked.clone().answer(call)));
        }
        limits
    }

    /// The request's body is the key. The answer is 429 once the limit is spent.
    pub async fn limit(&self, rule: RateLimit, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let key = collect(request.into_body(), LONGEST_KEY).await?;
        let period = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / u64::from(rule.period.max(1));
        // Every server must come to the same digest.
        let counter = BuildHasherDefault::<DefaultHasher>::new().hash_one((&rule.namespace, rule.period, period, key));
        let count = match timeout(PATIENCE, self.count_at_neighbour(counter)).await {
            Ok(Some(count)) => count,
            _ => self.count(counter),
        };
        Ok(refuse(if count <= rule.limit { StatusCode::OK } else { StatusCode::TOO_MANY_REQUESTS }, ""))
    }

    async fn count_at_neighbour(&self, counter: u64) -> Option<u32> {
        let (peers, servers) = self.pop.as_ref()?;
        let keeper = Some(&servers[counter as usize % servers.len()]).filter(|keeper| *keeper != peers.own())?;
        let answer = peers.call(keeper, Request::post(PATH).body(json(&counter)).ok()?).await.ok()?;
        read_json(answer.into_body()).await.ok()
    }

    async fn answer(self: Rc<Self>, call: Request<Body>) -> Response<Body> {
        match read_json(call.into_body()).await {
            Ok(counter) => Response::new(json(&self.count(counter))),
            Err(error) => refuse(StatusCode::BAD_REQUEST, error),
        }
    }

    fn count(&self, counter: u64) -> u32 {
        let mut counts = self.counts.borrow_mut();
        let count = counts.get_or_insert_mut(counter, || 0);
        *count = count.saturating_add(1);
        *count
    }
}
