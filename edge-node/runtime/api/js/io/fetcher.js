// What a service binding and a Durable Object's stub have in common.

import { has } from "ext:workers/compatibility.js";
import { lazily } from "ext:workers/lazy.js";

/**
 * Any property that `own` lacks is one of the other side's.
 * @param {{ fetch: (input: unknown, init?: unknown) => Promise<unknown> }} own
 * @param {(name: string) => unknown} remoteProperty
 */
export function fetcher(own, remoteProperty) {
  if (!has("fetcher_no_get_put_delete")) Object.assign(own, lazily("ext:legacy/fetcher.js")().shorthands(own.fetch));
  if (!has("rpc")) return own;
  return new Proxy(own, {
    get(_, name) {
      const isRemote = typeof name === "string" && name !== "then" && !(name in own);
      return isRemote ? remoteProperty(name) : Reflect.get(own, name);
    },
  });
}
