// Request. One that comes from a client leaves its headers, `cf` and body in Rust until they are used.

import { op_body_read, op_request_cf, op_request_headers } from "ext:core/ops";
import { URL } from "ext:deno_web/00_url.js";
import { Body, Content, contentOf } from "ext:workers/body.js";
import { Headers, headersFromLines, TOKEN } from "ext:workers/headers.js";

/**
 * @typedef {object} RequestInit
 * @property {string} [method]
 * @property {import("ext:workers/headers.js").HeadersInit} [headers]
 * @property {unknown} [body]
 * @property {string} [redirect]
 * @property {object} [cf]
 */

/** A client's request, as Rust announces it. Workers cannot reach this class. */
export class Incoming {
  /**
   * @param {number} id
   * @param {string} method
   * @param {string} url
   * @param {boolean} hasBody
   */
  constructor(id, method, url, hasBody) {
    this.id = id;
    this.method = method;
    this.url = url;
    this.content = hasBody && allowsBody(method) ? new Content(() => op_body_read(hasBody)) : null;
  }
}

/** @param {string} method */
function allowsBody(method) {
  return method !== "GET" && method !== "HEAD";
}

/**
 * @param {unknown} input
 * @param {RequestInit | undefined} init
 */
function contentFor(input, init) {
  if (input instanceof Incoming) return input.content;
  if (init instanceof Request) return contentOf(init);
  if (init?.body !== undefined) return Content.from(init.body);
  return input instanceof Request ? contentOf(input) : null;
}

export class Request extends Body {
  /** @type {number | undefined} */
  #exchange;
  /** @type {string} */
  #method;
  /** @type {string} */
  #url;
  #redirect = "manual";
  /** @type {Headers | undefined} */
  #headers;
  /** @type {object | undefined} */
  #cf;

  /**
   * @param {Request | Incoming | string} input
   * @param {RequestInit} [init]
   */
  constructor(input, init) {
    const content = contentFor(input, init);
    super(content);
    if (input instanceof Incoming) {
      this.#exchange = input.id;
      this.#method = input.method;
      this.#url = input.url;
      return;
    }
    const base = input instanceof Request ? input : undefined;
    this.#url = base?.url ?? new URL(`${input}`).href;
    this.#method = `${init?.method ?? base?.method ?? "GET"}`.toUpperCase();
    this.#redirect = init?.redirect ?? base?.redirect ?? "follow";
    this.#headers = new Headers(init?.headers ?? base?.headers);
    this.#cf = init?.cf ?? base?.cf;

    if (!TOKEN.test(this.#method)) throw new TypeError(`Invalid HTTP method: ${JSON.stringify(this.#method)}.`);
    if (content && !allowsBody(this.#method)) throw new TypeError("A GET or HEAD request cannot have a body.");
    if (this.#redirect !== "follow" && this.#redirect !== "manual") {
      throw new TypeError('Invalid redirect mode: use "follow" or "manual".');
    }
    if (content?.type && !this.#headers.has("content-type")) this.#headers.set("content-type", content.type);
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
    return new Request(this, { method: this.#method, body: contentOf(this)?.clone() });
  }

  get [Symbol.toStringTag]() {
    return "Request";
  }
}
export const incomingRequest = (id, method, url, body) => new Request(new Incoming(id, method, url, body));
