// The global object itself. This runs once, at build time; isolates start from its result.
// js/web/globals.js and js/io/globals.js add the APIs.

import { core } from "ext:core/mod.js";
import { define, defineLater } from "ext:workers/lazy.js";

/** @typedef {typeof import("ext:workers/listeners.js")} Listeners */

const load = /** @type {() => Listeners} */ (core.createLazyLoader("ext:workers/listeners.js"));

/** @type {Listeners | undefined} */
let loaded;

export const listeners = () => (loaded ??= load());
export const listenersIfUsed = () => loaded;

define("self", globalThis);
Object.defineProperty(globalThis, Symbol.toStringTag, { value: "ServiceWorkerGlobalScope", configurable: true });

for (const name of /** @type {const} */ (["addEventListener", "removeEventListener", "dispatchEvent", "FetchEvent"])) {
  defineLater(name, () => listeners()[name]);
}
