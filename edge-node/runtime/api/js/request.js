// Request. One that comes from a client leaves its headers, `cf` and body in Rust until they are used.

import { op_on_client_gone, op_request_cf, op_request_headers } from "ext:core/ops";
import { URL } from "ext:web/url.js";
import { Remote } from "ext:web/source.js";
import { Body, Content, contentOf } from "ext:workers/body.js";
import { has } from "ext:workers/compatibility.js";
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

/** The Fetch standard puts only these in upper case. */
const ANY_CASE = /^(delete|get|head|options|post|put)$/i;

/** @param {string} method */
function normalMethod(method) {
  const upper = method.toUpperCase();
  if (upper === method || has("upper_case_all_http_methods") || ANY_CASE.test(method)) return upper;
  throw new TypeError(`Invalid HTTP method: ${JSON.stringify(method)}.`);
}

/** @param {string} json */
function cfFrom(json) {
  const cf = JSON.parse(json);
  if (has("no_cf_botmanagement_default")) return cf;
  const verdicts = { corporateProxy: false, verifiedBot: false, jsDetection: { passed: false }, staticResource: false };
  return { botManagement: { ...verdicts, detectionIds: {}, score: 99 }, ...cf };
}

/** @param {string | undefined} mode */
function checkCache(mode) {
  if (mode === undefined) return;
  if (!has("cache_option_enabled")) throw new Error("`cache` needs the compatibility flag cache_option_enabled.");
  if (mode !== "no-store" && !(mode === "no-cache" && has("cache_no_cache_enabled"))) {
    throw new TypeError(`Unsupported cache mode: ${mode}.`);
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
 * The signal that cancels a fetch of this request, if any.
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
  /** @type {Request | undefined} The client's request that this is, or is a copy of. */
  #original;
  /** @type {AbortSignal | undefined} It stands in for a signal that the Worker did not give. */
  #defaultSignal;

  static {
    incomingRequest = (exchange, method, url, body) => {
      const content = body && allowsBody(method) ? new Content(new Remote(body)) : null;
      const request = new Request(FROM_RUST, /** @type {any} */ (content));
      request.#exchange = exchange;
      request.#original = request;
      request.#method = method;
      request.#url = url;
      return request;
    };
    signalOf = (request) => (request.#original && has("request_signal_passthrough") ? request.signal : request.#signal);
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
    this.#url = base ? base.#url : has("fetch_standard_url") ? new URL(`${input}`).href : `${input}`;
    this.#method = normalMethod(`${init?.method ?? base?.method ?? "GET"}`);
    this.#redirect = `${init?.redirect ?? base?.redirect ?? "follow"}`.toLowerCase();
    this.#cache = init?.cache ?? base?.cache;
    this.#headers = new Headers(init?.headers ?? base?.headers);
    const cf = init?.cf ?? base?.cf;
    this.#cf = cf && { ...cf };
    const signal = init instanceof Request ? init.#signal : init?.signal;
    this.#signal = signal === undefined ? (base ? base.#signal : null) : signal;
    const copied = init instanceof Request ? init : base;
    if (copied && (init instanceof Request || signal !== null)) this.#original = copied.#original;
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
    const redirect = this.#redirect;
    if (redirect !== "follow" && redirect !== "manual" && !(redirect === "error" && has("fetch_redirect_error"))) {
      throw new TypeError('Invalid redirect mode: use "follow" or "manual".');
    }
    checkCache(this.#cache);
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
    const owner = this.#original ?? this;
    return this.#signal ?? (owner.#defaultSignal ??= owner.#newSignal());
  }

  /** @returns {AbortSignal} */
  #newSignal() {
    const controller = new (events().AbortController)();
    if (this.#exchange !== undefined && has("enable_request_signal")) {
      const abort = () => controller.abort(new DOMException("The client has disconnected.", "AbortError"));
      if (op_on_client_gone(this.#exchange, abort)) abort();
    }
    return controller.signal;
  }

  /** @returns {Headers} */
  get headers() {
    return (this.#headers ??= headersFromLines(op_request_headers(/** @type {number} */ (this.#exchange))));
  }

  /** @returns {object | undefined} */
  get cf() {
    if (this.#exchange !== undefined) this.#cf ??= cfFrom(op_request_cf(this.#exchange));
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
