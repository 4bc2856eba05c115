// structuredClone. V8's serialiser cannot be interrupted, and works in memory that the limit does not count.

import { core } from "ext:core/mod.js";
import { DOMException } from "ext:deno_web/01_dom_exception.js";
import { has } from "ext:workers/compatibility.js";
import { Headers } from "ext:workers/headers.js";

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
const TypedArray = Object.getPrototypeOf(Uint8Array);

/** @param {string} what */
function refusal(what) {
  return new DOMException(`${what} could not be cloned.`, "DataCloneError");
}

/**
 * Copies all that does not refer to other objects.
 * @param {any} value
 * @param {(value: unknown) => any} clone
 */
function shellOf(value, clone) {
  if (core.isProxy(value)) throw refusal("A Proxy");
  if (Array.isArray(value)) return Object.assign([], { length: value.length });
  if (core.isDate(value)) return new Date(value.getTime());
  if (core.isRegExp(value)) return new RegExp(value.source, value.flags);
  if (core.isMap(value)) return new Map();
  if (core.isSet(value)) return new Set();
  if (core.isBoxedPrimitive(value)) return Object(clone(value.valueOf()));
  if (core.isArrayBuffer(value)) {
    if (value.detached) throw refusal("A detached ArrayBuffer");
    const copy = new ArrayBuffer(value.byteLength, value.resizable ? { maxByteLength: value.maxByteLength } : {});
    new Uint8Array(copy).set(new Uint8Array(value));
    return copy;
  }
  if (core.isDataView(value)) return new DataView(clone(value.buffer), value.byteOffset, value.byteLength);
  if (value instanceof TypedArray) {
    const View = Reflect.get(globalThis, value[Symbol.toStringTag]);
    return new View(clone(value.buffer), value.byteOffset, value.length);
  }
  if (value instanceof DOMException) return new DOMException(value.message, value.name);
  if (value instanceof Headers) return new Headers(value);
  if (core.isNativeError(value)) return new (ERRORS.find(({ name }) => name === value.name) ?? Error)(value.message);
  // Promises, weak collections and the runtime's own classes all have a tag.
  if (Symbol.toStringTag in value) throw refusal(`An object of type ${String(value[Symbol.toStringTag])}`);
  return {};
}

/**
 * @param {unknown} root
 * @param {{ transfer?: Iterable<ArrayBuffer> }} [options]
 * @returns {any}
 */
export function structuredClone(root, options) {
  const copies = new Map();

  /** @param {any} value */
  function clone(value) {
    if (typeof value === "function" || typeof value === "symbol") throw refusal(`A ${typeof value}`);
    if (typeof value !== "object" || value === null) return value;
    if (copies.has(value)) return copies.get(value);
    const copy = shellOf(value, clone);
    copies.set(value, copy);

    /** @type {(key: string, enumerable: boolean) => void} */
    const carry = (key, enumerable) =>
      Object.defineProperty(copy, key, { value: clone(value[key]), enumerable, writable: true, configurable: true });
    if (copy instanceof Map) {
      for (const [key, item] of Array.from(/** @type {Map<unknown, unknown>} */ (value)))
        copy.set(clone(key), clone(item));
    } else if (copy instanceof Set) {
      for (const item of Array.from(value)) copy.add(clone(item));
    } else if (copy instanceof Error && !(copy instanceof DOMException)) {
      const isWhole = has("enhanced_error_serialization");
      if (isWhole && copy.name !== value.name) carry("name", false);
      for (const key of Object.getOwnPropertyNames(value).filter((key) => isWhole || /^(cause|stack)$/.test(key)))
        carry(key, Object.prototype.propertyIsEnumerable.call(value, key));
    } else if (Array.isArray(copy) || Object.getPrototypeOf(copy) === Object.prototype) {
      for (const key of Object.keys(value)) {
        if (key === "__proto__") carry(key, true);
        else copy[key] = clone(value[key]);
      }
    }
    return copy;
  }

  const transfer = [...(options?.transfer ?? [])];
  if (!transfer.every((buffer) => core.isArrayBuffer(buffer) && !buffer.detached)) throw refusal("The transfer list");
  const copy = clone(root);
  for (const buffer of new Set(transfer)) buffer.transfer(0);
  return copy;
}
