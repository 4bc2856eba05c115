// Node's HTTP messages are its own classes, and they want a socket. This one has a web stream at its other end.

import { packed } from "ext:node/load.js";
import { IdleSocket } from "ext:node/socket.js";
import { closeBytes, declareLength, ReadableStream } from "ext:web/streams.js";
import { Headers } from "ext:workers/headers.js";

/** @typedef {{ firstLine: string, headers: Headers, body: globalThis.ReadableStream }} Written */

/** They are about a connection, and there is none. */
const HOP_BY_HOP = /^(connection|keep-alive|transfer-encoding)$/i;

export class Wire extends IdleSocket {
  /** @type {PromiseWithResolvers<Written>} */
  #written = Promise.withResolvers();
  /** @type {ReadableByteStreamController | undefined} Gone at the end. */
  #body;
  #resume = () => {};
  #hasHead = false;

  /**
   * Gives what is written to a message, as soon as its head is complete.
   * @param {any} message An OutgoingMessage.
   */
  carry(message) {
    // So Node writes only the body, and that as it is.
    for (const [name, value] of Object.entries({ _headerSent: true, chunkedEncoding: false })) {
      Object.defineProperty(message, name, { get: () => value, set() {} });
    }
    message.once("finish", () => {
      // A message with no body ends without a write.
      if (!this.#hasHead) this.#begin(message._header);
      if (this.#body) closeBytes(this.#body);
      this.#body = undefined;
    });
    this.on("drain", () => {
      message[packed("internal/http").kNeedDrain] = false;
      message.emit("drain");
    });
    this.on("timeout", () => message.emit("timeout", this));
    return this.#written.promise;
  }

  /** @param {string} head */
  #begin(head) {
    const [firstLine, ...lines] = head.trimEnd().split("\r\n");
    const pairs = lines.map((line) => line.split(/:(.*)/s, 2));
    const headers = new Headers(pairs.filter(([name]) => !HOP_BY_HOP.test(name)));
    const body = new ReadableStream(
      { type: "bytes", start: (controller) => void (this.#body = controller), pull: () => this.#resume(), cancel: () => void this.destroy() },
      { highWaterMark: 64 << 10 },
    );
    declareLength(body, headers.has("content-length") ? Number(headers.get("content-length")) : undefined);
    this.#hasHead = true;
    this.#written.resolve({ firstLine, headers, body });
  }

  /** @type {(chunk: Uint8Array, encoding: string, done: () => void) => void} */
  _write(chunk, _, done) {
    this._touch();
    const head = this._httpMessage?._header;
    if (head && !this.#hasHead) this.#begin(head);
    // What comes before the head is a response of 1xx, which a Worker cannot send.
    if (chunk.length > 0) this.#body?.enqueue(new Uint8Array(chunk));
    if ((this.#body?.desiredSize ?? 1) > 0) return done();
    this.#resume = () => ((this.#resume = () => {}), done());
  }

  _read() {}

  /** @type {IdleSocket["_destroy"]} */
  _destroy(error, done) {
    const why = error ?? Object.assign(new Error("socket hang up"), { code: "ECONNRESET" });
    this.#written.reject(why);
    this.#body?.error(why);
    this.#body = undefined;
    super._destroy(null, done);
  }

  /**
   * Makes an IncomingMessage of a Request or a Response.
   * @param {new (socket: Wire) => any} Message
   * @param {{ headers: Iterable<[string, string]>, body: globalThis.ReadableStream | null }} from
   */
  receive(Message, from) {
    const message = Object.assign(new Message(this), { httpVersion: "1.1", httpVersionMajor: 1, httpVersionMinor: 1 });
    const lines = [...from.headers].flat();
    message._addHeaderLines(lines, lines.length);
    /** @type {ReadableStreamDefaultReader | undefined} */
    let reader;
    message._read = async () => {
      // As Node's own does. Until then nothing is read ahead.
      if (!reader) message._readableState.readingMore = false;
      try {
        const chunk = (await (reader ??= from.body?.getReader())?.read())?.value;
        this._touch();
        message.complete = !chunk;
        message.push(chunk ?? null);
      } catch (error) {
        message.destroy(error);
      }
    };
    return message;
  }
}
