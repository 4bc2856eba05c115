//! What js/objects/id.js makes ids from.

use deno_core::{OpState, op2};
use deno_error::JsErrorBox;
use edgelab_base::Name;

use crate::turn::Turns;

/// The name of a class's data. Ids are made from it, so they outlast a change of the class's own name.
#[op2]
#[string]
pub fn op_object_namespace(
    state: &mut OpState,
    #[serde] worker: Name,
    #[string] class: String,
) -> Result<String, JsErrorBox> {
    let Turns { bundle, host, .. } = state.borrow::<Turns>();
    let bundle = if worker == bundle.name { Some(bundle.clone()) } else { host.bundle(&worker) };
    let bundle =
        bundle.ok_or_else(|| JsErrorBox::generic(format!("The binding names {worker}, which is not deployed.")))?;
    match bundle.classes.get(&class) {
        Some(class) => Ok(class.namespace.clone()),
        None => Err(JsErrorBox::generic(format!("{worker} has no Durable Object class named {class}."))),
    }
}
