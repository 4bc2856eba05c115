// The objects in `env`.

import { fetchFrom } from "ext:io/fetch.js";
import { lazily } from "ext:workers/lazy.js";

/** @type {() => typeof import("ext:io/rpc.js")} */
const rpc = lazily("ext:io/rpc.js");

/**
 * A service binding. Any property that it lacks is one of the other Worker's.
 * @param {import("ext:core/ops").Target} target
 */
function fetcher(target) {
  const own = {
    /** @type {(input: unknown, init?: unknown) => unknown} */
    fetch: (input, init) => fetchFrom(target, input, init),
    [Symbol.toStringTag]: "Fetcher",
  };
  return new Proxy(own, {
    get(_, name) {
      const isRemote = typeof name === "string" && name !== "then" && !(name in own);
      return isRemote ? rpc().remoteProperty(target, name) : Reflect.get(own, name);
    },
  });
}

/**
 * @param {string} name
 * @param {{ kind: string, worker: string, entrypoint: string | null }} binding
 */
export function bindingFor(name, { kind, worker, entrypoint }) {
  if (kind === "service") return fetcher({ service: { worker, entrypoint } });
  throw new TypeError(`The binding ${name} is of an unknown kind, ${kind}.`);
}
