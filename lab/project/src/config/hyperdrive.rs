//! The bindings to Hyperdrive. A lab's topology says where each `id` leads, and under `dev` the config does.

use edgelab_bundle::Binding;

use super::bindings::claim;
use super::reader::Reader;
use super::tree::Node;

/// With the binding's name after it, a variable that overrides `localConnectionString`. The second is the older.
const VARIABLES: [&str; 2] =
    ["CLOUDFLARE_HYPERDRIVE_LOCAL_CONNECTION_STRING_", "WRANGLER_HYPERDRIVE_LOCAL_CONNECTION_STRING_"];
const FORM: &str = "postgres://USER:PASSWORD@HOST:PORT/DATABASE";

pub fn hyperdrive(reader: &mut Reader, node: &Node) {
    for item in reader.list(node) {
        let [stated, ..] = reader.fields(item, ["localConnectionString", "binding", "id"]);
        let stated = stated.and_then(|node| reader.text(node));
        let [Some(id), Some(name)] = reader.names(item, ["id", "binding"]) else { continue };
        // It holds a password, which a lab has no use for.
        let local = if reader.options.dev { local(reader, item, name, stated) } else { None };
        claim(reader, item, name);
        let binding = Binding::Hyperdrive { id: id.to_owned(), local, host: None };
        reader.config.bindings.insert(name.to_owned(), binding);
    }
}

fn local(reader: &mut Reader, item: &Node, name: &str, stated: Option<&str>) -> Option<String> {
    let set = VARIABLES.iter().find_map(|start| std::env::var(format!("{start}{name}")).ok());
    let url = set.as_deref().filter(|url| !url.is_empty()).or(stated);
    let url = url.filter(|url| url.starts_with("postgres://") || url.starts_with("postgresql://"));
    if url.is_none() {
        let variable = VARIABLES[0];
        reader
            .refuse(item, format_args!("needs {FORM} under `dev`, in `localConnectionString` or in {variable}{name}"));
    }
    url.map(str::to_owned)
}
