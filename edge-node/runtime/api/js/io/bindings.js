// The objects in `env`.

import { fetchFrom } from "ext:io/fetch.js";
import { fetcher } from "ext:io/fetcher.js";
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
 * @typedef {{ kind: "service", worker: string, entrypoint: string | null }
 *   | { kind: "kv", namespace: string }
 *   | { kind: "d1", database: string, id?: string }
 *   | { kind: "r2", bucket: string }
 *   | { kind: "hyperdrive", id: string, host: string }
 *   | { kind: "durable-object", worker: string, class: string }} Binding
 */

/**
 * @param {string} name
 * @param {Binding} binding
 */
export function bindingFor(name, binding) {
  const { kind } = binding;
  if (kind === "service") return service({ service: { worker: binding.worker, entrypoint: binding.entrypoint } });
  if (kind === "kv") return kv().kvNamespace(binding.namespace);
  if (kind === "d1") return d1().d1Database(binding);
  if (kind === "r2") return r2().r2Bucket({ store: { kind, id: binding.bucket } });
  if (kind === "hyperdrive") return hyperdrive().hyperdrive(binding);
  if (kind === "durable-object") return objects().objectNamespace(binding);
  throw new TypeError(`The binding ${name} is of an unknown kind, ${String(kind)}.`);
}
