// What Node's own files ask of its C++ (a "binding"), and of those of its files that are not packed.

import { missingFunction, refuse } from "ext:node/missing.js";
import { packed } from "ext:node/load.js";
import { weakClasses } from "ext:workers/compatibility.js";
import { lazily } from "ext:workers/lazy.js";

/** @param {string} name */
const binding = (name) => lazily(`ext:node/bindings/${name}.js`)();
const OWNER = Symbol("owner");

/** @param {string} name */
const schemes = (name) => new Set(name.split(" ").flatMap((scheme) => [scheme, `${scheme}:`]));

/** Each is made when it is asked for, since naming a global may load it. @type {Record<string, () => object>} */
const INTERNALS = {
  // An old compatibility date leaves two of the built-ins out.
  globals: () => ({ __proto__: globalThis, ...weakClasses }),

  "bindings/buffer": () => binding("buffer").default,
  "bindings/config": () => ({ hasIntl: false }),
  "bindings/constants": () => ({ os: { signals: {} }, zlib: packed("tables").zlib }),
  // No channel is published to from C++.
  "bindings/diagnostics_channel": () => ({ linkNativeChannel() {} }),
  "bindings/encoding_binding": () => binding("url").default,
  "bindings/errors": () => ({ triggerUncaughtException: (/** @type {unknown} */ error) => reportError(error) }),
  "bindings/fs": () => ({ writeBuffer: missingFunction("fs.writeSync") }),
  // HTTP is never parsed here, and no stream is one of libuv's.
  "bindings/http_parser": () => ({ HTTPParser: {} }),
  "bindings/stream_wrap": () => ({}),
  "bindings/uv": () => ({}),
  "bindings/messaging": () => ({ DOMException }),
  // The buffer binding is told an encoding by its place in this list.
  "bindings/string_decoder": () => ({ encodings: ["utf8", "utf16le", "latin1", "ascii", "base64", "base64url", "hex"] }),
  "bindings/types": () => binding("util").types,
  "bindings/url": () => binding("url").default,
  "bindings/url_pattern": () => ({ URLPattern }),
  "bindings/util": () => binding("util").default,
  "bindings/zlib": () => binding("zlib").default,

  "internal/abort_controller": () => ({ AbortController, AbortSignal }),
  // With neither of these, a stream calls back with the stores of the code that ended it, as in workerd.
  "internal/async_context_frame": () => ({ current: () => undefined }),
  "internal/async_hooks": () => ({
    enabledHooksExist: () => false,
    symbols: { owner_symbol: OWNER },
    /** @type {(id: unknown, callback: Function, ...args: unknown[]) => unknown} */
    defaultTriggerAsyncIdScope: (_, callback, ...args) => callback(...args),
  }),
  "internal/blob": () => ({ Blob, isBlob: (/** @type {unknown} */ value) => value instanceof Blob }),
  "internal/bootstrap/realm": () => ({ BuiltinModule: { exists: () => false } }),
  "internal/crypto/keys": () => ({
    isCryptoKey: (/** @type {unknown} */ value) => value instanceof CryptoKey,
    isKeyObject: (/** @type {unknown} */ value) => Object.prototype.toString.call(value) === "[object KeyObject]",
    getKeyObjectType: missingFunction("Comparing two KeyObjects"),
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
  "internal/perf/observe": () => ({ hasObserver: () => false }),
  "internal/process/task_queues": () => ({ queueMicrotask }),
  "internal/timers": () => ({ setUnrefTimeout() {} }),
  "internal/trace_events": () => ({ categoryEnabledChecker: () => () => false, nodeTraceEventCategory: () => "" }),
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
  "internal/zip": () => Object.fromEntries(["ZipBuffer", "ZipEntry", "ZipFile"].map((name) => [name, missingFunction(name)])),
};

/** @param {string} name */
export default (name) =>
  name.startsWith("internal/webstreams/") ? binding("webstreams").default : (INTERNALS[name] ?? refuse(`Node's ${name}`))();
