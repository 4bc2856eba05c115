use std::net::TcpListener;
use std::time::{Duration, SystemTime};

use edge_ingress::text;
use futures::FutureExt;
use http::HeaderMap;
use http_body_util::BodyExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::{LocalSet, spawn_local};

use super::*;
use crate::entry::Entry;
use crate::freshness::Freshness;

/// From `name: value` lines, joined by `|`.
fn headers(lines: &str) -> HeaderMap {
    let lines = lines.split('|').filter_map(|line| line.split_once(": "));
    lines.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

fn at(second: u64) -> SystemTime {
    httpdate::parse_http_date("Thu, 01 Jan 2026 00:00:00 GMT").unwrap() + Duration::from_secs(second)
}

/// The status and the body of the answer to a call by Worker `a`.
async fn call(cache: &Cache, method: &str, path: &str, lines: &str, body: &str) -> (u16, String) {
    let url = format!("https://example.test/{path}");
    let mut request =
        Request::builder().method(method).uri(url).body(text(StatusCode::OK, body.to_owned()).into_body()).unwrap();
    *request.headers_mut() = headers(lines);
    let response = cache.handle("a", None, request).await;
    (response.status().as_u16(), String::from_utf8(response.collect().await.unwrap().to_bytes().into()).unwrap())
}

const CACHEABLE: &str = "status: 200|response-cache-control: max-age=600";

#[test]
fn a_response_lives_as_long_as_its_headers_say() {
    for (lines, seconds) in [
        ("", 0),
        ("cache-control: public, Max-Age=60", 60),
        ("cache-control: s-maxage=5|cache-control: max-age=60", 5),
        ("cache-control: max-age=60|age: 45", 15),
        ("cache-control: max-age=60|age: 99999999999999999999999", 0),
        ("cache-control: max-age=60, no-cache", 0),
        ("cache-control: max-age=60|set-cookie: a=b", 0),
        ("cache-control: max-age=60, private=\"Set-Cookie\"|set-cookie: a=b", 60),
        ("cache-control: max-age=60, private=\"x-user, set-cookie\"|set-cookie: a=b", 60),
        ("cache-control: max-age=60, private=x-user|set-cookie: a=b", 0),
        ("cache-control: max-age=60, private=set-cookie, private", 0),
        ("cache-control: max-age=60, private=\"\"", 0),
        ("cache-control: max-age=60, private=\"set-cookie, a b\"", 0),
        ("cache-control: max-age=60, no-cache=\"set-cookie\"|set-cookie: a=b", 0),
        ("cache-control: max-age=\"60\", note=\"a \\\", no-store, max-age=5\"", 60),
        ("cache-control: max-age=60, note=\"a, no-store", 0),
        ("expires: Thu, 01 Jan 2026 00:00:30 GMT", 30),
        ("expires: Mon, 01 Jan 2001 00:00:30 GMT|date: Mon, 01 Jan 2001 00:00:10 GMT", 20),
        ("expires: 0", 0),
    ] {
        let freshness = Freshness::of(&headers(lines), at(0));
        let lived = (0..100).take_while(|&second| freshness.is_some_and(|it| it.is_fresh(at(second)))).count();
        assert_eq!(lived, seconds, "{lines}");
    }
}

#[tokio::test]
async fn the_fields_that_private_names_are_not_kept() {
    let cache = Cache::alone(1 << 20);
    let fields = "response-x-user: ann|response-set-cookie: a=b|response-x-page: 1";
    let lines = format!("{CACHEABLE}, private=\"Set-Cookie, X-User\"|{fields}");
    assert_eq!(call(&cache, "PUT", "", &lines, "page").await.0, 204);
    let request = Request::get("https://example.test/").body(Body::default()).unwrap();
    let hit = cache.handle("a", None, request).await;
    assert_eq!(["x-user", "set-cookie", "x-page"].map(|name| hit.headers().contains_key(name)), [false, false, true]);
}

#[tokio::test]
async fn an_entry_answers_variants_conditions_and_ranges() {
    let cache = Cache::alone(1 << 20);
    for (language, body) in [("fr", "old"), ("en", "good day"), ("fr", "bonjour")] {
        let validators = "response-etag: \"1\"|response-last-modified: Thu, 01 Jan 2026 00:00:00 GMT";
        let lines = format!("{CACHEABLE}|{validators}|response-vary: Language|request-language: {language}");
        assert_eq!(call(&cache, "PUT", "", &lines, body).await.0, 204);
    }
    assert_eq!(call(&cache, "GET", "", "", "").await.0, 504);
    assert_eq!(call(&cache, "GET", "", "request-language: en", "").await.1, "good day");
    for (lines, status, body) in [
        ("", 200, "bonjour"),
        ("request-if-none-match: \"0\", W/\"1\"", 304, ""),
        ("request-if-none-match: \"0\"|request-if-modified-since: Thu, 01 Jan 2026 00:00:00 GMT", 200, "bonjour"),
        ("request-if-modified-since: Thu, 01 Jan 2026 00:00:00 GMT", 304, ""),
        ("request-range: bytes=3-|request-if-range: \"1\"", 206, "jour"),
        ("request-range: bytes=3-|request-if-range: \"0\"", 200, "bonjour"),
        ("request-range: bytes=0-1,3-4", 200, "bonjour"),
        ("request-range: bytes=7-", 416, ""),
    ] {
        let answer = call(&cache, "GET", "", &format!("request-language: fr|{lines}"), "").await;
        assert_eq!(answer, (status, body.into()), "{lines}");
    }
    for (worker, name) in [("b", None), ("a", Some("")), ("a", Some("default"))] {
        let request = Request::get("https://example.test/").header("request-language", "fr");
        assert_eq!(cache.handle(worker, name, request.body(Body::default()).unwrap()).await.status(), 504);
    }
}

#[test]
fn the_entry_used_longest_ago_makes_room_and_a_reader_keeps_its_own() {
    let (mut store, none) = (Store::new(400), HeaderMap::new());
    let put = |store: &mut Store, key| {
        let mut room = store.room();
        store.grow(&mut room, 100)?;
        let entry = Entry::new(&none, StatusCode::OK, headers("cache-control: max-age=9"), at(0))?;
        store.insert(Key(key), &none, entry.complete(room));
        Some(())
    };
    (0..4).for_each(|key| put(&mut store, key).unwrap());
    store.find(Key(0), &none, at(0)).unwrap();
    put(&mut store, 4).unwrap();
    let readers: Vec<_> = (0..5).map(|key| store.find(Key(key), &none, at(8))).collect();
    assert_eq!(readers.iter().map(Option::is_some).collect::<Vec<_>>(), [true, false, true, true, true]);
    assert_eq!((put(&mut store, 5), store.used()), (None, 400));
    drop(readers);
    assert_eq!((put(&mut store, 5), store.used()), (Some(()), 100));
    assert_eq!(store.grow(&mut store.room(), 101), None, "no entry takes more than a quarter");
    assert!(store.find(Key(5), &none, at(9)).is_none() && store.used() == 0);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_range_of_any_chunks_is_read_back(sizes in prop::collection::vec(1..100_000usize, 1..5), ends: [prop::sample::Index; 2]) {
        let mut entry = Entry::new(&HeaderMap::new(), StatusCode::OK, headers("cache-control: max-age=9"), at(0)).unwrap();
        let whole: Vec<u8> = (0..=250).cycle().take(sizes.iter().sum()).collect();
        let mut rest = whole.as_slice();
        for size in sizes {
            entry.append(rest.split_off(..size).unwrap());
        }
        let mut ends = ends.map(|end| end.index(whole.len()));
        ends.sort();
        let asked = headers(&format!("range: bytes={}-{}", ends[0], ends[1]));
        let answer = entry.complete(Store::new(0).room()).answer(&asked, at(0));
        prop_assert!(answer.collect().now_or_never().unwrap().unwrap().to_bytes() == whole[ends[0]..=ends[1]]);
    }
}

/// The servers of one PoP, none of which serves yet.
fn pop<const N: usize>() -> ([Cache; N], [std::net::SocketAddr; N]) {
    let listeners = [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let addresses = listeners.each_ref().map(|listener| listener.local_addr().unwrap());
    let caches = listeners.map(|listener| {
        let neighbours = addresses.into_iter().filter(|&other| other != listener.local_addr().unwrap()).collect();
        Cache::shared(1 << 20, Lan { listener, neighbours, secret: b"secret".into() }).unwrap()
    });
    (caches, addresses)
}

#[tokio::test]
async fn servers_share_one_copy_of_each_entry_and_answer_no_stranger() {
    let test = async {
        let (caches, addresses) = pop::<3>();
        for cache in caches.clone() {
            spawn_local(async move { cache.serve().await });
        }
        for number in 0..60 {
            let path = number.to_string();
            assert_eq!(call(&caches[number % 3], "PUT", &path, CACHEABLE, &path).await.0, 204);
            for cache in &caches {
                assert_eq!(call(cache, "GET", &path, "", "").await, (200, path.clone()));
            }
        }
        assert!(caches.iter().all(|cache| cache.store.borrow().used() > 0));
        assert_eq!(call(&caches[1], "DELETE", "0", "", "").await.0, 204);
        for cache in &caches {
            assert_eq!(call(cache, "GET", "0", "", "").await.0, 504);
        }

        let (mut stranger, mut answer) = (tokio::net::TcpStream::connect(addresses[0]).await.unwrap(), Vec::new());
        stranger.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").await.unwrap();
        stranger.read_to_end(&mut answer).await.ok();
        assert!(answer.is_empty());
    };
    LocalSet::new().run_until(test).await;
}

#[tokio::test]
async fn a_frozen_or_dead_server_costs_its_entries_and_one_wait() {
    let test = async {
        let ([alive, frozen], _) = pop();
        let key = |path: &String| Key::new("a", None, &format!("https://example.test/{path}").parse().unwrap());
        let mut paths = (0..).map(|number: u32| number.to_string());
        let theirs = paths.find(|path| alive.peers.as_ref().unwrap().keeper(key(path)).is_some()).unwrap();
        assert_eq!(call(&alive, "GET", &theirs, "", "").await.0, 504);
        assert_eq!(call(&alive, "PUT", &theirs, CACHEABLE, "").now_or_never().unwrap().0, 504);
        drop(frozen);
        assert_eq!(call(&alive, "DELETE", &theirs, "", "").await.0, 502);
    };
    LocalSet::new().run_until(test).await;
}
