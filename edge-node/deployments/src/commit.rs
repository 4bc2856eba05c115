//! From a change that a user asks for to the records that carry it out.

use std::sync::Arc;

use edgelab_base::Name;
use edgelab_bundle::Bundle;

use crate::history::{Change, Entry};
use crate::record::{self, Record};
use crate::secrets::{self, Secrets};
use crate::store::Store;
use crate::{Error, Result, seed};

/// The records to append, in order: one, or two for a deployment that brings new secrets.
pub async fn records(store: &Store, mut change: Change) -> Result<Vec<Record>> {
    let (time, mut records) = (seed::unix_time(), Vec::new());
    let (mut history, mut head) = (std::borrow::Cow::Borrowed(store.history()), store.head());
    let is_canary = matches!(change, Change::Canary { .. });
    if let Change::Deploy(bundle) | Change::Canary { bundle, .. } = &mut change {
        let (worker, before) = (bundle.name.clone(), store.secrets(&bundle.name).await?);
        let secrets = secrets::merge(Arc::make_mut(bundle), before.clone())?;
        if secrets != before {
            if is_canary && history.current(&worker).is_some() {
                let advice = "set them first, with `edgelab secret put`";
                return Err(Error::Refused(format!("a canary shares the secrets of `{worker}`: {advice}")));
            }
            let entry = history.admit_secrets(&worker, secrets.keys().cloned().collect(), time);
            let record = Record::new(head, entry, &to_json(&secrets));
            head = record.position();
            history.to_mut().push(head.version, Entry::clone(&record.entry));
            records.push(record);
        }
    }

    let entry: Entry = history.admit(&change, time).map_err(Error::Refused)?;
    let record = match change {
        Change::Deploy(bundle) | Change::Canary { bundle, .. } => {
            let encode = move || Record::new(head, entry, &to_json::<Bundle>(&bundle));
            tokio::task::spawn_blocking(encode).await.map_err(std::io::Error::from)?
        }
        Change::Files(_, files) => {
            Record::new(head, entry, &files.into_iter().map(|file| file.0).collect::<Vec<_>>().concat())
        }
        Change::Secret { worker, name, value } => {
            Record::new(head, entry, &to_json(&changed_secrets(store, &worker, name, value).await?))
        }
        _ => Record::new(head, entry, &[]),
    };
    if record.bytes().len() > record::MAX_SIZE as usize {
        let (worker, limit) = (&record.entry.worker, record::MAX_SIZE >> 20);
        return Err(Error::Refused(format!("with its bindings, `{worker}` has over {limit} MiB")));
    }
    records.push(record);
    Ok(records)
}

/// All of a Worker's secrets, once one is set or deleted.
async fn changed_secrets(store: &Store, worker: &Name, name: String, value: Option<String>) -> Result<Secrets> {
    let (history, mut secrets) = (store.history(), store.secrets(worker).await?);
    let Some(value) = value else {
        secrets.remove(&name);
        return Ok(secrets);
    };
    secrets.insert(name, value);
    let code = match history.current(worker) {
        Some(version) => Some(store.bundle(history.source(version)).await?),
        None => None,
    };
    secrets::check(&secrets, code.as_ref())?;
    Ok(secrets)
}

fn to_json<T: serde::Serialize>(value: &T) -> Vec<u8> {
    serde_json::to_vec(value).expect("it is plain data")
}
