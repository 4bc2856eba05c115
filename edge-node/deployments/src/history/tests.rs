use edgelab_bundle::assets::{Assets, File};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

fn deploy(worker: &str, routes: &[&str]) -> Change {
    let routes = routes.iter().map(|route| route.parse().unwrap()).collect();
    Change::Deploy(Bundle { routes, ..Bundle::from_module(name(worker), "index.js", "") }.into())
}

fn rollback(worker: &str, to: Option<u64>) -> Change {
    Change::Rollback { worker: name(worker), to: to.map(Version) }
}

/// Gives the version whose bundle the change serves.
fn apply(history: &mut History, change: Change) -> Result<u64, String> {
    history.push(Version(history.head().0 + 1), history.admit(&change, 0)?);
    Ok(history.source(history.head()).0)
}

#[test]
fn a_rollback_returns_to_what_served_before() {
    let history = &mut History::default();
    apply(history, deploy("shop", &[])).unwrap();
    assert_eq!(apply(history, rollback("shop", None)).unwrap_err(), "`shop` has no earlier version");
    apply(history, deploy("api", &[])).unwrap();
    apply(history, deploy("shop", &[])).unwrap();
    assert_eq!(apply(history, rollback("shop", None)), Ok(1));
    assert_eq!(apply(history, rollback("shop", None)), Ok(3));
    assert_eq!(apply(history, rollback("shop", Some(4))), Ok(1));
    assert_eq!(apply(history, Change::Delete(name("shop"))), Ok(7));
    assert_eq!(apply(history, rollback("shop", Some(7))).unwrap_err(), "version 7 deleted `shop`");
    assert_eq!(apply(history, rollback("shop", None)), Ok(1));
    for version in [0, 2, 99] {
        assert!(apply(history, rollback("shop", Some(version))).unwrap_err().contains("has no version"));
    }
    assert!(apply(history, Change::Delete(name("shoq"))).unwrap_err().contains("`shop`"));
}

#[test]
fn objects_that_are_out_of_reach_are_warned_of() {
    let history = &mut History::default();
    let mut warnings = |worker: &str, classes: &[(&str, &str)]| {
        let mut bundle = Bundle::from_module(name(worker), "index.js", "");
        let class = |namespace: &str| Class { sql: true, namespace: namespace.into() };
        bundle.classes.extend(classes.iter().map(|(name, namespace)| (name.to_string(), class(namespace))));
        let rooms = Binding::DurableObject { worker: name("chat"), class: "Room".into() };
        bundle.bindings.extend((worker == "front").then(|| ("ROOMS".into(), rooms)));
        apply(history, Change::Deploy(bundle.into())).unwrap();
        history.warnings(&name(worker)).join("\n")
    };
    assert!(warnings("front", &[]).ends_with("`Room` of `chat`, which is not deployed"));
    assert_eq!(warnings("chat", &[("Room", "chat/Room")]), "");
    assert!(warnings("chat", &[("Hall", "chat/Room")]).ends_with("which has no such class"));
    assert!(warnings("chat", &[("Room", "chat/Room/2")]).contains("`Hall` had in version 3 are now out of reach"));
}

#[test]
fn an_outline_from_before_storage_reads_and_is_written_as_it_was() {
    let released = r#"{"size":1,"routes":[],"bindings":["A"],"services":["auth"]}"#;
    assert_eq!(serde_json::to_string(&serde_json::from_str::<Outline>(released).unwrap()).unwrap(), released);
}

#[test]
fn a_route_has_one_holder_at_a_time() {
    let history = &mut History::default();
    apply(history, deploy("old", &["a.edge.test/*"])).unwrap();
    apply(history, deploy("old", &["a.edge.test/*"])).unwrap();
    assert!(apply(history, deploy("new", &["https://A.edge.test/*"])).unwrap_err().contains("belongs to `old`"));
    apply(history, deploy("old", &[])).unwrap();
    apply(history, deploy("new", &["a.edge.test/*"])).unwrap();
    assert!(apply(history, rollback("old", None)).unwrap_err().contains("belongs to `new`"));
}

fn canary(worker: &str, pop: &str, routes: &[&str]) -> Change {
    let Change::Deploy(bundle) = deploy(worker, routes) else { unreachable!() };
    Change::Canary { bundle, pop: name(pop) }
}

/// The versions of `shop` at lhr and at fra, with 0 for none.
fn served(history: &History) -> [u64; 2] {
    ["lhr", "fra"].map(|pop| history.served_at(&name(pop), &name("shop")).unwrap_or_default().0)
}

