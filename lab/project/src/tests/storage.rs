use edgelab_bundle::Binding;

use super::*;
use crate::Migrations;

const ROOMS: &str = "durable_objects.bindings = [{ name = 'ROOMS', class_name = 'Room' }]\n";

/// A project whose script exports `Room` and `Hall` by way of another file.
fn with_classes(settings: &str) -> Folder {
    let folder = Folder::configured(settings);
    folder.write("index.js", format!("export * from './classes.js';\n{HELLO}"));
    folder.write("classes.js", "export class Room {}\nexport class Hall {}");
    folder
}

/// Each class's name and namespace, and `sql` if it has that.
fn classes(settings: &str) -> Vec<String> {
    let classes = with_classes(settings).built().bundle.classes.into_iter();
    classes.map(|(name, it)| format!("{name} {}{}", it.namespace, if it.sql { " sql" } else { "" })).collect()
}

#[test]
fn a_store_is_named_by_its_id_or_else_after_its_binding() {
    let built = Folder::configured(
        "kv_namespaces = [{ binding = 'A', id = '../é', preview_id = 'p' }, { binding = 'MY_KV' }]\n\
         d1_databases = [{ binding = 'B', database_name = 'shop', database_id = '1' },\n\
                         { binding = 'C', database_id = '2' }]\n\
         r2_buckets = [{ binding = 'D', bucket_name = 'photos', remote = true }]\n\
         durable_objects.bindings = [{ name = 'E', class_name = 'Room', script_name = 'chat' }]",
    )
    .built();
    let expected = [
        ("A", Binding::Kv { namespace: "../é".into() }),
        ("MY_KV", Binding::Kv { namespace: "app-my-kv".into() }),
        ("B", Binding::D1 { database: "shop".into(), id: Some("1".into()) }),
        ("C", Binding::D1 { database: "2".into(), id: Some("2".into()) }),
        ("D", Binding::R2 { bucket: "photos".into() }),
        ("E", Binding::DurableObject { worker: "chat".parse().unwrap(), class: "Room".into() }),
    ];
    assert_eq!(built.bundle.bindings, expected.map(|(name, binding)| (name.to_owned(), binding)).into());
    assert_eq!(
        built.warnings,
        ["wrangler.toml:6: `r2_buckets.remote` is ignored: edgelab reaches no store at Cloudflare"]
    );
}

#[test]
fn commands_find_the_migrations_of_a_project_that_does_not_build() {
    let config = r"d1_databases = [{ binding = 'A', database_id = '' },
        { binding = 'B', migrations_dir = '.\db', migrations_pattern = 'db/*/up.sql', migrations_table = 'done' }]";
    let folder = Folder::with(&[("wrangler.toml", config), ("src/notes.md", "")]);
    let bound = crate::stores(&folder.path("src"), &Options::default()).unwrap().unwrap();
    assert_eq!(bound.bindings["A"], Binding::D1 { database: "shop-a".into(), id: None });
    assert_eq!(bound.migrations["A"], Migrations { folder: folder.path("migrations"), ..Migrations::default() });
    let stated = Migrations { folder: folder.path("db"), pattern: "*/up.sql".into(), table: "done".into() };
    assert_eq!(bound.migrations["B"], stated);
}

#[test]
fn data_follows_a_renamed_class_and_no_new_class_finds_old_data() {
    let made = "[[migrations]]\ntag = 'v1'\nnew_sqlite_classes = ['Room']\n[[migrations]]\ntag = 'v2'\n";
    let renamed = format!("{made}renamed_classes = [{{ from = 'Room', to = 'Hall' }}]\n");
    assert_eq!(classes(&format!("{ROOMS}{made}new_classes = ['Hall']")), ["Hall app/Hall", "Room app/Room sql"]);
    assert_eq!(classes(&renamed), ["Hall app/Room sql"]);
    assert_eq!(classes(&format!("{renamed}new_classes = ['Room']")), ["Hall app/Room sql", "Room app/Room/2"]);
    assert_eq!(classes(&format!("{made}deleted_classes = ['Room']\nnew_classes = ['Room']")), ["Room app/Room/2"]);

    let exports = "[exports]\n\
        Room = { type = 'durable-object', state = 'renamed', renamed_to = 'Hall' }\n\
        Hall = { type = 'durable-object', storage = 'sqlite' }\n\
        Gone = { type = 'durable-object', state = 'deleted' }\n\
        default = { type = 'worker' }";
    assert_eq!(classes(exports), classes(&renamed));
    let legacy = "exports.Room = { type = 'durable-object', storage = 'legacy-kv' }";
    assert_eq!(classes(&format!("{ROOMS}migrations = []\n{legacy}")), ["Room app/Room"]);
}

