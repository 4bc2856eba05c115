// An exception on its way from a handler to the Worker that called it. It travels as text, in place of a response.

import { core } from "ext:core/mod.js";
import { pack, unpack } from "ext:io/rpc/values.js";
import { has } from "ext:workers/compatibility.js";

/** It may have to fit in a header. */
const MOST_BYTES = 16 << 10;

/** @returns {never} */
function noSession() {
  throw new TypeError("An exception cannot carry a stub or a stream.");
}

/**
 * What the caller may know of it. A stack stays behind.
 * @param {unknown} thrown
 */
export function asError(thrown) {
  if (!(thrown instanceof Error)) return new Error(String(thrown));
  if (has("enhanced_error_serialization") || thrown instanceof DOMException) return thrown;
  const { name, message } = thrown;
  const isStandard = /^(Eval|Range|Reference|Syntax|Type|URI)?Error$/.test(name);
  return isStandard ? Object.assign(new Error(message), { name }) : new Error(`${name}: ${message}`);
}

/** @param {unknown} thrown */
export function encodeThrown(thrown) {
  const error = asError(thrown);
  let bytes;
  try {
    bytes = core.serialize(pack(error, noSession));
  } catch {
    // One of its properties cannot be copied.
  }
  if (!bytes || bytes.length > MOST_BYTES) {
    const [name, message] = [error.name, error.message].map((text) => `${text}`.slice(0, MOST_BYTES / 4));
    bytes = core.serialize(pack(Object.assign(new Error(message), { name }), noSession));
  }
  return bytes.toBase64();
}

/**
 * @param {string} text
 * @returns {Error}
 */
export function decodeThrown(text) {
  const [error] = unpack(core.deserialize(Uint8Array.fromBase64(text)), noSession);
  return Object.assign(error, { remote: true });
}
