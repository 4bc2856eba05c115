use std::time::Duration;

use edgelab_bundle::Binding;
use serde_json::json;

use super::*;

const TOML: &str = r#"name = "app"
main = "index.js"
compatibility_date = "2026-12-01"
routes = ["app.edge.test/api/*", { pattern = "www.edge.test", custom_domain = true }]
services = [{ binding = "AUTH", service = "auth", entrypoint = "Tokens" }]
limits = { cpu_ms = 1_000, subrequests = 5 }
kv_namespaces = []

[vars]
GREETING = "grüß dich"
TABLE = { sizes = [1, 2.5], on = true }
"#;

const JSONC: &str = r#"{
  // As wrangler's template has it.
  "$schema": "node_modules/wrangler/config-schema.json",
  "name": "app", "main": "index.js", "compatibility_date": "2026-12-01",
  "routes": [{ "pattern": "app.edge.test/api/*", "zone_name": "edge.test" }, "www.edge.test/*"],
  "services": [{ "binding": "AUTH", "service": "auth", "entrypoint": "Tokens" }],
  "limits": { "cpu_ms": 1e3, "subrequests": 5 },
  "durable_objects": { "bindings": [] },
  "vars": { "GREETING": "grüß dich", "TABLE": { "sizes": [1, 2.5], "on": true }, },
}
"#;

#[test]
fn every_format_gives_the_same_worker_whichever_editor_saved_it() {
    let expected = Folder::with(&[("wrangler.toml", TOML), ("index.js", HELLO)]).built().bundle;
    assert_eq!(expected.routes, ["app.edge.test/api/*", "www.edge.test/*"].map(|route| route.parse().unwrap()));
    assert_eq!((expected.limits.cpu, expected.limits.subrequests), (Duration::from_secs(1), 5));
    assert_eq!(expected.bindings["TABLE"], Binding::Var { value: json!({ "sizes": [1, 2.5], "on": true }) });
    let auth = Binding::Service { worker: "auth".parse().unwrap(), entrypoint: Some("Tokens".into()), props: None };
    assert_eq!(expected.bindings["AUTH"], auth);

    for (file, text) in [("wrangler.toml", TOML), ("wrangler.json", JSONC), ("wrangler.jsonc", JSONC)] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.trim_end().into(), text.replace('\n', "\r").into(), windows.into_bytes(), utf16] {
            let folder = Folder::with(&[("index.js", HELLO)]);
            folder.write(file, bytes);
            let built = folder.built();
            assert_eq!((&built.bundle, built.warnings), (&expected, vec![]), "{file}");
        }
    }
}

