// `http.Server`. It listens on no socket: its port is only a name, by which `cloudflare:node` finds it.

import { coded } from "ext:node/errors.js";
import { Wire } from "ext:node/http/wire.js";
import { builtin, packed } from "ext:node/load.js";
import { URL } from "ext:web/url.js";
import { waitUntil } from "ext:workers/context.js";
import { Response } from "ext:workers/response.js";

/** @type {Map<number, Server>} */
export const servers = new Map();

const FIRST_FREE_PORT = 49_152;

export class Server extends builtin("events") {
  /** @type {number | undefined} */
  #port;
  #classes;

  /**
   * @param {object | Function} [options]
   * @param {Function} [listener]
   */
  constructor(options, listener) {
    super();
    this.#classes = { ...packed("_http_incoming"), ...packed("_http_server"), ...options };
    if (listener ?? typeof options === "function") this.on("request", listener ?? options);
  }

  get listening() {
    return this.#port !== undefined;
  }

  address() {
    return this.listening ? { address: "127.0.0.1", family: "IPv4", port: this.#port } : null;
  }

  /** @param {any[]} args */
  listen(...args) {
    if (this.listening) throw coded(Error, "ERR_SERVER_ALREADY_LISTEN", "Listen method has been called more than once without closing.");
    let port = Number(args[0]?.port ?? args[0]) || 0;
    if (port === 0) for (port = FIRST_FREE_PORT; servers.has(port);) port++;
    if (servers.has(port)) throw coded(Error, "EADDRINUSE", `listen EADDRINUSE: address already in use :::${port}`);
    servers.set((this.#port = port), this);
    return this.#emitSoon("listening", args.at(-1));
  }

  /** @param {Function} [listener] */
  close(listener) {
    servers.delete(this.#port ?? 0);
    this.#port = undefined;
    return this.#emitSoon("close", listener);
  }

  /** @type {(type: string, listener: unknown) => this} */
  #emitSoon(type, listener) {
    if (typeof listener === "function") this.once(type, listener);
    builtin("process").nextTick(() => this.emit(type));
    return this;
  }

  /** @type {(ms: number, listener?: Function) => this} */
  setTimeout(ms, listener) {
    this.timeout = ms;
    return listener ? this.on("timeout", listener) : this;
  }

  /** @type {(request: Request & { cf?: object }, env: unknown, ctx: unknown) => Promise<Response>} */
  async _answer(request, env, ctx) {
    const { pathname, search, protocol, host } = new URL(request.url);
    const remoteAddress = request.headers.get("cf-connecting-ip") ?? "127.0.0.1";
    const wire = Object.assign(new Wire(), { server: this, remoteAddress, localPort: this.#port, encrypted: protocol === "https:" });
    const headers = request.headers.has("host") ? request.headers : [...request.headers, /** @type {[string, string]} */ (["host", host])];
    const incoming = wire.receive(this.#classes.IncomingMessage, { headers, body: request.body });
    Object.assign(incoming, { method: request.method, url: pathname + search, cloudflare: { env, ctx, cf: request.cf } });
    // Parsers of bodies look for one of these two headers.
    if (request.body && !request.headers.has("content-length")) incoming.headers["transfer-encoding"] = "chunked";

    const outgoing = Object.assign(new this.#classes.ServerResponse(incoming), { sendDate: false });
    const written = wire.carry(outgoing);
    outgoing.assignSocket(wire);
    outgoing.once("finish", () => wire.destroy());
    if (this.timeout) wire.setTimeout(this.timeout, () => this.emit("timeout", wire) || wire.destroy());
    // Listeners for the end run even if the client has the whole body by then.
    waitUntil(new Promise((resolve) => wire.once("close", resolve)));
    try {
      this.emit("request", incoming, outgoing);
    } catch (error) {
      wire.destroy(error);
    }

    const { firstLine, body, ...init } = await written;
    const [, status, statusText] = /^\S+ (\d+) ?(.*)/.exec(firstLine) ?? [];
    const hasBody = outgoing._hasBody && status !== "205";
    return new Response(hasBody ? body : null, { ...init, status: Number(status), statusText, encodeBody: "manual" });
  }
}
