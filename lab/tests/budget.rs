//! A server's memory budget, with Durable Objects in the isolates that give way.

use crate::harness::Sandbox;

const TOPOLOGY: &str = "
version: 1
name: tiny
transits: { east: { sites: [iad] } }
pops: { iad: { servers: 1, transit: [east] } }
clients: { boston: { at: bos, transit: [east] } }
";
const CONFIG: &str = "
main = 'index.js'
durable_objects.bindings = [{ name = 'COUNTER', class_name = 'Counter' }]
migrations = [{ tag = 'first', new_sqlite_classes = ['Counter'] }]
";
/// The buffer is never written to, so it counts against the budget but takes none of this machine's memory.
const SCRIPT: &str = "
export class Counter {
  constructor(ctx) { this.storage = ctx.storage; }
  async fetch(request) {
    globalThis.kept ??= new ArrayBuffer(120 << 20);
    if (request.url.endsWith('/busy')) setInterval(() => {}, 1000);
    const count = (await this.storage.get('count') ?? 0) + 1;
    await this.storage.put('count', count);
    return new Response(`${count}\\n`);
  }
}
export default {
  fetch: (request, env) => env.COUNTER.get(env.COUNTER.idFromName('only')).fetch(request),
};
";
/// The answer when the isolate that passes the budget is itself the largest. Its write is then undone.
const ENDED: &str = "error code: 1102";
/// Eight of them fit.
const WORKERS: usize = 9;

#[test]
#[ignore = "needs root"]
fn objects_give_way_to_the_budget_and_keep_what_they_stored() {
    let lab = Sandbox::new();
    lab.write("lab.yaml", TOPOLOGY);
    lab.ok(&["up", "lab.yaml", "--backend", "netns"]);
    lab.write("index.js", SCRIPT);
    for n in 1..=WORKERS {
        lab.write("wrangler.toml", format!("name = 'w{n}'{CONFIG}"));
        lab.ok(&["deploy", "."]);
    }
    let curl = |url: &str| lab.ok(&["exec", "iad-1", "--", "curl", "-sS", "--max-time", "60", url]);
    let ask_each = |path: &str| curl(&format!("http://w[1-{WORKERS}].edge.test/{path}"));
    let metric = |name: &str| -> usize {
        let page = curl("http://iad-1:9100/metrics");
        let value = page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {name} in {page}")).parse().unwrap()
    };
    let evictions = |state| metric(&format!("edge_isolate_evictions_total{{state=\"{state}\"}}"));
    assert_eq!(metric("edge_isolate_memory_budget_bytes"), 1 << 30);

    assert_eq!([ask_each(""), ask_each("")], ["1\n".repeat(WORKERS), "2\n".repeat(WORKERS)]);
    assert!(evictions("idle") > 0 && evictions("busy") == 0);

    let busy = ask_each("busy");
    assert!(evictions("busy") > 0);
    assert!((800 << 20..=1 << 30).contains(&metric("edge_isolate_memory_bytes")));

    // Once the timers are gone, each object goes on from the last count that it gave.
    for (n, told) in (1..).zip(busy.lines()) {
        lab.write("wrangler.toml", format!("name = 'w{n}'\nvars.AGAIN = 1{CONFIG}"));
        lab.ok(&["deploy", "."]);
        assert!(["3", ENDED].contains(&told), "{busy}");
    }
    assert_eq!(ask_each(""), busy.replace('3', "4").replace(ENDED, "3"));
}
