// The forms in which `crypto` takes and gives data.

import { primordials } from "ext:core/mod.js";
import { checkFunction, wrongType } from "ext:node/errors.js";
import { builtin } from "ext:node/load.js";
import { bytesOf, isBytes } from "ext:web/bytes.js";

/** @typedef {string | ArrayBuffer | ArrayBufferView} Data */

export const { Buffer } = builtin("buffer");

/** @param {unknown} data */
export function view(data) {
  if (!isBytes(data)) throw wrongType("data", "a string, a Buffer, a TypedArray or a DataView");
  return bytesOf(data);
}

/** A copy, since the caller may change its own. @type {(data: Data, encoding?: string) => Uint8Array} */
export const bytes = (data, encoding) => view(typeof data === "string" ? Buffer.from(data, encoding === "buffer" ? undefined : encoding) : data).slice();

/** A Buffer, or text. @type {(result: Uint8Array, encoding?: string) => any} */
export const output = (result, encoding) => (encoding && encoding !== "buffer" ? Buffer.from(result).toString(encoding) : Buffer.from(result));

/**
 * Makes a function that gives its result to a callback, its last argument. Without `isOptional` it must have one.
 * @type {(compute: (...args: any[]) => unknown, isOptional?: boolean) => (...args: any[]) => unknown}
 */
export const withCallback =
  (compute, isOptional) =>
  (...args) => {
    if (isOptional && typeof args.at(-1) !== "function") return compute(...args);
    const callback = args.pop();
    checkFunction("callback", callback);
    const result = compute(...args);
    primordials.queueMicrotask(() => callback(null, result));
  };
