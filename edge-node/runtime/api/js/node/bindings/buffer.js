// What Node's Buffer asks of C++: text to bytes and back, and searching. Node has checked most arguments by now.

import { coded, wrongType } from "ext:node/errors.js";
import internal from "ext:node/internals.js";

const [utf8Encoder, utf8Decoder] = [new TextEncoder(), new TextDecoder("utf-8", { ignoreBOM: true })];
const { encodings } = /** @type {{ encodings: string[] }} */ (internal("bindings/string_decoder"));
const ALIASES = { "": "utf8", ucs2: "utf16le", binary: "latin1" };

/** A plain view of the same memory. @param {ArrayBufferLike | ArrayBufferView} data */
const view = (data) =>
  ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : new Uint8Array(data);

/** @param {Uint8Array | Uint16Array} codes */
function fromCodes(codes) {
  let text = "";
  for (let at = 0; at < codes.length; at += 8192) {
    text += Reflect.apply(String.fromCharCode, null, codes.subarray(at, at + 8192));
  }
  return text;
}

/**
 * @param {string} text
 * @param {Uint8Array | Uint16Array} codes
 */
function toCodes(text, codes) {
  for (let at = 0; at < text.length; at++) codes[at] = text.charCodeAt(at);
  return view(codes);
}

/** Node takes either alphabet, skips other characters, and stops at the first `=`. @param {string} text */
function fromBase64(text) {
  const digits = text.split("=", 1)[0].replaceAll("-", "+").replaceAll("_", "/").replace(/[^A-Za-z0-9+/]/g, "");
  return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
}

/** Node stops at the first pair that is not hex. @param {string} text */
function fromHex(text) {
  const end = text.search(/[^0-9a-f]|$/i);
  return Uint8Array.fromHex(text.slice(0, end - (end % 2)));
}

/** @type {Record<string, (text: string) => Uint8Array>} */
const TO_BYTES = {
  ascii: (text) => toCodes(text, new Uint8Array(text.length)),
  base64: fromBase64,
  base64url: fromBase64,
  hex: fromHex,
  latin1: (text) => toCodes(text, new Uint8Array(text.length)),
  utf16le: (text) => toCodes(text, new Uint16Array(text.length)),
  utf8: (text) => utf8Encoder.encode(text),
};

/** @param {(bytes: Uint8Array) => string} toText */
const slicer =
  (toText) =>
  (/** @type {Uint8Array} */ buffer, start = 0, end = buffer.length) => {
    if (start < 0 || start > buffer.length || end < 0 || end > buffer.length) {
      throw coded(RangeError, "ERR_OUT_OF_RANGE", "Index out of range");
    }
    return toText(view(buffer).subarray(start, end));
  };

/** It writes no part of a character, and returns the number of bytes. @param {string} encoding */
const writer =
  (encoding) =>
  (/** @type {Uint8Array} */ buffer, /** @type {string} */ text, offset = 0, length = buffer.length) => {
    if (typeof text !== "string") throw wrongType("string", "a string");
    const room = view(buffer).subarray(offset, offset + length);
    if (encoding === "utf8") return utf8Encoder.encodeInto(text, room).written;
    const bytes = TO_BYTES[encoding](text).subarray(0, encoding === "utf16le" ? room.length & ~1 : room.length);
    room.set(bytes);
    return bytes.length;
  };

/** @type {(a: Uint8Array, b: Uint8Array) => number} */
function compare(a, b) {
  [a, b] = [view(a), view(b)];
  const length = Math.min(a.length, b.length);
  let at = 0;
  while (at < length && a[at] === b[at]) at++;
  return Math.sign(at < length ? a[at] - b[at] : a.length - b.length);
}

/** @type {(buffer: Uint8Array, sought: Uint8Array, from: number, encoding: number, forwards: boolean, end: number) => number} */
function indexOfBuffer(buffer, sought, from, encoding, forwards, end) {
  const unit = encodings[encoding] === "utf16le" ? 2 : 1;
  const length = Math.min(Math.max(Math.trunc(end) || 0, 0), buffer.length);
  const start = Math.trunc(from < 0 ? from + buffer.length : from);
  if (sought.length === 0) return Math.min(Math.max(start, 0), length);
  const size = sought.length - (sought.length % unit);
  const last = length - size;
  let at = forwards ? Math.max(start, 0) : Math.min(start, last);
  if (size === 0 || at < 0) return -1;
  for (at -= at % unit; at >= 0 && at <= last; at += forwards ? unit : -unit) {
    let matched = 0;
    while (matched < size && buffer[at + matched] === sought[matched]) matched++;
    if (matched === size) return at;
  }
  return -1;
}

