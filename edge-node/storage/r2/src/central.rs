//! R2 at the core. Bytes flow to and from files with the index free, so a slow client holds up nobody.

use std::io::{ErrorKind, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use edge_calls::{Answer, Body, LocalBoxFuture, Name, RESET, Unread, empty, json, operation};
use http::{Request, Response};
use http_body::Body as _;
use http_body_util::BodyExt;
use serde::Serialize;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use crate::digests::{Algorithm, Checksums, Digests, multipart_etag};
use crate::encryption::{Key, SEGMENT};
use crate::error::{Error, Result};
use crate::files::{CHUNK, Draft, Files, stream};
use crate::index::Index;
use crate::protocol::{Attributes, Condition, Found, MAX_KEYS, MAX_SIZE, Object, Operation, check_key, now};
use crate::range::{Range, Span};
use crate::uploads::Upload;

#[derive(Clone)]
pub struct Central {
    index: Arc<Mutex<Index>>,
    files: Files,
    limit: u64,
}

/// Bytes to be stored, and what is done to them on the way.
struct Incoming {
    body: Body,
    digests: Digests,
    key: Option<Key>,
}

impl Central {
    /// `limit` is the most bytes in each bucket.
    pub fn open(folder: &Path, limit: u64) -> Result<Self> {
        let index = Index::open(folder, limit)?;
        Ok(Self { files: index.files.clone(), index: Arc::new(Mutex::new(index)), limit })
    }

    async fn with<T: Send + 'static>(&self, work: impl FnOnce(&Index) -> Result<T> + Send + 'static) -> Result<T> {
        let index = self.index.clone().lock_owned().await;
        aside(move || work(&index)).await
    }

    async fn serve(self, request: Request<Body>) -> Result<Response<Body>> {
        if request.uri() == RESET {
            return reply(self.with(Index::clear).await);
        }
        let bucket = operation::store(&request)?;
        let (operation, bytes) = operation::read(request).await?;
        match operation {
            Operation::Head { key } => {
                check_key(&key)?;
                reply(self.with(move |index| index.find(&bucket, &key)).await)
            }
            Operation::Get { key, only_if, range, ssec_key } => {
                check_key(&key)?;
                self.with(move |index| get(index, &bucket, &key, &only_if.unwrap_or_default(), range, ssec_key)).await
            }
            Operation::Put { key, attributes, only_if, checksum, ssec_key } => {
                let incoming = Incoming { body: bytes, digests: Digests::new(checksum), key: ssec_key };
                reply(self.put(bucket, key, attributes.under(ssec_key), only_if.unwrap_or_default(), incoming).await)
            }
            Operation::Delete { keys } => {
                if keys.len() > MAX_KEYS {
                    return Err(Error::Invalid(format!("At most {MAX_KEYS} keys can be deleted at once.")));
                }
                keys.iter().try_for_each(|key| check_key(key))?;
                reply(self.with(move |index| index.delete(&bucket, &keys)).await)
            }
            Operation::List(listing) => self.with(move |index| reply(index.list(&bucket, &listing))).await,
            Operation::CreateMultipartUpload { key, attributes, ssec_key } => {
                let attributes = attributes.under(ssec_key);
                check_key(&key).and(attributes.check())?;
                reply(self.with(move |index| index.begin(&bucket, &key, &attributes, now())).await)
            }
            Operation::UploadPart { key, upload_id: id, part_number, ssec_key } => {
                reply(self.upload_part(Upload { bucket, key, id }, part_number, ssec_key, bytes).await)
            }
            Operation::CompleteMultipartUpload { key, upload_id: id, parts } => {
                reply(self.complete(Upload { bucket, key, id }, parts).await)
            }
            Operation::AbortMultipartUpload { key, upload_id: id } => {
                reply(self.with(move |index| index.abort(&Upload { bucket, key, id })).await)
            }
        }
    }

    async fn put(
        &self,
        bucket: String,
        key: String,
        attributes: Attributes,
        only_if: Condition,
        incoming: Incoming,
    ) -> Result<Option<Object>> {
        check_key(&key).and(attributes.check())?;
        let (place, name) = (bucket.clone(), key.clone());
        let room = self.with(move |index| index.room(&place, index.find(&place, &name)?.map_or(0, |old| old.size)));
        let (file, checksums) = self.receive(incoming, room.await?).await?;
        let (version, etag) = (file.name.clone(), checksums[&Algorithm::Md5].clone());
        let object =
            Object { key, version, size: file.size, etag, uploaded: now(), checksums, part_size: None, attributes };
        self.with(move |index| index.put(&bucket, object, file, &only_if)).await
    }

    async fn upload_part(&self, upload: Upload, number: u16, shown: Option<Key>, body: Body) -> Result<String> {
        let same = upload.clone();
        let admitted = self.with(move |index| {
            let key = index.attributes(&same)?.unlock(shown)?;
            Ok((key, index.room(&same.bucket, index.part(&same, number)?.map_or(0, |old| old.size))?))
        });
        let (key, room) = admitted.await?;
        let (file, checksums) = self.receive(Incoming { body, digests: Digests::new(None), key }, room).await?;
        let etag = checksums[&Algorithm::Md5].clone();
        self.with(move |index| index.add_part(&upload, number, file, &etag).map(|()| etag)).await
    }

    /// Joins the parts into one file, so that a reader needs only one to be open.
    async fn complete(&self, upload: Upload, chosen: Vec<(u16, String)>) -> Result<Object> {
        let (same, files) = (upload.clone(), self.files.clone());
        let (attributes, parts) =
            self.with(move |index| Ok((index.attributes(&same)?, index.choose(&same, &chosen)?))).await?;
        let etag = multipart_etag(parts.iter().map(|part| part.etag.as_str()));
        let part_size = attributes.encrypted.then_some(parts[0].size);
        let joined = aside(move || {
            let mut whole = files.draft()?;
            for part in parts {
                match files.read(&part.file) {
                    Err(error) if error.kind() == ErrorKind::NotFound => return Err(Error::NoSuchPart),
                    file => whole.append(file?, part.size)?,
                }
            }
            whole.publish()?;
            Ok(whole)
        });
        let file = joined.await?;
        let (key, version, checksums) = (upload.key.clone(), file.name.clone(), Checksums::new());
        let object = Object { key, version, size: file.size, etag, uploaded: now(), checksums, part_size, attributes };
        self.with(move |index| index.complete(&upload, &object, file).map(|()| object)).await
    }

    /// Writes a body to a file of its own, and refuses it as soon as it is known to need more than `room`.
    async fn receive(
        &self,
        Incoming { mut body, mut digests, key }: Incoming,
        room: u64,
    ) -> Result<(Draft, Checksums)> {
        let fits = |size| match size {
            _ if size > MAX_SIZE => Err(Error::TooLarge),
            _ if size > room => Err(Error::BucketFull(self.limit)),
            _ => Ok(()),
        };
        fits(body.size_hint().lower())?;
        let files = self.files.clone();
        let mut file = aside(move || Ok(files.draft()?)).await?;
        let (mut has_ended, mut rest) = (false, Vec::new());
        while !has_ended {
            let mut chunk = rest;
            while chunk.len() < CHUNK && !has_ended {
                match body.frame().await.transpose().map_err(Unread::Broken)? {
                    Some(frame) => chunk.extend_from_slice(&frame.into_data().unwrap_or_default()),
                    None => has_ended = true,
                }
            }
            fits(file.size + chunk.len() as u64)?;
            rest = chunk.split_off(chunk.len() - if has_ended { 0 } else { chunk.len() % SEGMENT });
            let written = aside(move || {
                digests.update(&chunk);
                file.write(&chunk, key)?;
                Ok((file, digests))
            });
            (file, digests) = written.await?;
        }
        let checksums = digests.verify()?;
        aside(move || {
            file.publish()?;
            Ok((file, checksums))
        })
        .await
    }
}

