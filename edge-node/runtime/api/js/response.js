// Response. Its Headers are made only if the Worker gives some, or looks at them.

import { URL } from "ext:web/url.js";
import { chunksOf, codec, Remote } from "ext:web/source.js";
import { Body, Content, contentOf, outgoing, PLAIN_TEXT } from "ext:workers/body.js";
import { has } from "ext:workers/compatibility.js";
import {
  cloneHeaders,
  Headers,
  headersFromLines,
  headersToLines,
  implyContentType,
  knownHeader,
} from "ext:workers/headers.js";
import { lazily } from "ext:workers/lazy.js";

/**
 * @typedef {object} ResponseInit
 * @property {number} [status]
 * @property {string} [statusText]
 * @property {import("ext:workers/headers.js").HeadersInit} [headers]
 * @property {object | null} [webSocket]
 * @property {string} [encodeBody] "manual" says that the body is already as Content-Encoding describes it.
 * @property {object} [cf]
 */

/**
 * @typedef {object} Received A response from a subrequest or the cache.
 * @property {number} status
 * @property {string} [statusText]
 * @property {string} lines Its headers.
 * @property {number} body Its id in Rust's table, or 0.
 * @property {string} [url]
 * @property {boolean} [redirected]
 * @property {object | null} [webSocket]
 * @property {string} [encodeBody]
 * @property {AbortSignal | null} [signal] The subrequest's.
 */

/** @typedef {Pick<Received, "url" | "redirected" | "webSocket" | "encodeBody"> & { cf?: object }} Rarities */

const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const REASON_PHRASE = /^[\t -~\u0080-\uffff]*$/;

/** @param {number} status */
function forbidsBody(status) {
  return status === 101 || status === 204 || status === 205 || status === 304;
}

/** @param {ResponseInit | undefined} init */
function statusOf(init) {
  if (init !== undefined && typeof init !== "object") throw new TypeError("A response's options must be an object.");
  const status = Math.trunc(init?.status ?? 200);
  if (init?.webSocket) {
    if (status !== 101) throw new RangeError("A response with a WebSocket must have status 101.");
  } else if (!(status >= 200 && status <= 599)) {
    throw new RangeError("A response's status must be from 200 to 599.");
  }
  return status;
}

/**
 * The content coding that the runtime applies on the way out, and undoes on the way in.
 * @param {Headers | undefined} headers
 * @param {string | undefined} encodeBody
 */
function automaticEncoding(headers, encodeBody) {
  const encoding = headers && encodeBody !== "manual" && knownHeader(headers, "content-encoding");
  return encoding === "gzip" || (encoding === "br" && has("brotli_content_encoding")) ? encoding : undefined;
}

/**
 * A response's headers as Rust takes them. Null stands for the commonest: a Content-Type of plain text, alone.
 * @type {(response: Response) => string | null}
 */
export let headerLinesOf;

/**
 * A response's Content-Encoding, if it is one that the runtime can undo.
 * @type {(response: Response) => string | undefined}
 */
export let encodingOf;

/**
 * Takes a response's body, to send or store it: as its Content-Encoding says, or else in `coding`.
 * @type {(response: Response, coding?: string) => import("ext:workers/body.js").Outgoing}
 */
export let takeResponseBody;

/** @type {(received: Received) => Response} */
export let responseFromRust;

export class Response extends Body {
  #status = 200;
  #statusText = "";
  /** @type {Headers | undefined} */
  #headers;
  /** @type {Rarities | undefined} */
  #rarities;

  static {
    headerLinesOf = (response) => {
      if (response.#headers) return headersToLines(response.#headers);
      const type = contentOf(response)?.type;
      if (type === PLAIN_TEXT) return null;
      return type ? `content-type\n${type}\n` : "";
    };
    encodingOf = (response) => automaticEncoding(response.#headers, undefined);
    takeResponseBody = (response, coding) => {
      const automatic = automaticEncoding(response.#headers, response.#rarities?.encodeBody);
      let source = contentOf(response)?.take() ?? null;
      if (coding === undefined) return outgoing(source, automatic);
      if (source !== null && !automatic) {
        const coded = typeof source === "object" && "read" in source ? source : chunksOf(source);
        source = codec().decoded(coded, /** @type {string} */ (encodingOf(response)));
      }
      return outgoing(source, coding === "identity" ? undefined : coding);
    };
    responseFromRust = ({ status, statusText = "", lines, body, url, redirected, webSocket, encodeBody, signal }) => {
      const headers = headersFromLines(lines);
      const source = body ? new Remote(body, automaticEncoding(headers, encodeBody), signal) : "";
      const response = new Response(forbidsBody(status) ? null : new Content(source));
      response.#status = status;
      response.#statusText = statusText;
      response.#headers = headers;
      response.#rarities = { url, redirected, webSocket, encodeBody };
      return response;
    };
  }

  /**
   * @param {unknown} [body]
   * @param {ResponseInit} [init]
   */
  constructor(body, init) {
    const status = statusOf(init);
    const bodiless = forbidsBody(status);
    if (bodiless && (body ?? "") !== "") throw new TypeError(`A response with status ${status} cannot have a body.`);
    super(bodiless ? null : Content.from(body));
    if (!init) return;

    const { statusText, headers, webSocket, cf } = init;
    this.#status = status;
    if (statusText !== undefined && statusText !== "") {
      this.#statusText = `${statusText}`;
      if (!REASON_PHRASE.test(this.#statusText)) throw new TypeError("Invalid statusText.");
    }
    if (headers !== undefined) this.#headers = implyContentType(new Headers(headers), contentOf(this)?.type);
    const encodeBody = #rarities in init ? init.#rarities?.encodeBody : init.encodeBody;
    if (encodeBody !== undefined && encodeBody !== "manual" && encodeBody !== "automatic") {
      throw new TypeError('Invalid encodeBody: use "automatic" or "manual".');
    }
    if (webSocket || encodeBody || cf) this.#rarities = { webSocket, encodeBody, cf };
  }

  /**
   * @param {unknown} value
   * @param {ResponseInit} [init]
   */
  static json(value, init) {
    return new Response(new Content(`${JSON.stringify(value)}`, "application/json"), init);
  }

  /** @param {string} url */
  static redirect(url, status = 302) {
    if (!REDIRECT_STATUSES.includes(status)) throw new RangeError(`${status} is not a redirect's status.`);
    const response = new Response(null, { status });
    const isStandard = has("response_redirect_url_standard");
    const location = isStandard ? new URL(url).href : lazily("ext:legacy/url.js")().checkAbsolute(`${url}`);
    response.#headers = headersFromLines(`location\n${location}\n`);
    return response;
  }

  static error() {
    const response = new Response();
    response.#status = 0;
    return response;
  }

  get headers() {
    return (this.#headers ??= implyContentType(new Headers(), contentOf(this)?.type));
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
    return this.#rarities?.url ?? "";
  }

  get redirected() {
    return this.#rarities?.redirected ?? false;
  }

  get webSocket() {
    return this.#rarities?.webSocket ?? null;
  }

  get cf() {
    return this.#rarities?.cf;
  }

  clone() {
    if (this.webSocket) throw new TypeError("Cannot clone a response to a WebSocket handshake.");
    const copy = new Response(contentOf(this)?.clone());
    copy.#status = this.#status;
    copy.#statusText = this.#statusText;
    copy.#headers = this.#headers && cloneHeaders(this.#headers);
    copy.#rarities = this.#rarities;
    return copy;
  }

  get [Symbol.toStringTag]() {
    return "Response";
  }
}