#[test]
fn a_path_stands_for_the_project_that_wrangler_would_pick() {
    let config = |name| format!(r#"{{ "name": "{name}", "main": "src/index.js" }}"#);
    let folder = Folder::with(&[("src/index.js", HELLO), ("My Tool.ts", HELLO), ("docs/notes.md", "")]);
    let name = |path| folder.build(path, &Options::default()).unwrap().bundle.name.to_string();
    assert_eq!(["", "src/index.js", "My Tool.ts"].map(name), ["shop", "shop", "my-tool"]);
    assert_has(&folder.build("docs", &Options::default()).unwrap_err(), "docs has no wrangler.toml");
    assert_has(&folder.build("docs/notes.md", &Options::default()).unwrap_err(), "is not a script");
    assert_has(&folder.build("gone.js", &Options::default()).unwrap_err(), "cannot read gone.js");

    folder.write("wrangler.toml", "name = 'toml'\nmain = 'src/index.js'");
    assert_eq!(["", "docs", "src/index.js", "My Tool.ts"].map(name), ["toml", "toml", "toml", "my-tool"]);
    folder.write("wrangler.jsonc", config("jsonc"));
    assert_eq!(name(""), "jsonc");
    folder.write("wrangler.json", config("json"));
    assert_eq!(["", "wrangler.toml"].map(name), ["json", "toml"]);

    let named = Options { name: "mine".parse().ok(), ..Options::default() };
    let other = folder.build("My Tool.ts", &named).unwrap();
    assert_eq!(&*other.bundle.name, "mine");
    assert_eq!(other.warnings, ["wrangler.json is not used, since its `main` is not My Tool.ts"]);
}

#[test]
fn an_environment_inherits_settings_but_no_bindings() {
    let folder = Folder::configured(
        "vars = { A = 1 }\nroute = 'a.edge.test/*'\nlimits.cpu_ms = 9\n\
         [env.staging]\nroutes = ['b.edge.test/*']\n\
         [env.live]\nname = 'real'\nvars = { B = 2 }\n\
         [env.stored]\nkv_namespaces = [{ binding = 'KV' }]",
    );
    let staging = folder.build("", &in_env("staging")).unwrap();
    assert_eq!(staging.warnings, ["wrangler.toml:3: `vars` is not inherited: repeat it under `env.staging`"]);
    let staging = staging.bundle;
    assert_eq!((&*staging.name, staging.bindings.len(), staging.limits.cpu.as_millis()), ("app-staging", 0, 9));
    assert_eq!(staging.routes, ["b.edge.test/*".parse().unwrap()]);

    let live = folder.build("", &in_env("live")).unwrap().bundle;
    assert_eq!((&*live.name, live.routes.len()), ("real", 1));
    assert_eq!(live.bindings.keys().collect::<Vec<_>>(), ["B"]);
    let stored = folder.build("", &in_env("stored")).unwrap().bundle;
    assert_eq!(stored.bindings["KV"], Binding::Kv { namespace: "app-stored-kv".into() });
    assert_has(&folder.build("", &in_env("stagin")).unwrap_err(), "did you mean `staging`?");
}

#[test]
fn a_setting_that_the_worker_can_do_without_is_a_warning() {
    for (setting, warning) in [
        ("account_id = 'abc'", "`account_id` is ignored"),
        ("[observability]\nenabled = true", "`observability` is ignored"),
        (
            "compatibility_date = 2024-01-01",
            "`compatibility_date` is honoured, except that the Worker runs as with `unw",
        ),
        ("flux_capacitor = 1", "`flux_capacitor` is not a setting that edgelab knows"),
        ("route = '*.example.com/*'", "`route` has the host *.example.com, which does not resolve"),
        ("route = 'a.b.edge.test/*'", "`route` has the host a.b.edge.test, which the lab's certificate"),
        ("services = [{ binding = 'A', service = 'a_b' }]", "`services.service` is taken as `a-b`"),
    ] {
        let warnings = Folder::configured(setting).built().warnings;
        assert_eq!(warnings.len(), 1, "{warnings:?}");
        assert_has(&warnings[0], &format!("wrangler.toml:3: {warning}"));
    }
}

#[test]
fn a_setting_is_refused_only_by_the_command_that_it_bears_on() {
    let under_dev = |setting| Folder::configured(setting).build("", &Options { dev: true, ..Options::default() });
    for setting in ["tail_consumers = [{ service = 'a' }]", "cache.enabled = true", "placement.hint = 'a'"] {
        assert_has(&Folder::configured(setting).refused(), "is not supported");
        assert_has(&under_dev(setting).unwrap().warnings[0], "`deploy` refuses it");
    }
    for setting in ["dev.ip = '0.0.0.0'", "dev.local_protocol = 'https'", "dev.host = 'a.test'"] {
        assert_has(&under_dev(setting).unwrap_err(), "is not supported");
        assert_eq!(Folder::configured(setting).built().warnings, [""; 0]);
    }
    let idle = "triggers.crons = []\ncache.enabled = false\ndev = { ip = 'localhost', inspector_port = 1 }";
    assert_eq!(under_dev(idle).unwrap().warnings, [""; 0]);
}

#[test]
fn a_setting_that_would_break_the_worker_is_refused_with_its_line() {
    for (setting, error) in [
        ("[ai]\nbinding = 'AI'", "3: `ai` is not supported"),
        ("\n[var]\nA = 1", "4: `var` is not a setting; did you mean `vars`?"),
        ("[limits]\ncpu-ms = 5", "4: `limits.cpu-ms` is not a setting; did you mean `cpu_ms`?"),
        ("limits.cpu_ms = '50'", "3: `limits.cpu_ms` must be a whole number from 1 to 300000"),
        ("routes = [\n'a.edge.test/*',\n'a.*.test/']", "5: `routes` is wrong: \"a.*.test/\" is not a route"),
        ("route = { pattern = 'a.test/*', custom_domain = true }", "3: `route` is wrong: a custom domain"),
        ("[[services]]\nbinding = 'A'", "3: `services` needs a `service`"),
        ("vars.A = 1\nservices = [{ binding = 'A', service = 'a' }]", "4: `services` makes a second binding"),
        ("placement.mode = 'clever'", "3: `placement.mode` must be one of `smart`"),
        ("vars.A = inf", "3: `vars.A` is not a number"),
        ("compatibility_date = '01/02/2026'", "3: `compatibility_date` must be a date"),
        ("compatibility_flags = ['rpc',\n'no_rpc']", "4: `compatibility_flags` has `no_rpc`, which contradicts `rpc`"),
        ("compatibility_flags = ['rcp']", "3: `compatibility_flags` has `rcp`, which is not a compatibility flag"),
        ("compatibility_flags = ['pedantic_wpt']", "3: `compatibility_flags` has `pedantic_wpt`, which is not supp"),
        ("triggers.crons = ['* * *']", "3: `triggers.crons` has `* * *`, which is no cron expression"),
        ("queues.consumers = [{ queue = 'a', dead_letter_queue = 'a' }]", "3: `queues.consumers` makes `a` its own"),
        ("workflows = [{ binding = 'A', name = 'a', class_name = 'Gone' }]", "3: "),
        ("assets.directory = 'gone'", "3: cannot read gone"),
        ("assets = { directory = '.', run_worker_first = ['api'] }", "3: `assets.run_worker_first` has `api`"),
        ("services = [{ binding = 'A', service = 'a', entrypoint = 'edgelab:events' }]", "3: `services.entrypoint` is"),
        ("node_compat = true", "3: `node_compat` is not supported"),
        ("rules = [{ type = 'Txt', globs = ['*.md'] }]", "3: `rules.type` must be"),
        ("tsconfig = 'gone.json'", "3: cannot read gone.json"),
        ("text_blobs.A = 'index.js'", "3: only a service worker"),
        ("build.command = 'exit 3'", "3: `exit 3` failed"),
        ("minify = ", "3: "),
        ("tsconfig =\u{a0}\"a\"", "3: missing opening quote, expected `\"`; the line has a no-break space"),
    ] {
        assert_has(&Folder::configured(setting).refused(), &format!("wrangler.toml:{error}"));
    }
    assert_eq!(Folder::configured("minify = 1\nrouts = []\nsite.bucket = 'a'").refused().lines().count(), 3);

    for (text, error) in [
        (&b"{\n\"name\": \"a\"\n\"main\": \"b\" }"[..], "wrangler.json:2: "),
        (b"{ \"name\": \"a\",\n\"name\": \"b\" }", "wrangler.json:2: `name` is set twice"),
        (b"{\n\"name\": \"caf\xe9\" }", "wrangler.json:2: this is not UTF-8"),
        (b"{ \"name\": \"a b\" }", "wrangler.json:1: `name` is wrong"),
        (b"{\n\"main\": \"gone.ts\" }", "wrangler.json:2: cannot read gone.ts"),
        (b"{}", "wrangler.json has no `main`"),
        (b"", "wrangler.json:1: a config is one JSON object"),
    ] {
        let folder = Folder::with(&[]);
        folder.write("wrangler.json", text);
        assert_has(&folder.refused(), error);
    }
}

#[test]
fn a_worker_is_served_by_its_name_unless_its_config_says_otherwise() {
    let folder = Folder::configured("route = 'a.edge.test/*'\nenv.inner.workers_dev = false");
    let inner = folder.build("", &in_env("inner")).unwrap();
    assert_eq!((folder.built().bundle.workers_dev, inner.bundle.workers_dev, inner.warnings), (true, false, vec![]));
}