#[test]
fn a_canary_is_served_at_its_pop_until_the_next_change() {
    let history = &mut History::default();
    for (change, versions, source) in [
        (deploy("shop", &[]), [1, 1], 1),
        (canary("shop", "lhr", &[]), [2, 1], 2),
        (canary("shop", "fra", &[]), [1, 3], 3),
        (rollback("shop", None), [1, 1], 1),
        (canary("shop", "lhr", &[]), [5, 1], 5),
        (Change::Promote(name("shop")), [6, 6], 5),
        // Past the canaries that were never promoted.
        (rollback("shop", None), [7, 7], 1),
        (rollback("shop", None), [8, 8], 5),
        (canary("shop", "lhr", &[]), [9, 8], 9),
        (deploy("shop", &[]), [10, 10], 10),
        (canary("shop", "lhr", &[]), [11, 10], 11),
        (Change::Delete(name("shop")), [0, 0], 12),
        (rollback("shop", None), [13, 13], 10),
        (canary("shop", "lhr", &[]), [14, 13], 14),
        (rollback("shop", Some(2)), [15, 15], 2),
    ] {
        assert_eq!((apply(history, change), served(history)), (Ok(source), versions));
        assert_eq!(history.is_promotion(history.head()), history.head() == Version(6));
        let warnings = history.warnings(&name("shop")).concat();
        assert_eq!(warnings.ends_with("lhr no longer serves version 2"), history.head() == Version(3), "{warnings}");
    }
    assert!(apply(history, Change::Promote(name("shop"))).unwrap_err().contains("has no canary"));
    assert!(apply(history, Change::Promote(name("shoq"))).unwrap_err().contains("did you mean `shop`"));
}

#[test]
fn a_first_version_can_be_a_canary() {
    let history = &mut History::default();
    for (end, versions) in [
        (rollback("shop", None), [0, 0]),
        (Change::Delete(name("shop")), [0, 0]),
        (Change::Promote(name("shop")), [6, 6]),
    ] {
        assert!(apply(history, rollback("shop", None)).is_err(), "a canary never goes everywhere unasked");
        let version = apply(history, canary("shop", "lhr", &[])).unwrap();
        assert_eq!(served(history), [version, 0]);
        apply(history, end).unwrap();
        assert_eq!(served(history), versions);
    }
}

#[test]
fn a_worker_holds_its_routes_and_those_of_its_canary() {
    let history = &mut History::default();
    apply(history, deploy("shop", &["a.edge.test/*"])).unwrap();
    apply(history, canary("shop", "lhr", &["b.edge.test/*"])).unwrap();
    for route in ["a.edge.test/*", "b.edge.test/*"] {
        assert!(apply(history, canary("thief", "fra", &[route])).unwrap_err().contains("belongs to `shop`"));
    }
    apply(history, Change::Promote(name("shop"))).unwrap();
    apply(history, deploy("heir", &["a.edge.test/*"])).unwrap();
}

#[test]
fn a_binding_to_a_canary_is_sound_only_at_its_pop() {
    let history = &mut History::default();
    apply(history, canary("auth", "lhr", &[])).unwrap();
    let mut front = Bundle::from_module(name("front"), "index.js", "");
    front.bindings.insert("AUTH".into(), Binding::Service { worker: name("auth"), entrypoint: None, props: None });
    let bundle = Arc::new(front);
    apply(history, Change::Canary { bundle, pop: name("lhr") }).unwrap();
    assert_eq!(history.warnings(&name("front")), [""; 0]);
    apply(history, Change::Promote(name("front"))).unwrap();
    assert!(history.warnings(&name("front"))[0].ends_with("`auth`, which is only a canary at lhr"));
}

fn secret(worker: &str, key: &str, value: Option<&str>) -> Change {
    Change::Secret { worker: name(worker), name: key.into(), value: value.map(Into::into) }
}

#[test]
fn secrets_outlive_deployments_and_rollbacks_but_not_their_worker() {
    let (history, shop) = (&mut History::default(), name("shop"));
    for (change, versions, names) in [
        (deploy("hello", &[]), [0, 0], &[][..]),
        (secret("shop", "A", Some("1")), [0, 0], &["A"]),
        (deploy("shop", &[]), [3, 3], &["A"]),
        (secret("shop", "B", Some("2")), [4, 4], &["A", "B"]),
        (deploy("shop", &[]), [5, 5], &["A", "B"]),
        (secret("shop", "A", None), [6, 6], &["B"]),
        (rollback("shop", None), [7, 7], &["B"]),
        (Change::Delete(name("shop")), [0, 0], &[]),
        (rollback("shop", None), [9, 9], &[]),
    ] {
        apply(history, change).unwrap();
        assert_eq!(served(history), versions);
        assert_eq!(history.secret_names(&shop), names);
    }
    assert_eq!(history.versions(&shop).unwrap(), [3, 5, 7, 8, 9].map(Version));
    assert!(apply(history, secret("shop", "A", None)).unwrap_err().starts_with("`shop` has no secret `A`"));
    apply(history, canary("shop", "lhr", &[])).unwrap();
    assert!(apply(history, secret("shop", "A", Some("1"))).unwrap_err().contains("has a canary at lhr"));
}

