// Request. One that comes from a client leaves its headers, `cf` and body in Rust until they are used.

import { op_request_cf, op_request_headers } from "ext:core/ops";
import { URL } from "ext:deno_web/00_url.js";
import { Remote } from "ext:web/source.js";
import { Body, Content, contentOf } from "ext:workers/body.js";
import { cloneHeaders, Headers, headersFromLines, implyContentType, TOKEN } from "ext:workers/headers.js";
import { events, isInstance, loaded } from "ext:workers/lazy.js";

/**
 * @typedef {object} RequestInit
 * @property {string} [method]
 * @property {import("ext:workers/headers.js").HeadersInit} [headers]
 * @property {unknown} [body]
 * @property {string} [redirect]
 * @property {string} [cache]
 * @property {string} [integrity]
 * @property {AbortSignal | null} [signal]
 * @property {object} [cf]
 */

/** Tells the constructor to check nothing. Workers cannot reach it. */
const FROM_RUST = Symbol();

/** @param {string} method */
function allowsBody(method) {
  return method !== "GET" && method !== "HEAD";
}

/**
 * @param {unknown} input
 * @param {RequestInit | undefined} init
 */
function contentFor(input, init) {
  if (init instanceof Request) return contentOf(init);
  if (init?.body !== undefined) return Content.from(init.body);
  return input instanceof Request ? contentOf(input) : null;
}

/**
 * A client's request. `body` is its id in Rust's table, or 0.
 * @type {(exchange: number, method: string, url: string, body: number) => Request}
 */
export let incomingRequest;

/**
 * The signal that the Worker gave, if any.
 * @type {(request: Request) => AbortSignal | null}
 */
export let signalOf;

export class Request extends Body {
  /** @type {number | undefined} */
  #exchange;
  #method = "GET";
  #url = "";
  #redirect = "manual";
  /** @type {string | undefined} */
  #cache;
  /** @type {Headers | undefined} */
  #headers;
  /** @type {object | undefined} */
  #cf;
  /** @type {AbortSignal | null} */
  #signal = null;

  static {
    incomingRequest = (exchange, method, url, body) => {
      const content = body && allowsBody(method) ? new Content(new Remote(body)) : null;
      const request = new Request(FROM_RUST, /** @type {any} */ (content));
      request.#exchange = exchange;
      request.#method = method;
      request.#url = url;
      return request;
    };
    signalOf = (request) => request.#signal;
  }

  /**
   * @param {Request | URL | string | typeof FROM_RUST} input
   * @param {RequestInit} [init]
   */
  constructor(input, init) {
    const content = input === FROM_RUST ? /** @type {Content | null} */ (init) : contentFor(input, init);
    super(content);
    if (input === FROM_RUST) return;

    const base = input instanceof Request ? input : undefined;
    this.#url = base ? base.#url : new URL(`${input}`).href;
    this.#method = `${init?.method ?? base?.method ?? "GET"}`.toUpperCase();
    this.#redirect = `${init?.redirect ?? base?.redirect ?? "follow"}`.toLowerCase();
    this.#cache = init?.cache ?? base?.cache;
    this.#headers = new Headers(init?.headers ?? base?.headers);
    const cf = init?.cf ?? base?.cf;
    this.#cf = cf && { ...cf };
    const signal = init instanceof Request ? init.#signal : init?.signal;
    this.#signal = signal === undefined ? (base ? base.#signal : null) : signal;
    this.#check(content, init);
    // Content that comes from another Request has had its say in that one's headers.
    if (!(init instanceof Request) && init?.body !== undefined) implyContentType(this.#headers, content?.type);
  }

  /**
   * @param {Content | null} content
   * @param {RequestInit | undefined} init
   */
  #check(content, init) {
    if (!TOKEN.test(this.#method)) throw new TypeError(`Invalid HTTP method: ${JSON.stringify(this.#method)}.`);
    if (content && !allowsBody(this.#method)) throw new TypeError("A GET or HEAD request cannot have a body.");
    if (content?.used) throw new TypeError("Cannot make a Request from one whose body has been used.");
    if (this.#redirect !== "follow" && this.#redirect !== "manual") {
      throw new TypeError('Invalid redirect mode: use "follow" or "manual".');
    }
    if (this.#cache !== undefined && this.#cache !== "no-store" && this.#cache !== "no-cache") {
      throw new TypeError('Unsupported cache mode: use "no-store" or "no-cache".');
    }
    if (init?.integrity) throw new TypeError("Subresource integrity is not checked, so `integrity` must be empty.");
    if (this.#signal !== null && !isInstance(this.#signal, loaded.AbortSignal)) {
      throw new TypeError("A request's signal must be an AbortSignal.");
    }
  }

  get method() {
    return this.#method;
  }

  get url() {
    return this.#url;
  }

  get redirect() {
    return this.#redirect;
  }

  get cache() {
    return this.#cache;
  }

  get integrity() {
    return "";
  }

  get keepalive() {
    return false;
  }

  /** @returns {AbortSignal} */
  get signal() {
    return (this.#signal ??= /** @type {AbortSignal} */ (new (events().AbortController)().signal));
  }

  /** @returns {Headers} */
  get headers() {
    return (this.#headers ??= headersFromLines(op_request_headers(/** @type {number} */ (this.#exchange))));
  }

  /** @returns {object | undefined} */
  get cf() {
    if (this.#exchange !== undefined) this.#cf ??= JSON.parse(op_request_cf(this.#exchange));
    return this.#cf;
  }

  /** @returns {Request} */
  clone() {
    const copy = new Request(this, { method: this.#method, body: contentOf(this)?.clone() });
    copy.#headers = cloneHeaders(this.headers);
    return copy;
  }

  get [Symbol.toStringTag]() {
    return "Request";
  }
}
