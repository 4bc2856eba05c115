// What Node's `toWeb` and `fromWeb` ask of its web streams, which here are the runtime's.

import * as streams from "ext:web/streams.js";

const [kChunk, kClose, kError] = [Symbol("chunk"), Symbol("close"), Symbol("error")];

export default {
  ...streams,
  kChunk,
  kClose,
  kError,
  kResolvedPromise: Promise.resolve(),
  isReadableStream: (/** @type {unknown} */ value) => value instanceof streams.ReadableStream,
  isWritableStream: (/** @type {unknown} */ value) => value instanceof streams.WritableStream,

  /** @type {(reader: ReadableStreamDefaultReader, request: Record<symbol, Function>) => void} */
  readableStreamDefaultReaderRead(reader, request) {
    reader.read().then(
      ({ done, value }) => (done ? request[kClose]() : request[kChunk](value)),
      (error) => request[kError](error),
    );
  },

  /** @type {(writer: WritableStreamDefaultWriter, chunk: unknown, writes: { pending: number, resolve: Function, reject: Function }) => void} */
  writableStreamDefaultWriterWriteWithRequest(writer, chunk, writes) {
    writes.pending++;
    writer.write(chunk).then(
      () => writes.resolve(),
      (error) => writes.reject(error),
    );
  },
};
