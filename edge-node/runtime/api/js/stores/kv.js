// A KV namespace. The edge-kv crate holds its cache and its limits.

import { op_kv_cached } from "ext:core/ops";
import { decode, bytesIn, expectArguments, headerIn, integerOf, optionsOf, send, textIn, textOf } from "ext:stores/operation.js";
import { isBytes } from "ext:web/bytes.js";
import { Remote } from "ext:web/source.js";
import { Content, outgoing } from "ext:workers/body.js";
import { isReadable } from "ext:web/body_stream.js";
import { streams } from "ext:workers/lazy.js";

/** @typedef {string | { type?: string, cacheTtl?: number } | null} ReadOptions */
/** @typedef {{ size: number, metadata: string | null } | null} About */

const WHOLE_TYPES = ["text", "json", "arrayBuffer"];
const NEWLINE = 10;

/** @param {unknown} key */
function keyOf(key) {
  const name = textOf(key);
  if (name === "") throw new TypeError("Key name cannot be empty.");
  if (name === "." || name === "..") throw new TypeError(`"${name}" is not allowed as a key name.`);
  return name;
}

/** @param {ReadOptions | undefined} options */
function readOptions(options) {
  if (typeof options === "string") return { type: options, cacheTtl: undefined };
  const { type = "text", cacheTtl } = optionsOf(options);
  return { type, cacheTtl: integerOf(cacheTtl, "cacheTtl") };
}

/** @param {unknown} value */
function bodyOf(value) {
  if (Object(value) !== value) return `${value}`;
  if (isBytes(value) || isReadable(value)) {
    return outgoing(Content.from(value)?.take() ?? null, undefined);
  }
  throw new TypeError("KV put() accepts only strings, ArrayBuffers, ArrayBufferViews, and ReadableStreams as values.");
}

/**
 * @param {Uint8Array} bytes
 * @param {string} type
 */
function valueOf(bytes, type) {
  if (type === "arrayBuffer") return bytes.buffer;
  return type === "json" ? JSON.parse(decode(bytes)) : decode(bytes);
}

/** @param {string | null} json */
function metadataOf(json) {
  return json === null ? null : JSON.parse(json);
}

class KvNamespace {
  #namespace;

  /** @param {string} namespace */
  constructor(namespace) {
    this.#namespace = namespace;
  }

