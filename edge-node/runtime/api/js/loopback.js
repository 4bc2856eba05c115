// `ctx.exports`: a binding to each of the Worker's own entrypoints and classes, with no config.

import { op_own_names } from "ext:core/ops";
import { bindingFor } from "ext:io/bindings.js";
import { exportNames } from "ext:workers/dispatch.js";

/** @type {(worker: string, name: string) => unknown} One that is called gives another, with `props`. */
function entrypoint(worker, name) {
  /** @param {{ props?: unknown }} [options] */
  const make = (options) =>
    bindingFor(name, { kind: "service", worker, entrypoint: name === "default" ? null : name, props: JSON.stringify(options?.props) });
  const plain = make();
  return new Proxy(make, { get: (_, key) => Reflect.get(plain, key) });
}

/** @type {Record<string, unknown>} */
const all = {};

/** Until the script's top level has run, there are none. */
export function loopbacks() {
  const [worker, classes] = op_own_names();
  for (const name of exportNames()) {
    all[name] ??= classes.includes(name) ? bindingFor(name, { kind: "durable-object", worker, class: name }) : entrypoint(worker, name);
  }
  return all;
}