#[test]
fn an_environment_inherits_classes_and_has_its_own_objects() {
    let folder = with_classes(&format!("migrations = [{{ tag = 'v1', new_classes = ['Room'] }}]\n[env.test]\n{ROOMS}"));
    let bundle = folder.build("", &in_env("test")).unwrap().bundle;
    assert_eq!(bundle.classes["Room"].namespace, "app-test/Room");
    assert_eq!(bundle.bindings["ROOMS"], Binding::DurableObject { worker: bundle.name, class: "Room".into() });
}

#[test]
fn storage_that_would_not_work_is_refused_with_its_line() {
    let migration = |steps: &str| format!("[[migrations]]\ntag = 'v1'\n{steps}");
    let export = |fields: &str| format!("exports.Room = {{ type = 'durable-object', {fields} }}\n");
    for (settings, error) in [
        ("kv_namespaces = [{ id = 'a' }]".into(), "3: `kv_namespaces` needs a `binding`"),
        ("kv_namespaces = [{ binding = 'A', id = '' }]".into(), "3: `kv_namespaces.id` must be from 1 to 255 bytes"),
        ("[kv_namespaces]\nbinding = 'A'".into(), "3: `kv_namespaces` must be a list"),
        ("vars.A = 1\nr2_buckets = [{ binding = 'A' }]".into(), "4: `r2_buckets` makes a second binding named `A`"),
        ("r2_buckets = [{ binding = 'A', bucket_name = 'My_Files' }]".into(), "3: `r2_buckets.bucket_name` must be"),
        (
            "d1_databases = [{ binding = 'A', migrations_pattern = 'db/*.sql' }]".into(),
            "3: `d1_databases.migrations_pattern` must begin",
        ),
        (ROOMS.into(), "3: no migration, and nothing in `exports`, makes the class `Room`: add one with"),
        (migration("new_classes = ['Lobby']"), "5: index.js does not export the class `Lobby`"),
        (migration("new_classes = ['Room', 'Room']"), "5: `migrations.new_classes` names `Room`, which is a class"),
        (migration("deleted_classes = ['Room']"), "5: `migrations.deleted_classes` names `Room`, which no earlier"),
        (migration("renamed_classes = [{ from = 'Room' }]"), "5: `migrations.renamed_classes` needs a `to`"),
        (migration("transferred_classes = [{ to = 'Room' }]"), "5: `migrations.transferred_classes` is not supported"),
        (migration(&migration("")), "6: `migrations.tag` is that of an earlier migration"),
        (export("storage = 'sql'"), "3: `exports.Room.storage` must be one of `sqlite`, `legacy-kv`"),
        (export("state = 'renamed', renamed_to = 'Hall'"), "3: `exports.Room.renamed_to` names `Hall`, which is no"),
        (export("storage = 'sqlite'") + &migration(""), "4: `migrations` declares classes a second time"),
    ] {
        assert_has(&with_classes(&settings).refused(), &format!("wrangler.toml:{error}"));
    }
}

#[test]
fn only_dev_is_told_of_a_local_database() {
    let url = "postgres://me:hush@localhost/shop";
    let folder = Folder::configured(&format!(
        "hyperdrive = [{{ binding = 'DB', id = 'shop', localConnectionString = '{url}' }}]"
    ));
    let (dev, bound) = (Options { dev: true, ..Options::default() }, |local| Binding::Hyperdrive {
        id: "shop".into(),
        local,
        host: None,
    });
    assert_eq!(folder.built().bundle.bindings["DB"], bound(None));
    assert_eq!(folder.build("", &dev).unwrap().bundle.bindings["DB"], bound(Some(url.into())));

    let without = Folder::configured("hyperdrive = [{ binding = 'DB', id = 'shop' }]");
    assert_has(&without.build("", &dev).unwrap_err().to_string(), "CLOUDFLARE_HYPERDRIVE_LOCAL_CONNECTION_STRING_DB");
    assert_has(&Folder::configured("hyperdrive = [{ binding = 'DB' }]").refused(), "`hyperdrive` needs a `id`");
}
