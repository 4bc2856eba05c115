// Turns chunks of bytes into text, and holds back a character until all of it has come.

import { coded, wrongType } from "ext:node/errors.js";
import buffer from "ext:node/modules/buffer.js";
import { packed } from "ext:node/load.js";

const util = packed("internal/util");

const { Buffer } = buffer;

/** @param {Uint8Array} bytes */
function unfinishedUtf8(bytes) {
  for (let count = 1; count <= Math.min(3, bytes.length); count++) {
    // A first byte has as many leading ones as its character has bytes. A later byte has one.
    const ones = Math.clz32(~(bytes[bytes.length - count] << 24));
    if (ones !== 1) return ones > count && ones <= 4 ? count : 0;
  }
  return 0;
}

/** @param {Uint8Array} bytes */
function unfinishedUtf16(bytes) {
  const odd = bytes.length % 2;
  const endsInHighSurrogate = (bytes[bytes.length - odd - 1] & 0xfc) === 0xd8;
  return odd + (endsInHighSurrogate ? 2 : 0);
}

/** How many bytes at the end must wait for more. @type {Record<string, (bytes: Uint8Array) => number>} */
const UNFINISHED = {
  utf8: unfinishedUtf8,
  utf16le: unfinishedUtf16,
  base64: (bytes) => bytes.length % 3,
  base64url: (bytes) => bytes.length % 3,
};

const HELD = Symbol("held");

/** @typedef {{ encoding: string, [HELD]: any }} Decoder */

/**
 * It is no class, since packages call it on an object of their own.
 * @this {Decoder}
 * @param {string} [encoding]
 */
function StringDecoder(encoding) {
  this.encoding = util.normalizeEncoding(encoding);
  if (!this.encoding) throw coded(TypeError, "ERR_UNKNOWN_ENCODING", `Unknown encoding: ${encoding}`);
  this[HELD] = Buffer.alloc(0);
}

/** @type {(this: Decoder, chunk: string | ArrayBufferView) => string} */
function write(chunk) {
  if (typeof chunk === "string") return chunk;
  if (!ArrayBuffer.isView(chunk)) throw wrongType("buf", "a Buffer, a TypedArray or a DataView");
  const bytes = Buffer.concat([this[HELD], new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength)]);
  const end = bytes.length - (UNFINISHED[this.encoding]?.(bytes) ?? 0);
  this[HELD] = bytes.subarray(end);
  return bytes.toString(this.encoding, 0, end);
}

/** @type {(this: Decoder, chunk?: string | ArrayBufferView) => string} */
function end(chunk = "") {
  const text = write.call(this, chunk) + this[HELD].toString(this.encoding);
  this[HELD] = Buffer.alloc(0);
  return text;
}

Object.assign(StringDecoder.prototype, { write, end });

export default { StringDecoder };
