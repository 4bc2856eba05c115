// The exports of the built-in Worker (bundle/src/work.rs).

export { Clock } from "ext:work/clock.js";
export { Queue } from "ext:work/queue_object.js";
export { Workflow } from "ext:work/workflow_object.js";