/** @param {number} size */
const swapper = (size) => (/** @type {Uint8Array} */ buffer) => {
  const bytes = view(buffer);
  for (let at = 0; at < bytes.length; at += size) bytes.subarray(at, at + size).reverse();
};

export default {
  kMaxLength: Number.MAX_SAFE_INTEGER,
  kStringMaxLength: 2 ** 29 - 24,

  createUnsafeArrayBuffer: (/** @type {number} */ size) => new ArrayBuffer(size),
  // These two serve native code and threads, and a Worker has neither.
  arrayBufferAlignedOffset: () => 0,
  setDetachKey() {},

  asciiSlice: slicer((bytes) => fromCodes(bytes.map((byte) => byte & 0x7f))),
  base64Slice: slicer((bytes) => bytes.toBase64()),
  base64urlSlice: slicer((bytes) => bytes.toBase64({ alphabet: "base64url", omitPadding: true })),
  hexSlice: slicer((bytes) => bytes.toHex()),
  latin1Slice: slicer(fromCodes),
  ucs2Slice: slicer((bytes) => fromCodes(new Uint16Array(bytes.slice(0, bytes.length & ~1).buffer))),
  utf8Slice: slicer((bytes) => utf8Decoder.decode(bytes)),

  asciiWriteStatic: writer("ascii"),
  base64Write: writer("base64"),
  base64urlWrite: writer("base64url"),
  hexWrite: writer("hex"),
  latin1WriteStatic: writer("latin1"),
  ucs2Write: writer("utf16le"),
  utf8WriteStatic: writer("utf8"),

  byteLengthUtf8: (/** @type {string} */ text) => (/[\x80-\uffff]/.test(text) ? TO_BYTES.utf8(text) : text).length,
  isAscii: (/** @type {Uint8Array} */ data) => view(data).every((byte) => byte < 0x80),
  /** Bad bytes become U+FFFD, and so do not come back. @param {Uint8Array} data */
  isUtf8: (data) => compare(data, utf8Encoder.encode(utf8Decoder.decode(view(data)))) === 0,
  atob: (/** @type {string} */ text) => atob(text),
  btoa: (/** @type {string} */ text) => btoa(text),

  swap16: swapper(2),
  swap32: swapper(4),
  swap64: swapper(8),

  compare,
  /** @type {(a: Uint8Array, b: Uint8Array, bStart: number, aStart: number, bEnd: number, aEnd: number) => number} */
  compareOffset: (a, b, bStart, aStart, bEnd, aEnd) => compare(a.subarray(aStart, aEnd), b.subarray(bStart, bEnd)),

  /** @type {(source: Uint8Array, target: Uint8Array, targetStart: number, start: number, length: number) => number} */
  copy(source, target, targetStart, start, length) {
    view(target).set(view(source).subarray(start, start + length), targetStart);
    return length;
  },

  /** @type {(buffer: Uint8Array, value: any, start: number, end: number, encoding?: string) => number} -1 if the value has no bytes. */
  fill(buffer, value, start, end, encoding) {
    const name = (encoding ?? "").toLowerCase().replace("-", "");
    const toBytes = TO_BYTES[Reflect.get(ALIASES, name) ?? name];
    const pattern = typeof value === "string" ? toBytes(value) : ArrayBuffer.isView(value) ? view(value) : Uint8Array.of(value);
    if (pattern.length === 0) return -1;
    for (let at = start; at < end; at++) buffer[at] = pattern[(at - start) % pattern.length];
    return 0;
  },

  indexOfBuffer,
  /** @type {(buffer: Uint8Array, byte: number, from: number, forwards: boolean, end: number) => number} */
  indexOfNumber: (buffer, byte, from, forwards, end) => indexOfBuffer(buffer, Uint8Array.of(byte), from, 0, forwards, end),
  /** @type {(buffer: Uint8Array, text: string, from: number, encoding: number, forwards: boolean, end: number) => number} */
  indexOfString: (buffer, text, from, encoding, forwards, end) =>
    indexOfBuffer(buffer, TO_BYTES[encodings[encoding]](text), from, encoding, forwards, end),
};
