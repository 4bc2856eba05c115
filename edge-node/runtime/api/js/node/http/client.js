// `http.request`, by `fetch`.

import { fetch } from "ext:io/fetch.js";
import { coded } from "ext:node/errors.js";
import { Wire } from "ext:node/http/wire.js";
import { builtin, packed } from "ext:node/load.js";
import { refuse } from "ext:node/missing.js";
import { AbortController } from "ext:web/events.js";
import { URL } from "ext:web/url.js";

/** @typedef {Record<string, any>} Options */

const UNSUPPORTED = ["ca", "cert", "createConnection", "key", "localAddress", "lookup", "pfx", "socketPath"];

/** The runtime keeps the connections, so an agent has none. */
export class Agent extends builtin("events") {
  /** @param {Options} [options] */
  constructor(options) {
    super();
    this.options = { ...options };
    this.keepAlive = Boolean(options?.keepAlive);
  }

  destroy() {}
}

export class ClientRequest extends packed("_http_outgoing").OutgoingMessage {
  /** @param {any[]} args A URL, options and a listener, each if wanted. */
  constructor(...args) {
    super();
    const listener = typeof args.at(-1) === "function" ? args.pop() : undefined;
    const parts = args.map((arg) => (typeof arg === "string" || arg instanceof URL ? builtin("url").urlToHttpOptions(new URL(arg)) : arg));
    /** @type {Options} */
    const options = Object.assign({}, ...parts);
    const all = { ...options.agent?.options, ...options };
    const unsupported = all.rejectUnauthorized === false ? "rejectUnauthorized" : UNSUPPORTED.find((name) => all[name]);
    if (unsupported) refuse(`The option ${unsupported} of a request`);
    if (options.agent?.addRequest || options.agent?.createConnection) refuse("An agent that makes its own connections");
    this.protocol = options.protocol ?? options._defaultProtocol ?? "http:";
    if (this.protocol !== (options._defaultProtocol ?? this.protocol)) {
      throw coded(TypeError, "ERR_INVALID_PROTOCOL", `Protocol "${this.protocol}" not supported. Expected "${options._defaultProtocol}"`);
    }
    Object.assign(this, { method: (options.method ?? "GET").toUpperCase(), path: options.path || "/", aborted: false });
    this.host = options.hostname ?? options.host ?? "localhost";
    const origin = new URL(`${this.protocol}//${this.host.includes("::") ? `[${this.host}]` : this.host}${options.port ? `:${options.port}` : ""}`).origin;
    for (const [name, value] of Object.entries(options.headers ?? {})) this.setHeader(name, value);
    if (options.auth && !this.hasHeader("authorization")) {
      this.setHeader("Authorization", `Basic ${builtin("buffer").Buffer.from(options.auth).toString("base64")}`);
    }

    const wire = (this.socket = Object.assign(new Wire(), { _httpMessage: this }));
    if (listener) this.once("response", listener);
    if (options.timeout) this.setTimeout(options.timeout);
    if (options.signal) packed("internal/streams/add-abort-signal").addAbortSignalNoValidate(options.signal, this);
    builtin("process").nextTick(() => this.emit("socket", wire));
    wire.once("close", () => this.emit("close"));
    this.#send(wire, origin).catch((error) => {
      this.emit("error", error);
      wire.destroy();
    });
  }

  /** @type {(wire: Wire, origin: string) => Promise<void>} */
  async #send(wire, origin) {
    const { headers, body } = await wire.carry(this);
    const stop = new AbortController();
    wire.once("close", () => stop.abort(this.errored ?? coded(Error, "ECONNRESET", "socket hang up")));
    const init = { method: this.method, headers, redirect: "manual", signal: stop.signal, encodeResponseBody: "manual" };
    const response = await fetch(`${origin}${this.path.replace(/^\/?/, "/")}`, { ...init, body: /^(GET|HEAD)$/.test(this.method) ? null : body });
    this.res = wire.receive(packed("_http_incoming").IncomingMessage, response);
    Object.assign(this.res, { statusCode: response.status, statusMessage: response.statusText, req: this });
    this.res.once("close", () => wire.destroy());
    if (!this.emit("response", this.res)) this.res.resume();
  }

  _implicitHeader() {
    this._storeHeader(`${this.method} ${this.path} HTTP/1.1\r\n`, this[packed("internal/http").kOutHeaders]);
  }

  abort() {
    this.aborted = true;
    builtin("process").nextTick(() => this.emit("abort"));
    this.destroy();
  }

  setNoDelay() {}

  setSocketKeepAlive() {}
}

/** What `http` and `https` both have. @param {string} protocol */
export function clientFor(protocol) {
  /** @param {any[]} args */
  const request = (...args) => new ClientRequest({ _defaultProtocol: protocol }, ...args.filter((arg) => arg !== undefined));
  return { Agent, globalAgent: new Agent(), request, get: (/** @type {any[]} */ ...args) => request(...args).end() };
}
