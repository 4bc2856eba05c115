//! An alarm outlives its Worker's quarantine.

use crate::harness::{Sandbox, eventually};

const CONFIG: &str = "name = 'bell'
main = 'index.js'
kv_namespaces = [{ binding = 'KV', id = 'rings' }]
durable_objects.bindings = [{ name = 'BELLS', class_name = 'Bell' }]
migrations = [{ tag = 'v1', new_sqlite_classes = ['Bell'] }]";

fn script(alarm: &str) -> String {
    format!(
        "export class Bell {{
           constructor(ctx, env) {{ Object.assign(this, {{ ctx, env }}); }}
           async fetch() {{ await this.ctx.storage.setAlarm(Date.now() + 1000); return new Response('set'); }}
           async alarm({{ retryCount }}) {{ {alarm} }}
         }}
         export default {{ fetch: (request, env) => env.BELLS.getByName('door').fetch(request) }};"
    )
}

#[test]
#[ignore = "needs root"]
fn an_alarm_waits_for_the_version_that_ends_a_quarantine() {
    // One call into V8, which looks for no interrupt until it returns.
    let lab = Sandbox::with_stores("{}", CONFIG, &script("[].indexOf.call({ length: 2 ** 53 - 1 }, 1)"));
    eventually("the alarm is set", || {
        lab.run(&["request", "london", "https://bell.edge.test/"]);
        lab.json(&["objects", "list"])[0]["alarm"].is_number()
    });
    for server in ["lhr-1", "fra-1"] {
        eventually("each server has tried it", || lab.ok(&["logs", server]).contains("is now in quarantine"));
    }
    lab.write("index.js", script("await this.env.KV.put('retries', retryCount)"));
    lab.ok(&["deploy"]);
    eventually("it has rung", || lab.json(&["objects", "list"])[0]["alarm"].is_null());
    assert_eq!(lab.ok(&["kv", "get", "KV", "retries"]), "0");
}
