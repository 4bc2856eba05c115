// The body of a Request or a Response. It stays a string, bytes or a function that reads from Rust
// until the Worker asks for a stream, so most requests never load the streams module.

import { core } from "ext:core/mod.js";
import { URLSearchParams } from "ext:deno_web/00_url.js";
import { files, streams } from "ext:workers/lazy.js";

/** @typedef {() => Promise<Uint8Array>} Pull Gives the next chunk, or an empty one at the end. */
/** @typedef {string | Uint8Array | Pull | ReadableStream<Uint8Array>} Source */

export const PLAIN_TEXT = "text/plain;charset=UTF-8";

/** @param {unknown} chunk */
export function checkedChunk(chunk) {
  if (ArrayBuffer.isView(chunk)) return new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength);
  if (chunk instanceof ArrayBuffer) return new Uint8Array(chunk);
  throw new TypeError("A body's stream must give bytes.");
}

/** @param {Pull} pull */
async function* chunksOf(pull) {
  for (let chunk = await pull(); chunk.length > 0; chunk = await pull()) yield chunk;
}

/** @param {AsyncIterable<unknown>} source */
async function collect(source) {
  const chunks = [];
  for await (const chunk of source) chunks.push(checkedChunk(chunk));
  const bytes = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return bytes;
}

/**
 * @param {string | Uint8Array | Pull} source
 * @returns {ReadableStream<Uint8Array>}
 */
function streamOf(source) {
  // A byte stream detaches what it is given, and a clone may share these bytes.
  const chunks =
    typeof source === "function"
      ? chunksOf(source)
      : [typeof source === "string" ? core.encode(source) : source.slice()].values();
  return new (streams().ReadableStream)({
    type: "bytes",
    /** @param {ReadableByteStreamController} controller */
    async pull(controller) {
      const { value } = await chunks.next();
      if (value?.length) return controller.enqueue(/** @type {Uint8Array<ArrayBuffer>} */ (value));
      controller.close();
      controller.byobRequest?.respond(0);
    },
  });
}

/**
 * @param {Source} source
 * @returns {source is ReadableStream<Uint8Array>}
 */
function isStream(source) {
  return typeof source === "object" && !(source instanceof Uint8Array);
}

/** Content that can be read once. */
export class Content {
  #source;
  #taken = false;

  /**
   * @param {Source} source
   * @param {string} [type] The Content-Type that it implies.
   */
  constructor(source, type) {
    this.#source = source;
    this.type = type;
  }

  /** @param {any} init Whatever the Worker gave as a body. */
  static from(init) {
    if (typeof init === "string") return new Content(init, PLAIN_TEXT);
    if (init === null || init === undefined) return null;
    if (init instanceof Content) return init;
    if (ArrayBuffer.isView(init) || init instanceof ArrayBuffer) return new Content(checkedChunk(init).slice());
    if (init instanceof URLSearchParams) return new Content(`${init}`, "application/x-www-form-urlencoded;charset=UTF-8");
    if (typeof init.getReader === "function" && init instanceof streams().ReadableStream) {
      const content = new Content(init);
      if (content.used) throw new TypeError("This stream has been read from, so it cannot be a body.");
      return content;
    }
    if (typeof init.stream === "function" && init instanceof files().Blob) {
      return new Content(init.stream(), init.type || undefined);
    }
    return new Content(`${init}`, PLAIN_TEXT);
  }

  /** @returns {boolean} */
  get used() {
    return this.#taken || (isStream(this.#source) && streams().isReadableStreamDisturbed(this.#source));
  }

  get stream() {
    if (isStream(this.#source)) return this.#source;
    const stream = streamOf(this.#taken ? "" : this.#source);
    if (this.#taken) stream.getReader();
    return (this.#source = stream);
  }

  #checkUnread() {
    if (this.used) throw new TypeError("Body has already been used. Use clone() first to read it twice.");
    if (isStream(this.#source) && this.#source.locked) throw new TypeError("The body is locked to a reader.");
  }

  /** @returns {string | Uint8Array | AsyncIterable<unknown>} */
  take() {
    this.#checkUnread();
    this.#taken = true;
    return typeof this.#source === "function" ? chunksOf(this.#source) : this.#source;
  }

  clone() {
    this.#checkUnread();
    if (typeof this.#source === "string") return new Content(this.#source, this.type);
    if (this.#source instanceof Uint8Array) return new Content(this.#source.slice(), this.type);
    const [kept, given] = this.stream.tee();
    this.#source = kept;
    return new Content(given, this.type);
  }
}

/** @type {(body: Body) => Content | null} */
export let contentOf;

/** What Request and Response have in common. */
export class Body {
  #content;

  static {
    contentOf = (body) => body.#content;
  }

  /** @param {Content | null} content */
  constructor(content) {
    this.#content = content;
  }

  get body() {
    return this.#content?.stream ?? null;
  }

  get bodyUsed() {
    return this.#content?.used ?? false;
  }

  /** @returns {Promise<Uint8Array>} */
  async bytes() {
    const source = this.#content?.take() ?? "";
    if (typeof source === "string") return core.encode(source);
    return source instanceof Uint8Array ? source : collect(source);
  }

  async arrayBuffer() {
    return (await this.bytes()).buffer;
  }

  /** @returns {Promise<string>} */
  async text() {
    return core.decode(await this.bytes());
  }

  async json() {
    return JSON.parse(await this.text());
  }
}
