use edgelab_bundle::Binding;
use tempfile::TempDir;

use super::*;
use crate::history::Change;
use crate::seed::hello;
use crate::{Catalogue, commit};

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

/// A log in a folder of its own.
struct Log {
    folder: TempDir,
    store: Store,
}

impl Log {
    fn with(bytes: &[u8]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("log"), bytes).unwrap();
        let (store, damaged) = Store::open(&folder.path().join("log")).unwrap();
        assert_eq!(damaged, 0);
        Self { folder, store }
    }

    fn seeded() -> Self {
        Self::with(&[MAGIC, hello().bytes()].concat())
    }

    fn reopened(&self) -> Self {
        Self::with(&fs::read(&self.store.path).unwrap())
    }

    async fn commit(&mut self, change: Change) -> Result<(), String> {
        for record in commit::records(&self.store, change).await.map_err(|error| error.to_string())? {
            self.store.append(record, Flush::Now).await.unwrap();
        }
        Ok(())
    }

    async fn set(&mut self, key: &str, value: Option<&str>) -> Result<(), String> {
        self.commit(Change::Secret { worker: name("shop"), name: key.into(), value: value.map(Into::into) }).await
    }

    /// The version of `shop` that a PoP serves, and its secrets.
    async fn served(&self, pop: &str) -> (u64, String) {
        let catalogue = Catalogue::default().brought_up_to(&self.store, &name(pop)).await.unwrap();
        let (version, bundle) = &catalogue.workers[&name("shop")];
        let secrets = crate::secrets::take(&mut Bundle::clone(bundle));
        (version.0, Vec::from_iter(secrets.iter().map(|(name, value)| format!("{name}={value}"))).join(" "))
    }

    /// Whether any file in its folder has this text.
    fn holds(&self, text: &str) -> bool {
        let mut files = fs::read_dir(&self.folder).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap());
        files.any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    }
}

fn shop(secrets: &[(&str, &str)]) -> Bundle {
    let mut bundle = Bundle::from_module(name("shop"), "index.js", "");
    crate::secrets::bind(&mut bundle, secrets.iter().map(|&(name, value)| (name.into(), value.into())).collect());
    bundle
}

#[tokio::test]
async fn a_log_torn_or_damaged_at_any_byte_keeps_the_records_before_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log");
    let (mut store, _) = Store::open(&path).unwrap();
    let (first, mut ends) = (hello(), Vec::new());
    for body in ["one", "", "three"] {
        store.append(Record::new(store.head(), *first.entry.clone(), body.as_bytes()), Flush::Now).await.unwrap();
        ends.push(store.end() as usize);
    }
    let whole = fs::read(&path).unwrap();
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 0x40;
        for bytes in [&whole[..at], &flipped] {
            fs::write(&path, bytes).unwrap();
            let (store, damaged) = Store::open(&path).unwrap();
            assert_eq!(store.head().version.0 as usize, ends.iter().filter(|&&end| end <= at).count(), "{at}");
            assert_eq!(fs::read(&path).unwrap(), whole[..store.end() as usize]);
            if damaged > 0 {
                let aside = fs::read(folder.path().join("log.damaged")).unwrap();
                assert_eq!(aside, bytes[bytes.len() - damaged as usize..]);
            }
        }
    }
}

/// A release without canaries wrote this: `shop` deployed twice, rolled back, deleted and rolled back.
#[tokio::test]
async fn a_log_from_before_canaries_opens_whole_and_takes_one() {
    let mut log = Log::with(include_bytes!("../../released.log"));
    assert_eq!(log.store.history().versions(&name("shop")).unwrap(), [2, 3, 4, 5, 6].map(Version));
    let bundle = log.store.bundle(log.store.history().source(Version(6))).await.unwrap();
    assert!(bundle.script.source.contains("one") && bundle.workers_dev);
    assert_eq!(bundle.limits.cpu.as_millis(), 50);

    log.commit(Change::Canary { bundle: bundle.into(), pop: name("lhr") }).await.unwrap();
    let log = log.reopened();
    assert_eq!([log.served("lhr").await.0, log.served("fra").await.0], [7, 6]);
}

