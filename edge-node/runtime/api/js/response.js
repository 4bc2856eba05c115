// Response. Its Headers are made only if the Worker gives some, or looks at them.

import { URL } from "ext:deno_web/00_url.js";
import { Body, Content, contentOf, PLAIN_TEXT } from "ext:workers/body.js";
import { Headers, headersToLines } from "ext:workers/headers.js";

/**
 * @typedef {object} ResponseInit
 * @property {number} [status]
 * @property {string} [statusText]
 * @property {import("ext:workers/headers.js").HeadersInit} [headers]
 */

const NULL_BODY_STATUSES = [204, 205, 304];
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const REASON_PHRASE = /^[\t -~\u0080-\uffff]*$/;

/**
 * A response's headers as `op_respond` takes them.
 * @type {(response: Response) => string | null}
 */
export let headerLinesOf;

export class Response extends Body {
  #status = 200;
  #statusText = "";
  /** @type {Headers | undefined} */
  #headers;

  static {
    headerLinesOf = (response) => {
      if (response.#headers) return headersToLines(response.#headers);
      const type = contentOf(response)?.type;
      if (type === PLAIN_TEXT) return null;
      return type ? `content-type\n${type}\n` : "";
    };
  }

  /**
   * @param {unknown} [body]
   * @param {ResponseInit} [init]
   */
  constructor(body, init) {
    const status = init?.status === undefined ? 200 : Math.trunc(init.status);
    if (!(status >= 200 && status <= 599)) throw new RangeError("A response's status must be from 200 to 599.");
    const bodiless = NULL_BODY_STATUSES.includes(status);
    if (bodiless && (body ?? "") !== "") throw new TypeError(`A response with status ${status} cannot have a body.`);
    super(bodiless ? null : Content.from(body));
    this.#status = status;
    if (init?.statusText !== undefined) {
      this.#statusText = `${init.statusText}`;
      if (!REASON_PHRASE.test(this.#statusText)) throw new TypeError("Invalid statusText.");
    }
    if (init?.headers !== undefined) this.#headers = this.#withContentType(new Headers(init.headers));
  }

  /**
   * @param {unknown} value
   * @param {ResponseInit} [init]
   */
  static json(value, init) {
    const text = JSON.stringify(value);
    if (text === undefined) throw new TypeError("The value cannot be written as JSON.");
    return new Response(new Content(text, "application/json"), init);
  }

  /** @param {string} url */
  static redirect(url, status = 302) {
    if (!REDIRECT_STATUSES.includes(status)) throw new RangeError(`${status} is not a redirect's status.`);
    return new Response(null, { status, headers: { location: new URL(url).href } });
  }

  static error() {
    const response = new Response();
    response.#status = 0;
    return response;
  }

  /** @param {Headers} headers */
  #withContentType(headers) {
    const type = contentOf(this)?.type;
    if (type && !headers.has("content-type")) headers.append("content-type", type);
    return headers;
  }

  get headers() {
    return (this.#headers ??= this.#withContentType(new Headers()));
  }

  get status() {
    return this.#status;
  }

  get statusText() {
    return this.#statusText;
  }

  get ok() {
    return this.#status >= 200 && this.#status <= 299;
  }

  get type() {
    return this.#status === 0 ? "error" : "default";
  }

  get url() {
    return "";
  }

  get redirected() {
    return false;
  }

  clone() {
    const copy = new Response(contentOf(this)?.clone());
    copy.#status = this.#status;
    copy.#statusText = this.#statusText;
    copy.#headers = this.#headers && new Headers(this.#headers);
    return copy;
  }

  get [Symbol.toStringTag]() {
    return "Response";
  }
}

export function takeResponseBody(response) {
  const source = contentOf(response)?.take() ?? null;
  if (!source?.[Symbol.asyncIterator]) return source;
  const chunks = source[Symbol.asyncIterator]();
  return { read: async () => (await chunks.next()).value ?? null, cancel: () => chunks.return() };
}
