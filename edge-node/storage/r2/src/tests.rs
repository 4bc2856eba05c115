//! What the recorded cases cannot reach: limits, broken uploads, crashes and encryption.

use std::fs;
use std::path::Path;

use bytes::Bytes;
use edge_calls::{Answer, Body, BoxError, collect, full};
use http_body::Frame;
use http_body_util::StreamBody;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::encryption::SEGMENT;
use crate::{Central, Operation};

async fn call(central: &Central, operation: Value, bytes: Option<Body>) -> String {
    let request = serde_json::from_value::<Operation>(operation).unwrap().request("bucket", bytes);
    let response = central.answer("core".parse().unwrap(), request).await;
    let body = collect(response.into_body(), 16 << 20).await;
    body.map_or_else(|error| error.to_string(), |bytes| String::from_utf8(bytes.into()).unwrap())
}

async fn put(central: &Central, key: &str, bytes: Body) -> String {
    call(central, json!({ "do": "put", "key": key, "attributes": {} }), Some(bytes)).await
}

async fn get(central: &Central, key: &str) -> String {
    call(central, json!({ "do": "get", "key": key }), None).await
}

fn of_unknown_length(chunks: [Result<&'static str, &'static str>; 2]) -> Body {
    let frames = chunks.map(|chunk| chunk.map(|text| Frame::data(Bytes::from(text))).map_err(BoxError::from));
    Body::new(StreamBody::new(futures::stream::iter(frames)))
}

fn count_files(folder: &Path) -> usize {
    fs::read_dir(folder.join("files")).unwrap().count()
}

#[tokio::test]
async fn a_refused_or_broken_upload_leaves_no_trace() {
    let folder = tempfile::tempdir().unwrap();
    let central = Central::open(folder.path(), 10).unwrap();
    put(&central, "k", full("12345678")).await;
    assert_eq!(put(&central, "l", full("123")).await, "The bucket is full: its limit is 10 bytes.");
    assert!(put(&central, "k", of_unknown_length([Ok("123456"), Ok("123456")])).await.contains("is full"));
    assert!(put(&central, "k", of_unknown_length([Ok("1"), Err("cut")])).await.contains("broke off"));
    assert_eq!((get(&central, "k").await.as_str(), count_files(folder.path())), ("12345678", 1));

    put(&central, "k", full("0123456789")).await;
    assert_eq!((get(&central, "k").await.as_str(), count_files(folder.path())), ("0123456789", 1));
    call(&central, json!({ "do": "delete", "keys": ["k"] }), None).await;
    put(&central, "l", full("123")).await;
    assert_eq!((get(&central, "l").await.as_str(), count_files(folder.path())), ("123", 1));
}

#[tokio::test]
async fn a_restart_keeps_objects_and_parts_and_removes_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    let central = Central::open(folder.path(), 10).unwrap();
    put(&central, "../k", full("kept")).await;
    let id = call(&central, json!({ "do": "createMultipartUpload", "key": "m", "attributes": {} }), None).await;
    let id = id.trim_matches('"');
    let part = json!({ "do": "uploadPart", "key": "m", "uploadId": id, "partNumber": 1 });
    let etag = call(&central, part, Some(full("part"))).await;
    assert!(put(&central, "l", full("123")).await.contains("is full"));
    drop(central);
    for name in ["0123.draft", "4567"] {
        fs::write(folder.path().join("files").join(name), "left").unwrap();
    }

    let central = Central::open(folder.path(), 10).unwrap();
    let parts = json!([[1, etag.trim_matches('"')]]);
    call(&central, json!({ "do": "completeMultipartUpload", "key": "m", "uploadId": id, "parts": parts }), None).await;
    assert_eq!([get(&central, "../k").await, get(&central, "m").await], ["kept", "part"]);
    assert_eq!(count_files(folder.path()), 2);
}

const KEY: [u8; 32] = [7; 32];

/// Text in which no long piece occurs twice, and every piece has the word `secret`.
fn secret(size: usize) -> String {
    let mut text: String = (0..size / 8 + 1).map(|line| format!("secret{line} ")).collect();
    text.truncate(size);
    text
}

fn in_odd_frames(text: &str) -> Body {
    let frames =
        text.as_bytes().chunks(50_001).map(|chunk| Ok::<_, BoxError>(Frame::data(Bytes::copy_from_slice(chunk))));
    Body::new(StreamBody::new(futures::stream::iter(frames.collect::<Vec<_>>())))
}

