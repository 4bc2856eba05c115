// Node's sockets, over those of `cloudflare:sockets`.

import { connect } from "ext:io/cloudflare_sockets.js";
import { coded } from "ext:node/errors.js";
import { builtin } from "ext:node/load.js";
import { refuse } from "ext:node/missing.js";
import { clearTimeout, setTimeout } from "ext:web/timers.js";

/** @typedef {Record<string, any>} Options */
/** @typedef {(error?: unknown) => void} Callback */
/** @typedef {ReturnType<typeof connect>} Connection */

/** @type {(args: any[]) => [Options, Function | undefined]} Takes `(options)` or `(port, host, options)`, then a listener. */
export function connectArguments(args) {
  const listener = typeof args.at(-1) === "function" ? args.at(-1) : undefined;
  const options = args.find((arg) => typeof arg === "object");
  return [typeof args[0] === "object" ? options : { ...options, port: args[0], ...(typeof args[1] === "string" && { host: args[1] }) }, listener];
}

/** What a real socket and the one beneath an HTTP message have in common. */
export class IdleSocket extends builtin("stream").Duplex {
  #timer = 0;

  /** @param {Options} [options] */
  constructor(options) {
    super({ allowHalfOpen: false, ...options, emitClose: false });
  }

  /** @type {(ms: number, listener?: Function) => this} */
  setTimeout(ms, listener) {
    this.timeout = ms;
    if (listener) this[ms ? "once" : "off"]("timeout", listener);
    this._touch();
    return this;
  }

  _touch() {
    clearTimeout(this.#timer);
    if (this.timeout && !this.destroyed) this.#timer = setTimeout(() => this.emit("timeout"), this.timeout);
  }

  /** @type {(error: unknown, done: Callback) => void} */
  _destroy(error, done) {
    this._touch();
    done(error);
    builtin("process").nextTick(() => this.emit("close", Boolean(error)));
  }

  // No socket keeps a request going, and none delays what is written.

  setNoDelay() {
    return this;
  }

  setKeepAlive() {
    return this;
  }

  ref() {
    return this;
  }

  unref() {
    return this;
  }
}

/** Puts TLS on a socket, or on a new connection. @type {(secure: Socket, plain: Socket, servername?: string) => void} */
export let upgrade;

export class Socket extends IdleSocket {
  connecting = false;
  pending = true;
  bytesRead = 0;
  bytesWritten = 0;
  /** @type {PromiseWithResolvers<{ connection: Connection, reader: ReadableStreamDefaultReader, writer: WritableStreamDefaultWriter }>} */
  #open = Promise.withResolvers();
  #isHandedOver = false;

  static {
    upgrade = (secure, plain, servername) => {
      Object.assign(secure, { connecting: true, remoteAddress: plain.remoteAddress, remotePort: plain.remotePort });
      plain.once("error", (/** @type {Error} */ error) => secure.destroy(error));
      secure.once("close", () => plain.destroy());
      const start = ({ connection } = /** @type {{ connection: Connection }} */ ({})) => {
        plain.#isHandedOver = true;
        return secure.#adopt(connection.startTls({ expectedServerHostname: servername }));
      };
      plain.#open.promise.then(start).catch((error) => secure.destroy(error));
    };
  }

  /** @param {any[]} args */
  connect(...args) {
    const [{ host = "localhost", port, path, timeout, signal }, listener] = connectArguments(args);
    if (path) refuse("Connecting to a path");
    if (port === undefined) throw coded(TypeError, "ERR_MISSING_ARGS", 'The "options" or "port" or "path" argument must be specified');
    if (listener) this.once("connect", listener);
    if (timeout) this.setTimeout(timeout);
    if (signal) builtin("stream").addAbortSignal(signal, this);
    Object.assign(this, { connecting: true, remoteAddress: host, remotePort: Number(port) });
    const options = { secureTransport: "starttls", allowHalfOpen: true };
    Promise.try(() => this.#adopt(connect({ hostname: host, port }, options))).catch((error) => {
      this.destroy(Object.assign(error, /refused/i.test(error.message) && { code: "ECONNREFUSED" }));
    });
    return this;
  }

  /** @param {Connection} connection */
  async #adopt(connection) {
    await connection.opened;
    this.#open.resolve({ connection, reader: connection.readable.getReader(), writer: connection.writable.getWriter() });
    this.connecting = this.pending = false;
    if (this.destroyed) return;
    this._touch();
    this.emit("connect");
    this.emit("ready");
    // As in Node, the end is noticed even if nobody reads.
    this.read(0);
  }

  get readyState() {
    if (this.connecting) return "opening";
    return this.readable ? (this.writable ? "open" : "readOnly") : this.writable ? "writeOnly" : "closed";
  }

  _read() {
    const heard = (/** @type {ReadableStreamReadResult<Uint8Array>} */ { value }) => {
      if (this.#isHandedOver || this.destroyed) return;
      this.bytesRead += value?.length ?? 0;
      this._touch();
      this.push(value ?? null);
      if (!value) this.read(0);
    };
    this.#open.promise.then(({ reader }) => (this.#isHandedOver ? undefined : reader.read().then(heard))).catch((error) => this.destroy(error));
  }

  /** @type {(chunk: Uint8Array, encoding: string, done: Callback) => void} */
  _write(chunk, _, done) {
    if (this.pending && !this.connecting) return done(coded(Error, "ERR_SOCKET_CLOSED", "Socket is closed"));
    this.bytesWritten += chunk.length;
    this._touch();
    this.#open.promise.then(({ writer }) => writer.write(chunk)).then(() => done(), done);
  }

  /** @param {Callback} done */
  _final(done) {
    if (this.pending && !this.connecting) return done();
    this.#open.promise.then(({ writer }) => writer.close()).then(() => done(), done);
  }

  /** @type {IdleSocket["_destroy"]} */
  _destroy(error, done) {
    this.connecting = false;
    this.#open.promise.then(({ connection }) => connection.close()).catch(() => {});
    super._destroy(error, done);
  }

  destroySoon() {
    this.end(() => this.destroy());
  }

  address() {
    return refuse("A socket's own address");
  }
}
