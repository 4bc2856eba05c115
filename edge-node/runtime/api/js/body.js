// The body of a Request or a Response. It stays a string, bytes or an entry in Rust's table until the
// Worker asks for a stream, so most requests never load the streams module.

import { core } from "ext:core/mod.js";
import { URLSearchParams } from "ext:web/search_params.js";
import { isDisturbed, isLocked, isReadable, sourceOf, streamOf, take } from "ext:web/body_stream.js";
import { bytesOf, isBytes } from "ext:web/bytes.js";
import { chunksOf, codec, collect, Remote } from "ext:web/source.js";
import { has } from "ext:workers/compatibility.js";
import { isInstance, lazily, loaded, streams } from "ext:workers/lazy.js";

/** @import { Chunks, Source } from "ext:web/source.js" */
/** @typedef {null | string | Uint8Array | number | Chunks} Outgoing A number is an id in Rust's table. */

export const PLAIN_TEXT = "text/plain;charset=UTF-8";
const URL_ENCODED = "application/x-www-form-urlencoded;charset=UTF-8";

/** @type {() => typeof import("ext:web/blob.js")} */
const blob = lazily("ext:web/blob.js");
/** @type {() => typeof import("ext:workers/mime.js")} */
const mime = lazily("ext:workers/mime.js");
/** @type {() => typeof import("ext:web/form_encoding.js")} */
const formEncoding = lazily("ext:web/form_encoding.js");

/**
 * @param {Source | ReadableStream} source
 * @returns {source is ReadableStream}
 */
function isStream(source) {
  return typeof source === "object" && isReadable(source);
}

/** @param {any} init */
function isIterableBody(init) {
  if (!has("fetch_iterable_type_support") || init instanceof String) return false;
  if (init[Symbol.asyncIterator]) return true;
  const hasOwnText = init[Symbol.toPrimitive] || !(Array.isArray(init) || init.toString === Object.prototype.toString);
  return init[Symbol.iterator] && !(hasOwnText && has("fetch_iterable_type_support_override_adjustment"));
}

/** Content that can be read once. Its bytes are never changed, so they may be shared. */
export class Content {
  #source;
  #taken = false;

  /**
   * @param {Source | ReadableStream} source
   * @param {string} [type] The Content-Type that it implies.
   */
  constructor(source, type) {
    this.#source = source;
    this.type = type;
  }

  /**
   * @param {any} init Whatever the Worker gave as a body.
   * @returns {Content | null}
   */
  static from(init) {
    if (typeof init === "string") return new Content(init, PLAIN_TEXT);
    if (init === null || init === undefined) return null;
    if (isReadable(init)) {
      if (isDisturbed(init)) throw new TypeError("This stream has been read from, so it cannot be a body.");
      if (isLocked(init)) throw new TypeError("This stream is locked to a reader, so it cannot be a body.");
      return new Content(init);
    }
    if (init instanceof Content) return init;
    if (isBytes(init)) return new Content(bytesOf(init).slice());
    if (init instanceof URLSearchParams) return new Content(`${init}`, URL_ENCODED);
    if (isInstance(init, loaded.Blob)) return new Content(blob().bytesIn(init), init.type || undefined);
    if (isInstance(init, loaded.FormData)) {
      const { bytes, type } = formEncoding().encode(init);
      return new Content(bytes, type);
    }
    if (isIterableBody(init)) return new Content(streams().streamOfIterable(init));
    return new Content(`${init}`, PLAIN_TEXT);
  }

  /** @returns {boolean} */
  get used() {
    return this.#taken || (isStream(this.#source) && isDisturbed(this.#source));
  }

