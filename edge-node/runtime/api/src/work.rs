//! Work with no request: js/work, and what it must know of the Workers that are deployed.

use deno_core::{OpState, op2};
use edgelab_base::Name;
use edgelab_bundle::work::{Consumer, Workflow};

use crate::turn::Turns;

deno_core::extension!(
    work,
    ops = [op_consumer, op_workflow],
    lazy_loaded_esm = [
        dir "js/work",
        "clock.js",
        "cloudflare_workflows.js",
        "events.js",
        "journal.js",
        "queue.js",
        "queue_object.js",
        "reach.js",
        "steps.js",
        "system.js",
        "workflow.js",
        "workflow_object.js",
    ],
);

#[op2]
#[serde]
fn op_consumer(state: &mut OpState, #[string] queue: &str) -> Option<(Name, Consumer)> {
    state.borrow::<Turns>().host.consumer(queue)
}

#[op2]
#[serde]
fn op_workflow(state: &mut OpState, #[string] name: &str) -> Option<(Name, Workflow)> {
    state.borrow::<Turns>().host.workflow(name)
}
