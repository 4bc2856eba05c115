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
fn nodes_modules_are_left_to_the_runtime() {
    let source = script(FLAG, "import path from 'path'; export default [path, require('node:zlib')];");
    assert_has(&source, "from \"node:path\"");
    assert!(source.len() < 2000, "{source}");
}

#[test]
fn nodejs_als_gives_async_hooks_and_nothing_else() {
    let folder = Folder::configured("compatibility_flags = ['nodejs_als']");
    folder.write("index.js", "export * from 'node:async_hooks'; export default typeof Buffer;");
    assert_has(&folder.built().bundle.script.source, "node:async_hooks");
    folder.write("index.js", "import 'node:path'; export default {};");
    assert_has(&folder.refused(), "Node's modules need \"nodejs_compat\"");
}

#[test]
fn an_alias_comes_before_nodes_module() {
    let settings = format!("{FLAG}\nalias = {{ fs = './own.js' }}");
    assert_has(&script(&settings, "export { default } from 'fs';"), "a stand-in");
}

#[test]
fn a_service_worker_requires_what_it_cannot_import() {
    let source = script(FLAG, "import os from 'node:os'; addEventListener('fetch', () => os.arch());");
    assert_has(&source, "edgelab.require");
}

#[test]
fn a_module_that_node_lacks_is_refused() {
    let folder = Folder::configured(FLAG);
    folder.write("index.js", "import 'node:nothing'; export default {};");
    assert_has(&folder.refused(), "index.js:1:8: edgelab has no module \"node:nothing\"");
}
