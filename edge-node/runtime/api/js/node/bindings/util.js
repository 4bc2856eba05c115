// What Node asks of V8, for `util.inspect` and `util.types`. A changed prototype does not mislead these.

import { core } from "ext:core/mod.js";
import { op_get_constructor_name, op_get_non_index_property_names, op_preview_entries } from "ext:core/ops";
import { inspectArgs } from "ext:web/console.js";
import { DOMException } from "ext:deno_web/01_dom_exception.js";
import { URLSearchParams } from "ext:web/search_params.js";
import { URL } from "ext:web/url.js";
import { Headers } from "ext:workers/headers.js";
import { Request } from "ext:workers/request.js";
import { Response } from "ext:workers/response.js";

const TYPES = `AnyArrayBuffer ArgumentsObject ArrayBuffer AsyncFunction BigIntObject BooleanObject BoxedPrimitive Date
  GeneratorFunction GeneratorObject Map MapIterator ModuleNamespaceObject NativeError NumberObject Promise Proxy RegExp
  Set SetIterator SharedArrayBuffer StringObject SymbolObject WeakMap WeakSet`.split(/\s+/);

/** Only a native add-on can make an external. No op is given out as it is. @type {Record<string, (value: unknown) => boolean>} */
export const types = { isExternal: () => false };
for (const name of TYPES) types[`is${name}`] = (value) => Reflect.get(core, `is${name}`)(value);

for (const { prototype } of [DOMException, Headers, Request, Response, URL, URLSearchParams]) {
  Reflect.defineProperty(prototype, Symbol.for("nodejs.util.inspect.custom"), {
    value() {
      return inspectArgs([this]);
    },
    configurable: true,
    writable: true,
  });
}

export default {
  // V8's filters of properties, and its states of a promise.
  constants: { ALL_PROPERTIES: 0, ONLY_ENUMERABLE: 2, SKIP_SYMBOLS: 16, kPending: 0, kRejected: 2 },
  privateSymbols: { untransferable_object_private_symbol: Symbol("untransferable") },
  getConstructorName: (/** @type {object} */ value) => op_get_constructor_name(value),
  /** @type {(value: object, filter: number) => PropertyKey[]} */
  getOwnNonIndexProperties: (value, filter) => op_get_non_index_property_names(value, filter),
  getPromiseDetails: (/** @type {Promise<unknown>} */ promise) => core.getPromiseDetails(promise),
  /** @type {(iterator: object, tellsIfPairs?: boolean) => unknown[]} */
  previewEntries: (iterator, tellsIfPairs) => op_preview_entries(iterator, Boolean(tellsIfPairs)),
  /** @type {(value: unknown, withHandler?: boolean) => unknown} */
  getProxyDetails(value, withHandler = true) {
    const details = core.getProxyDetails(value) ?? undefined;
    return withHandler ? details : details?.[0];
  },
  // Node then gives no warning of an old function's use. In one script, a package's use looks like the user's own.
  isInsideNodeModules: () => true,
  /** @type {(target: object, load: () => Record<string, unknown>, names: string[]) => void} */
  defineLazyProperties(target, load, names) {
    for (const name of names) Object.defineProperty(target, name, { get: () => load()[name], enumerable: true });
  },
};
