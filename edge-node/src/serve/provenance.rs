//! The headers that say where a request comes from. A Worker believes them, so no client may set them.

use http::{HeaderMap, HeaderName, HeaderValue};
use ring::hmac;

/// RFC 8586. It carries the length of a chain of Workers across the network, so that a loop ends.
const LOOP: HeaderName = HeaderName::from_static("cdn-loop");
const LOOP_PREFIX: &str = "edgelab; loops=";
const PROOF: &str = "; proof=";
const WORKER: HeaderName = HeaderName::from_static("cf-worker");

const RESERVED: [&str; 4] = ["cdn-loop", "forwarded", "true-client-ip", "x-real-ip"];
const RESERVED_PREFIXES: [&str; 2] = ["cf-", "x-forwarded-"];

/// Signs what a Worker's `fetch` says of itself. When that comes back to a server, only the signature tells it
/// from a client's request.
#[derive(Clone)]
pub struct Signer(hmac::Key);

impl Signer {
    /// `secret` is known to all servers, and to no client.
    pub fn new(secret: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, &[b"subrequests ", secret].concat()))
    }

    /// Names the Worker that sends a request, and how many the request has passed through.
    pub fn sign(&self, headers: &mut HeaderMap, worker: HeaderValue, depth: u8) {
        let proof = hmac::sign(&self.0, &[&[depth], worker.as_bytes()].concat());
        let proof = u128::from_be_bytes(*proof.as_ref().first_chunk().expect("a digest has 32 bytes"));
        headers.insert(LOOP, format!("{LOOP_PREFIX}{depth}{PROOF}{proof:032x}").try_into().expect("it is printable"));
        headers.insert(WORKER, worker);
    }

    /// Removes every reserved header but those that `sign` set. Returns the depth that they state, or 0.
    pub fn remove_claims(&self, headers: &mut HeaderMap) -> u8 {
        let signed = self.verify(headers);
        let claims: Vec<HeaderName> = headers.keys().filter(|name| is_reserved(name.as_str())).cloned().collect();
        claims.iter().for_each(|name| _ = headers.remove(name));
        let Some((depth, signed)) = signed else { return 0 };
        headers.extend(signed);
        depth
    }

    fn verify(&self, headers: &HeaderMap) -> Option<(u8, HeaderMap)> {
        let (claim, mut signed) = (headers.get(LOOP)?, HeaderMap::new());
        let depth = depth(headers)?;
        self.sign(&mut signed, headers.get(WORKER)?.clone(), depth);
        // Digests of the two are compared, so that the time taken says nothing of the right one.
        let right = hmac::sign(&self.0, signed[LOOP].as_bytes());
        hmac::verify(&self.0, claim.as_bytes(), right.as_ref()).ok().map(|()| (depth, signed))
    }
}

/// How many Workers a request says that it has passed through.
pub fn depth(headers: &HeaderMap) -> Option<u8> {
    headers.get(LOOP)?.to_str().ok()?.strip_prefix(LOOP_PREFIX)?.split_once(PROOF)?.0.parse().ok()
}

fn is_reserved(name: &str) -> bool {
    RESERVED.contains(&name) || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_server_signed_is_kept() {
        let (signer, mut signed) = (Signer::new(b"ours"), HeaderMap::new());
        signer.sign(&mut signed, HeaderValue::from_static("shop.edge.test"), 3);
        let mut headers = signed.clone();
        headers.append(WORKER, HeaderValue::from_static("second.edge.test"));
        headers.insert("cf-ipcountry", HeaderValue::from_static("AQ"));
        assert_eq!((signer.remove_claims(&mut headers), &headers), (3, &signed));

        let deeper = signed[LOOP].to_str().unwrap().replace("loops=3", "loops=15");
        for (name, value) in [(WORKER, "bank.edge.test"), (LOOP, &deeper), (LOOP, "edgelab; loops=3")] {
            let mut headers = signed.clone();
            headers.insert(name, value.parse().unwrap());
            assert_eq!((signer.remove_claims(&mut headers), headers.len()), (0, 0), "{value}");
        }
        assert_eq!((Signer::new(b"theirs").remove_claims(&mut signed), signed.len()), (0, 0));
    }
}
