// Blob and File. deno_web keeps their bytes in Rust, where the isolate's memory limit would not see them.

import { core } from "ext:core/mod.js";
import { bytesOf, concat, isBytes } from "ext:web/bytes.js";
import { has } from "ext:workers/compatibility.js";
import { loaded, streams } from "ext:workers/lazy.js";

/** @param {unknown} type */
function normalType(type = "") {
  return /^[ -~]*$/.test(`${type}`) ? `${type}`.toLowerCase() : "";
}

/**
 * The Blob's own bytes, which must not be changed.
 * @type {(blob: Blob) => Uint8Array}
 */
export let bytesIn;

/**
 * A Blob of these very bytes, with no copy.
 * @type {(bytes: Uint8Array, type: string) => Blob}
 */
export let blobOf;

export class Blob {
  /** @type {Uint8Array} */
  #bytes;
  #type;

  static {
    bytesIn = (blob) => blob.#bytes;
    blobOf = (bytes, type) => {
      const blob = new Blob();
      blob.#bytes = bytes;
      blob.#type = type;
      return blob;
    };
  }

  /**
   * @param {Iterable<unknown>} parts
   * @param {{ type?: string }} [options]
   */
  constructor(parts = [], options = undefined) {
    if (typeof parts !== "object") throw new TypeError("A Blob's parts must be a list.");
    const chunks = [...parts].map((part) => {
      if (part instanceof Blob) return part.#bytes;
      if (!isBytes(part)) return core.encode(`${part}`);
      const bytes = bytesOf(part);
      if (/** @type {ArrayBuffer} */ (bytes.buffer).resizable && has("no_resizable_array_buffer_in_blob")) {
        throw new TypeError("A Blob cannot be made from a resizable ArrayBuffer.");
      }
      return bytes;
    });
    this.#bytes = concat(chunks);
    this.#type = normalType(options?.type);
  }

  get size() {
    return this.#bytes.length;
  }

  get type() {
    return this.#type;
  }

  /**
   * @param {number} [start]
   * @param {number} [end]
   * @param {string} [type]
   */
  slice(start, end, type) {
    return blobOf(this.#bytes.subarray(start, end), normalType(type));
  }

  async bytes() {
    return this.#bytes.slice();
  }

  async arrayBuffer() {
    return this.#bytes.slice().buffer;
  }

  async text() {
    return core.decode(this.#bytes);
  }

  /** @returns {ReadableStream} */
  stream() {
    return streams().streamOf(this.#bytes);
  }

  get [Symbol.toStringTag]() {
    return "Blob";
  }
}

export class File extends Blob {
  #name;
  #lastModified;

  /**
   * @param {Iterable<unknown>} parts
   * @param {string} name
   * @param {{ type?: string, lastModified?: number }} [options]
   */
  constructor(parts, name, options) {
    if (name === undefined) throw new TypeError("A File needs a name.");
    super(parts, options);
    this.#name = `${name}`.toWellFormed();
    this.#lastModified = Number(options?.lastModified ?? Date.now()) || 0;
  }

  get name() {
    return this.#name;
  }

  get lastModified() {
    return this.#lastModified;
  }

  get [Symbol.toStringTag]() {
    return "File";
  }
}

loaded.Blob = Blob;
