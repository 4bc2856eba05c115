//! What the stores' bindings do inside the isolate.

use edgelab_bundle::{Binding, Bundle, Class};

use crate::bench::{ask, handler, module, run};

fn with_kv(code: &str) -> Bundle {
    let mut bundle = handler(code);
    bundle.bindings.insert("KV".into(), Binding::Kv { namespace: "prices".into() });
    bundle
}

#[test]
fn a_hot_read_is_answered_in_the_turn_and_counts_as_a_subrequest() {
    run(async |bench| {
        let mut bundle = with_kv(
            r#"const seen = [await env.KV.getWithMetadata("hot", "json"), (await env.KV.get("hot", "arrayBuffer")).byteLength];
               return Response.json([...seen, await env.KV.get("hot").catch(String)]);"#,
        );
        bundle.limits.subrequests = 2;
        let expected = r#"[{"value":"prices","metadata":[1],"cacheStatus":"HIT"},8,"Error: Too many subrequests."]"#;
        assert_eq!(ask(&bench.worker(bundle), "/").await, expected);
    });
}

#[test]
fn a_worker_that_polls_a_hot_key_sees_its_timer_fire() {
    run(async |bench| {
        let mut bundle = with_kv(
            r#"let waiting = true;
               setTimeout(() => (waiting = false), 1);
               while (waiting) await env.KV.get("hot");
               return new Response("fired");"#,
        );
        bundle.limits.subrequests = u32::MAX;
        assert_eq!(ask(&bench.worker(bundle), "/").await, "fired");
    });
}

/// Stored objects are found by it.
#[test]
fn the_id_of_a_name_never_changes() {
    run(async |bench| {
        let mut bundle = module(
            "export class Cell {}
             export default { fetch: (_, env) => new Response(`${env.CELLS.idFromName('Zoë')}`) };",
        );
        bundle.classes.insert("Cell".into(), Class { namespace: "shop/Cell".into(), sql: true });
        let binding = Binding::DurableObject { worker: bundle.name.clone(), class: "Cell".into() };
        bundle.bindings.insert("CELLS".into(), binding);
        assert_eq!(
            ask(&bench.worker(bundle), "/").await,
            "f4080f8408121b030f47c527973efa49c7d7532b108d525ff03d3ef1e35ad83a"
        );
    });
}