fn get(
    index: &Index,
    bucket: &str,
    key: &str,
    only_if: &Condition,
    range: Option<Range>,
    shown: Option<Key>,
) -> Result<Response<Body>> {
    let Some(object) = index.find(bucket, key)? else { return Ok(operation::respond(&None::<Found>, empty())) };
    let ssec_key = object.attributes.unlock(shown)?;
    if !only_if.holds(Some(&object)) {
        return Ok(operation::respond(&Found { object, range: None }, empty()));
    }
    let span = range.map_or(Ok(Span::whole(object.size)), |range| range.within(object.size))?;
    let mut file = index.files.read(&object.version)?;
    let bytes = match ssec_key {
        Some(ssec_key) => ssec_key.stream(file, object.size, object.part_size.unwrap_or(object.size), span)?,
        None => {
            file.seek(SeekFrom::Start(span.offset))?;
            stream(tokio::fs::File::from_std(file), Some(span.length))
        }
    };
    Ok(operation::respond(&Found { object, range: Some(span) }, bytes))
}

/// Leaves this thread free while the disk works.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    spawn_blocking(work).await.map_err(|error| Error::Internal(error.to_string()))?
}

fn reply(outcome: Result<impl Serialize>) -> Result<Response<Body>> {
    Ok(Response::new(json(&outcome?)))
}

impl Answer for Central {
    fn answer(&self, _: Name, request: Request<Body>) -> LocalBoxFuture<'static, Response<Body>> {
        let served = self.clone().serve(request);
        Box::pin(async move { served.await.unwrap_or_else(Response::from) })
    }
}