/// The last release of format 1 wrote this. `shop` was deployed twelve times with TOKEN=token-N from `.dev.vars`.
/// Then came a canary at lhr, a rollback, and another canary, which also has EXTRA.
#[tokio::test]
async fn a_log_with_secrets_in_its_bundles_opens_whole_and_can_lose_them() {
    let released = include_bytes!("../../released-secrets.log");
    let mut log = Log::with(released).reopened();
    assert!(log.store.history().versions(&name("shop")).unwrap().into_iter().eq((2..=17).map(Version)));
    for number in 1..=12 {
        let bundle = log.store.bundle(Version(number + 1)).await.unwrap();
        assert!(bundle.script.source.contains(&format!("code-{number} ")));
    }
    let secrets = "EXTRA=extra-14 TOKEN=token-12";
    assert_eq!([log.served("lhr").await, log.served("iad").await], [(16, secrets.into()), (13, secrets.into())]);

    log.commit(Change::Rollback { worker: name("shop"), to: Some(Version(2)) }).await.unwrap();
    log.set("TOKEN", None).await.unwrap();
    assert_eq!(log.served("lhr").await, (19, "EXTRA=extra-14".into()));
    assert!(!log.holds("token-"));

    fs::write(&log.store.path, &released[..released.len() - 1]).unwrap();
    let (store, damaged) = Store::open(&log.store.path).unwrap();
    assert!(damaged > 0 && store.history().canary(&name("shop")).is_none());
    assert_eq!(store.history().current(&name("shop")), Some(Version(13)));
}

#[tokio::test]
async fn a_secret_that_is_replaced_or_deleted_leaves_the_disk_and_no_rollback_brings_it_back() {
    let mut log = Log::seeded();
    log.commit(Change::Deploy(shop(&[("A", "first-a"), ("B", "first-b")]).into())).await.unwrap();
    log.commit(Change::Deploy(shop(&[("B", "first-b")]).into())).await.unwrap();
    assert_eq!(log.served("lhr").await, (4, "A=first-a B=first-b".into()));

    fs::write(log.folder.path().join("log.damaged"), "first-a").unwrap();
    log.commit(Change::Deploy(shop(&[("A", "second-a")]).into())).await.unwrap();
    assert!(log.holds("second-a") && !log.holds("first-a"));
    log.set("B", None).await.unwrap();
    log.commit(Change::Rollback { worker: name("shop"), to: Some(Version(3)) }).await.unwrap();
    assert!(!log.holds("first-b"));
    for log in [&log, &log.reopened()] {
        assert_eq!(log.served("lhr").await, (8, "A=second-a".into()));
    }
    log.commit(Change::Delete(name("shop"))).await.unwrap();
    assert!(!log.holds("second-a"));
}

#[tokio::test]
async fn secrets_that_do_not_fit_are_refused_and_change_nothing() {
    let mut log = Log::seeded();
    let mut bundle = Bundle { required_secrets: vec!["A".into(), "B".into()], ..shop(&[("A", "1")]) };
    bundle.bindings.insert("KV".into(), Binding::Kv { namespace: "kv".into() });
    assert!(log.commit(Change::Deploy(bundle.clone().into())).await.unwrap_err().contains("not set: B."));
    log.set("B", Some("2")).await.unwrap();
    log.commit(Change::Deploy(bundle.into())).await.unwrap();

    let head = log.store.head();
    assert!(log.set("KV", Some("1")).await.unwrap_err().contains("both a secret and another binding"));
    assert!(log.set("C", Some(&"x".repeat(1 << 20))).await.unwrap_err().contains("1 MiB"));
    assert!(!log.set("C=hunter2", Some("1")).await.unwrap_err().contains("hunter2"));
    let canary = Change::Canary { bundle: shop(&[("A", "other")]).into(), pop: name("lhr") };
    assert!(log.commit(canary).await.unwrap_err().contains("a canary shares the secrets"));
    assert_eq!((log.store.head(), log.served("lhr").await.1), (head, "A=1 B=2".into()));

    log.set("B", None).await.unwrap();
    assert_eq!(log.store.history().warnings(&name("shop")), ["`shop` requires the secret `B`, which is not set"]);
}

#[tokio::test]
async fn the_file_stays_within_twice_what_is_kept() {
    let (mut log, size) = (Log::seeded(), 20_000);
    for number in 2..100 {
        let source = format!("{number:size$}");
        log.commit(Change::Deploy(Bundle::from_module(name("shop"), "index.js", &source).into())).await.unwrap();
        assert!(fs::metadata(&log.store.path).unwrap().len() < 22 * size as u64);
        assert_eq!(log.store.bundle(Version(number)).await.unwrap().script.source, source);
    }
    let log = log.reopened();
    assert!(log.store.history().versions(&name("shop")).unwrap().into_iter().eq((90..100).map(Version)));
    assert_eq!(log.store.bundle(Version(90)).await.unwrap().script.source.trim(), "90");
}

#[test]
fn a_later_format_is_left_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "edgelab log 3\nmore").unwrap();
    assert!(Store::open(file.path()).err().unwrap().to_string().contains("format 3"));
    assert_eq!(fs::read_to_string(&file).unwrap(), "edgelab log 3\nmore");
}
