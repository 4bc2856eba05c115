// BYOB reads of the runtime's own streams, when they filled the caller's buffer in place and ended with no value.

import { has } from "ext:workers/compatibility.js";

/**
 * @param {any} reader
 * @param {ArrayBufferView} view
 * @param {unknown} options
 */
async function read(reader, view, options) {
  const isInPlace = !has("streams_byob_reader_detaches_buffer");
  const standard = Object.getPrototypeOf(reader).read;
  const { done, value } = await standard.call(reader, isInPlace ? new Uint8Array(view.byteLength) : view, options);
  if (done && !value?.byteLength && !has("internal_stream_byob_return_view")) return { done, value: undefined };
  if (!isInPlace || !value) return { done, value };
  const filled = new Uint8Array(view.buffer, view.byteOffset, value.length);
  filled.set(value);
  return { done, value: filled };
}

/** @param {ReadableStream} stream */
export function amend(stream) {
  /** @param {{ mode?: string }} [options] */
  function getReader(options) {
    const reader = Object.getPrototypeOf(stream).getReader.call(stream, options);
    if (options?.mode === "byob") reader.read = read.bind(undefined, reader);
    return reader;
  }
  Object.defineProperty(stream, "getReader", { value: getReader, writable: true, configurable: true });
}