  /** All of it, if that is in memory. */
  get whole() {
    const source = isStream(this.#source) ? sourceOf(this.#source) : this.#source;
    return typeof source === "string" || source instanceof Uint8Array ? source : undefined;
  }

  /** @returns {ReadableStream} */
  get stream() {
    if (isStream(this.#source)) return this.#source;
    const stream = streamOf(this.#source);
    if (this.#taken) take(stream);
    return (this.#source = stream);
  }

  #checkUnread() {
    if (this.used) throw new TypeError("Body has already been used. Use clone() first to read it twice.");
    if (isStream(this.#source) && isLocked(this.#source)) throw new TypeError("The body is locked to a reader.");
  }

  /** @returns {Source | Chunks} */
  take() {
    this.#checkUnread();
    this.#taken = true;
    return isStream(this.#source) ? take(this.#source) : this.#source;
  }

  clone() {
    this.#checkUnread();
    const { whole } = this;
    if (whole !== undefined) return new Content(whole, this.type);

    const [kept, given] = streams().tee(this.stream);
    this.#source = kept;
    return new Content(given, this.type);
  }
}

/**
 * @param {Source | Chunks} source
 * @returns {Uint8Array | Promise<Uint8Array>} Bytes that nothing else refers to.
 */
function readAll(source) {
  if (typeof source === "string") return core.encode(source);
  if (source instanceof Uint8Array) return source.slice();
  return source instanceof Remote ? source.readAll() : collect(source);
}

/** @param {Uint8Array} bytes */
function textOf(bytes) {
  const keepsMark = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf && !has("strip_bom_in_read_all_text");
  return keepsMark ? `\ufeff${core.decode(bytes)}` : core.decode(bytes);
}

/** @type {(body: Body) => Content | null} */
export let contentOf;

/**
 * Takes a request's body, to send it.
 * @param {Body} request
 * @returns {Outgoing}
 */
export function takeBody(request) {
  return outgoing(contentOf(request)?.take() ?? null, undefined);
}

/**
 * Whether a request can be sent again after a redirect, at no cost in memory.
 * @param {Body} request
 */
export function isReplayable(request) {
  const content = contentOf(request);
  return content === null || content.whole !== undefined;
}

/**
 * @param {Source | Chunks | null} source
 * @param {string | undefined} encoding The content coding in which it must leave.
 * @returns {Outgoing}
 */
export function outgoing(source, encoding) {
  if (source === null) return null;
  if (source instanceof Remote && source.encoding === encoding) return source.id;
  if (encoding === undefined || source === "") return source instanceof Remote ? chunksOf(source) : source;
  if (typeof source === "string" || source instanceof Uint8Array) return codec().encodeWhole(source, encoding);
  return codec().encoded(source instanceof Remote ? chunksOf(source) : source, encoding);
}

/** What Request and Response have in common. */
export class Body {
  #content;

  static {
    contentOf = (body) => body.#content;
  }

  /** @param {Content | null} content */
  constructor(content) {
    if (new.target === Body) throw new TypeError("Illegal constructor");
    this.#content = content;
  }

  get body() {
    return this.#content?.stream ?? null;
  }

  get bodyUsed() {
    return this.#content?.used ?? false;
  }

  #take() {
    return this.#content?.take() ?? "";
  }

  /** @returns {string} */
  #type() {
    return /** @type {any} */ (this).headers.get("content-type") ?? "";
  }

  /** @returns {string | Promise<string>} */
  #text() {
    const source = this.#take();
    if (typeof source === "string") return source[0] === "\ufeff" ? textOf(core.encode(source)) : source.toWellFormed();
    const bytes = source instanceof Uint8Array ? source : readAll(source);
    return bytes instanceof Uint8Array ? textOf(bytes) : bytes.then(textOf);
  }

  async bytes() {
    return readAll(this.#take());
  }

  async arrayBuffer() {
    return (await readAll(this.#take())).buffer;
  }

  async text() {
    return this.#text();
  }

  async json() {
    return JSON.parse(await this.#text());
  }

  async blob() {
    const type = has("blob_standard_mime_type") ? mime().mimeTypeOf(this.#type()) : this.#type();
    return blob().blobOf(await readAll(this.#take()), type);
  }

  async formData() {
    return formEncoding().decode(await readAll(this.#take()), this.#type());
  }
}