#[test]
fn canaries_do_not_push_out_the_way_back() {
    let history = &mut History::default();
    for worker in ["hello", "shop", "shop"] {
        apply(history, deploy(worker, &[])).unwrap();
    }
    for _ in 0..3 * KEPT {
        apply(history, canary("shop", "lhr", &[])).unwrap();
        apply(history, rollback("shop", None)).unwrap();
    }
    assert_eq!(served(history), [3, 3]);
    assert_eq!(apply(history, rollback("shop", None)), Ok(2));
}

#[test]
fn the_log_keeps_the_last_deleted_workers_and_the_first_hello() {
    let history = &mut History::default();
    (0..3 * KEPT).for_each(|_| _ = apply(history, deploy("hello", &[])).unwrap());
    assert_eq!(history.versions(&name("hello")).unwrap().len(), 1 + KEPT);
    assert!(apply(history, rollback("hello", Some(2))).unwrap_err().contains("keeps its last 10 deployments"));
    apply(history, Change::Delete(name("hello"))).unwrap();
    let workers: Vec<String> = (0..3 * KEPT).map(|number| format!("w{number}")).collect();
    for worker in &workers {
        apply(history, deploy(worker, &[])).unwrap();
        apply(history, Change::Delete(name(worker))).unwrap();
    }
    let known = workers.iter().filter(|worker| history.versions(&name(worker)).is_ok());
    assert!(known.eq(&workers[2 * KEPT..]));
    assert_eq!(apply(history, rollback("hello", Some(1))), Ok(1));
}

fn changes() -> impl Strategy<Value = Vec<Change>> {
    let change = (prop_oneof![9 => Just("shop"), 1 => Just("api")], 0..20, 1..200u64);
    let change = change.prop_map(|(worker, kind, version)| match kind {
        0..3 => deploy(worker, &[]),
        3..8 => canary(worker, "lhr", &[]),
        8..12 => rollback(worker, None),
        12..15 => rollback(worker, Some(version)),
        15 => Change::Promote(name(worker)),
        16 => Change::Delete(name(worker)),
        _ => secret(worker, "KEY", (version % 3 > 0).then_some("value")),
    });
    prop::collection::vec(change, 0..400)
}

proptest! {
    #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_compacted_log_is_bounded_and_means_what_the_whole_log_does(changes in changes()) {
        let mut whole = History::default();
        for change in [deploy("hello", &[])].into_iter().chain(changes) {
            apply(&mut whole, change).ok();
            let mut replayed = History::default();
            whole.entries.iter().for_each(|(&version, entry)| replayed.push(version, entry.clone()));
            let state = |it: &History| [it.deployed.clone(), it.canaries.clone(), it.secrets.clone()];
            prop_assert_eq!(state(&replayed), state(&whole));
            prop_assert!(whole.served().all(|(_, version)| whole.outline(version).is_some()));
            let mut sources = whole.entries.values().filter_map(|entry| entry.action.source());
            prop_assert!(sources.all(|source| whole.outline(source).is_some()));
            prop_assert!(whole.versions(&name("shop")).unwrap_or_default().len() <= 4 * KEPT + 3);
        }
    }
}

#[test]
fn files_are_kept_while_a_version_needs_them() {
    let history = &mut History::default();
    let publish = |history: &mut History, texts: [String; 2]| {
        let files =
            texts.iter().map(|text| (text.clone(), File { hash: Hash::of(text.as_bytes()), content_type: None }));
        let assets = Some(Assets { files: files.collect(), ..Assets::default() });
        let change = Change::Deploy(Bundle { assets, ..Bundle::from_module(name("site"), "index.js", "") }.into());
        for text in texts {
            if !history.holders().contains_key(&Hash::of(text.as_bytes())) {
                assert!(history.admit(&change, 0).unwrap_err().contains("deploy again"));
                apply(history, Change::Files(name("site"), vec![Upload(text.into())])).unwrap();
            }
        }
        apply(history, change).unwrap();
    };
    (0..40).for_each(|number| publish(history, ["logo".into(), format!("page {number}")]));
    let versions = history.versions(&name("site")).unwrap().len();
    assert!(versions < 40);
    assert_eq!(history.holders().len(), 1 + versions);
}

#[test]
fn a_queue_has_one_consumer() {
    let history = &mut History::default();
    let consume = |worker| {
        let mut bundle = Bundle::from_module(name(worker), "index.js", "");
        let consumer = r#"{"batchSize": 1, "batchTimeout": 0, "retries": 0, "retryDelay": 0, "concurrency": 1}"#;
        bundle.consumers.insert("jobs".into(), serde_json::from_str(consumer).unwrap());
        Change::Deploy(bundle.into())
    };
    apply(history, consume("old")).unwrap();
    assert!(apply(history, consume("new")).unwrap_err().contains("the queue \"jobs\" belongs to `old`"));
}
