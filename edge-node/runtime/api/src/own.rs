//! What a Worker can learn of its own bundle.

use deno_core::convert::Uint8Array;
use deno_core::{OpState, op2};

use crate::turn::Turns;

/// Its name, and those of its Durable Object classes.
#[op2]
pub fn op_own_names(state: &mut OpState) -> (String, Vec<String>) {
    let bundle = &state.borrow::<Turns>().bundle;
    (bundle.name.to_string(), bundle.classes.keys().cloned().collect())
}

/// Each of its files, after its name.
#[op2]
pub fn op_own_files(state: &mut OpState) -> Vec<(String, Uint8Array)> {
    let bundle = &state.borrow::<Turns>().bundle;
    let modules = bundle.modules.iter().map(|module| (&module.name, &module.contents[..]));
    let files = modules.chain([(&bundle.script.file, bundle.script.source.as_bytes())]);
    files.map(|(name, bytes)| (name.clone(), bytes.to_vec().into())).collect()
}
