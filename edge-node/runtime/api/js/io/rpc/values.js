// Arguments and results. V8 copies what it can; anything else leaves a placeholder, and a description beside it.

import { core } from "ext:core/mod.js";
import { DOMException } from "ext:deno_web/01_dom_exception.js";
import { capabilities, holdOn, RpcTarget, stubOf } from "ext:io/rpc/stub.js";
import { Headers } from "ext:workers/headers.js";
import { isReadable } from "ext:web/body_stream.js";
import { loaded, streams } from "ext:workers/lazy.js";
import { Request } from "ext:workers/request.js";
import { Response } from "ext:workers/response.js";

/** @import { Capability } from "ext:io/rpc/stub.js" */
/** @typedef {[value: unknown, descriptions: Map<object, any[]>]} Packed */

const LARGEST = 32 << 20;
const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

/**
 * Fills `to` with the entries of `from`, each changed by `change`. They may be one object.
 * @param {any} from
 * @param {any} to
 * @param {(value: unknown) => unknown} change
 */
function refill(from, to, change) {
  if (from instanceof Map || from instanceof Set) {
    const entries = [...from.entries()];
    to.clear();
    for (const [key, value] of entries) {
      if (to instanceof Map) to.set(change(key), change(value));
      else to.add(change(value));
    }
  } else {
    for (const key of Object.keys(from)) {
      const value = change(from[key]);
      // An assignment would set the prototype.
      if (key === "__proto__")
        Object.defineProperty(to, key, { value, enumerable: true, writable: true, configurable: true });
      else to[key] = value;
    }
  }
  return to;
}

/** @param {any} value */
function isLeaf(value) {
  if (Object(value) !== value) return true;
  return ArrayBuffer.isView(value) || core.isArrayBuffer(value) || core.isDate(value) || core.isRegExp(value);
}

/**
 * Roughly what a value adds to a message, apart from those that it refers to.
 * @param {any} value
 */
export function sizeOf(value) {
  if (typeof value === "string") return value.length;
  if (typeof value === "bigint") return value.toString(16).length / 2;
  if (ArrayBuffer.isView(value)) return value.buffer.byteLength;
  return core.isArrayBuffer(value) ? value.byteLength : core.isRegExp(value) ? value.source.length : 1;
}

/** @param {any} value */
function emptyLike(value) {
  if (typeof value === "function" || capabilities.has(value)) return undefined;
  if (Array.isArray(value)) return Object.assign([], { length: value.length });
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  return [Object.prototype, null].includes(Object.getPrototypeOf(value)) ? {} : undefined;
}

/**
 * A stream crosses as calls to its reader or writer, one chunk each, which gives it backpressure.
 * @param {any} end
 * @param {string[]} methods
 * @returns {Capability}
 */
function streamCapability(end, methods) {
  return { ask: async ([method], args = []) => (methods.includes(method) ? end[method](...args) : undefined) };
}

/**
 * @param {unknown} root
 * @param {(capability: Capability) => number} give Makes a capability callable by the other side.
 * @param {boolean} [movesStubs] Whether the sender's own stubs are disposed of.
 * @returns {Packed}
 */
