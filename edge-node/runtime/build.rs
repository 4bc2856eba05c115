//! Makes the snapshot that every isolate starts from, and embeds the modules that it leaves out.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use deno_core::snapshot::{CreateSnapshotOptions, create_snapshot};

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    edge_libnode::check_version()?;
    println!("cargo::rustc-check-cfg=cfg(cross_compiled)");
    if env::var("HOST")? != env::var("TARGET")? {
        println!("cargo::rustc-cfg=cross_compiled");
    }

    let options = CreateSnapshotOptions {
        cargo_manifest_dir: env!("CARGO_MANIFEST_DIR"),
        startup_snapshot: None,
        skip_op_registration: false,
        extensions: edge_workers_api::extensions_for_snapshot(),
        extension_transpiler: None,
        with_runtime_cb: None,
    };
    let snapshot = create_snapshot(options, None)?;
    fs::write(out.join("snapshot.bin"), snapshot.output)?;
    for file in snapshot.files_loaded_during_snapshot {
        println!("cargo::rerun-if-changed={}", file.display());
    }

    // scripts/node-modules.js has made it.
    let node = PathBuf::from(env::var("EDGELAB_TOOLCHAIN")?).join("lib/node-modules.json");
    println!("cargo::rerun-if-changed={}", node.display());
    let mut sources: BTreeMap<String, String> = serde_json::from_slice(&fs::read(node)?)?;
    for module in edge_workers_api::lazy_modules() {
        sources.insert(module.specifier.to_owned(), module.load()?.as_str().to_owned());
    }
    let mut modules = String::new();
    for (name, code) in sources {
        if !code.is_ascii() {
            return Err(format!("{name} must be ASCII, so that isolates can share its text").into());
        }
        writeln!(modules, "({name:?}, {code:?}),")?;
    }
    fs::write(out.join("lazy_modules.rs"), format!("&[{modules}]"))?;
    Ok(())
}
