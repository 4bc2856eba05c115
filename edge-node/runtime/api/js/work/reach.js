// The ways between Workers and the built-in Worker that keeps their work. The names are those of bundle/src/work.rs.

import { remoteProperty } from "ext:io/rpc.js";
import { objectNamespace } from "ext:objects/namespace.js";
import { EVENTS } from "ext:workers/dispatch.js";

/** @type {(className: string, name: string) => any} A stub is of no use once a call has failed, so each call gets its own. */
const objectNamed = (className, name) => objectNamespace({ worker: "edgelab-system", class: className }).getByName(name);

/** @type {(name: string) => import("ext:work/queue_object.js").Queue} */
export const queueNamed = (name) => objectNamed("Queue", name);

/** @type {(workflow: string, id: string) => import("ext:work/workflow_object.js").Workflow} */
export const instanceOf = (workflow, id) => objectNamed("Workflow", `${workflow}/${id}`);

/**
 * Calls a method of events.js, in a Worker on this server.
 * @type {(worker: string, method: string, ...args: unknown[]) => Promise<any>}
 */
export const tell = async (worker, method, ...args) => remoteProperty({ service: { worker, entrypoint: EVENTS } }, method)(...args);
