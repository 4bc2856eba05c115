// The objects in `env`.

import { op_body_close } from "ext:core/ops";
import { fetchFrom } from "ext:io/fetch.js";
import { fetcher } from "ext:io/fetcher.js";
import { subrequest } from "ext:io/subrequest.js";
import { optionsOf } from "ext:stores/operation.js";
import { lazily } from "ext:workers/lazy.js";

/** @type {() => typeof import("ext:io/rpc.js")} */
const rpc = lazily("ext:io/rpc.js");
/** @type {() => typeof import("ext:stores/kv.js")} */
const kv = lazily("ext:stores/kv.js");
/** @type {() => typeof import("ext:stores/d1.js")} */
const d1 = lazily("ext:stores/d1.js");
/** @type {() => typeof import("ext:stores/r2.js")} */
const r2 = lazily("ext:stores/r2.js");
/** @type {() => typeof import("ext:stores/hyperdrive.js")} */
const hyperdrive = lazily("ext:stores/hyperdrive.js");
/** @type {() => typeof import("ext:objects/namespace.js")} */
const objects = lazily("ext:objects/namespace.js");
/** @type {() => typeof import("ext:work/queue.js")} */
const queues = lazily("ext:work/queue.js");
/** @type {() => typeof import("ext:work/workflow.js")} */
const workflows = lazily("ext:work/workflow.js");

/** @param {import("ext:core/ops").Target} target */
const rateLimit = (target) => ({
  /** @param {{ key?: string }} [options] */
  async limit(options) {
    const { key = "" } = optionsOf(options);
    if (typeof key !== "string") throw new TypeError(`The key must be a string, and not a ${typeof key}.`);
    const answer = await subrequest(target, "POST", "/", "", key, null);
    if (answer.body) op_body_close(answer.body);
    return { success: answer.status === 200 };
  },
});

/** @param {import("ext:core/ops").Target} target */
function service(target) {
  const own = {
    /** @type {(input: unknown, init?: unknown) => Promise<unknown>} */
    fetch: (input, init) => fetchFrom(target, input, init),
    [Symbol.toStringTag]: "Fetcher",
  };
  return fetcher(own, (name) => rpc().remoteProperty(target, name));
}

/**
 * @typedef {{ kind: "service", worker: string, entrypoint: string | null, props?: string | null }
 *   | { kind: "assets" }
 *   | { kind: "queue", queue: string, delay: number }
 *   | { kind: "workflow", workflow: string }
 *   | { kind: "rate-limit", namespace: string, limit: number, period: number }
 *   | { kind: "kv", namespace: string }
 *   | { kind: "d1", database: string, id?: string }
 *   | { kind: "r2", bucket: string }
 *   | { kind: "hyperdrive", id: string, host: string }
 *   | { kind: "durable-object", worker: string, class: string }} Binding
 */

/**
 * @param {string} name
 * @param {Binding} binding
 * @returns {object}
 */
export function bindingFor(name, binding) {
  const { kind } = binding;
  if (kind === "service") return service({ service: binding });
  if (kind === "assets") return service("assets");
  if (kind === "queue") return new (queues().WorkerQueue)(binding);
  if (kind === "workflow") return new (workflows().Workflow)(binding);
  if (kind === "rate-limit") return rateLimit({ ratelimit: binding });
  if (kind === "kv") return kv().kvNamespace(binding.namespace);
  if (kind === "d1") return d1().d1Database(binding);
  if (kind === "r2") return r2().r2Bucket({ store: { kind, id: binding.bucket } });
  if (kind === "hyperdrive") return hyperdrive().hyperdrive(binding);
  if (kind === "durable-object") return objects().objectNamespace(binding);
  throw new TypeError(`The binding ${name} is of an unknown kind, ${String(kind)}.`);
}
