// Which side of each compatibility change the Worker is on. bundle/src/compatibility lists the changes.

import { define, defineLater, defineLazily, lazily } from "ext:workers/lazy.js";

/** @type {Set<string>} */
let lacking = new Set();

/** @param {string} flag The one that enables a change. */
export const has = (flag) => !lacking.has(flag);

/** Node's modules need these at every date. */
export const weakClasses = { FinalizationRegistry, WeakRef };

/**
 * @param {object} holder
 * @param {string[]} names
 */
function remove(holder, ...names) {
  for (const name of names) Reflect.deleteProperty(holder, name);
}

/** @type {Record<string, (() => void) | undefined>} What becomes of the globals without a change. */
const WITHOUT = {
  cache_option_enabled: () => remove(Request.prototype, "cache"),
  enable_navigator_language: () => remove(globalThis.navigator ?? {}, "language", "languages"),
  enable_weak_ref: () => remove(globalThis, ...Object.keys(weakClasses)),
  expose_global_message_channel: () => remove(globalThis, "MessageChannel", "MessagePort"),
  global_navigator: () => remove(globalThis, "navigator"),
  http_headers_getsetcookie: () => remove(Headers.prototype, "getSetCookie"),
  no_global_importscripts: () =>
    define("importScripts", () => {
      throw new Error("importScripts() is not implemented.");
    }),
  streams_enable_constructors: () => defineLazily("ext:legacy/streams.js", ["ReadableStream", "WritableStream"]),
  transformstream_enable_standard_constructor: () => defineLazily("ext:legacy/streams.js", ["TransformStream"]),
  url_standard: () => defineLazily("ext:legacy/url.js", ["URL"]),
  urlsearchparams_delete_has_value_arg: () => lazily("ext:legacy/url.js")().ignoreValueArguments(),
};

/**
 * Rust calls this before the script's top level runs.
 * @param {string} flags The changes that are off, with spaces between.
 */
export function turnOff(flags) {
  lacking = new Set(flags.split(" "));
  for (const flag of lacking) WITHOUT[flag]?.();
  if (has("nodejs_compat") || has("nodejs_als")) addNode();
}

function addNode() {
  const require = (/** @type {string} */ name) => lazily("ext:node/load.js")().builtin(name);
  // The bundler makes a call to this of each `require`.
  define(Symbol.for("edgelab.require"), (/** @type {string} */ name) => lazily("ext:node/load.js")().requireOf(name));
  if (!has("nodejs_compat_v2")) return;
  define("global", globalThis);
  defineLater("Buffer", () => require("buffer").Buffer);
  defineLater("process", () => require("process"));
  for (const kind of has("enable_nodejs_global_timers") ? ["Immediate", "Interval", "Timeout"] : ["Immediate"]) {
    for (const name of [`set${kind}`, `clear${kind}`]) defineLater(name, () => require("timers")[name]);
  }
}