export function pack(root, give, movesStubs) {
  const copies = new Map();
  const descriptions = new Map();
  let size = 0;

  /** @param {any} value */
  function describe(value) {
    if (typeof value === "function" || value instanceof RpcTarget || capabilities.has(value)) {
      const id = give(holdOn(value));
      if (movesStubs) capabilities.get(value)?.release?.();
      return ["stub", id];
    }
    if (value instanceof Error) {
      const { name, message } = value;
      if (value instanceof DOMException) return ["dom-exception", name, message];
      return ["error", name, message, { ...value, ...("cause" in value && { cause: value.cause }) }];
    }
    if (value instanceof Headers) return ["headers", [...value]];
    if (value instanceof Request) {
      const { url, method, redirect, cf } = value;
      return ["request", url, { method, redirect, cf, headers: [...value.headers], body: value.body }];
    }
    if (value instanceof Response && !value.webSocket) {
      const { status, statusText } = value;
      return ["response", value.body, { status, statusText, headers: [...value.headers] }];
    }
    if (isReadable(value)) {
      return ["readable", give(streamCapability(value.getReader(), ["read", "cancel"]))];
    }
    if (loaded.ReadableStream && value instanceof streams().WritableStream) {
      return ["writable", give(streamCapability(value.getWriter(), ["write", "close", "abort"]))];
    }
    throw new DOMException(`Could not serialize object of type "${value.constructor?.name}".`, "DataCloneError");
  }

  /**
   * @param {any} value
   * @returns {unknown}
   */
  function copy(value) {
    if (typeof value === "symbol") throw new DOMException("Could not serialize a symbol.", "DataCloneError");
    if (copies.has(value)) return copies.get(value);
    // V8 writes a string each time that it appears, and cannot be stopped once it has begun.
    size += sizeOf(value);
    if (size > LARGEST) throw new RangeError("RPC arguments and results may have 32 MiB at most. Use a stream.");
    if (isLeaf(value)) return value;
    const empty = emptyLike(value);
    const result = empty ?? {};
    copies.set(value, result);
    if (empty) refill(value, result, copy);
    else descriptions.set(result, describe(value).map(copy));
    return result;
  }

  return [copy(root), descriptions];
}

/**
 * @param {string} name
 * @param {string} message
 */
function errorNamed(name, message) {
  const error = new (ERRORS.find((type) => type.name === name) ?? Error)(message);
  if (error.name !== name) error.name = name;
  return error;
}

/** @param {Capability} remote */
function readableOf(remote) {
  return new (streams().ReadableStream)({
    async pull(/** @type {any} */ controller) {
      const { done, value } = await remote.ask(["read"], []);
      if (!done) return controller.enqueue(value);
      remote.release?.();
      controller.close();
    },
    cancel: (/** @type {unknown} */ reason) => remote.ask(["cancel"], [reason]).finally(remote.release),
  });
}

/** @param {Capability} remote */
function writableOf(remote) {
  return new (streams().WritableStream)({
    write: (/** @type {unknown} */ chunk) => remote.ask(["write"], [chunk]),
    close: () => remote.ask(["close"], []).finally(remote.release),
    abort: (/** @type {unknown} */ reason) => remote.ask(["abort"], [reason]).finally(remote.release),
  });
}

/**
 * @param {Packed} packed
 * @param {(id: number) => Capability} take Gives a capability of the other side.
 * @returns {[value: any, disposeStubs: () => void]}
 */
export function unpack([root, descriptions], take) {
  const restored = new Map();
  /** @type {Disposable[]} */
  const stubs = [];

  /** @type {Record<string, (...parts: any[]) => unknown>} */
  const makers = {
    stub: (id) => stubs[stubs.push(stubOf(take(id))) - 1],
    "dom-exception": (name, message) => new DOMException(message, name),
    error(name, message, properties) {
      return refill(properties, errorNamed(name, message), restore);
    },
    headers: (lines) => new Headers(lines),
    request: (url, init) => new Request(url, restore(init)),
    response: (body, init) => new Response(restore(body), init),
    readable: (id) => readableOf(take(id)),
    writable: (id) => writableOf(take(id)),
  };

  /**
   * @param {any} value
   * @returns {any}
   */
  function restore(value) {
    if (isLeaf(value)) return value;
    if (restored.has(value)) return restored.get(value);
    restored.set(value, value);
    const [kind, ...parts] = descriptions.get(value) ?? [];
    if (!kind) return refill(value, value, restore);
    restored.set(value, makers[kind](...parts));
    return restored.get(value);
  }

  return [descriptions.size > 0 ? restore(root) : root, () => stubs.forEach((stub) => stub[Symbol.dispose]())];
}
