// The forms in which a Worker may give bytes.

/**
 * @param {unknown} value
 * @returns {value is ArrayBuffer | ArrayBufferView}
 */
export function isBytes(value) {
  return ArrayBuffer.isView(value) || value instanceof ArrayBuffer;
}

/**
 * A view of the same memory.
 * @param {unknown} value
 * @param {string} what Names the value in the error.
 * @returns {Uint8Array}
 */
export function bytesOf(value, what = "The data") {
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  throw new TypeError(`${what} must be an ArrayBuffer or a view of one.`);
}

/** @param {Uint8Array[]} chunks */
export function concat(chunks) {
  const bytes = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return bytes;
}
