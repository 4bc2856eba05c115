// An R2 bucket. A body that a Worker only passes on, in either direction, never enters its isolate.

import { expectArguments, headerIn, integerOf, optionsOf, send, textIn, textOf } from "ext:stores/operation.js";
import { GetResult, HeadResult } from "ext:stores/r2_object.js";
import { attributesOf, checksumOf, conditionOf, rangeOf, ssecKeyOf, writeConditionOf } from "ext:stores/r2_options.js";
import { isBytes } from "ext:web/bytes.js";
import { Remote } from "ext:web/source.js";
import { Content, outgoing } from "ext:workers/body.js";
import { has } from "ext:workers/compatibility.js";
import { isReadable } from "ext:web/body_stream.js";
import { isInstance, loaded } from "ext:workers/lazy.js";

/** @import { Target } from "ext:core/ops" */
/** @import { Outgoing } from "ext:workers/body.js" */
/** @typedef {{ do: string } & Record<string, unknown>} Operation */

const MAX_PARTS = 10_000;

/**
 * @param {Target} target
 * @param {Operation} operation
 * @param {Outgoing} [bytes]
 */
async function call(target, operation, bytes) {
  const answer = await send(target, operation, bytes);
  if (answer.status !== 200) throw new Error(`${operation.do}: ${await textIn(answer)}`);
  return answer;
}

/** @type {(...args: Parameters<typeof call>) => Promise<any>} */
const ask = async (...args) => JSON.parse(await textIn(await call(...args)));

/** @param {unknown} value */
function bodyOf(value) {
  if (value === null || value === undefined || typeof value === "string") return value ?? null;
  if (!isBytes(value) && !isInstance(value, loaded.Blob) && !isReadable(value)) {
    throw new TypeError("R2 accepts only strings, ArrayBuffers, ArrayBufferViews, Blobs and ReadableStreams.");
  }
  const source = Content.from(value)?.take() ?? "";
  if (!(source instanceof Remote) && source.length === undefined) {
    throw new TypeError(
      "Provided readable stream must have a known length (request/response body or readable half of FixedLengthStream)",
    );
  }
  return outgoing(source, undefined);
}

/** @param {unknown} value */
function partNumberOf(value) {
  const number = integerOf(value, "partNumber") ?? 0;
  if (number >= 1 && number <= MAX_PARTS) return number;
  throw new TypeError(`Part number must be between 1 and ${MAX_PARTS} (inclusive). Actual value was: ${value}`);
}

class R2MultipartUpload {
  #target;
  #ssecKey;

  /**
   * @param {Target} target
   * @param {string} key
   * @param {string} uploadId
   * @param {number[]} [ssecKey] For the parts that bring none.
   */
  constructor(target, key, uploadId, ssecKey) {
    this.#ssecKey = ssecKey;
    this.#target = target;
    this.key = key;
    this.uploadId = uploadId;
  }

  /**
   * @param {Operation} operation
   * @param {Outgoing} [bytes]
   */
  #ask(operation, bytes) {
    return ask(this.#target, { ...operation, key: this.key, uploadId: this.uploadId }, bytes);
  }

  /**
   * @param {number} number
   * @param {unknown} value
   * @param {unknown} [options]
   */
  async uploadPart(number, value, options) {
    expectArguments(arguments, "part number", "value");
    const [partNumber, ssecKey] = [partNumberOf(number), ssecKeyOf(options) ?? this.#ssecKey];
    return { partNumber, etag: await this.#ask({ do: "uploadPart", partNumber, ssecKey }, bodyOf(value)) };
  }

  /** @param {{ partNumber: number, etag: string }[]} uploaded */
  async complete(uploaded) {
    const parts = Array.from(uploaded, ({ partNumber, etag }) => [partNumberOf(partNumber), textOf(etag)]);
    return new HeadResult(await this.#ask({ do: "completeMultipartUpload", parts }));
  }

  async abort() {
    await this.#ask({ do: "abortMultipartUpload" });
  }
}

class R2Bucket {
  #target;

  /** @param {Target} target */
  constructor(target) {
    this.#target = target;
  }

  /** @param {unknown} key */
  async head(key) {
    expectArguments(arguments, "key");
    const object = await ask(this.#target, { do: "head", key: textOf(key) });
    return object && new HeadResult(object, { offset: 0, length: object.size });
  }

  /**
   * @param {unknown} key
   * @param {any} [options]
   */
  async get(key, options) {
    expectArguments(arguments, "key");
    const answer = await call(this.#target, {
      do: "get",
      key: textOf(key),
      onlyIf: conditionOf(options?.onlyIf),
      range: rangeOf(options?.range),
      ssecKey: ssecKeyOf(options),
    });
    const found = JSON.parse(headerIn(answer, "answer"));
    if (!found) return null;
    const { object, range } = found;
    if (!range) return new HeadResult(object, { offset: 0, length: object.size });
    return new GetResult(object, range, answer.body);
  }

  /**
   * @param {unknown} key
   * @param {unknown} value
   * @param {any} [options]
   */
  async put(key, value, options) {
    expectArguments(arguments, "key", "value");
    const operation = {
      do: "put",
      key: textOf(key),
      attributes: attributesOf(options),
      onlyIf: writeConditionOf(options?.onlyIf),
      checksum: checksumOf(options),
      ssecKey: ssecKeyOf(options),
    };
    const object = await ask(this.#target, operation, bodyOf(value));
    return object && new HeadResult(object);
  }

  /** @param {unknown} keys One, or an array. */
  async delete(keys) {
    expectArguments(arguments, "key");
    await ask(this.#target, { do: "delete", keys: Array.from(Array.isArray(keys) ? keys : [keys], textOf) });
  }

  /** @param {any} [options] */
  async list(options) {
    /** @type {Operation} */
    const listing = { do: "list", limit: integerOf(optionsOf(options).limit, "limit") };
    for (const name of ["prefix", "delimiter", "startAfter", "cursor"]) {
      const text = options?.[name] ?? "";
      if (typeof text !== "string") throw new TypeError(`${name} must be a string.`);
      listing[name] = textOf(text);
    }
    const include = has("r2_list_honor_include") ? (options?.include ?? []) : ["httpMetadata", "customMetadata"];
    if (!Array.isArray(include)) throw new TypeError("include must be an array.");
    for (const field of include) {
      if (field !== "httpMetadata" && field !== "customMetadata") {
        throw new RangeError(`Unsupported include value ${field}`);
      }
      listing[field] = true;
    }
    const { objects, cursor, delimitedPrefixes } = await ask(this.#target, listing);
    const heads = objects.map((/** @type {unknown} */ object) => new HeadResult(object));
    return { objects: heads, truncated: cursor !== undefined, cursor, delimitedPrefixes };
  }

  /**
   * @param {unknown} name
   * @param {any} [options]
   */
  async createMultipartUpload(name, options) {
    expectArguments(arguments, "key");
    const [key, attributes, ssecKey] = [textOf(name), attributesOf(options), ssecKeyOf(options)];
    const uploadId = await ask(this.#target, { do: "createMultipartUpload", key, attributes, ssecKey });
    return new R2MultipartUpload(this.#target, key, uploadId, ssecKey);
  }

  /**
   * @param {unknown} key
   * @param {unknown} uploadId
   */
  resumeMultipartUpload(key, uploadId) {
    return new R2MultipartUpload(this.#target, textOf(key), textOf(uploadId));
  }

  get [Symbol.toStringTag]() {
    return "R2Bucket";
  }
}

/** @param {Target} target */
export function r2Bucket(target) {
  return new R2Bucket(target);
}
