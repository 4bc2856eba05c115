//! Durable Objects in a serving process: the calls that its Workers make, and the objects that live here.
//!
//! ```text
//!  a stub ──► call ──► edge-objects, which finds the owner ══► LiveObjects ──► the object's isolate ──► Held
//! ```

mod storage;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use edge_calls::{Peers, refuse};
use edge_ingress::{Body, BoxError};
use edge_objects::{Address, Ended, ObjectId, Objects, Ownership, PopMap, Runtime};
use edge_runtime::{Call, Caller, Identity, Object, Target};
use futures::future::LocalBoxFuture;
use http::{HeaderName, HeaderValue, Request, Response, StatusCode};

use self::storage::Held;
use super::workers::{Deployed, LONGEST_CHAIN, Workers};

/// These carry a [`Call`] to the owner, whose object never sees them.
const DEPTH: HeaderName = HeaderName::from_static("cf-object-depth");
const CF: HeaderName = HeaderName::from_static("cf-object-cf");
/// Marks a response that is not the object's, and whose body says why it gave none. It names the properties
/// that js/objects/stub.js is to set on its error.
const FAILED: HeaderName = HeaderName::from_static("cf-object-failed");

/// Lets objects live in this process, and gives the way to any object.
pub fn start(workers: &Rc<Workers>, peers: Peers, pop_map: PopMap) -> Objects {
    Objects::new(peers, pop_map, Rc::new(LiveObjects { workers: workers.clone(), living: Rc::default() }))
}

/// Carries a stub's request to its object, wherever that is.
pub async fn call(
    objects: &Objects,
    workers: &Workers,
    from: Caller,
    to: Target,
    mut request: Request<Body>,
) -> Result<Response<Body>, BoxError> {
    let address = address(workers, to)?;
    let depth = from.depth.saturating_add(1);
    if depth >= LONGEST_CHAIN {
        return Err(format!("The call has passed through {LONGEST_CHAIN} Workers, so it is taken for a loop.").into());
    }
    request.headers_mut().insert(DEPTH, u16::from(depth).into());
    request.headers_mut().insert(CF, HeaderValue::try_from((from.cf)())?);
    Ok(objects.call(address, request).await.unwrap_or_else(|error| failure(error, "retryable")))
}

fn failure(why: impl ToString, properties: &'static str) -> Response<Body> {
    let mut response = refuse(StatusCode::INTERNAL_SERVER_ERROR, why);
    response.headers_mut().insert(FAILED, HeaderValue::from_static(properties));
    response
}

fn address(workers: &Workers, to: Target) -> Result<Address, BoxError> {
    let Target::Object { worker, class, id, name, hint } = to else { return Err("This is not an object.".into()) };
    let bundle = workers.bundle(&worker);
    let known = bundle.as_ref().and_then(|bundle| bundle.classes.get(&class));
    let namespace =
        known.ok_or_else(|| format!("No Worker {worker} with a class {class} is deployed."))?.namespace.clone();
    let mut bytes = [0; 32];
    for (place, byte) in bytes.iter_mut().enumerate() {
        *byte = u8::from_str_radix(id.get(2 * place..2 * place + 2).ok_or("The object's id is too short.")?, 16)?;
    }
    Ok(Address { worker, class, object: ObjectId { namespace, id: bytes }, name, hint })
}

struct LiveObjects {
    workers: Rc<Workers>,
    /// By epoch, which no two ownerships share.
    living: Rc<RefCell<HashMap<u64, Object>>>,
}

impl LiveObjects {
    /// The Worker that has an object's class, and what it now calls that class.
    fn class_of(&self, address: &Address) -> Option<(Rc<Deployed>, String)> {
        let deployed = self.workers.router.borrow().named(&address.worker).cloned()?;
        let mut classes = deployed.worker.bundle().classes.iter();
        let class = classes.find(|(_, class)| class.namespace == address.object.namespace)?.0.clone();
        Some((deployed, class))
    }

    /// An object is made by its first event.
    fn object(&self, ownership: &Rc<Ownership>) -> Result<Object, String> {
        if let Some(why) = ownership.has_ended() {
            return Err(why.to_string());
        }
        if let Some(object) = self.living.borrow().get(&ownership.epoch()) {
            return Ok(object.clone());
        }
        let address = ownership.address();
        let (deployed, class) = self.class_of(address).ok_or_else(|| {
            format!("The object's server has no Worker {} with a class {}.", address.worker, address.class)
        })?;
        if self.workers.is_quarantined(&deployed) {
            return Err(format!("{} is in quarantine on the object's server.", address.worker));
        }
        let identity = Identity { class, id: address.object.hex(), name: address.name.clone() };
        let object = deployed.worker.object(identity, Rc::new(Held::new(ownership.clone())));
        let object = object.map_err(|refusal| format!("The object's Worker did not start: {refusal}"))?;
        self.living.borrow_mut().insert(ownership.epoch(), object.clone());

        let (ownership, workers, living) = (ownership.clone(), self.workers.clone(), self.living.clone());
        tokio::task::spawn_local(async move {
            tokio::select! {
                _ = ownership.ended() => {}
                () = workers.replaced(&deployed) => ownership.end(Ended::Replaced),
            }
            let _object = living.borrow_mut().remove(&ownership.epoch());
        });
        Ok(object)
    }
}

impl Runtime for LiveObjects {
    fn hosts(&self, address: &Address) -> bool {
        self.class_of(address).is_some_and(|(deployed, _)| !self.workers.is_quarantined(&deployed))
    }

    fn fetch(&self, ownership: &Rc<Ownership>, mut request: Request<Body>) -> LocalBoxFuture<'static, Response<Body>> {
        let mut take =
            |name| request.headers_mut().remove(name).map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned());
        let depth = take(DEPTH).and_then(|depth| depth.parse().ok()).unwrap_or(0);
        let cf = take(CF).unwrap_or_else(|| "{}".into());
        let call = Call { cf: Rc::new(move || cf.clone()), depth, entrypoint: None };
        let (object, ownership) = (self.object(ownership), ownership.clone());
        Box::pin(async move {
            match async { object?.fetch(request, call).await }.await {
                Ok(mut response) => {
                    response.headers_mut().remove(FAILED);
                    response
                }
                Err(why) => match ownership.has_ended() {
                    Some(Ended::Aborted(_) | Ended::Refused(_)) => failure(why, "durableObjectReset"),
                    Some(_) => failure(why, "durableObjectReset retryable"),
                    None => failure(why, "retryable"),
                },
            }
        })
    }

    fn alarm(&self, ownership: &Rc<Ownership>, retries: u32) -> Result<LocalBoxFuture<'static, bool>, String> {
        let object = self.object(ownership)?;
        Ok(Box::pin(async move { object.alarm(retries).await }))
    }
}