  /**
   * @param {string} method As errors name it.
   * @param {object} operation
   * @param {import("ext:workers/body.js").Outgoing} [value]
   */
  async #call(method, operation, value) {
    const answer = await send({ store: { kind: "kv", id: this.#namespace } }, operation, value);
    if (answer.status !== 200) throw new Error(`KV ${method} failed: ${answer.status} ${await textIn(answer)}`);
    return answer;
  }

  /**
   * @param {unknown} key
   * @param {ReadOptions} [options]
   */
  async #read(key, options) {
    const { type, cacheTtl } = readOptions(options);
    const name = keyOf(key);
    const cached = WHOLE_TYPES.includes(type) && op_kv_cached(this.#namespace, name, cacheTtl);
    if (cached) return { value: valueOf(cached[0], type), metadata: metadataOf(cached[1]), cacheStatus: "HIT" };

    const answer = await this.#call("GET", { do: "get", key: name, cacheTtl });
    /** @type {About} */
    const about = JSON.parse(headerIn(answer, "answer"));
    const cacheStatus = headerIn(answer, "cache-status");
    if (!about) return { value: null, metadata: null, cacheStatus };
    const metadata = metadataOf(about.metadata);
    if (type === "stream") {
      return { value: streams().streamOf(answer.body ? new Remote(answer.body) : ""), metadata, cacheStatus };
    }
    if (!WHOLE_TYPES.includes(type)) {
      throw new TypeError('Unknown response type. Possible types are "text", "arrayBuffer", "json", and "stream".');
    }
    return { value: valueOf(await bytesIn(answer), type), metadata, cacheStatus };
  }

  /**
   * @param {unknown[]} names
   * @param {ReadOptions | undefined} options
   * @param {boolean} withMetadata
   */
  async #readMany(names, options, withMetadata) {
    const { type, cacheTtl } = readOptions(options);
    if (type !== "text" && type !== "json") {
      throw new Error(`KV GET_BULK failed: 400 "${type}" is not a valid type. Use "json" or "text"`);
    }
    const keys = Array.from(names, textOf);
    const bytes = await bytesIn(await this.#call("GET_BULK", { do: "getMany", keys, cacheTtl }));
    let offset = bytes.indexOf(NEWLINE) + 1;
    /** @type {[revision: number, About[]]} */
    const [, abouts] = JSON.parse(decode(bytes.subarray(0, offset)));
    const values = abouts.map((about) => {
      if (!about) return null;
      let value = decode(bytes.subarray(offset, (offset += about.size)));
      try {
        if (type === "json") value = JSON.parse(value);
      } catch (cause) {
        const reason = "At least one of the requested keys corresponds to a non-json value";
        throw new Error(`KV GET_BULK failed: 400 ${reason}`, { cause });
      }
      return withMetadata ? { value, metadata: metadataOf(about.metadata) } : value;
    });
    return new Map(keys.map((key, i) => [key, values[i]]));
  }

  /**
   * @param {unknown} key
   * @param {ReadOptions} [options]
   */
  async get(key, options) {
    expectArguments(arguments, "key");
    return Array.isArray(key) ? this.#readMany(key, options, false) : (await this.#read(key, options)).value;
  }

  /**
   * @param {unknown} key
   * @param {ReadOptions} [options]
   */
  async getWithMetadata(key, options) {
    expectArguments(arguments, "key");
    return Array.isArray(key) ? this.#readMany(key, options, true) : this.#read(key, options);
  }

  /**
   * @param {unknown} key
   * @param {unknown} value
   * @param {{ expiration?: number, expirationTtl?: number, metadata?: unknown }} [options]
   */
  async put(key, value, options) {
    expectArguments(arguments, "key", "value");
    const { metadata, expiration, expirationTtl } = optionsOf(options);
    if (typeof metadata === "function" || typeof metadata === "symbol") {
      throw new TypeError(`The metadata must have a JSON form, which a ${typeof metadata} has not.`);
    }
    const operation = {
      do: "put",
      key: keyOf(key),
      metadata: JSON.stringify(metadata ?? undefined),
      expiration: integerOf(expiration, "expiration"),
      expirationTtl: integerOf(expirationTtl, "expirationTtl"),
    };
    await this.#call("PUT", operation, bodyOf(value));
  }

  /** @param {unknown} key */
  async delete(key) {
    expectArguments(arguments, "key");
    await this.#call("DELETE", { do: "delete", keys: [keyOf(key)] });
  }

  /** @param {{ prefix?: string | null, cursor?: string | null, limit?: number }} [options] */
  async list(options) {
    const limit = integerOf(optionsOf(options).limit, "limit") ?? 0;
    const [prefix, from] = [options?.prefix ?? "", options?.cursor ?? ""].map(textOf);
    const answer = await this.#call("GET", { do: "list", prefix, cursor: from, limit: limit > 0 ? limit : null });
    const { keys, cursor } = JSON.parse(await textIn(answer));
    for (const key of keys) {
      if (key.expiration === null) delete key.expiration;
      if (key.metadata === null) delete key.metadata;
      else key.metadata = JSON.parse(key.metadata);
    }
    return { keys, list_complete: !cursor, ...(cursor && { cursor }), cacheStatus: null };
  }

  get [Symbol.toStringTag]() {
    return "KvNamespace";
  }
}

/** @param {string} namespace */
export function kvNamespace(namespace) {
  return new KvNamespace(namespace);
}
