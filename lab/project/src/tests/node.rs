//! What `nodejs_compat` links into a script. lab/tests/node.rs runs it.

use super::{Folder, assert_has};

const FLAG: &str = "compatibility_flags = ['nodejs_compat']";

fn script(settings: &str, code: &str) -> String {
    let folder = Folder::configured(settings);
    folder.write("index.js", code);
    folder.write("own.js", "export default 'a stand-in';");
    let built = folder.built();
    assert_eq!(built.warnings, [""; 0]);
    built.bundle.script.source
}

#[test]
fn a_worker_carries_only_what_it_names() {
    let plain = "export default { fetch: () => new Response(new ArrayBuffer(1), processed) };";
    assert_eq!(script(FLAG, plain), script("", plain));

    let with_buffer = script(FLAG, "export default { fetch: () => new Response(Buffer.from('a')) };");
    assert_has(&with_buffer, "globalThis.Buffer ??=");
    assert!(!with_buffer.contains("globalThis.process ??="));
}

#[test]
fn only_a_worker_that_names_get_builtin_module_carries_every_module() {
    let reading = |what| script(FLAG, &format!("import process from 'node:process'; export default process.{what};"));
    assert!(reading("env").len() < 20_000);
    assert_has(&reading("getBuiltinModule"), "node:zlib");
}

#[test]
fn nodejs_als_gives_async_hooks_and_nothing_else() {
    let folder = Folder::configured("compatibility_flags = ['nodejs_als']");
    folder.write("index.js", "export * from 'node:async_hooks'; export default typeof Buffer;");
    let source = folder.built().bundle.script.source;
    assert_has(&source, "AsyncLocalStorage");
    assert!(!source.contains("globalThis.Buffer"));
    folder.write("index.js", "import 'node:path'; export default {};");
    assert_has(&folder.refused(), "Node's modules need \"nodejs_compat\"");
}

#[test]
fn an_alias_comes_before_nodes_module() {
    let settings = format!("{FLAG}\nalias = {{ fs = './own.js' }}");
    assert_has(&script(&settings, "export { default } from 'fs';"), "a stand-in");
}

#[test]
fn a_service_worker_gets_the_globals_too() {
    let code = "addEventListener('fetch', (event) => event.respondWith(new Response(process.platform)));";
    let source = script(FLAG, code);
    assert_has(&source, "globalThis.process ??=");
    assert!(!source.contains("cloudflare:workers"));
}

#[test]
fn a_module_that_node_lacks_is_refused() {
    let folder = Folder::configured(FLAG);
    folder.write("index.js", "import 'node:nothing'; export default {};");
    assert_has(&folder.refused(), "index.js:1:8: edgelab has no module \"node:nothing\"");
}
