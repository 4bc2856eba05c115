// What Node's modules (lab/project/node) need of the runtime. They are part of the Worker's script, so any Worker can
// call these, and no op is given out as it is.

import { core } from "ext:core/mod.js";
import { op_current_request, op_digest, op_hmac, op_pbkdf2 } from "ext:core/ops";
import { op_get_constructor_name, op_get_non_index_property_names, op_preview_entries } from "ext:core/ops";
import { inspectArgs } from "ext:deno_web/01_console.js";
import { bytesOf } from "ext:web/bytes.js";

export { currentStores, setStores, withStores } from "ext:web/async_context.js";
export { weakClasses } from "ext:workers/compatibility.js";
export { variables } from "ext:workers/context.js";

/** A number for the request or the Durable Object whose code is running, or 0 in global scope. */
export const currentRequest = () => op_current_request();

/** @type {(hash: string, data: unknown) => Uint8Array} */
export const digest = (hash, data) => op_digest(String(hash), bytesOf(data));

/** @type {(hash: string, key: unknown, data: unknown) => Uint8Array} */
export const hmac = (hash, key, data) => op_hmac(String(hash), bytesOf(key, "The key"), bytesOf(data));

/** @type {(hash: string, password: unknown, salt: unknown, iterations: number, length: number) => Uint8Array} */
export function pbkdf2(hash, password, salt, iterations, length) {
  const key = new Uint8Array(length);
  op_pbkdf2(String(hash), bytesOf(password, "The password"), bytesOf(salt, "The salt"), iterations >>> 0, key);
  return key;
}

const TYPES = /** @type {const} */ ([
  "isAnyArrayBuffer",
  "isArgumentsObject",
  "isArrayBuffer",
  "isAsyncFunction",
  "isBigIntObject",
  "isBooleanObject",
  "isBoxedPrimitive",
  "isDate",
  "isGeneratorFunction",
  "isGeneratorObject",
  "isMap",
  "isMapIterator",
  "isModuleNamespaceObject",
  "isNativeError",
  "isNumberObject",
  "isPromise",
  "isProxy",
  "isRegExp",
  "isSet",
  "isSetIterator",
  "isSharedArrayBuffer",
  "isStringObject",
  "isSymbolObject",
  "isWeakMap",
  "isWeakSet",
]);

/** V8's own tests of what a value is, which a changed prototype does not mislead. @type {Record<string, Function>} */
export const types = {};
for (const name of TYPES) types[name] = (/** @type {unknown} */ value) => /** @type {any} */ (core)[name](value);

// What the console can see of a value, for `util.inspect`.

for (const { prototype } of [DOMException, Headers, Request, Response, URL, URLSearchParams]) {
  Reflect.defineProperty(prototype, Symbol.for("nodejs.util.inspect.custom"), {
    value() {
      return inspectArgs([this]);
    },
    configurable: true,
    writable: true,
  });
}

/** @param {object} value */
export const constructorName = (value) => op_get_constructor_name(value);

/** @type {(value: object, filter: number) => PropertyKey[]} */
export const nonIndexKeys = (value, filter) => op_get_non_index_property_names(value, filter);

/** @type {(iterator: object, tellsIfPairs?: boolean) => unknown[]} */
export const previewEntries = (iterator, tellsIfPairs) => op_preview_entries(iterator, Boolean(tellsIfPairs));

/** @param {Promise<unknown>} promise */
export const promiseDetails = (promise) => core.getPromiseDetails(promise);

/** @param {unknown} value */
export const proxyDetails = (value) => core.getProxyDetails(value);
