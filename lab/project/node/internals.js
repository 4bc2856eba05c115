// What Node's own files ask of its C++ (a "binding"), and of those of its files that are not packed.

import { missingFunction, refuse } from "./missing.js";
import runtime from "./runtime.js";

/** @param {string} name */
const schemes = (name) => new Set(name.split(" ").flatMap((scheme) => [scheme, `${scheme}:`]));

/** Each is made when it is asked for, since naming a global may load it. @type {Record<string, () => object>} */
const INTERNALS = {
  "bindings/config": () => ({ hasIntl: false }),
  "bindings/constants": () => ({ os: { signals: {} } }),
  // No channel is published to from C++.
  "bindings/diagnostics_channel": () => ({ linkNativeChannel() {} }),
  "bindings/errors": () => ({ triggerUncaughtException: (/** @type {unknown} */ error) => reportError(error) }),
  "bindings/fs": () => ({ writeBuffer: missingFunction("fs.writeSync") }),
  "bindings/messaging": () => ({ DOMException }),
  // The buffer binding is told an encoding by its place in this list.
  "bindings/string_decoder": () => ({ encodings: ["utf8", "utf16le", "latin1", "ascii", "base64", "base64url", "hex"] }),
  // Only a native add-on can make an external.
  "bindings/types": () => ({ ...runtime.types, isExternal: () => false }),
  "bindings/url_pattern": () => ({ URLPattern }),
  "bindings/util": () => ({
    // V8's filters of properties, and its states of a promise.
    constants: { ALL_PROPERTIES: 0, ONLY_ENUMERABLE: 2, SKIP_SYMBOLS: 16, kPending: 0, kRejected: 2 },
    privateSymbols: { untransferable_object_private_symbol: Symbol("untransferable") },
    getConstructorName: runtime.constructorName,
    getOwnNonIndexProperties: runtime.nonIndexKeys,
    getPromiseDetails: runtime.promiseDetails,
    previewEntries: runtime.previewEntries,
    /** @type {(value: unknown, withHandler?: boolean) => unknown} */
    getProxyDetails(value, withHandler = true) {
      const details = runtime.proxyDetails(value) ?? undefined;
      return withHandler ? details : details?.[0];
    },
    // Node then gives no warning of an old function's use. In one script, a package's use looks like the user's own.
    isInsideNodeModules: () => true,
    /** @type {(target: object, load: () => Record<string, unknown>, names: string[]) => void} */
    defineLazyProperties(target, load, names) {
      for (const name of names) Object.defineProperty(target, name, { get: () => load()[name], enumerable: true });
    },
  }),

  "internal/abort_controller": () => ({ AbortController, AbortSignal }),
  // With neither of these, a stream calls back with the stores of the code that ended it, as in workerd.
  "internal/async_context_frame": () => ({ current: () => undefined }),
  "internal/async_hooks": () => ({ enabledHooksExist: () => false }),
  "internal/blob": () => ({ Blob, isBlob: (/** @type {unknown} */ value) => value instanceof Blob }),
  "internal/bootstrap/realm": () => ({ BuiltinModule: { exists: () => false } }),
  "internal/crypto/keys": () => ({
    isCryptoKey: (/** @type {unknown} */ value) => value instanceof CryptoKey,
    isKeyObject: () => false,
    getCryptoKeySecondaryHandle: missingFunction("Comparing two CryptoKeys"),
  }),
  "internal/encoding": () => ({ TextDecoder, TextEncoder }),
  "internal/errors/error_source": () => ({ getErrorSourceExpression: () => "(a Worker cannot read its own source)" }),
  "internal/event_target": () => ({
    isEventTarget: (/** @type {unknown} */ value) => value instanceof EventTarget,
    kResistStopPropagation: Symbol("kResistStopPropagation"),
    kWeakHandler: Symbol("kWeakHandler"),
    get kEvents() {
      return refuse("Listing an EventTarget's listeners");
    },
  }),
  "internal/file": () => ({ File }),
  "internal/options": () => ({ getOptionValue: () => undefined }),
  "internal/process/task_queues": () => ({ queueMicrotask }),
  "internal/trace_events": () => ({ categoryEnabledChecker: () => () => false }),
  "internal/url": () => ({
    URL,
    URLSearchParams,
    isURL: (/** @type {unknown} */ value) => value instanceof URL,
    // `inspect` asks only for the working folder's.
    pathToFileURL: (/** @type {string} */ folder) => new URL(folder, "file:///"),
    unsafeProtocol: schemes("javascript"),
    hostlessProtocol: schemes("javascript"),
    slashedProtocol: schemes("http https ftp gopher file ws wss"),
  }),
  "internal/v8/startup_snapshot": () => ({ namespace: { isBuildingSnapshot: () => false } }),
};

/** @param {string} name */
export default (name) => (INTERNALS[name] ?? refuse(`Node's ${name}`))();
