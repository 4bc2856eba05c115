//! Every top-level setting of wrangler, and what edgelab does with it.
//!
//! To support one more, give it a row of its own with a function that reads it.

use self::Scope::{Inherited, NotInherited, TopLevel};
use self::Treatment::{Ignored, Lacking, LackingOnDeploy, Read};
use super::reader::{Reader, lacking_on_deploy};
use super::serving::{self, cache};
use super::tree::{Node, Value};
use super::{assets, bindings, bundling, compatibility, hyperdrive, objects, stores, work};

/// How a setting at the top level bears on an `env.NAME`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Inherited,
    /// Each environment must state its own.
    NotInherited,
    /// No environment can state its own.
    TopLevel,
}

pub enum Treatment {
    Read(fn(&mut Reader, &Node)),
    /// A warning, with this reason: the Worker still behaves.
    Ignored(&'static str),
    /// An error, which names what edgelab lacks: the Worker would not behave.
    Lacking(&'static str),
    /// The same, but only a warning under `dev`, where wrangler too does without it.
    LackingOnDeploy(&'static str),
}

const OF_AN_ACCOUNT: Treatment = Ignored("it concerns a Cloudflare account");

#[rustfmt::skip]
pub const SETTINGS: &[(&[&str], Scope, Treatment)] = &[
    // The first is for editors, and the second is read before all others.
    (&["$schema", "env"], TopLevel, Read(|_, _| {})),
    // Where a built config came from.
    (
        &["configPath", "definedEnvironments", "targetEnvironment", "topLevelName", "userConfigPath"],
        TopLevel,
        Read(|_, _| {}),
    ),

    (&["name"], Inherited, Read(serving::name)),
    (&["route"], Inherited, Read(serving::route)),
    (&["routes"], Inherited, Read(serving::routes)),
    (&["workers_dev"], Inherited, Read(serving::workers_dev)),
    (&["limits"], Inherited, Read(serving::limits)),
    (&["placement"], Inherited, Read(super::placement::read)),
    (&["compatibility_date"], Inherited, Read(compatibility::date)),
    (&["compatibility_flags"], Inherited, Read(compatibility::flags)),
    (&["dev"], TopLevel, Read(serving::dev)),

    (&["main"], Inherited, Read(bundling::main)),
    (&["build"], Inherited, Read(bundling::build)),
    (&["rules"], Inherited, Read(bundling::rules)),
    (&["define"], NotInherited, Read(bundling::define)),
    (&["alias"], TopLevel, Read(bundling::alias)),
    (&["tsconfig"], Inherited, Read(bundling::tsconfig)),
    (&["jsx_factory"], Inherited, Read(|r, node| r.config.bundling.jsx_factory = r.text(node).map(Into::into))),
    (&["jsx_fragment"], Inherited, Read(|r, node| r.config.bundling.jsx_fragment = r.text(node).map(Into::into))),
    (&["minify"], Inherited, Read(|r, node| r.config.bundling.minify = r.flag(node) == Some(true))),
    (&["keep_names"], Inherited, Read(|r, node| r.config.bundling.keep_names = r.flag(node))),
    (&["no_bundle"], Inherited, Read(|r, node| r.config.bundling.no_bundle = r.flag(node) == Some(true))),
    (&["find_additional_modules"], Inherited, Read(|r, node| r.config.bundling.find_additional_modules = r.flag(node))),
    (&["base_dir"], Inherited, Read(|r, node| r.config.bundling.base_dir = bundling::file(r, node))),

    (&["vars"], NotInherited, Read(bindings::vars)),
    (&["secrets"], NotInherited, Read(bindings::secrets)),
    (&["services"], NotInherited, Read(bindings::services)),
    (&["wasm_modules", "text_blobs", "data_blobs"], TopLevel, Read(bindings::blobs)),

    (&["kv_namespaces"], NotInherited, Read(stores::kv_namespaces)),
    (&["d1_databases"], NotInherited, Read(stores::d1_databases)),
    (&["r2_buckets"], NotInherited, Read(stores::r2_buckets)),
    (&["durable_objects"], NotInherited, Read(objects::durable_objects)),
    (&["migrations"], Inherited, Read(objects::migrations)),
    (&["exports"], Inherited, Read(objects::exports)),

    (&["hyperdrive"], NotInherited, Read(hyperdrive::hyperdrive)),
    (&["assets"], Inherited, Read(assets::read)),
    (&["triggers"], Inherited, Read(work::triggers)),
    (&["queues"], NotInherited, Read(work::queues)),
    (&["workflows"], NotInherited, Read(work::workflows)),
    (&["ratelimits"], NotInherited, Read(bindings::rate_limits)),
    (&["unsafe"], NotInherited, Read(bindings::experimental)),
    (&["version_metadata"], NotInherited, Read(bindings::version_metadata)),

    (&["site", "pages_build_output_dir"], TopLevel, Lacking("Workers Sites or Pages, only `assets`")),
    (&["access"], Inherited, Lacking("Cloudflare Access")),
    (
        &[
            "agent_memory", "ai", "ai_search", "ai_search_namespaces", "analytics", "analytics_engine_datasets",
            "artifacts", "browser", "cloudchamber", "connect", "containers", "dispatch_namespaces",
            "federated_credentials", "flagship", "images", "k2", "logfwdr", "media", "mtls_certificates",
            "oidc_tokens", "otlp", "pipelines", "realtimekit", "secrets_store_secrets", "send_email", "stream",
            "vectorize", "vpc_networks", "vpc_services", "worker_loaders",
        ],
        NotInherited,
        Lacking("such binding"),
    ),

    (&["addresses"], Inherited, LackingOnDeploy("email handlers")),
    (&["tail_consumers", "streaming_tail_consumers"], NotInherited, LackingOnDeploy("tail Workers")),
    (&["cache"], Inherited, Read(cache)),
    (&["node_compat"], Inherited, Read(node_compat)),

    (&["observability", "logpush", "upload_source_maps"], Inherited, Ignored("`edgelab tail` shows a Worker's logs")),
    (
        &["preserve_file_names", "python_modules"],
        Inherited,
        Ignored("a Worker holds the files that its script imports"),
    ),
    (
        &[
            "account_id", "compliance_region", "dependencies_instrumentation", "first_party_worker", "keep_vars",
            "legacy_env", "preview_urls", "previews", "send_metrics", "usage_model", "zone_id",
        ],
        Inherited,
        OF_AN_ACCOUNT,
    ),
];

pub fn apply(reader: &mut Reader, node: &Node) {
    let Some((.., treatment)) = SETTINGS.iter().find(|(keys, ..)| keys.contains(&&*node.key)) else {
        return reader.unknown(node, SETTINGS.iter().flat_map(|(keys, ..)| keys.iter().copied()));
    };
    match treatment {
        Read(_) if matches!(&node.value, Value::Scalar(scalar) if scalar.is_null()) => {}
        Read(read) => read(reader, node),
        _ if node.is_empty() => {}
        Ignored(reason) => reader.warn(node, format_args!("is ignored: {reason}")),
        Lacking(what) => reader.refuse(node, format_args!("is not supported: edgelab has no {what}")),
        LackingOnDeploy(what) => lacking_on_deploy(reader, node, what),
    }
}

fn node_compat(reader: &mut Reader, node: &Node) {
    if reader.flag(node) == Some(true) {
        reader.refuse(node, "is not supported: put \"nodejs_compat\" in `compatibility_flags`");
    }
}