fn assert_nothing_plain(folder: &Path) {
    let files = [folder.to_owned(), folder.join("files")].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    for path in files.map(|file| file.unwrap().path()).filter(|path| path.is_file()) {
        let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
        assert!(!["secret", "7,7,7,7", "\x07\x07\x07\x07\x07\x07"].iter().any(|it| text.contains(it)), "{path:?}");
    }
}

/// Reads the whole of `k`, and ranges that start and end at or beside the `edges`.
async fn assert_reads(central: &Central, text: &str, edges: &[usize]) {
    let read = async |range: Value| {
        call(central, json!({ "do": "get", "key": "k", "range": range, "ssecKey": KEY }), None).await
    };
    assert!(read(Value::Null).await == text, "{} bytes", text.len());
    let mut random = StdRng::seed_from_u64(text.len() as u64);
    let places = edges.iter().flat_map(|&edge| [edge.saturating_sub(1), edge, edge + 1]);
    for offset in places.filter(|&offset| offset < text.len()) {
        for length in [1, 2, SEGMENT, random.random_range(1..3 * SEGMENT)] {
            let expected = &text[offset..text.len().min(offset + length)];
            assert!(
                read(json!({ "bytes": { "offset": offset, "length": length } })).await == expected,
                "{offset}+{length}"
            );
        }
    }
}

#[tokio::test]
async fn an_object_with_a_key_is_encrypted_and_any_range_of_it_opens() {
    let folder = tempfile::tempdir().unwrap();
    let central = Central::open(folder.path(), 1 << 30).unwrap();
    for size in [0, 1, SEGMENT - 1, SEGMENT, SEGMENT + 1, 4 * SEGMENT, 5 * SEGMENT + 99] {
        let (text, put) = (secret(size), json!({ "do": "put", "key": "k", "attributes": {}, "ssecKey": KEY }));
        assert!(call(&central, put, Some(in_odd_frames(&text))).await.contains(&format!("\"size\":{size},")));
        assert_nothing_plain(folder.path());
        assert_reads(&central, &text, &[0, SEGMENT, 3 * SEGMENT, size]).await;
    }
    let with = async |key: [u8; 32]| call(&central, json!({ "do": "get", "key": "k", "ssecKey": key }), None).await;
    assert!(get(&central, "k").await.contains("needs that ssecKey"));
    assert!(with([8; 32]).await.contains("is not the one"));

    let file = fs::read_dir(folder.path().join("files")).unwrap().next().unwrap().unwrap().path();
    let mut bytes = fs::read(&file).unwrap();
    fs::write(&file, &bytes[..bytes.len() - 1]).unwrap();
    assert!(with(KEY).await.contains("damaged"));
    bytes[100] ^= 1;
    fs::write(&file, bytes).unwrap();
    assert!(with(KEY).await.contains("damaged"));
}

#[tokio::test]
async fn the_parts_of_an_upload_are_encrypted_too() {
    const PART: usize = (5 << 20) + 3;
    let (folder, text) = (tempfile::tempdir().unwrap(), secret(2 * PART + SEGMENT + 5));
    let central = Central::open(folder.path(), 1 << 30).unwrap();
    let id =
        call(&central, json!({ "do": "createMultipartUpload", "key": "k", "attributes": {}, "ssecKey": KEY }), None);
    let id = id.await.replace('"', "");
    let upload = async |number: usize, key: Option<[u8; 32]>, text: &str| {
        let part = json!({ "do": "uploadPart", "key": "k", "uploadId": id, "partNumber": number, "ssecKey": key });
        call(&central, part, Some(in_odd_frames(text))).await.replace('"', "")
    };
    assert!(upload(1, None, "secret").await.contains("needs that ssecKey"));
    assert!(upload(1, Some([8; 32]), "secret").await.contains("is not the one"));
    let mut parts = Vec::new();
    for (number, piece) in [(9, &text[2 * PART..]), (2, &text[..PART]), (5, &text[PART..2 * PART])] {
        parts.push((number, upload(number, Some(KEY), piece).await));
    }
    assert_nothing_plain(folder.path());
    call(&central, json!({ "do": "completeMultipartUpload", "key": "k", "uploadId": id, "parts": parts }), None).await;
    assert_reads(&central, &text, &[0, 5 << 20, PART, PART + SEGMENT, 2 * PART, text.len()]).await;
}
